"""What a SkyPilot task brings to its nodes: `workdir`, `file_mounts` and `volumes`."""

import posixpath
import re
import shlex

from jobstore.spec.credentials import names_a_credential
from jobstore.spec.foreign.keys import Key
from jobstore.spec.foreign.reading import Reading
from jobstore.spec.scalars import as_text

_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_LONGEST_PATH = 1000


def read_files(root: Key, reading: Reading) -> list[str]:
    """Returns the commands that must run before `setup`."""
    steps = _read_workdir(root["workdir"], reading)
    for target, key in root["file_mounts"].items():
        if path := _expanded(target, key, reading):
            steps += _read_mount(path, key, reading)
    for target, key in root["volumes"].items():
        name = _text(key["name"] if isinstance(key.value, dict) else key, reading)
        if path := _expanded(target, key, reading):
            _mount("workspace", name or path, path, key, reading)
    return steps


def _read_workdir(workdir: Key, reading: Reading) -> list[str]:
    reading.data["code"] = None
    if isinstance(workdir.value, dict):
        url, ref = _text(workdir["url"], reading), _text(workdir["ref"], reading)
        if not workdir["url"]:
            workdir["url"].error("A workdir from git needs its url.")
        clone = f"git clone --quiet -- {shlex.quote(url or '')} ."
        return [f"{clone} && git checkout --quiet {shlex.quote(ref)} --" if ref else clone] if url else []
    if folder := _text(workdir, reading):
        reading.set("code", folder, workdir.place)
        if not folder.startswith("/") and posixpath.normpath(folder) != ".":
            workdir.warn("This is looked for from the file's folder, not from where the command is run.")
    return []


def _read_mount(path: str, key: Key, reading: Reading) -> list[str]:
    if isinstance(key.value, dict):
        sources = [_text(each, reading) for each in key["source"].each()]
        name = _text(key["name"], reading) or next(iter(sources), None) or path
        copied = (_text(key["mode"], reading) or "").upper() == "COPY"
        _mount("dataset" if copied else "workspace", name, path, key, reading)
    elif source := _text(key, reading):
        inside = _inside_code(source, reading.data["code"])
        if inside and (not path.startswith("/") or path.startswith("/tmp/")):
            return [_copy(inside, path)]
        _mount("dataset", source, path, key, reading)
    return []


def _inside_code(source: str, code: str | None) -> str | None:
    if code is None or "://" in source or source.startswith("~"):
        return None
    folder, path = posixpath.normpath(code), posixpath.normpath(source)
    if folder == ".":
        return None if path.startswith(("/", "..")) else path
    return "." if path == folder else path[len(folder) + 1 :] if path.startswith(f"{folder}/") else None


def _copy(source: str, path: str) -> str:
    """A relative target starts from the working directory."""
    home = "~/" if path.startswith("~") else "" if path.startswith("/") else "./"
    target = posixpath.normpath(path.removeprefix("~").lstrip("/") if home else path)
    parent = posixpath.dirname(target) or "."
    source, target, parent = (
        shlex.quote(f"./{source}"),
        home + shlex.quote(target),
        home + shlex.quote(parent),
    )
    return f"[ {source} -ef {target} ] || {{ mkdir -p {parent} && cp -RT {source} {target}; }}"


def _mount(kind: str, source: str, path: str, key: Key, reading: Reading) -> None:
    if not path.startswith("/"):
        key.warn(
            "This is not mounted: a mount needs an absolute path, and a copy a source inside workdir.",
            "Change one of the two. Pass a credential as a secret.",
        )
        return
    last = source.rstrip("/").rpartition("/")[2]
    name = "-".join(re.findall(r"[a-z0-9]+", last.lower()))[:60].strip("-") or "files"
    reading.append("mounts", {kind: name, "path": path}, key.place)
    key.warn(f"This becomes the {kind} {name}, which Runyard does not fill.", "Create it with these files.")


def _text(key: Key, reading: Reading) -> str | None:
    text = key.read(as_text)
    return text and _expanded(text, key, reading)


def _expanded(text: str, key: Key, reading: Reading) -> str | None:
    """With the task's `envs` in it, as SkyPilot does. A credential stays out of names and paths."""
    envs = {
        name: value for name, value in reading.data.get("env", {}).items() if not names_a_credential(name)
    }

    def value(found: re.Match[str]) -> str:
        return str(envs.get(found[1] or found[2], found[0]))[:_LONGEST_PATH]

    if len(text) <= _LONGEST_PATH:
        text = _VARIABLE.sub(value, text)
    if len(text) > _LONGEST_PATH:
        key.error(f"The path has more than {_LONGEST_PATH:,} characters.")
        return None
    key.skip()
    return reading.fill(text.strip(), key.place)

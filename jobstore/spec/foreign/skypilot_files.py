"""What a SkyPilot task brings to its nodes: `workdir`, `file_mounts` and `volumes`."""

import posixpath
import re
import shlex
from itertools import chain, count

from jobstore.spec.credentials import names_a_credential
from jobstore.spec.foreign.keys import Key
from jobstore.spec.foreign.reading import Reading
from jobstore.spec.scalars import as_text

_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
_LONGEST_PATH = 1000
_MAX_FILE_MOUNTS = 100


class Sources:
    """Names each after its last part. Two that end alike, as `s3://a/data` and `s3://b/data`, stay two."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def name_of(self, source: str) -> str:
        source = posixpath.normpath(source)
        if source not in self._names:
            words = re.findall(r"[a-z0-9]+", source.rpartition("/")[2].lower())
            name = "-".join(words)[:56].strip("-") or "files"
            candidates = chain([name], (f"{name}-{number}" for number in count(2)))
            self._names[source] = next(each for each in candidates if each not in self._names.values())
        return self._names[source]


def read_files(root: Key, reading: Reading) -> list[str]:
    """Returns the commands that must run before `setup`."""
    for key in (root["file_mounts"], root["volumes"]):
        if len(key.items()) > _MAX_FILE_MOUNTS:
            reading.stop(key.place, f"There are more than {_MAX_FILE_MOUNTS}.", "Mount whole folders.")
    steps, sources = _read_workdir(root["workdir"], reading), Sources()
    for target, key in root["file_mounts"].items():
        if path := _expanded(target, key, reading):
            steps += _read_mount(path, key, sources, reading)
    for target, key in root["volumes"].items():
        name = _text(key["name"] if isinstance(key.value, dict) else key, reading)
        if path := _expanded(target, key, reading):
            steps += _mount("workspace", sources.name_of(name or path), path, key, reading)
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
        if not folder.startswith(("/", "~")) and posixpath.normpath(folder) != ".":
            workdir.warn("This is looked for from the file's folder, not from where the command is run.")
    return []


def _read_mount(path: str, key: Key, sources: Sources, reading: Reading) -> list[str]:
    if isinstance(key.value, dict):
        listed = [_text(each, reading) for each in key["source"].each()]
        name = sources.name_of(_text(key["name"], reading) or next(iter(listed), None) or path)
        copied = (_text(key["mode"], reading) or "").upper() == "COPY"
        return _mount(
            "dataset" if copied else "workspace", name, path, key, reading, next(iter(listed), None)
        )
    if not (source := _text(key, reading)):
        return []
    inside = _inside_code(source, reading.data["code"])
    if inside and (not path.startswith("/") or path.startswith("/tmp/")):  # where any replica may write
        own, target = shlex.quote(f"./{inside}"), _in_shell(path)
        return [f"[ {own} -ef {target} ] || {{ {_with_parent(path)} && cp -RT {own} {target}; }}"]
    if source.startswith("~/."):  # such as ~/.netrc, which does not belong in a dataset
        key.warn("Files of your home folder are not sent.", "Pass a credential as a secret.")
        return []
    return _mount("dataset", sources.name_of(source), path, key, reading, source)


def _inside_code(source: str, code: str | None) -> str | None:
    if code is None or "://" in source or source.startswith("~"):
        return None
    folder, path = posixpath.normpath(code), posixpath.normpath(source)
    if folder == ".":
        return None if path.startswith(("/", "..")) else path
    return "." if path == folder else path[len(folder) + 1 :] if path.startswith(f"{folder}/") else None


def _in_shell(path: str) -> str:
    """A relative path starts from the working directory."""
    if path.startswith("~"):
        return "~/" + shlex.quote(posixpath.normpath(path[1:].lstrip("/")))
    return shlex.quote(posixpath.join(".", posixpath.normpath(path)))


def _with_parent(path: str) -> str:
    return f"mkdir -p {_in_shell(posixpath.dirname(path.rstrip('/')))}"


def _cure(kind: str, name: str, source: str) -> str:
    if not re.fullmatch(r"s3://[\w/.=-]{1,200}", source):
        return "Create it with these files."
    if kind == "dataset":
        return f"Fill it with: runyard dataset import {name} {source} --connection NAME"
    return f"To read the bucket, mount {{s3: {source}, connection: NAME}}. To write to it, set output_to."


def _mount(
    kind: str, name: str, path: str, key: Key, reading: Reading, source: str | None = None
) -> list[str]:
    key.warn(f"This becomes the {kind} {name}, which Runyard does not fill.", _cure(kind, name, source or ""))
    if path.startswith("/"):
        reading.append("mounts", {kind: name, "path": path}, key.place)
        return []
    # Where home is depends on the image, so a link leads from there to the mount.
    mounted = f"/mnt/skypilot/{len(reading.data.get('mounts', ()))}-{name}"
    reading.append("mounts", {kind: name, "path": mounted}, key.place)
    return [f"{_with_parent(path)} && ln -s {mounted} {_in_shell(path)}"]


def _text(key: Key, reading: Reading) -> str | None:
    text = key.read(as_text)
    return text and _expanded(text, key, reading)


def _expanded(text: str, key: Key, reading: Reading) -> str | None:
    """With the task's `envs` in it, as SkyPilot does. A credential stays out of names and paths."""
    envs = reading.data.get("env", {})

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return str(envs[name][:_LONGEST_PATH]) if name in envs and not names_a_credential(name) else found[0]

    if len(text) <= _LONGEST_PATH:
        text = _VARIABLE.sub(value, text)
    if len(text) > _LONGEST_PATH:
        key.error(f"The path has more than {_LONGEST_PATH:,} characters.")
        return None
    key.skip()
    return reading.fill(text.strip(), key.place)

"""A job file of any platform, read by the server."""

import codecs
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.settings import read_pairs
from runyard.cli.terminal import escaped, note, print_json

MAX_JOB_FILE_BYTES = 256 * 1024
_USUAL_NAMES = ("job.yaml", "config.yaml")


@dataclass(frozen=True)
class Conversion:
    path: Path
    body: Json  # of POST /convert, and the same fields of a launch
    reply: Json


def supplied(command: str | None, variables: list[str] | None, choice: str | None) -> Json:
    return {"command": command, "variables": read_pairs("--var", variables or []), "choice": choice}


def convert(api: Api, target: str, given: Json) -> Conversion:
    path = Path(target)
    if os.path.isdir(target):
        usual = [path / name for name in _USUAL_NAMES]
        path = next((each for each in usual if os.path.exists(each)), usual[0])
    if not os.path.exists(path):
        raise Failure(f"{path}: There is no such job file. Give a file, or a folder that has one.")
    body = given | {"job_file": _read_text(path), "filename": escaped(str(path))[-1024:]}
    reply = _converted(api, body)
    if reply["format"] == "oicm" and (beside := _files_beside(path)):
        body["code_files"] = beside
        reply = _converted(api, body)
    return Conversion(path, body, reply)


def print_conversion(conversion: Conversion, *, as_json: bool) -> None:
    if as_json:
        print_json(conversion.reply)
        return
    for warning in conversion.reply["warnings"]:
        note(warning, "yellow")
    # A job file is UTF-8 whatever the terminal is. YAML has already spelt out any control code.
    lines = conversion.reply["yaml"].split("\n")
    sys.stdout.buffer.write("\n".join(map(escaped, lines)).encode())
    sys.stdout.flush()


def _converted(api: Api, body: Json) -> Json:
    reply = api.call("POST", "/convert", json=body)
    if "spec" not in reply:
        raise api.not_runyard()
    return reply


def _files_beside(path: Path) -> dict[str, str]:
    """An OICM+ file leaves its script, its framework and its packages to its folder."""
    scripts = [each for each in path.parent.glob("*.py") if each.is_file()]
    files = {}
    for script in scripts if len(scripts) == 1 else [each for each in scripts if each.name == "main.py"]:
        with script.open(encoding="utf-8-sig", errors="replace") as file:
            files[script.name] = file.read(MAX_JOB_FILE_BYTES).replace("\0", "")
    if (requirements := path.parent / "requirements.txt").is_file():
        files[requirements.name] = _read_text(requirements)
    return files


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        content = file.read(MAX_JOB_FILE_BYTES + 1)
    if len(content) > MAX_JOB_FILE_BYTES:
        raise Failure(f"{path}: A job file may have at most {MAX_JOB_FILE_BYTES // 1024} KiB.")
    if b"\0" in content or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Failure(f"{path}: This is UTF-16 or binary, not UTF-8 text. Save it as UTF-8.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Failure(f"{path}:{line}: This is not UTF-8 text. Save it as UTF-8.") from None

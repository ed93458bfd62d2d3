"""What a folder and a workspace last agreed on. It lives in the folder, and one process holds it."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from runyard.cli.api import Json
from runyard.cli.errors import Failure
from runyard.cli.workspace_transfers import OWN_FOLDER

RESET = "add --reset, which merges both sides and deletes nothing"


class Agreed(NamedTuple):
    fingerprint: str
    size: int
    stamps: tuple[str, str]  # here and there; empty where only the content can tell


class Record:
    def __init__(self, path: Path, workspace: Json, agreed: dict[str, Agreed]) -> None:
        self._path, self._workspace = path, {"id": workspace["id"], "name": workspace["name"]}
        self.agreed = agreed
        self._saved: dict[str, Agreed] | None = None

    def save(self) -> None:
        if (agreed := dict(self.agreed)) == self._saved:
            return
        draft = self._path.with_suffix(".new")
        with suppress(FileNotFoundError):  # its folder has gone, and the next sync will start afresh
            with draft.open("w") as file:
                file.write(json.dumps({"workspace": self._workspace, "files": agreed}))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        self._saved = agreed


@contextmanager
def holding_record(folder: Path, workspace: Json, *, reset: bool) -> Iterator[Record]:
    own = folder / OWN_FOLDER
    own.mkdir(exist_ok=True)
    with (own / ".gitignore").open("w") as lock:
        lock.write("*\n")
        lock.flush()
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"Another runyard workspace sync is working in {folder}.") from None
        path = own / "agreed.json"
        yield Record(path, workspace, {} if reset or not path.exists() else _read(path, workspace))


def _read(path: Path, workspace: Json) -> dict[str, Agreed]:
    try:
        stored = json.loads(path.read_bytes())
        other_id, other_name = stored["workspace"]["id"], stored["workspace"]["name"]
        agreed = {
            name: Agreed(mark, size, (here, there))
            for name, (mark, size, (here, there)) in stored["files"].items()
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Failure(f"{path} is damaged. To go on, {RESET}.") from None
    if other_id != workspace["id"]:
        which = (
            "an earlier workspace of this name"
            if other_name == workspace["name"]
            else f"the workspace {other_name}"
        )
        raise Failure(f"{path.parent.parent} is synced with {which}. Choose another folder, or {RESET}.")
    return agreed

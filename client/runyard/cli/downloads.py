"""A run's outputs, into a folder and nowhere else."""

import os
import stat
from contextlib import suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.receiving import WORTH_RESUMING_BYTES, partial_of, receive
from runyard.cli.runs import ENDED, find_run
from runyard.cli.terminal import note, print_json, say
from runyard.cli.transfers import Advance, hash_of, transfer
from runyard.cli.wording import counted, run_label, size_text


def download_outputs(api: Api, reference: str, folder: Path, *, as_json: bool) -> None:
    run = find_run(api, reference)
    listing = api.listing(f"/runs/{run['id']}/outputs")
    files = listing["results"]
    for file in files:
        _check_place(folder, file["path"])
    wanted = [file for file in files if not keep_if_right(folder / file["path"], file)]
    size = sum(file["size"] for file in wanted)
    unlike: list[str] = []

    def fetch(file: Json, reach: Advance) -> None:
        target = folder / file["path"]
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            if not receive(api, f"/runs/{run['id']}/outputs/{quote(file['path'])}", file, target, reach):
                unlike.append(file["path"])
        except OSError as error:
            raise Failure(f"{target}: {error.strerror}.") from None

    try:
        transfer("Downloading", wanted, size, fetch)
    finally:
        for file in wanted:
            if file["size"] <= WORTH_RESUMING_BYTES:
                with suppress(OSError):
                    partial_of(folder / file["path"], file).unlink()
    if unlike:
        raise Failure(
            *(f"{path}: The server did not send the file that it listed." for path in sorted(unlike)),
            "All other files are in place. A run that is going may change its outputs: download again.",
        )
    if run["state"] not in ENDED:
        note(f"{run_label(run)} is still {run['state']}, so its outputs may change.", "yellow")
    if as_json:
        print_json(listing)
    elif not files:
        say(f"{run_label(run)} has no outputs.")
    else:
        kept = f" Kept {counted(len(files) - len(wanted), 'file')} as found." if wanted != files else ""
        say(f"Downloaded {counted(len(wanted), 'file')}, {size_text(size)}, to {folder}.{kept}")


def _check_place(folder: Path, path: str) -> None:
    """A run with several replicas has each one's output/ and model/ below its name."""
    names = path.split("/")
    if not all(map(is_plain_name, names)) or not {"output", "model"} & set(names[:-1][:2]):
        raise Failure(f'The server lists "{path}", which is no path of an output. Nothing was downloaded.')
    for name in names:
        refuse_link(folder := folder / name)


def is_plain_name(name: str) -> bool:
    return name != ".." and "\0" not in name and PurePath(name).parts == (name,)


def refuse_link(path: str | Path) -> None:
    if os.path.islink(path):
        raise Failure(f"{path} is a link, and nothing is written through one. Choose another folder.")


def keep_if_right(target: Path, file: Json) -> bool:
    """A file with the right content needs at most its run bit set right."""
    if not (target.is_file() and target.stat().st_size == file["size"] and hash_of(target) == file["sha256"]):
        return False
    mode = stat.S_IMODE(target.stat().st_mode)
    if bool(mode & stat.S_IXUSR) != file["executable"]:
        target.chmod(mode | (mode & 0o444) >> 2 if file["executable"] else mode & ~0o111)
    return True

"""A folder's files into a workspace, and back."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from runyard.agent.workspace import files
from runyard.agent.workspace.copying import Copied, Copy, compared, copy
from runyard.agent.workspace.files import Files
from runyard.agent.workspace.folder import Folder
from runyard.cli.api import Api
from runyard.cli.errors import Failure
from runyard.cli.terminal import note, print_json, say
from runyard.cli.transfers import Advance, transfer
from runyard.cli.wording import counted, size_text
from runyard.cli.workspaces import faults_as_failures, files_of, find

OWN_FOLDER = ".runyard-workspace"  # unfinished downloads, and the record of the last sync
_LINES = 20


def local_files(folder: Path) -> Folder:
    if os.open not in os.supports_dir_fd:
        raise Failure("Workspace transfers need Linux or macOS. On Windows, use WSL.")
    if not folder.is_dir():
        raise Failure(f"{folder} is not a folder.")
    return Folder(str(folder), str(folder / OWN_FOLDER / "drafts"), OWN_FOLDER, keeps_modes=True)


def is_own(path: str) -> bool:
    return path.partition("/")[0].casefold() == OWN_FOLDER


def upload(api: Api, name: str, folder: Path, *, as_json: bool) -> None:
    source, workspace = local_files(folder), find(api, name)
    done = _copy_all("Uploading", source, files_of(api, workspace), name)
    if as_json:
        print_json(api.get(f"/workspaces/{workspace['id']}"))
    else:
        say(f"Uploaded {done}")


def download(api: Api, name: str, folder: Path, *, as_json: bool) -> None:
    workspace = find(api, name)
    folder.mkdir(parents=True, exist_ok=True)
    target = local_files(folder)
    target.drop_old_drafts()
    try:
        done = _copy_all("Downloading", files_of(api, workspace), target, str(folder))
    finally:
        with suppress(OSError):  # they stay if there is something to resume
            (folder / OWN_FOLDER / "drafts").rmdir()
            (folder / OWN_FOLDER).rmdir()
    if as_json:
        print_json(workspace)
    else:
        say(f"Downloaded {done}")


def copy_showing_progress(
    label: str, source: Files, target: Files, copies: Sequence[Copy], on_copied: Callable[[Copied], None]
) -> None:
    def move(_: None, reach: Advance) -> None:
        position = 0

        def advance(more: int) -> None:
            nonlocal position
            reach(position := position + more)

        for copied in copy(source, target, copies, advance):
            on_copied(copied)

    if copies:
        transfer(label, [None], sum(each.entry.size for each in copies), move)


def first_of(lines: Sequence[str]) -> list[str]:
    return [*lines[:_LINES], *([f"... and {len(lines) - _LINES:,} more."] if len(lines) > _LINES else [])]


def _copy_all(label: str, source: Files, target: Files, place: str) -> str:
    """Returns what it did, in words."""
    copies: list[Copy] = []
    faults: list[str] = []
    sizes: list[int] = []
    skipped, alike = [], 0

    def tally(copied: Copied) -> None:
        if copied.fault and copied.fault.code != files.MISSING:  # a run may delete what it likes
            faults.append(f"{copied.source.path}: {copied.fault}")
        elif not copied.fault and copied.source.kind == files.FILE:
            sizes.append(copied.source.size)

    with faults_as_failures():
        for entry, _, is_alike in compared(source, target):
            if is_own(entry.path):
                continue
            if entry.kind == files.CLOSED:
                faults.append(f"{entry.path}: It cannot be read.")
            elif entry.kind in (files.LINK, files.SPECIAL):
                skipped.append(f"Left out {entry.path}, which is a link or no regular file.")
            elif is_alike:
                alike += entry.kind == files.FILE
            else:
                copies.append(Copy(entry))
        copy_showing_progress(label, source, target, copies, tally)
    for line in first_of(skipped):
        note(line, "yellow")
    if faults:
        raise Failure(*first_of(faults), "All other files are in place.")
    kept = f" Kept {counted(alike, 'file')} as found." if alike else ""
    return f"{counted(len(sizes), 'file')}, {size_text(sum(sizes))}, to {place}.{kept}"

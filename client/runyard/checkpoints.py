"""Committing a checkpoint, and finding it after a restart. docs/checkpoints.md has the rules."""

from __future__ import annotations

import contextlib
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

CHECKPOINT_VARIABLE = "RUNYARD_CHECKPOINT"
REQUESTS_VARIABLE = "RUNYARD_COMMITS_DIR"
DRAFT_SUFFIX = ".runyard.tmp"  # Renaming one is no commit, as a request follows.
RENAMED, SHARDED, ALONE = "renamed", "sharded", "alone"  # how a commit was made
REQUEST_SUFFIX = ".request"
AGENT_TIMEOUT = 60.0

_drafts: dict[str, int] = {}  # How many this process has begun, by name.


def last_checkpoint() -> Path | None:
    """The file or folder that this attempt resumes from. None in a first attempt, and outside a run."""
    from pathlib import Path

    path = os.environ.get(CHECKPOINT_VARIABLE)
    return Path(path) if path else None


@contextlib.contextmanager
def checkpoint(name: str, *, sharded: bool = True) -> Iterator[Path]:
    """Yield an empty folder, which becomes the checkpoint `name` in the output unless the block raises.

    Every rank enters the block, or with `sharded=False` only the one that saves it all.
    """
    from pathlib import Path

    target = os.path.join(_output_folder(), _name_of(os.path.join(_output_folder(), name)))
    processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if sharded else 1
    _drafts[target] = _drafts.get(target, 0) + 1
    # The same for a replica's ranks, and never that of a draft which an earlier start left behind.
    start = os.environ.get("TORCHELASTIC_RESTART_COUNT", 0) if _is_in_run() else os.getppid()
    draft = f"{target}.{start}-{_drafts[target]}{DRAFT_SUFFIX}"
    files = os.path.join(draft, "files")
    if processes == 1:
        _remove(draft)
    os.makedirs(files, exist_ok=True)
    try:
        yield Path(files)
    except BaseException:
        if processes == 1:
            _remove(draft)
        raise
    if _is_last_to_finish(draft, processes):
        with contextlib.suppress(FileNotFoundError):
            os.rename(target, os.path.join(draft, "replaced"))
        os.rename(files, target)
        commit_checkpoint(target, sharded=sharded)
        _remove(draft)


def commit_checkpoint(path: str | os.PathLike[str], *, sharded: bool = True) -> None:
    """Say that this file or folder of the output is finished. It does nothing outside a run.

    One process of every replica calls it, or with `sharded=False` only the one that saved it all.
    """
    if not _is_in_run():
        return
    name = _name_of(os.fspath(path))
    os.stat(path)
    unique = f"{time.monotonic_ns():020}-{os.getpid()}"
    request = os.path.join(os.environ[REQUESTS_VARIABLE], unique + REQUEST_SUFFIX)
    with open(f"{request}.part", "w", encoding="utf-8") as file:
        file.write(f"{SHARDED if sharded else ALONE} {name}")
    os.rename(f"{request}.part", request)
    # The agent deletes it once it holds the files open, after which the job may delete or replace them.
    deadline = time.monotonic() + AGENT_TIMEOUT
    while os.path.exists(request) and time.monotonic() < deadline:
        time.sleep(0.002)


def is_draft(path: str) -> bool:
    return any(name.endswith(".tmp") for name in path.split("/"))


def _is_in_run() -> bool:
    return bool(os.environ.get(REQUESTS_VARIABLE))


def _output_folder() -> str:
    return os.path.realpath(os.environ.get("RUNYARD_OUTPUT_DIR") or "output")


def _name_of(path: str) -> str:
    folder, real = _output_folder(), os.path.realpath(path)
    if not real.startswith(folder + os.sep):
        raise ValueError(f"a checkpoint must be inside {folder}, and {real} is not")
    name = real[len(folder) + 1 :]
    if is_draft(name):
        raise ValueError(f"a checkpoint cannot be {name}, because nothing named *.tmp is restored")
    return name


def _is_last_to_finish(draft: str, processes: int) -> bool:
    """Appends are atomic, so exactly one process writes the last byte."""
    with open(os.path.join(draft, "finished"), "ab", buffering=0) as tally:
        tally.write(b".")
        return tally.tell() == processes


def _remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)

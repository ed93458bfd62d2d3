"""The folder that a stager fills, and what it needs to do so."""

from __future__ import annotations

import os
import time

from runyard.agent.inputs import SetupFailed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

    from runyard.agent.connection import Connection

PROGRESS_SECONDS = 5


class Target:
    def __init__(
        self,
        label: str,
        folder: str,
        scratch: str,
        connection: Connection,
        log: Callable[[str], None],
        make_room: Callable[[int], None],
        blobs: str,
    ) -> None:
        self.label = label
        self.folder = folder
        self.scratch = scratch  # for partial files: on the same disk, unseen by the job, kept for a later try
        self.connection = connection
        self.log = log  # takes a line for the run's log
        self.blobs = blobs  # files by their hash, linked into each folder that has them
        self._make_room = make_room
        self._due = (0, 0)
        self._files = self._bytes = 0
        self._told_at = self.advanced_at = time.monotonic()

    def path_of(self, relative: str) -> str:
        """Where a file belongs, with the folders above it made. Stagers make no links, so names suffice."""
        if "\0" in relative or {"", ".", ".."} & set(relative.split("/")):
            raise SetupFailed(f"{relative!r} cannot be the name of a file")
        path = os.path.join(self.folder, relative)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def expect(self, files: int, size: int) -> None:
        """Call before fetching: makes room for that much, or raises SetupFailed."""
        self._make_room(size)
        self._due = files, size
        self.log(f"Staging {self.label}: {counted(files)} to fetch, {sized(size)}.")

    def advance(self, files: int = 0, size: int = 0) -> None:
        """Staging that does not call this for a long time is given up."""
        self._files += files
        self._bytes += size
        self.advanced_at = time.monotonic()
        if any(self._due) and self.advanced_at - self._told_at >= PROGRESS_SECONDS:
            self._told_at = self.advanced_at
            files, size = self._due
            done = f"{self._files:,} of {counted(files)}, {sized(self._bytes)} of {sized(size)}"
            self.log(f"Staging {self.label}: {done}.")


def counted(files: int) -> str:
    return "1 file" if files == 1 else f"{files:,} files"


def sized(size: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TiB"

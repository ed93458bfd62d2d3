"""What a node keeps for an organization. Any number of stagers share it, with no process in charge.

trees/KEY/          what a job mounts. It is emptied but never removed, as a pod may have mounted it already
blobs/              the same files by their hash, as hard links
entries/KEY/        locked, shared, by each replica that uses the tree; its time is that of the last use
entries/KEY/scratch partial files; locked by whoever fills the tree
"""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil

from runyard.agent.inputs import SetupFailed
from runyard.agent.staging.locks import exclusive, hold_shared, is_held
from runyard.agent.staging.target import sized

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator


class Entry:
    def __init__(self, root: str, key: str) -> None:
        self.key = key
        self.tree = os.path.join(root, "trees", key)
        self.folder = os.path.join(root, "entries", key)
        self.scratch = os.path.join(self.folder, "scratch")

    def use(self) -> None:
        """From now until this process ends, it is not evicted."""
        for folder in (self.tree, self.scratch):
            os.makedirs(folder, exist_ok=True)
        hold_shared(self.folder)
        os.utime(self.folder)

    @property
    def is_whole(self) -> bool:
        """A node that went down may have lost the last writes, so after each boot a tree is looked over."""
        return self._read("whole") == _boot_id()

    def mark_whole(self) -> None:
        _empty(self.scratch)
        self._write("whole", _boot_id())

    @property
    def size(self) -> int:
        """Once it is whole, and as if it shared no file with another."""
        return int(self._read("size") or 0)

    def set_size(self, size: int) -> None:
        self._write("size", str(size))

    @property
    def takes_room(self) -> bool:
        """One that failed before it had a size may hold links, which keep other trees' files on the disk."""
        return bool(self.size) or any(_entries(self.tree))

    def share_of_disk(self) -> float:
        if is_held(self.scratch):
            return self.size  # all that is on its way
        return sum(file.st_size / max(1, file.st_nlink - 1) for file in _files(self.tree, self.scratch))

    def evict(self) -> int:
        """The bytes that no other tree holds."""
        self._write("whole", "")
        freed = 0
        for each in itertools.chain(_entries(self.tree), _entries(self.scratch)):
            file = each.stat(follow_symlinks=False)  # one by one, as a tree may hold the same file twice
            os.unlink(each.path)
            freed += file.st_size if file.st_nlink <= 2 else 0
        _empty(self.tree)
        _empty(self.scratch)
        self.set_size(0)
        return freed

    def _read(self, name: str) -> str:
        with contextlib.suppress(FileNotFoundError), open(os.path.join(self.folder, name)) as file:
            return file.read()
        return ""

    def _write(self, name: str, text: str) -> None:
        with open(os.path.join(self.folder, name), "w") as file:
            file.write(text)


class Cache:
    def __init__(self, root: str, limit: int | None = None) -> None:
        self._root, self._limit = root, limit
        self.blobs = os.path.join(root, "blobs")

    def entry(self, key: str) -> Entry:
        return Entry(self._root, key)

    def make_room(self, entry: Entry, needed: int) -> None:
        """Evicts the trees that no live replica uses, the longest unused first, until `needed` more fit."""
        held = sum(file.st_size for file in _files(entry.tree))
        partial = sum(file.st_size for file in _files(entry.scratch))
        with exclusive(self._root):
            names = os.listdir(os.path.dirname(entry.folder))
            others = [each for each in map(self.entry, names) if each.key != entry.key and each.takes_room]
            entry.set_size(held)
            over_limit = self._excess(entry, others, held, needed)
            over_disk = needed - partial - shutil.disk_usage(self._root).free
            freed = self._evict(others, max(over_limit, over_disk))
            if freed < over_disk:
                raise SetupFailed(
                    f"it needs {sized(needed)}, and the node's disk is {sized(over_disk - freed)} short"
                )
            if freed < over_limit:
                raise SetupFailed(
                    f"it needs {sized(needed)}, which does not fit the node's cache of "
                    f"{sized(self._limit or 0)} beside what live runs use. "
                    "Launch it later, or ask an instance admin for a larger cache"
                )
            entry.set_size(held + needed)

    def _excess(self, entry: Entry, others: list[Entry], held: int, needed: int) -> float:
        # Looking at every file is slow, and needless while the cache is far from full.
        if self._limit is None or sum(each.size for each in others) + held + needed <= self._limit:
            return 0
        own = sum(file.st_size / max(1, file.st_nlink - 1) for file in _files(entry.tree))
        return round(sum(each.share_of_disk() for each in others) + own) + needed - self._limit

    def _evict(self, candidates: list[Entry], wanted: float) -> int:
        if wanted <= 0:
            return 0
        freed = 0
        for entry in sorted(candidates, key=lambda each: os.stat(each.folder).st_mtime):
            with exclusive(entry.folder, wait=False) as is_unused:
                freed += entry.evict() if is_unused and freed < wanted else 0
        for blob in _entries(self.blobs):
            with contextlib.suppress(FileNotFoundError):
                if blob.stat().st_nlink == 1:
                    os.unlink(blob.path)
        return freed


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as listing:
        for each in listing:
            yield from _entries(each.path) if each.is_dir(follow_symlinks=False) else (each,)


def _files(*folders: str) -> Iterator[os.stat_result]:
    for folder in folders:
        for each in _entries(folder):
            with contextlib.suppress(FileNotFoundError):
                yield each.stat(follow_symlinks=False)


def _empty(folder: str) -> None:
    with os.scandir(folder) as listing:
        for each in listing:
            if each.is_dir(follow_symlinks=False):
                shutil.rmtree(each.path)
            else:
                os.unlink(each.path)


def _boot_id() -> str:
    with contextlib.suppress(OSError), open("/proc/sys/kernel/random/boot_id") as file:
        return file.read()
    return "unknown"

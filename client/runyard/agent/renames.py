"""Notices each rename from `*.tmp` below a folder, however briefly the old name lived, through inotify."""

from __future__ import annotations

import contextlib
import errno
import os
import struct
from collections.abc import Callable, Iterator

from runyard.checkpoints import DRAFT_SUFFIX

MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x40, 0x80, 0x100, 0x200
OVERFLOW, IGNORED, IS_FOLDER = 0x4000, 0x8000, 0x4000_0000
ONLY_FOLDER, DONT_FOLLOW = 0x0100_0000, 0x0200_0000
HEADER = struct.Struct("iIII")

# What happened to a name:
COMMITTED = "committed"  # it was renamed from *.tmp
GONE = "gone"
DRAFTED = "drafted"  # it is a new *.tmp
FOUND = "found"  # it was in a new folder before that could be watched
LOST = "lost"  # (no name) the kernel's queue overflowed


class Renames:
    """Drafts and committed folders are not watched: what is renamed inside them is their own affair."""

    def __init__(self, root: str, warn: Callable[[str], None]) -> None:
        import ctypes  # A Python may be built without it.

        self._get_errno = ctypes.get_errno
        self._root = root
        self._warn = warn
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._folders: dict[int, str] = {}  # By watch: empty for the root, else ending in a slash.
        self._moving: dict[int, str] = {}  # By cookie: the old name.
        self.descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self.descriptor < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._watch_tree("")

    def wake_for(self, folder: str) -> None:
        """Make the descriptor readable whenever something is renamed into this folder."""
        self._libc.inotify_add_watch(self.descriptor, os.fsencode(folder), MOVED_TO)

    def read(self) -> list[tuple[str, str]]:
        """What has happened since the last call, in order. It does not wait."""
        changes: list[tuple[str, str]] = []
        for watch, mask, cookie, name in self._events():
            if mask & OVERFLOW:
                self._watch_tree("")
                changes.append((LOST, ""))
            elif mask & IGNORED:
                self._folders.pop(watch, None)
            elif watch in self._folders:
                changes += self._interpret(mask, cookie, self._folders[watch] + name)
        # A rename may come between a watch and the listing of its folder, and is then seen twice.
        committed = {name for change, name in changes if change == COMMITTED}
        return [each for each in changes if each[0] != FOUND or each[1] not in committed]

    def _interpret(self, mask: int, cookie: int, name: str) -> list[tuple[str, str]]:
        if mask & (MOVED_FROM | DELETE):
            if mask & MOVED_FROM and name.endswith(".tmp"):
                self._moving[cookie] = name
            elif mask & MOVED_FROM and mask & IS_FOLDER:
                self._folders = {w: at for w, at in self._folders.items() if not at.startswith(f"{name}/")}
            return [(GONE, name)]
        draft = self._moving.pop(cookie, "")
        if name.endswith(".tmp"):
            return [(DRAFTED, name)]
        # Libraries write hidden files this way, such as the `.metadata` of torch's checkpoints.
        if draft and not draft.endswith(DRAFT_SUFFIX) and not os.path.basename(name).startswith("."):
            return [(COMMITTED, name)]
        found = self._watch_tree(f"{name}/") if mask & IS_FOLDER else []
        return [(GONE, name)] if mask & MOVED_TO else [(FOUND, each) for each in found]

    def _watch_tree(self, top: str) -> list[str]:
        """Return the names in it, but for drafts and empty folders."""
        pending, found = [top], set()
        mask = MOVED_FROM | MOVED_TO | CREATE | DELETE | ONLY_FOLDER | DONT_FOLLOW
        while pending:
            folder = pending.pop()
            path = os.path.join(self._root, folder.rstrip("/"))
            watch = self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), mask)
            if watch < 0:
                if self._get_errno() == errno.ENOSPC:
                    self._warn(
                        "The output has more folders than the node lets Runyard watch, so a rename from "
                        "*.tmp may go unnoticed. Commit with runyard.checkpoint, or raise "
                        "fs.inotify.max_user_watches."
                    )
                continue
            self._folders[watch] = folder
            with contextlib.suppress(OSError), os.scandir(path) as entries:
                for entry in entries:
                    if entry.name.endswith(".tmp"):
                        continue
                    found.add(folder.rstrip("/"))
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{folder}{entry.name}/")
                    else:
                        found.add(folder + entry.name)
        return sorted(found - {top.rstrip("/")})

    def _events(self) -> Iterator[tuple[int, int, int, str]]:
        while True:
            try:
                data = os.read(self.descriptor, 1 << 18)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                watch, mask, cookie, length = HEADER.unpack_from(data, offset)
                offset += HEADER.size + length
                yield watch, mask, cookie, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))

"""Finds event files in a tree again and again, listing only the folders that have changed."""

from __future__ import annotations

import os
import time

# A folder that changed this lately may change again and keep its time.
SETTLING_NS = 2_000_000_000
_NEVER_LOGS = frozenset((".git", "__pycache__", "node_modules", "site-packages", "dist-packages"))


def is_event_file(name: str) -> bool:
    return "tfevents" in name


class Finder:
    """It follows no link, and enters no dataset or workspace that is mounted inside the tree."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._listings: dict[str, tuple[tuple[int, int] | None, list[str], list[str]]] = {}

    def paths(self) -> list[str]:
        earlier, self._listings = self._listings, {}
        found: list[str] = []
        pending, device = [self._root], None
        while pending:
            folder = pending.pop()
            try:
                status = os.stat(folder)
                device = status.st_dev if device is None else device
                if status.st_dev != device:
                    continue
                version, listing = (status.st_ino, status.st_ctime_ns), earlier.get(folder)
                if listing is None or listing[0] != version:
                    is_settled = time.time_ns() - status.st_ctime_ns > SETTLING_NS
                    listing = (version if is_settled else None, *_list(folder))
            except OSError:
                continue
            self._listings[folder] = listing
            pending += listing[1]
            found += listing[2]
        return found


def _list(folder: str) -> tuple[list[str], list[str]]:
    """Its folders and its event files."""
    folders, files = [], []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _NEVER_LOGS:
                    folders.append(entry.path)
            elif is_event_file(entry.name) and entry.is_file(follow_symlinks=False):
                files.append(entry.path)
    return folders, files

"""What the sources share."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Sequence

CHUNK_BYTES = 1 << 20
TIMEOUT = 120
PROGRESS_SECONDS = 5


class Failed(Exception):
    """The cause, in whole sentences."""


class Progress:
    def __init__(self, total: int | None = None) -> None:
        self._of = "" if total is None else f" of {total / 2**20:,.1f}"
        self._done, self._told_at, self._lock = 0, time.monotonic(), threading.Lock()

    def advance(self, size: int) -> None:
        with self._lock:
            self._done += size
            if time.monotonic() - self._told_at >= PROGRESS_SECONDS:
                self._told_at = time.monotonic()
                print(f"Fetched {self._done / 2**20:,.1f}{self._of} MiB.")


def check_name(name: str) -> None:
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise Failed(f"The source has a file or folder named {name!r}, which a dataset cannot hold.")


def check_count(count: int) -> None:
    if count > (limit := int(os.environ["MAX_FILES"])):
        raise Failed(f"There are more than {limit:,} files, the limit of an import. Import a part of them.")


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)


def cause_of(error: Exception) -> str:
    reason = getattr(error, "reason", error)
    return str(getattr(reason, "strerror", None) or reason)

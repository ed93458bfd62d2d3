"""File locks, which the kernel frees when their process ends, however it ends."""

from __future__ import annotations

import contextlib
import fcntl
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator


def hold_shared(path: str) -> None:
    """For the rest of this process's life."""
    fcntl.flock(os.open(path, os.O_RDONLY), fcntl.LOCK_SH)


@contextlib.contextmanager
def exclusive(path: str, *, wait: bool = True) -> Iterator[bool]:
    """Gives whether it was had."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
        else:
            yield True
    finally:
        os.close(descriptor)


def is_held(path: str) -> bool:
    with exclusive(path, wait=False) as had:
        return not had

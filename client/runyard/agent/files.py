"""Looks at the files that a job writes, while it may be writing them."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterator

from runyard.agent.processes import descendants

CHUNK_BYTES = 1 << 20


class Unreadable(Exception):
    """A file vanished, shrank or may not be read."""


class HeldFile(str):
    """A path, and the file that was there: if it is kept open, it can be read after it is deleted."""

    status: os.stat_result
    descriptor: int | None = None

    @classmethod
    def of(cls, path: str, status: os.stat_result, *, keep_open: bool) -> HeldFile:
        held = cls(path)
        held.status = status
        if keep_open:
            with opened(path) as descriptor:
                held.descriptor = os.dup(descriptor)
        return held

    def is_unchanged(self) -> bool:
        with opened(self) as descriptor:
            now, then = os.fstat(descriptor), self.status
        return (now.st_ino, now.st_size, now.st_mtime_ns) == (then.st_ino, then.st_size, then.st_mtime_ns)

    def close(self) -> None:
        if self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None


def signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_mode


def walk(
    folder: str, label: str, warn: Callable[[str], None], unlisted: list[str]
) -> Iterator[tuple[str, str, os.stat_result]]:
    """Yield each regular file's name under `label`, its path and its status.

    The names of folders that could not be listed are added to `unlisted`.
    """
    pending = [(label, folder)]
    while pending:
        parent, path = pending.pop()
        try:
            with os.scandir(path) as entries:
                for entry in entries:
                    try:
                        name = f"{parent}/{os.fsencode(entry.name).decode()}"
                        status = entry.stat(follow_symlinks=False)
                    except UnicodeDecodeError:
                        shown = os.fsencode(entry.name).decode(errors="backslashreplace")
                        warn(f"{parent}/{shown} was not stored: its name is not valid UTF-8.")
                        continue
                    except FileNotFoundError:
                        continue
                    if stat.S_ISDIR(status.st_mode):
                        pending.append((name, entry.path))
                    elif stat.S_ISREG(status.st_mode):
                        yield name, entry.path, status
                    else:
                        kind = "a link" if stat.S_ISLNK(status.st_mode) else "not a regular file"
                        warn(f"{name} was not stored: it is {kind}.")
        except FileNotFoundError:
            continue
        except OSError as error:
            unlisted.append(parent + "/")
            warn(f"{parent} was not stored: {error.strerror}.")


@contextlib.contextmanager
def opened(path: str) -> Iterator[int]:
    if isinstance(path, HeldFile) and path.descriptor is not None:
        yield path.descriptor
        return
    try:
        # It may have become a link or a named pipe since it was listed.
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        raise Unreadable(error.strerror) from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def read_range(descriptor: int, offset: int, size: int) -> Iterator[bytes]:
    """Yield exactly `size` bytes."""
    end = offset + size
    while offset < end:
        try:
            chunk = os.pread(descriptor, min(end - offset, CHUNK_BYTES), offset)
        except OSError as error:
            raise Unreadable(error.strerror) from None
        if not chunk:
            raise Unreadable("it shrank while it was read")
        offset += len(chunk)
        yield chunk


def read_chunks(path: str, size: int) -> Iterator[bytes]:
    """Yield exactly the first `size` bytes."""
    with opened(path) as descriptor:
        yield from read_range(descriptor, 0, size)


def open_for_writing(folder: str) -> dict[str, bool]:
    """The files in `folder` that the job has open for writing, and whether only to append."""
    only_appends: dict[str, bool] = {}
    for pid in descendants():
        with contextlib.suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with contextlib.suppress(OSError, IndexError):
                    path = os.readlink(f"/proc/{pid}/fd/{descriptor}")
                    if not path.startswith(folder + os.sep):
                        continue
                    with open(f"/proc/{pid}/fdinfo/{descriptor}") as file:
                        flags = int(file.read().partition("flags:")[2].split()[0], 8)
                    if flags & (os.O_WRONLY | os.O_RDWR):
                        only_appends[path] = only_appends.get(path, True) and bool(flags & os.O_APPEND)
    return only_appends

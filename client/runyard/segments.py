"""Writing points to the spool. It is on the training loop's path, so a call is one pack and one write."""

from __future__ import annotations

import os
import struct
import time
from _thread import RLock

from runyard.records import HEADER, MAX_RECORD_POINTS, encode_records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SEGMENT_BYTES = 1 << 20  # The agent frees the spool one segment at a time.
MAX_SHAPES = 256
_PLAIN_NUMBERS = frozenset((float, int, bool))


class Segments:
    """One writer's files in the spool, written one after another."""

    def __init__(self, spool: str, first_step: int = 0) -> None:
        self._spool = spool
        self._lock = RLock()  # Reentrant, because a signal handler may log.
        self._descriptor: int | None = None
        self._size = 0
        self._last_step = first_step - 1
        self._shapes: dict[tuple[str, ...], tuple[Callable[..., bytes], bytes]] = {}

    def append(self, keys: list[str], numbers: list[float], step: int | None) -> int:
        """The keys are valid. Returns the step, which by default is one more than the last."""
        with self._lock:
            self._last_step = step = self._last_step + 1 if step is None else step
            if keys:
                self.append_at(keys, numbers, step, time.time_ns() // 1_000_000)
            if 0 < len(keys) <= MAX_RECORD_POINTS:
                self._remember(keys)
        return step

    def append_at(self, names: list[str], numbers: list[float], step: int, time_ms: int) -> None:
        """Under qualified keys. It leaves the default step as it is."""
        with self._lock:
            self._write(encode_records(names, numbers, step, time_ms))

    def append_like_before(self, values: dict[str, Any], step: int | None) -> bool:
        """Whether it could: these are plain numbers under the very keys of an earlier call."""
        shape, numbers = self._shapes.get(tuple(values)), tuple(values.values())
        if shape is None or not _PLAIN_NUMBERS.issuperset(map(type, numbers)):
            return False
        pack, names = shape
        with self._lock:
            if step is None:
                step = self._last_step + 1
            try:
                record = pack(len(numbers), len(names), step, time.time_ns() // 1_000_000, names, *numbers)
            except (struct.error, OverflowError):
                return False
            self._last_step = step
            self._write(record)
        return True

    def leave_to_parent(self) -> None:
        self._lock = RLock()
        self.close()

    def close(self) -> None:
        with self._lock:
            descriptor, self._descriptor = self._descriptor, None
            if descriptor is not None:
                os.close(descriptor)

    def _remember(self, keys: list[str]) -> None:
        if tuple(keys) not in self._shapes:
            if len(self._shapes) >= MAX_SHAPES:
                self._shapes.clear()
            names = "\n".join(keys).encode()
            self._shapes[tuple(keys)] = struct.Struct(f"{HEADER.format}{len(names)}s{len(keys)}d").pack, names

    def _write(self, records: bytes) -> None:
        written = os.write(self._open() if self._descriptor is None else self._descriptor, records)
        self._size += written
        if written < len(records):
            self.close()  # Nothing may follow a torn record.
            raise OSError("the disk is full")
        if self._size >= SEGMENT_BYTES:
            self.close()

    def _open(self) -> int:
        import fcntl  # Absent on Windows, where a script must still be able to import this module.

        path = os.path.join(self._spool, f"{time.monotonic_ns():020d}-{os.getpid()}")
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o644)
        self._size = 0
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        return self._descriptor

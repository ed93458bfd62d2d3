"""Has a stalled job's Python processes write their stacks to the log.

With PYTHONFAULTHANDLER set, any Python does so on SIGABRT, even while it waits in native code, and then dies.
"""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import time
from collections.abc import Callable, Sequence

PATIENCE_FOR_EACH, PATIENCE_FOR_ALL = 1.0, 10.0
FORWARDING = 0.1


def dump_stacks(parents_first: Sequence[int], write: Callable[[bytes], None]) -> None:
    _suspend(parents_first)
    give_up = time.monotonic() + PATIENCE_FOR_ALL
    for pid in reversed(parents_first):
        with contextlib.suppress(OSError):
            if time.monotonic() < give_up and _can_dump(pid):
                write(f"\nPython stack of process {pid} ({_command(pid)}):\n".encode())
                _abort(pid)


def _suspend(pids: Sequence[int]) -> None:
    """Pythons and parents, which would move on when they saw another die. A `tee` must go on forwarding."""
    chosen = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            chosen |= {int(_status(pid, "PPid")), *([pid] if _can_dump(pid) else [])}
    for pid in (pid for pid in pids if pid in chosen):
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGSTOP)


def _can_dump(pid: int) -> bool:
    is_python = os.path.basename(os.readlink(f"/proc/{pid}/exe")).startswith("python")
    return is_python and bool(int(_status(pid, "SigCgt"), 16) >> (signal.SIGABRT - 1) & 1)


def _abort(pid: int) -> None:
    """Waits for its end, so that two stacks are not mixed."""
    resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
    os.kill(pid, signal.SIGABRT)
    os.kill(pid, signal.SIGCONT)
    give_up = time.monotonic() + PATIENCE_FOR_EACH
    with contextlib.suppress(OSError):  # It has been reaped.
        while not _status(pid, "State").startswith("Z") and time.monotonic() < give_up:
            time.sleep(0.01)
    time.sleep(FORWARDING)


def _status(pid: int, field: str) -> str:
    with open(f"/proc/{pid}/status", errors="replace") as file:
        values = (line.partition(":")[2].strip() for line in file if line.startswith(f"{field}:"))
        return next(values, "0")


def _command(pid: int) -> str:
    """Whole words only: a secret that was cut short would escape its mask."""
    with open(f"/proc/{pid}/cmdline", errors="replace") as file:
        return " ".join(file.read().split("\0")[:2])

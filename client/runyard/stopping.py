"""`runyard.should_stop` and `time_left`. The agent and the job signal by two empty files in one folder."""

from __future__ import annotations

import contextlib
import math
import os
import time

STOP_VARIABLE = "RUNYARD_STOP_DIR"
DEADLINE_VARIABLE = "RUNYARD_DEADLINE"
POLLED, REQUESTED = "polled", "requested"

_has_polled = False


def should_stop() -> bool:
    """Whether the run is being stopped, so that it is time to save and exit. Always false outside a run.

    A job that has called this gets TERM only halfway through its `stop_grace`, and not at once.
    """
    global _has_polled
    if not (folder := os.environ.get(STOP_VARIABLE)):
        return False
    if not _has_polled:
        _has_polled = True
        leave_mark(folder, POLLED)
    return has_mark(folder, REQUESTED)


def time_left() -> float:
    """The seconds until the run's `time_limit`. Infinite without one, and outside a run."""
    return float(os.environ.get(DEADLINE_VARIABLE, math.inf)) - time.time()


def leave_mark(folder: str, name: str) -> None:
    with contextlib.suppress(OSError):  # On a full disk the job still gets its TERM.
        os.close(os.open(os.path.join(folder, name), os.O_CREAT | os.O_WRONLY, 0o644))


def has_mark(folder: str, name: str) -> bool:
    return os.access(os.path.join(folder, name), os.F_OK)

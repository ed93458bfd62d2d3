"""`runyard.progress`: how far the job has got, for the run's header and its time left."""

from __future__ import annotations

import atexit
import time

from runyard import sdk
from runyard.records import SYSTEM, qualified

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import SupportsFloat

    from runyard.segments import Segments

DONE, TOTAL = "progress/done", "progress/total"
INTERVAL = 0.5  # seconds between two records

_NAMES = [qualified(SYSTEM, DONE), qualified(SYSTEM, TOTAL)]
_INFINITY = float("inf")
_due = 0.0
_unwritten: tuple[Segments, float, float] | None = None


def progress(done: SupportsFloat, total: SupportsFloat) -> None:
    """Say that `done` of `total` units of the whole job are finished, in any unit.

    It is cheap enough for every step, never raises, and does nothing outside a run.
    """
    global _unwritten
    if (writer := sdk.segments) is None:
        return
    try:
        finished, whole = float(done), float(total)
    except Exception:
        finished = whole = 0.0
    if not (0 <= finished < _INFINITY and 0 < whole < _INFINITY):
        sdk.warn_once("progress", "progress takes two numbers: how much is done, and a total above zero")
        return
    _unwritten = writer, finished, whole
    if finished == whole or time.monotonic() >= _due:
        flush()


@atexit.register
def flush() -> None:
    """Record the last call, if it came too soon after the one before."""
    global _due, _unwritten
    call, _unwritten = _unwritten, None
    if call and call[0] is sdk.segments:  # A process may track one run after another.
        writer, *numbers = call
        _due, now = time.monotonic() + INTERVAL, time.time_ns() // 1_000_000
        try:
            writer.append_at(_NAMES, numbers, now // 1000, now)
        except Exception as error:
            sdk.warn_once("spool", f"some points could not be recorded: {error}")

"""Finds numbers in the log, by the job's own patterns or else by guessing."""

from __future__ import annotations

from collections.abc import Iterable

from runyard.agent.sources.guesses import Guesses
from runyard.agent.sources.log_lines import LineCutter
from runyard.agent.sources.outlet import Outlet
from runyard.agent.sources.patterns import Patterns
from runyard.agent.sources.steps import Series
from runyard.records import LOG, PATTERN


def read_log(
    pieces: Iterable[tuple[int, str]], patterns: list[str], next_steps: dict[str, int], outlet: Outlet
) -> None:
    """Each piece is a time in milliseconds and what the job wrote then."""
    series = Series(PATTERN if patterns else LOG, next_steps, outlet)
    reader = Patterns(patterns, series, outlet.warn) if patterns else Guesses(series, outlet.warn)
    cutter, time_ms = LineCutter(outlet.mask), 0
    for time_ms, text in pieces:
        reader.read(cutter.feed(text), time_ms)
    reader.read(cutter.feed("\n"), time_ms)
    reader.finish()

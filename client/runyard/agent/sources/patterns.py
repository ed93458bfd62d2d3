"""The job's own `metric_patterns`."""

from __future__ import annotations

import contextlib
import re
import signal
from collections.abc import Callable

from runyard.agent.sources.log_lines import Line
from runyard.agent.sources.steps import MAX_STEP, STEPS, Place, Series

LINES_AT_ONCE = 100
CPU_SECONDS = 0.5  # for one pattern on so many lines
MAX_OVERRUNS = 3
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")


class _Overrun(Exception):
    pass


class Patterns:
    """For the main thread, where a signal can end a search."""

    def __init__(self, patterns: list[str], series: Series, warn: Callable[[str], None]) -> None:
        self._series = series
        self._warn = warn
        self._overruns: dict[re.Pattern[str], int] = {}  # of those still in use
        self._is_searching = False
        self._last_frame: dict[str, str] = {}
        for pattern in patterns:
            try:
                self._overruns[re.compile(pattern)] = 0
            except re.error as error:
                warn(f"The metric pattern {pattern} is not used: the replica's Python says {error}.")
        signal.signal(signal.SIGVTALRM, self._interrupt)

    def read(self, lines: list[Line], time_ms: int) -> None:
        for start in range(0, len(lines), LINES_AT_ONCE):
            some = lines[start : start + LINES_AT_ONCE]
            captured: list[dict[str, str]] = [{} for _ in some]
            for pattern in list(self._overruns):
                self._search(pattern, some, captured)
            for line, texts in zip(some, captured):
                if texts:
                    if texts != self._last_frame:  # A bar is drawn again though nothing has changed.
                        self._put(texts, time_ms)
                    self._last_frame = texts if line.is_frame else {}

    def finish(self) -> None:
        """Nothing is held back."""

    def _search(self, pattern: re.Pattern[str], lines: list[Line], captured: list[dict[str, str]]) -> None:
        done = 0
        while done < len(lines) and pattern in self._overruns:
            try:
                self._is_searching = True
                signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
                for line in lines[done:]:
                    for match in pattern.finditer(line.text):
                        captured[done].update(item for item in match.groupdict().items() if item[1])
                    done += 1
                self._is_searching = False
            except _Overrun:
                done += 1
                self._note_overrun(pattern)

    def _interrupt(self, *_: object) -> None:
        if self._is_searching:
            self._is_searching = False
            raise _Overrun

    def _note_overrun(self, pattern: re.Pattern[str]) -> None:
        self._overruns[pattern] += 1
        outcome = "passed over a line"
        if self._overruns[pattern] == MAX_OVERRUNS:
            outcome = "is no longer used"
            del self._overruns[pattern]
        self._warn(
            f"The metric pattern {pattern.pattern} was too slow and {outcome}. "
            "Avoid a repetition inside another, as in (a+)+, and .* at the start."
        )

    def _put(self, texts: dict[str, str], time_ms: int) -> None:
        values = {}
        for name, text in texts.items():
            if (number := _number(text)) is None:
                self._warn(f"The group {name} of a metric pattern matched something that is not a number.")
            else:
                values[name.replace("__", "/")] = number
        place = Place(time_ms)
        if "step" in texts:
            step = values.pop("step", 0.5)
            if not step.is_integer() or abs(step) > MAX_STEP:
                self._warn("Lines are left out where the group step of a metric pattern is no whole number.")
                return
            place = Place(time_ms, STEPS, int(step))
        self._series.put(values, place)


def _number(text: str) -> float | None:
    text = text.strip().rstrip("%,;")
    with contextlib.suppress(ValueError):
        return float(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
    return None

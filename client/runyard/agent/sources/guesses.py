"""The numbers that a log seems to report, where the job has no patterns of its own."""

from __future__ import annotations

import re
from collections.abc import Callable

from runyard.agent.sources.line_shapes import Reading, end_of_bar, is_keras_end, keras_epoch, read_line
from runyard.agent.sources.log_lines import Line
from runyard.agent.sources.steps import BATCHES, EPOCHS, LINES, STEPS, Clock, Place, Series

MAX_KEYS = 100
MAX_NAME_CHARS = 150
MAX_CANDIDATES = 1000
MAX_HELD_POINTS = 100  # of each candidate
TOO_MANY = f"Only the first {MAX_KEYS} keys in the log are read. Choose others with metric_patterns."


class Guesses:
    def __init__(self, series: Series, warn: Callable[[str], None]) -> None:
        self._series = series
        self._warn = warn
        self._candidates: dict[tuple[str, int], list[tuple[float, Place]]] = {}
        self._clocks: dict[tuple[int, int, str | None], Clock] = {}  # one for each loop
        self._in_traceback = False
        self._keras_epoch: int | None = None
        self._has_fitted = False
        self._has_plain_bar = False
        self._awaiting_bar: Reading | None = None
        self._frames: dict[bool, Reading] = {}  # the latest of the main bar and of the nested ones
        self._shown_in_bars: dict[str, str] = {}

    def read(self, lines: list[Line], time_ms: int) -> None:
        for line in lines:
            if (end := end_of_bar(line.text)) and line.text[end:].strip():
                self._read(Line(line.text[:end], is_frame=True, is_nested=line.is_nested), time_ms)
                line.text = line.text[end:]
            if line.text.strip() and not self._is_traceback(line.text):
                self._read(line, time_ms)

    def finish(self) -> None:
        self._stop_waiting(None)
        for frame in self._frames.values():
            self._put_frame(frame)

    def _is_traceback(self, text: str) -> bool:
        if "Traceback (most recent call last)" in text:
            self._in_traceback = True
        elif self._in_traceback:
            # Lines of source are indented, also after the "[rank0]: " that PyTorch puts before them.
            body = text.partition("]: ")[2] if text.startswith("[rank") else text
            self._in_traceback = body.startswith((" ", "│"))
        return self._in_traceback

    def _read(self, line: Line, time_ms: int) -> None:
        if (epoch := keras_epoch(line.text)) is not None:
            self._keras_epoch = epoch
            return
        is_end = is_keras_end(line.text)
        if is_end is False or (is_end and line.is_frame):
            return
        reading = read_line(line.text, time_ms)
        if not line.is_nested:
            is_plain_bar = reading is not None and reading.description == ""
            self._has_plain_bar |= is_plain_bar
            self._stop_waiting(reading if is_plain_bar else None)
        if reading and reading.place.unit >= BATCHES and (reading.values or reading.bar):
            self._advance_clock(reading)
        if not reading or not reading.values:
            return
        if is_end:
            self._put_keras(reading)
        elif reading.bar:
            self._hold_frame(reading, line)
        elif (
            reading.is_dict
            and reading.place.unit == LINES
            and "epoch" in reading.values
            and self._has_plain_bar
        ):
            self._awaiting_bar = reading
        else:
            self._put(reading)

    def _advance_clock(self, reading: Reading) -> None:
        if len(self._clocks) > MAX_CANDIDATES:
            self._clocks.clear()
        # Only a description's first word, since the rest may change with each frame.
        label = reading.description and re.split(r"[\W\d]", reading.description, maxsplit=1)[0]
        loop = reading.place.unit, reading.place.total, label
        if loop not in self._clocks:
            self._clocks[loop] = Clock()
        self._clocks[loop].advance(reading.place, is_bar=bool(reading.bar))

    def _stop_waiting(self, bar: Reading | None) -> None:
        """Trainer's lines name no step, but its bar is drawn again after each."""
        if reading := self._awaiting_bar:
            self._awaiting_bar = None
            if bar and bar.place.unit == BATCHES:
                reading.count(STEPS, bar.place.number)
            self._put(reading)

    def _put_keras(self, reading: Reading) -> None:
        if self._keras_epoch is not None:
            reading.count(EPOCHS, self._keras_epoch)
            self._keras_epoch, self._has_fitted = None, True
        elif self._has_fitted:  # `evaluate` uses the same names as `fit`.
            reading.values = {f"eval/{name}": value for name, value in reading.values.items()}
        self._put(reading, is_news=True)

    def _hold_frame(self, frame: Reading, line: Line) -> None:
        """A bar is drawn several times at one count, and the last time has that count's numbers."""
        if before := self._frames.pop(line.is_nested, None):
            if (before.place.number, before.place.total) == (frame.place.number, frame.place.total):
                frame.values = {**before.values, **frame.values}
            else:
                self._put_frame(before)
        if not (line.is_frame or line.is_nested) or frame.place.unit < BATCHES:
            self._put_frame(frame)
        else:
            self._frames[line.is_nested] = frame

    def _put_frame(self, frame: Reading) -> None:
        """A bar goes on showing a number long after it was measured."""
        shown = self._shown_in_bars
        if len(shown) > MAX_CANDIDATES:
            shown.clear()
        frame.values = {name: value for name, value in frame.values.items() if shown.get(name) != value.hex()}
        shown.update((name, value.hex()) for name, value in frame.values.items())
        self._put(frame)

    def _put(self, reading: Reading, *, is_news: bool = False) -> None:
        values = reading.values
        if new := [name for name in values if name not in self._series]:
            is_news = is_news or reading.is_surely_news
            shape = 0 if reading.bar else hash(tuple(values))
            for name in new:
                value = values.pop(name)
                if len(name) <= MAX_NAME_CHARS and name.isprintable():
                    self._consider(name, shape, value, reading.place, is_news=is_news)
        self._series.put(values, reading.place)

    def _consider(self, name: str, shape: int, value: float, place: Place, *, is_news: bool) -> None:
        """Settings are printed like metrics, but among lines of one shape a setting never changes."""
        held = self._candidates.setdefault((name, shape), [])
        held.append((value, place))
        if is_news or value.hex() != held[0][0].hex():
            del self._candidates[name, shape]
            if len(self._series) >= MAX_KEYS:
                self._warn(TOO_MANY)
                return
            for earlier, at in held:
                self._series.put({name: earlier}, at)
        elif len(held) > MAX_HELD_POINTS:
            del held[0]
        elif len(self._candidates) > MAX_CANDIDATES:
            del self._candidates[next(iter(self._candidates))]

"""Puts the numbers of a line at a step, though lines count in steps, in batches, in epochs or not at all."""

from __future__ import annotations

from runyard.agent.sources.outlet import Outlet
from runyard.records import qualified

# What a line counts in, from the coarsest. A key keeps to the finest that it has been seen with.
LINES, EPOCHS, BATCHES, STEPS = range(4)
MAX_STEP = 2**63 - 1


class Place:
    """Where a line says that it stands. `number` counts in `unit`, and `total` is where that ends."""

    __slots__ = ("epoch", "number", "time_ms", "total", "unit")

    def __init__(self, time_ms: int, unit: int = LINES, number: int = 0) -> None:
        self.time_ms = time_ms
        self.unit = unit
        self.number = number
        self.total = 0
        self.epoch: int | None = None


class Clock:
    """Makes a count that starts again in each epoch go on instead."""

    def __init__(self) -> None:
        self._number = 0
        self._epoch: int | None = None
        self._offset = self._earlier_offset = 0

    def advance(self, place: Place, *, is_bar: bool) -> None:
        number, epoch = place.number, place.epoch
        epochs = 0 if epoch is None or self._epoch is None else epoch - self._epoch
        if epochs == -1:  # Another process has yet to finish that epoch.
            place.number += self._earlier_offset
            return
        if epochs > 0 and number == self._number:
            # A bar may be reset before it is renamed, and an epoch may begin at the last one's global step.
            starts_again = (number > 0 or not is_bar) if place.unit == BATCHES else number == place.total
        elif epochs > 0:
            starts_again = number < self._number
        else:  # By far, since the bars of several processes are always a little apart.
            starts_again = place.unit == BATCHES and 2 * number < self._number
        if epochs > 0:
            self._earlier_offset = self._offset
        if starts_again:
            self._offset += max(1, epochs) * (place.total or self._number + (number == 0))
        self._number, self._epoch = number, self._epoch if epoch is None else epoch
        place.number += self._offset


class _Axis:
    def __init__(self, name: str, next_step: int) -> None:
        self.name = name
        self._last_step = next_step - 1
        self._last: Place | None = None
        self._offset = 0

    def step(self, place: Place) -> int | None:
        last = self._last
        if last and place.unit < last.unit:
            # A summary of an epoch belongs at its last step. A bar repeats what the lines with steps tell.
            return None if place.unit == BATCHES else self._last_step
        if last is None:
            self._offset = self._last_step + 1 if self._resumes_within_an_epoch(place) else 0
        elif place.unit > last.unit:
            self._offset = 0
        elif place.unit == BATCHES and place.total != last.total:  # Another loop reports the same key.
            self._offset = max(self._offset, self._last_step + 1 - place.number)
        self._last = place
        step = self._last_step + 1 if place.unit == LINES else self._offset + place.number
        self._last_step = min(MAX_STEP, step)
        return self._last_step

    def _resumes_within_an_epoch(self, place: Place) -> bool:
        """Whether a later attempt's first number is too small to count from the start of training."""
        if place.unit < BATCHES:
            return False
        if place.epoch is None:
            return 0 < place.total < self._last_step
        return place.epoch > 1 and place.number * (place.epoch + 1) < self._last_step


class Series:
    """Those of one origin."""

    def __init__(self, origin: str, next_steps: dict[str, int], outlet: Outlet) -> None:
        self._origin = origin
        self._next_steps = next_steps
        self._outlet = outlet
        self._axes: dict[str, _Axis] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._axes

    def __len__(self) -> int:
        return len(self._axes)

    def put(self, values: dict[str, float], place: Place) -> None:
        by_step: dict[int, dict[str, float]] = {}
        for name, value in values.items():
            axis = self._axes.get(name) or self._new_axis(name)
            if axis and (step := axis.step(place)) is not None:
                by_step.setdefault(step, {})[axis.name] = value
        for step, points in by_step.items():
            self._outlet.put(list(points), list(points.values()), step, place.time_ms)

    def _new_axis(self, name: str) -> _Axis | None:
        if key := self._outlet.key(name):
            full_name = qualified(self._origin, key)
            self._axes[name] = _Axis(full_name, self._next_steps.get(full_name, 0))
        return self._axes.get(name)

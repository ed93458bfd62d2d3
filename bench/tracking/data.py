"""The points that every tracker is given: float32 values of a noisy falling loss, ten steps a second."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SPIKE = 1000.0
BEGINNING_MS = 1_790_000_000_000


@dataclass(frozen=True)
class Table:
    keys: list[str]
    steps: NDArray[np.int64]
    times: NDArray[np.int64]
    values: NDArray[np.float64]  # a row for each step

    @property
    def size(self) -> int:
        return self.values.size

    def batches(self, points: int) -> Iterator["Table"]:
        rows = points // len(self.keys)
        for start in range(0, len(self.steps), rows):
            part = slice(start, start + rows)
            yield Table(self.keys, self.steps[part], self.times[part], self.values[part])

    def points(self) -> Iterator[tuple[str, int, int, float]]:
        for step, time, row in zip(
            self.steps.tolist(), self.times.tolist(), self.values.tolist(), strict=True
        ):
            yield from ((key, step, time, value) for key, value in zip(self.keys, row, strict=True))


def table(points: int, keys: int = 1, seed: int = 0) -> Table:
    """Its first key is `loss`, and has a spike of one step."""
    dice, count = np.random.default_rng(seed), points // keys
    steps = np.arange(count)
    trend = 0.2 + 2 * np.exp(-5 * steps / count)
    values = (trend[:, None] * dice.lognormal(0, 0.1, (count, keys))).astype(np.float32).astype(np.float64)
    values[dice.integers(1, count - 1), 0] = SPIKE
    times = BEGINNING_MS + np.cumsum(dice.integers(95, 106, count))
    return Table(["loss", *(f"layer{number}/norm" for number in range(1, keys))], steps, times, values)

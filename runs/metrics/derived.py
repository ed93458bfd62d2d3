"""What needs every point of a series, since the extremes would bias it. Each reads a few chunks at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from runs.metrics.curves import Curve
from runs.metrics.points import Integers, Points
from runs.metrics.stored import FIRST_STEP, Stored


@dataclass(frozen=True)
class Histogram:
    edges: list[float]  # one more than counts, or none
    counts: list[int]
    non_finite: int


def means(series: Stored, curve: Curve, buckets: int) -> Points:
    """The mean step, time and finite value in equal spans of the curve. Smoothing starts from these."""
    if curve.count == len(curve.points):
        return curve.points[np.isfinite(curve.points.value)]
    first, last = int(curve.points.step[0]), int(curve.points.step[-1])
    sums, seen = np.zeros((4, buckets)), 0
    for points in series.standing(first, last):
        if last - first < buckets:  # as when no step is given: by the order of logging
            position = np.arange(seen, seen + len(points)) / curve.count
        else:
            position = (points.step - float(first)) / (last - first)
        seen += len(points)
        finite = np.isfinite(points.value)
        bucket, points = np.minimum(position * buckets, buckets - 1).astype(np.int64)[finite], points[finite]
        # Divided first, so that no sum overflows.
        for row, weights in enumerate((None, points.step, points.time, points.value / curve.count)):
            sums[row] += np.bincount(bucket, weights, buckets)
    step, time, value = sums[1:, sums[0] > 0] / sums[0, sums[0] > 0]
    return Points(step.round().astype(np.int64), time.round().astype(np.int64), value * curve.count)


def values_at(series: Stored | None, steps: Integers) -> NDArray[np.float64]:
    """The series' value at each step, or else its latest before. NaN where it has none yet."""
    values, since = np.full(len(steps), np.nan), np.full(len(steps), FIRST_STEP)
    for part in series.standing(last=int(steps.max())) if series and len(steps) else ():
        points = part.by_step()
        at = points.step.searchsorted(steps, "right") - 1
        newer = (at >= 0) & (points.step[at] >= since)
        values[newer], since[newer] = points.value[at[newer]], points.step[at[newer]]
    return values


def histogram(series: Stored, bins: int, first: int, last: int) -> Histogram:
    def finite_values() -> Iterator[tuple[NDArray[np.float64], int]]:
        for points in series.standing(first, last):
            yield (values := points.value[np.isfinite(points.value)]), len(points) - len(values)

    low, high, non_finite = np.inf, -np.inf, 0
    for values, others in finite_values():
        low, high = values.min(initial=low), values.max(initial=high)
        non_finite += others
    if low > high:
        return Histogram([], [], non_finite)
    share = np.linspace(0, 1, (bins if low < high else 1) + 1)
    edges = np.maximum.accumulate(np.clip(low * (1 - share) + high * share, low, high))
    counts = sum(
        np.bincount(edges[1:-1].searchsorted(values, "right"), minlength=len(edges) - 1)
        for values, _ in finite_values()
    )
    return Histogram(edges.tolist(), np.asarray(counts).tolist(), non_finite)

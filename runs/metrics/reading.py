"""Reading series: folded chunks or their rollups, merged with the tail."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from runs.metrics.points import Points, decompress, downsampled, joined
from runs.metrics.tail import batches_of, by_source
from runs.models import Run, Series, SeriesChunk, Tracking

T = TypeVar("T")
FIRST_STEP, LAST_STEP = -(2**63), 2**63 - 1


@dataclass(frozen=True)
class Summary:
    key: str
    count: int  # all that were logged, so it changes whenever the series does
    last_step: int
    last_value: float | None  # None if it was not finite


@dataclass(frozen=True)
class Curve:
    count: int  # before downsampling
    points: Points


@dataclass(frozen=True)
class _Extent:
    pk: int
    attempt: int
    count: int
    min_step: int
    max_step: int


def summaries(run: Run) -> list[Summary]:
    def read() -> list[Summary]:
        folded = Series.objects.filter(run=run, count__gt=0)
        rows = folded.values_list("key", "count", "last_step", "last_value")
        found = {row[0]: Summary(*row) for row in rows}
        for (key, *_), points in by_source(batches_of(run.pk)).items():
            count, last = len(points) + (found[key].count if key in found else 0), float(points.value[-1])
            found[key] = Summary(key, count, int(points.step[-1]), last if math.isfinite(last) else None)
        return [found[key] for key in sorted(found)]

    return _between_folds(run, read)


def curve(run: Run, key: str, size: int, first: int = FIRST_STEP, last: int = LAST_STEP) -> Curve | None:
    """Every point of these steps if there are at most `size`, and never over four times that."""
    return _between_folds(run, lambda: _curve(run, key, size, first, last))


def _between_folds(run: Run, read: Callable[[], T]) -> T:
    """A fold moves points from the tail to chunks, so a read across one would miss or double them."""
    folds = Tracking.objects.filter(run=run).values_list("folds", flat=True)
    while True:
        before = folds.get()
        result = read()
        if folds.get() == before:
            return result


def _curve(run: Run, key: str, size: int, first: int, last: int) -> Curve | None:
    stored = SeriesChunk.objects.filter(series__run=run, series__key=key).order_by("pk")
    chunks = [_Extent(*row) for row in stored.values_list(*_Extent.__annotations__)]
    tail = by_source(batches_of(run.pk), key)
    if not chunks and not tail:
        return None
    begins = [(chunk.attempt, chunk.min_step) for chunk in chunks]
    begins += [(source.attempt, int(points.step.min())) for source, points in tail.items()]
    ends = _last_visible_steps(begins, last)

    def visible(points: Points, attempt: int) -> Points:
        if ends[attempt] < first:
            return points[:0]
        return points[(points.step >= np.int64(first)) & (points.step <= np.int64(ends[attempt]))]

    touched = [chunk for chunk in chunks if chunk.max_step >= first and chunk.min_step <= ends[chunk.attempt]]
    cut = [chunk.pk for chunk in touched if chunk.min_step < first or chunk.max_step > ends[chunk.attempt]]
    whole = {chunk.pk: chunk.count for chunk in touched if chunk.pk not in cut}
    parts = {
        pk: visible(decompress(data), attempt)
        for pk, attempt, data in stored.filter(pk__in=cut).values_list("pk", "attempt", "points")
    }
    unfolded = [visible(points, source.attempt) for source, points in tail.items()]
    count = sum(whole.values()) + sum(map(len, [*parts.values(), *unfolded]))
    # A rollup serves when at least two of its blocks fall in each bucket.
    column = next((f"rollup_{block}" for block in (1024, 64) if count >= 2 * block * size), "points")
    parts |= {
        pk: decompress(data) for pk, data in stored.filter(pk__in=list(whole)).values_list("pk", column)
    }
    points = joined([*(parts[pk] for pk in sorted(parts)), *unfolded]).by_step()
    return Curve(count, downsampled(points, size) if len(points) > size else points)


def _last_visible_steps(begins: list[tuple[int, int]], last: int) -> dict[int, int]:
    """By attempt. A later attempt hides earlier ones from its own first step in the series on."""
    ends: dict[int, int] = {}
    for attempt, step in sorted(begins, reverse=True):
        ends.setdefault(attempt, last)
        last = min(last, step - 1)
    return ends

"""Turning a run's batches into compressed chunks, one series each, with rollups for quick charts."""

import math
from collections.abc import Iterator

from django.db import transaction
from django.utils import timezone

from runs.metrics.points import Points, compress, decompress, joined, rolled_up
from runs.metrics.tail import FOLD_AFTER, FOLD_AT_POINTS, Source, by_source
from runs.models import MetricBatch, Series, SeriesChunk, Tracking
from runyard.agent.wire import POINT_BYTES

CHUNK_POINTS = 65_536
# A chunk this small is rewritten with the points that follow, so a slow series is not thousands of rows.
SMALL_CHUNK = 2_048
_IDS_PER_QUERY = 500


def fold_run(run_id: str) -> None:
    while _fold_some(run_id):
        pass


def _fold_some(run_id: str) -> bool:
    """Whether there is more. It computes before it locks, so that agents' batches hardly wait."""
    folds = Tracking.objects.values_list("folds", flat=True).filter(pk=run_id).first()
    batches, count = _oldest_batches(run_id)
    if folds is None or not batches:  # the run may have been deleted
        return False
    fresh = by_source(batches)
    small = {
        Source(chunk.series.key, chunk.attempt, chunk.replica_id): chunk
        for chunk in SeriesChunk.objects.filter(series__run=run_id, count__lt=SMALL_CHUNK).select_related(
            "series"
        )
    }
    replaced = [small[source].pk for source in fresh if source in small]
    chunks = [
        (source.key, chunk) for source in fresh for chunk in _chunks(source, fresh[source], small.get(source))
    ]

    with transaction.atomic():
        tracking = Tracking.objects.select_for_update(no_key=True).get(pk=run_id)
        if tracking.folds != folds:
            return False  # another worker got there first
        series = _summarise(run_id, fresh)
        for key, chunk in chunks:
            chunk.series = series[key]
        for start in range(0, len(replaced), _IDS_PER_QUERY):
            SeriesChunk.objects.filter(pk__in=replaced[start : start + _IDS_PER_QUERY]).delete()
        SeriesChunk.objects.bulk_create(chunk for _, chunk in chunks)
        # A run's batches are stored under the lock on its tracking row, so their ids rise in commit order.
        MetricBatch.objects.filter(run=run_id, pk__lte=batches[-1].pk).delete()
        tracking.folds += 1
        tracking.unfolded_points -= count
        tracking.fold_due_at = timezone.now() + FOLD_AFTER if tracking.unfolded_points else None
        tracking.save(update_fields=["folds", "unfolded_points", "fold_due_at"])
    return count >= FOLD_AT_POINTS


def _oldest_batches(run_id: str) -> tuple[list[MetricBatch], int]:
    """Bounded, since a server that was away may find a long backlog."""
    batches: list[MetricBatch] = []
    count = 0
    waiting = MetricBatch.objects.filter(run=run_id).order_by("pk")
    while count < FOLD_AT_POINTS and (
        page := list(waiting.filter(pk__gt=batches[-1].pk if batches else 0)[:32])
    ):
        batches += page
        count += sum(len(batch.columns) for batch in page) // POINT_BYTES
    return batches, count


def _chunks(source: Source, points: Points, small: SeriesChunk | None) -> Iterator[SeriesChunk]:
    if small:
        points = joined([decompress(small.points), points])
    for start in range(0, len(points), CHUNK_POINTS):
        part = points[start : start + CHUNK_POINTS]
        yield SeriesChunk(
            replica_id=source.replica_id,
            attempt=source.attempt,
            count=len(part),
            min_step=int(part.step.min()),
            max_step=int(part.step.max()),
            points=compress(part),
            rollup_64=compress(rolled_up(part, 64)),
            rollup_1024=compress(rolled_up(part, 1024)),
        )


def _summarise(run_id: str, fresh: dict[Source, Points]) -> dict[str, Series]:
    counts = dict(Series.objects.filter(run=run_id).values_list("key", "count"))
    touched: dict[str, Series] = {}
    for source, points in fresh.items():
        series = touched.setdefault(
            source.key, Series(run_id=run_id, key=source.key, count=counts.get(source.key, 0))
        )
        last = float(points.value[-1])
        series.count += len(points)
        series.last_step, series.last_value = int(points.step[-1]), last if math.isfinite(last) else None
    Series.objects.bulk_create(
        touched.values(),
        update_conflicts=True,
        unique_fields=["run", "key"],
        update_fields=["count", "last_step", "last_value"],
    )
    return touched

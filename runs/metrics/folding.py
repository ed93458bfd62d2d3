"""Turning a run's batches into compressed chunks, one series each, with rollups for quick charts."""

import math
from collections.abc import Iterator
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.prepared import prepared
from runs.metrics.keys import series_named
from runs.metrics.packing import count_in
from runs.metrics.points import Points, compress, decompress, joined, rolled_up
from runs.metrics.tail import FOLD_AT_POINTS, Row, Source, by_source, next_fold
from runs.models import MetricBatch, Series, SeriesChunk, Tracking
from runs.rows import insert_rows, update_rows

CHUNK_POINTS = 65_536
# A chunk this small is rewritten with the points that follow, so a slow series is not thousands of rows.
SMALL_CHUNK = 2_048
_IDS_PER_QUERY = 500
_ROWS_PER_QUERY = 32


def fold_run(run_id: str) -> None:
    while _fold_some(run_id):
        pass


def _fold_some(run_id: str) -> bool:
    """Whether there is more. It computes before it locks, so that agents' batches hardly wait."""
    folds = Tracking.objects.values_list("folds", flat=True).filter(pk=run_id).first()
    rows, count = _oldest_rows(run_id)
    if folds is None or not rows:  # the run may have been deleted
        return False
    fresh = by_source(rows)
    series = series_named(run_id, list({source.name for source in fresh}))
    if not series:  # or just now
        return False
    small = SeriesChunk.objects.filter(series__run=run_id, count__lt=SMALL_CHUNK)
    earlier = {
        (series_id, replica_id): (pk, data)
        for series_id, replica_id, pk, data in small.values_list("series", "replica", "pk", "points")
    }
    chunks: list[SeriesChunk] = []
    replaced: list[int] = []
    summaries: dict[int, Series] = {}
    for source, points in fresh.items():
        series_id, before = series[source.name]
        summary = summaries.setdefault(series_id, Series(pk=series_id, count=before))
        _summarise(summary, points)
        if old := earlier.get((series_id, source.replica_id)):
            replaced.append(old[0])
            points = joined([decompress(old[1]), points])
        chunks += _chunks(series_id, source, points)

    with transaction.atomic():
        tracking = Tracking.objects.select_for_update(no_key=True).filter(pk=run_id, folds=folds).first()
        if tracking is None:
            return True  # another worker got there first, and may have left some
        for start in range(0, len(replaced), _IDS_PER_QUERY):
            SeriesChunk.objects.filter(pk__in=replaced[start : start + _IDS_PER_QUERY]).delete()
        insert_rows(chunks)
        update_rows(summaries.values(), ["count", "last_step", "last_value"])
        # A run's batches are stored under the lock on its tracking row, so their ids rise in commit order.
        MetricBatch.objects.filter(run=run_id, pk__lte=rows[-1].pk).delete()
        tracking.folds += 1
        tracking.unfolded_points -= count
        is_behind = tracking.unfolded_points >= FOLD_AT_POINTS
        tracking.fold_due_at = (
            timezone.now() if is_behind else next_fold() if tracking.unfolded_points else None
        )
        tracking.save(update_fields=["folds", "unfolded_points", "fold_due_at"])
    return count >= FOLD_AT_POINTS or is_behind


def _oldest_rows(run_id: str) -> tuple[list[Row], int]:
    """Bounded, since a server that was away may find a long backlog."""
    rows: list[Row] = []
    count = 0
    while count < FOLD_AT_POINTS:
        page = [Row(*row) for row in _page_after(run_id, rows[-1].pk if rows else 0)]
        rows += page
        count += sum(count_in(row.columns) for row in page)
        if len(page) < _ROWS_PER_QUERY:
            break
    return rows, count


@prepared
def _page_after(run_id: str, last: int) -> QuerySet[MetricBatch, Any]:
    rows = MetricBatch.objects.filter(run=run_id, pk__gt=last).order_by("pk")
    return rows.values_list(*Row._fields)[:_ROWS_PER_QUERY]


def _summarise(series: Series, points: Points) -> None:
    last = float(points.value[-1])
    series.count += len(points)
    series.last_step, series.last_value = int(points.step[-1]), last if math.isfinite(last) else None


def _chunks(series_id: int, source: Source, points: Points) -> Iterator[SeriesChunk]:
    for start in range(0, len(points), CHUNK_POINTS):
        part = points[start : start + CHUNK_POINTS]
        ordered, is_small = part.by_step(), len(part) < SMALL_CHUNK
        yield SeriesChunk(
            series_id=series_id,
            replica_id=source.replica_id,
            attempt=source.attempt,
            count=len(part),
            min_step=int(ordered.step[0]),
            max_step=int(ordered.step[-1]),
            points=compress(part),
            rollup_64=b"" if is_small else compress(rolled_up(ordered, 64)),
            rollup_1024=b"" if is_small else compress(rolled_up(ordered, 1024)),
        )

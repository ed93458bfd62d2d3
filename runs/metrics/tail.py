"""Batches that are not folded yet. One is a single row, however many series it touches."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import StrIndex
from django.utils import timezone

from accounts.prepared import prepared
from runs.metrics.keys import admit_keys
from runs.metrics.packing import Indexes, packed, unpacked
from runs.metrics.points import Points, joined
from runs.models import MetricBatch, Replica, Tracking
from runs.notifications.nan_loss import notice_nan_loss
from runs.nudges import nudge
from runs.rows import insert_rows, update_rows

# Folding each second would cost ten cores for 500 runs. Spread, so that runs begun together fold apart.
FOLD_AFTER_SECONDS = 60, 180
FOLD_AT_POINTS = 500_000
_TRACKING_FIELDS = [field.attname for field in Tracking._meta.concrete_fields]


class Row(NamedTuple):
    """Of a MetricBatch."""

    pk: int
    run_id: str
    attempt: int
    replica_id: str
    name_lines: str
    columns: bytes


class Source(NamedTuple):
    name: str  # a qualified key
    attempt: int
    replica_id: str


def append_batch(
    tracking: Tracking, replica: Replica, names: list[str], indexes: Indexes, points: Points
) -> MetricBatch | None:
    """The caller has `tracking` locked, and saves it and the batch."""
    if len(admitted := admit_keys(replica, names)) < len(names):
        kept = set(admitted)
        wanted = np.array([name in kept for name in names])
        names, points = admitted, points[wanted[indexes]]
        indexes = (np.cumsum(wanted) - 1)[indexes[wanted[indexes]]]
        if not len(points):
            return None
    notice_nan_loss(replica, names, indexes, points)
    tracking.unfolded_points += len(points)
    tracking.fold_due_at = tracking.fold_due_at or next_fold()
    if tracking.unfolded_points >= FOLD_AT_POINTS and tracking.fold_due_at > timezone.now():
        tracking.fold_due_at = timezone.now()
        nudge("fold", tracking.pk)
    return MetricBatch(
        run_id=tracking.pk,
        replica_id=replica.pk,
        attempt=replica.attempt.number,
        name_lines="\n".join(["", *names, ""]),
        columns=packed(indexes, points),
    )


@transaction.atomic(savepoint=False)
def store_points(replica: Replica, names: Sequence[str], points: Points) -> None:
    """For points that come in no agent's batch. `names` has each one's qualified key, which is valid."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    indexes = np.fromiter(map(numbers.__getitem__, names), np.uint32, len(names))
    tracking = lock_trackings([replica.attempt.run_id])[replica.attempt.run_id]
    if names and (batch := append_batch(tracking, replica, list(numbers), indexes, points)):
        insert_rows([batch])
        update_rows([tracking], ["unfolded_points", "fold_due_at"])


def lock_trackings(run_ids: Collection[str]) -> dict[str, Tracking]:
    return {row[0]: Tracking.from_db(DEFAULT_DB_ALIAS, _TRACKING_FIELDS, row) for row in _locked(run_ids)}


@prepared
def _locked(run_ids: list[str]) -> QuerySet[Tracking, Any]:
    trackings = Tracking.objects.filter(pk__in=run_ids).select_for_update(no_key=True)
    return trackings.order_by("pk").values_list(*_TRACKING_FIELDS)


def next_fold() -> datetime:
    return timezone.now() + timedelta(seconds=random.uniform(*FOLD_AFTER_SECONDS))


def holding(name: str) -> QuerySet[MetricBatch]:
    # Not `contains`, which ignores case on SQLite.
    return MetricBatch.objects.alias(at=StrIndex("name_lines", Value(f"\n{name}\n"))).filter(at__gt=0)


def rows_of(batches: QuerySet[MetricBatch]) -> list[Row]:
    return [Row(*row) for row in batches.order_by("pk").values_list(*Row._fields)]


def by_source(rows: Iterable[Row], only: Collection[str] | None = None) -> dict[Source, Points]:
    """Of one run's rows. Of several sources of a key, the one heard from last comes last."""
    writers: dict[tuple[int, str], list[Row]] = defaultdict(list)
    for row in rows:
        writers[row.attempt, row.replica_id].append(row)
    found = [
        (last_row, Source(name, *writer), points)
        for writer, own in writers.items()
        for name, last_row, points in _by_name(own, only)
    ]
    return {source: points for _, source, points in sorted(found, key=lambda each: each[0])}


def _by_name(rows: list[Row], only: Collection[str] | None) -> Iterator[tuple[str, int, Points]]:
    """Each with the id of the last row that has a point of it."""
    numbers = {name: number for number, name in enumerate(only or ())}
    unwanted = len(numbers)

    def number_of(name: str) -> int:
        return numbers.setdefault(name, len(numbers)) if only is None else numbers.get(name, unwanted)

    # A job logs the same keys again and again.
    lookups = {
        lines: np.array([number_of(name) for name in lines.split("\n")[1:-1]], np.uint16)
        for lines in dict.fromkeys(row.name_lines for row in rows)
    }
    parts = [unpacked(row.columns) for row in rows]
    numbered = np.concatenate(
        [lookups[row.name_lines][indexes] for row, (indexes, _) in zip(rows, parts, strict=True)]
    )
    wanted = np.arange(len(numbered)) if only is None else np.flatnonzero(numbered != unwanted)
    order = wanted[np.argsort(numbered[wanted], kind="stable")]
    points = joined([part for _, part in parts])
    points = points if len(numbers) == 1 and only is None else points[order]
    bounds = np.searchsorted(numbered[order], np.arange(len(numbers) + 1)).tolist()
    row_ends = np.cumsum([len(part) for _, part in parts])
    for name, start, end in zip(numbers, bounds, bounds[1:], strict=False):
        if end > start:
            yield name, rows[row_ends.searchsorted(order[end - 1], "right")].pk, points[start:end]

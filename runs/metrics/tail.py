"""Batches that are not folded yet. One is a single row, however many series it touches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import NamedTuple

import numpy as np
from django.utils import timezone

from runs.metrics.keys import admit_keys
from runs.metrics.points import Points, joined, narrowed_batch, unpack_batch
from runs.models import MetricBatch, Replica, Tracking
from runs.nudges import nudge
from runyard.agent.wire import POINT_BYTES

# Folding each second would cost ten cores for 500 runs.
FOLD_AFTER = timedelta(seconds=60)
FOLD_AT_POINTS = 500_000


class Source(NamedTuple):
    key: str
    attempt: int
    replica_id: str


def append_batch(tracking: Tracking, replica: Replica, keys: list[str], columns: bytes, count: int) -> None:
    """The caller has `tracking` locked, and saves it."""
    admitted = set(admit_keys(replica, keys))
    if len(admitted) < len(keys):
        columns = narrowed_batch(columns, np.array([key in admitted for key in keys]))
        keys, count = [key for key in keys if key in admitted], len(columns) // POINT_BYTES
        if not count:
            return
    MetricBatch.objects.create(
        run_id=tracking.pk, replica=replica, attempt=replica.attempt.number, keys=keys, columns=columns
    )
    tracking.unfolded_points += count
    tracking.fold_due_at = tracking.fold_due_at or timezone.now() + FOLD_AFTER
    if tracking.unfolded_points >= FOLD_AT_POINTS and tracking.fold_due_at > timezone.now():
        tracking.fold_due_at = timezone.now()
        nudge("fold", tracking.pk)


def batches_of(run_id: str) -> Iterable[MetricBatch]:
    return MetricBatch.objects.filter(run_id=run_id).order_by("pk")


def by_source(batches: Iterable[MetricBatch], only_key: str | None = None) -> dict[Source, Points]:
    """Of several sources of a key, the one heard from last comes last."""
    writers: dict[tuple[int, str], list[MetricBatch]] = defaultdict(list)
    for batch in batches:
        if only_key is None or only_key in batch.keys:
            writers[batch.attempt, batch.replica_id].append(batch)
    return {
        Source(key, *writer): points
        for writer, own in sorted(writers.items(), key=lambda item: item[1][-1].pk)
        for key, points in _by_key(own, only_key)
    }


def _by_key(batches: list[MetricBatch], only_key: str | None) -> Iterator[tuple[str, Points]]:
    numbers: dict[str, int] = {}
    numbered, parts = [], []
    for batch in batches:
        indexes, points = unpack_batch(batch.columns)
        if only_key is not None:
            wanted = indexes == batch.keys.index(only_key)
            indexes, points = indexes[wanted], points[wanted]
        numbered.append(np.array([numbers.setdefault(key, len(numbers)) for key in batch.keys])[indexes])
        parts.append(points)
    key_numbers = np.concatenate(numbered)
    order = np.argsort(key_numbers, kind="stable")
    points = joined(parts)[order]
    bounds = np.searchsorted(key_numbers[order], np.arange(len(numbers) + 1))
    for key, start, end in zip(numbers, bounds, bounds[1:], strict=False):
        if end > start:
            yield key, points[start:end]

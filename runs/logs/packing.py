"""Joining the chunks that batches leave, so that a log of single lines reads as fast as any other."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Min, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from runs.logs.chunks import Block, encode, uncoloured
from runs.logs.trigrams import trigrams_of
from runs.models.logs import LogChunk, LogState

FULL_BYTES, FULL_LINES = 2**19, 10_000
MOST_LOOSE, LONGEST_LOOSE = 256, timedelta(minutes=10)
_CHUNKS_PER_STEP, _BYTES_PER_STEP = 4000, 8 * 2**20


class _Outline(NamedTuple):
    first_line: int
    last_line: int
    attempt: int
    stored_at: datetime
    size: int


def loose_chunks() -> QuerySet[LogChunk]:
    return LogChunk.objects.filter(trigrams__isnull=True)


def due_for_packing() -> list[str]:
    """Runs, by how long they have waited."""
    runs = loose_chunks().values("run").annotate(count=Count("*"), since=Min("stored_at"))
    due = runs.filter(Q(count__gte=MOST_LOOSE) | Q(since__lte=timezone.now() - LONGEST_LOOSE))
    return [row["run"] for row in due.order_by("since")]


def pack(run_id: str) -> bool:
    """One bounded step. Says whether a next one has work."""
    state = LogState.objects.get_or_create(run_id=run_id)[0]
    # With the last packed chunk, which may have room.
    chunks = LogChunk.objects.filter(run=run_id, last_line__gte=state.packed_lines).order_by("last_line")
    outlines = [_Outline(*row) for row in chunks.values_list(*_Outline._fields)[:_CHUNKS_PER_STEP]]
    groups = [group for group in _groups(outlines) if group[-1].last_line > state.packed_lines]
    if not groups:
        return False
    first, last = groups[0][0].first_line, groups[-1][-1].last_line
    replaced = chunks.filter(last_line__range=(first, last))
    blocks = {row[:2]: Block(*row) for row in replaced.values_list(*Block.FIELDS)}
    if blocks.keys() != {outline[:2] for group in groups for outline in group}:
        return False  # another worker is at it
    packed = [_packed(run_id, [blocks[outline[:2]] for outline in group], group[-1]) for group in groups]
    unchanged = LogState.objects.filter(
        run=run_id, packed_lines=state.packed_lines, expired_lines=state.expired_lines
    )
    with transaction.atomic():
        if not unchanged.update(
            packed_lines=last, oldest_at=Coalesce("oldest_at", Value(packed[0].stored_at))
        ):
            return False
        replaced.delete()
        LogChunk.objects.bulk_create(packed)
    return last < outlines[-1].last_line or len(outlines) == _CHUNKS_PER_STEP


def _groups(outlines: list[_Outline]) -> Iterator[list[_Outline]]:
    group, size, total = list[_Outline](), 0, 0
    for outline in outlines:
        if group and not _fits(outline, group[0], size):
            yield group
            group, size = [], 0
            if total >= _BYTES_PER_STEP and outline is not outlines[1]:
                return
        group.append(outline)
        size, total = size + outline.size, total + outline.size
    if group:
        yield group


def _fits(outline: _Outline, first: _Outline, size: int) -> bool:
    """A chunk expires as a whole, so it keeps within an hour of the clock."""
    return (
        size + outline.size <= FULL_BYTES
        and outline.last_line - first.first_line < FULL_LINES
        and outline.attempt == first.attempt
        and outline.stored_at.timestamp() // 3600 == first.stored_at.timestamp() // 3600
    )


def _packed(run_id: str, blocks: list[Block], last: _Outline) -> LogChunk:
    text = b"".join([block.text for block in blocks])
    times = [time for block in blocks for time in block.times]
    names = [name for block in blocks for name in block.names]
    return LogChunk(
        run_id=run_id,
        attempt=last.attempt,
        stored_at=last.stored_at,
        trigrams=trigrams_of(uncoloured(text)),
        **encode(blocks[0].first, text, times, names),
    )

"""A run's log: one numbered sequence of lines from all its replicas and attempts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat

import orjson
import zstandard

from runs.models import LogChunk, Replica, Run, Tracking

_MOST_CHUNKS_PER_QUERY = 64


@dataclass(frozen=True)
class Line:
    number: int
    time: int  # milliseconds since 1970, by the replica's clock
    attempt: int
    replica: str
    text: str  # may hold SGR colour codes, and no other control code but tabs


def append_lines(tracking: Tracking, replica: Replica, lines: Sequence[tuple[int, str]]) -> LogChunk:
    """The caller has `tracking` locked, and saves it and the chunk."""
    chunk = LogChunk(
        run_id=tracking.pk,
        replica=replica,
        first_line=tracking.log_lines + 1,
        last_line=tracking.log_lines + len(lines),
        data=zstandard.compress(orjson.dumps(lines), 1),
    )
    tracking.log_lines += len(lines)
    return chunk


class Log:
    """As it stood when opened, of one replica or one attempt if those are given."""

    def __init__(self, run: Run, *, replica: str | None = None, attempt: int | None = None) -> None:
        self.length = Tracking.objects.values_list("log_lines", flat=True).get(run=run)
        replicas = (
            Replica.objects.filter(attempt__run=run)
            .select_related("attempt")
            .order_by("attempt__number", "rank")
        )
        self.replicas = {
            each.pk: each
            for each in replicas
            if replica in (None, each.name) and attempt in (None, each.attempt.number)
        }
        self._chunks = LogChunk.objects.filter(run=run, last_line__lte=self.length)
        if replica is not None or attempt is not None:
            self._chunks = self._chunks.filter(replica__in=list(self.replicas))

    def after(self, number: int) -> Iterator[Line]:
        sizes = _page_sizes()
        while chunks := list(self._chunks.filter(last_line__gt=number).order_by("last_line")[: next(sizes)]):
            for chunk in chunks:
                yield from (line for line in self._lines(chunk) if line.number > number)
            number = chunks[-1].last_line

    def unfinished(self) -> list[Replica]:
        """Replicas that are in the middle of a line, such as a progress bar."""
        return [each for each in self.replicas.values() if each.live_line and each.ended_at is None]

    def before(self, number: int | None = None) -> Iterator[Line]:
        """Backwards, by default from the end."""
        number = number or self.length + 1
        sizes = _page_sizes()
        while chunks := list(
            self._chunks.filter(first_line__lt=number).order_by("-last_line")[: next(sizes)]
        ):
            for chunk in chunks:
                yield from (line for line in reversed(self._lines(chunk)) if line.number < number)
            number = chunks[-1].first_line

    def _lines(self, chunk: LogChunk) -> list[Line]:
        replica = self.replicas[chunk.replica_id]
        entries = enumerate(orjson.loads(zstandard.decompress(chunk.data)), chunk.first_line)
        attempt, name = replica.attempt.number, replica.name
        return [Line(number, time, attempt, name, text) for number, (time, text) in entries]


def _page_sizes() -> Iterator[int]:
    """Small at first: a chunk may be megabytes, and most readers want a few lines."""
    return chain((2, 8, 32), repeat(_MOST_CHUNKS_PER_QUERY))

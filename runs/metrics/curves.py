"""Series thinned for a chart, from the coarsest rollups that lose nothing which the chart could show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runs.metrics.points import Points, downsampled, joined
from runs.metrics.stored import FIRST_STEP, LAST_STEP, Piece, Stored, fetch, within

_SERIES_AT_ONCE = 32


@dataclass(frozen=True)
class Stretch:
    """Some steps of some pieces."""

    cuts: Sequence[tuple[Piece, int, int]]


@dataclass(frozen=True)
class Curve:
    count: int  # before downsampling
    points: Points


def standing(series: Stored, first: int = FIRST_STEP, last: int = LAST_STEP) -> Stretch:
    return Stretch([(piece, first, min(last, series.ends[piece.attempt])) for piece in series.pieces])


def superseded(series: Stored, first: int = FIRST_STEP, last: int = LAST_STEP) -> dict[int, Stretch]:
    """By attempt."""
    return {
        attempt: Stretch(
            [(each, max(first, end + 1), last) for each in series.pieces if each.attempt == attempt]
        )
        for attempt, end in sorted(series.ends.items())
        if end < LAST_STEP
    }


def curves(stretches: Sequence[Stretch], size: int) -> Iterator[Curve]:
    """Every point if there are at most `size`, and never over four times that."""
    for start in range(0, len(stretches), _SERIES_AT_ONCE):
        touched = [
            [(piece, first, last) for piece, first, last in each.cuts if _touches(piece, first, last)]
            for each in stretches[start : start + _SERIES_AT_ONCE]
        ]
        fetched = fetch({piece: column for cuts in touched for piece, column in _columns(cuts, size)})
        for cuts in touched:
            count, parts = 0, []
            for piece, first, last in (cut for cut in cuts if cut[0] in fetched):
                is_cut = _is_cut(piece, first, last)
                parts.append(within(fetched[piece], first, last) if is_cut else fetched[piece])
                count += len(parts[-1]) if is_cut else piece.count
            points = joined(parts).by_step()
            yield Curve(count, downsampled(points, size) if len(points) > size else points)


def _touches(piece: Piece, first: int, last: int) -> bool:
    return max(first, piece.min_step) <= min(last, piece.max_step)


def _is_cut(piece: Piece, first: int, last: int) -> bool:
    return piece.min_step < first or piece.max_step > last


def _columns(cuts: Sequence[tuple[Piece, int, int]], size: int) -> Iterator[tuple[Piece, str]]:
    """A rollup serves a piece if it has as many buckets as the chart gives to that piece."""
    yield from ((piece, "points") for piece, first, last in cuts if _is_cut(piece, first, last))
    if whole := [piece for piece, first, last in cuts if not _is_cut(piece, first, last)]:
        span = max(piece.max_step for piece in whole) - min(piece.min_step for piece in whole) + 1
        count = sum(piece.count for piece in whole)
        for piece in whole:
            buckets = size * max((piece.max_step - piece.min_step + 1) / span, piece.count / count)
            fitting = (f"rollup_{block}" for block in (1024, 64) if piece.count >= block * buckets)
            yield piece, next(fitting, "points")

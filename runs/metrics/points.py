"""Points as columns, their compression, and keeping the ones that shape a curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runs.zstd import codecs

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Points:
    step: Integers
    time: Integers  # milliseconds since 1970
    value: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.step)

    def __getitem__(self, which: Any) -> "Points":
        return Points(self.step[which], self.time[which], self.value[which])

    def by_step(self) -> "Points":
        """Points of one step stay in the order in which they were logged."""
        in_order = (self.step[1:] >= self.step[:-1]).all()
        return self if in_order else self[np.argsort(self.step, kind="stable")]


NO_POINTS = Points(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float64))


def joined(parts: Sequence[Points]) -> Points:
    if len(parts) <= 1:
        return parts[0] if parts else NO_POINTS
    return Points(
        np.concatenate([part.step for part in parts]),
        np.concatenate([part.time for part in parts]),
        np.concatenate([part.value for part in parts]),
    )


def compress(points: Points) -> bytes:
    """Steps and times as differences; then a column's first bytes together, its second, and so on."""
    words = np.empty((3, len(points)), "<i8")
    words[0], words[1], words[2] = points.step, points.time, points.value.view("<i8")
    words[0, 1:] -= points.step[:-1]
    words[1, 1:] -= points.time[:-1]
    planes = np.ascontiguousarray(words.view(np.uint8).reshape(3, -1, 8).transpose(0, 2, 1))
    return codecs.compressor.compress(planes.data)


def decompress(data: bytes | memoryview) -> Points:
    planes = np.frombuffer(codecs.decompressor.decompress(data), np.uint8).reshape(3, 8, -1)
    step, time, value = np.ascontiguousarray(planes.transpose(0, 2, 1)).view("<i8").reshape(3, -1)
    return Points(step.cumsum(), time.cumsum(), value.view("<f8"))


def rolled_up(points: Points, block: int) -> Points:
    """Of points in order of step: the extremes of as many buckets as there are blocks."""
    return downsampled(points, -(-len(points) // block))


def downsampled(points: Points, buckets: int) -> Points:
    """Of points in order of step: at most three for each bucket, and the two ends."""
    kept = _extremes(points, _bucket_starts(points.step, buckets))
    return kept if len(kept) <= 4 * buckets else kept[1:]


def _bucket_starts(steps: Integers, buckets: int) -> Integers:
    """Equal spans of steps, so that a sparse stretch stays whole. With too few steps, equal counts."""
    first, span = int(steps[0]), int(steps[-1]) - int(steps[0])
    if span < buckets:
        return np.arange(0, len(steps), -(-len(steps) // buckets))
    offsets = (np.arange(buckets) * (span / buckets)).astype(np.uint64)
    starts = np.searchsorted(steps, offsets.view(np.int64) + np.int64(first))  # wraps to what is meant
    return _distinct(starts[starts < len(steps)])


def _extremes(points: Points, starts: Integers) -> Points:
    """Real points: each group's lowest, highest and first that is not finite, and the very first and last."""
    finite = np.isfinite(points.value)
    all_finite = finite.all()
    values = points.value if all_finite else np.where(finite, points.value, np.nan)
    sizes = np.append(starts[1:], len(points)) - starts
    marks = [values == pick.reduceat(values, starts).repeat(sizes) for pick in (np.fmin, np.fmax)]
    kept = np.zeros(len(points), bool)
    kept[0] = kept[-1] = True
    for marked in marks if all_finite else (*marks, ~finite):
        candidates = marked.nonzero()[0]
        # A group with no mark finds a later group's first, which is kept anyway.
        firsts = candidates.searchsorted(starts)
        kept[candidates[firsts[firsts < len(candidates)]]] = True
    return points[kept.nonzero()[0]]


def _distinct(ordered: Integers) -> Integers:
    return np.compress(np.append(True, ordered[1:] != ordered[:-1]), ordered)

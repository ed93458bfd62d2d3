"""Points as columns, their two encodings, and keeping the ones that shape a curve."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from runyard.agent.wire import POINT_BYTES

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
        return self[np.argsort(self.step, kind="stable")]


NO_POINTS = Points(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float64))


def joined(parts: Sequence[Points]) -> Points:
    parts = parts or [NO_POINTS]
    return Points(
        np.concatenate([part.step for part in parts]),
        np.concatenate([part.time for part in parts]),
        np.concatenate([part.value for part in parts]),
    )


def unpack_batch(columns: bytes | memoryview) -> tuple[NDArray[np.uint32], Points]:
    """Each point's index into the batch's keys, and the points."""
    count = len(columns) // POINT_BYTES
    return np.frombuffer(columns, "<u4", count), Points(
        np.frombuffer(columns, "<i8", count, 4 * count),
        np.frombuffer(columns, "<i8", count, 12 * count),
        np.frombuffer(columns, "<f8", count, 20 * count),
    )


def narrowed_batch(columns: bytes, wanted: NDArray[np.bool_]) -> bytes:
    """The points of the wanted keys, indexed into those keys alone."""
    indexes, points = unpack_batch(columns)
    kept = wanted[indexes]
    renumbered, points = (np.cumsum(wanted) - 1).astype("<u4")[indexes[kept]], points[kept]
    return b"".join(column.tobytes() for column in (renumbered, points.step, points.time, points.value))


def compress(points: Points) -> bytes:
    """Steps and times as differences; then a column's first bytes together, its second, and so on."""
    words = np.stack(
        [np.diff(points.step, prepend=0), np.diff(points.time, prepend=0), points.value.view("<i8")]
    )
    return zstandard.compress(words.view(np.uint8).reshape(3, -1, 8).transpose(0, 2, 1).tobytes(), 1)


def decompress(data: bytes | memoryview) -> Points:
    shuffled = np.frombuffer(zstandard.decompress(data), np.uint8).reshape(3, 8, -1)
    step, time, value = np.ascontiguousarray(shuffled.transpose(0, 2, 1)).view("<i8").reshape(3, -1)
    return Points(np.cumsum(step), np.cumsum(time), value.view("<f8"))


def rolled_up(points: Points, block: int) -> Points:
    return _extremes(points.by_step(), np.arange(0, len(points), block))


def downsampled(points: Points, buckets: int) -> Points:
    """Of points in order of step: at most three for each equal span of steps, and the two ends."""
    span = float(points.step[-1]) - float(points.step[0])
    if buckets == 1 or span == 0:
        kept = _extremes(points, np.zeros(1, np.int64))
        return kept if len(kept) <= 4 * buckets else kept[1:]
    position = (points.step.astype(np.float64) - float(points.step[0])) / span
    bucket = np.minimum((position * buckets).astype(np.int64), buckets - 1)
    return _extremes(points, np.flatnonzero(np.diff(bucket, prepend=-1)))


def _extremes(points: Points, starts: Integers) -> Points:
    """Real points: each group's lowest, highest and first that is not finite, and the very first and last."""
    finite = np.isfinite(points.value)
    values = np.where(finite, points.value, np.nan)
    sizes = np.diff(starts, append=len(points))
    kept = [np.array([0, len(points) - 1])]
    lowest, highest = (np.repeat(pick.reduceat(values, starts), sizes) for pick in (np.fmin, np.fmax))
    for wanted in (values == lowest, values == highest, ~finite):
        candidates = np.flatnonzero(wanted)
        groups = np.searchsorted(starts, candidates, side="right")
        kept.append(candidates[np.diff(groups, prepend=0) > 0])
    return points[np.unique(np.concatenate(kept))]

"""A batch's points as the agent sends them, and as its row keeps them until the fold."""

import struct

import numpy as np
from numpy.typing import NDArray

from runs.metrics.points import Integers, Points
from runyard.agent.wire import POINT_BYTES

Indexes = NDArray[np.integer]  # each point's, into the batch's keys
# The count, what to add to steps and to times, and the NumPy type of each column.
_HEADER = struct.Struct("<Iqq4s")
_AS_SENT = "Iqqd"
_WORTH_NARROWING = 500


def from_wire(columns: bytes) -> tuple[Indexes, Points]:
    return _columns(columns, 0, len(columns) // POINT_BYTES, 0, 0, _AS_SENT)


def packed(indexes: Indexes, points: Points) -> bytes:
    """In the narrowest types that lose no bit, since writing a large row is most of its cost."""
    first_step = first_time = 0
    columns = [indexes.astype("I", copy=False), points.step, points.time, points.value]
    if len(points) >= _WORTH_NARROWING:
        (first_step, steps), (first_time, times) = _from_least(points.step), _from_least(points.time)
        with np.errstate(all="ignore"):
            floats = points.value.astype("f")
            is_exact = (floats.astype("d").view("q") == points.value.view("q")).all()
        columns = [indexes.astype("H"), steps, times, floats if is_exact else points.value]
    types = "".join(column.dtype.char for column in columns).replace("l", "q").encode()
    return b"".join(
        [_HEADER.pack(len(points), first_step, first_time, types), *(c.tobytes() for c in columns)]
    )


def unpacked(row: bytes | memoryview) -> tuple[Indexes, Points]:
    count, first_step, first_time, types = _HEADER.unpack_from(row)
    return _columns(row, _HEADER.size, count, first_step, first_time, types.decode())


def count_in(row: bytes) -> int:
    return int(_HEADER.unpack_from(row)[0])


def _from_least(column: Integers) -> tuple[int, NDArray[np.integer]]:
    least = int(column.min())
    span = int(column.max()) - least
    return (least, (column - least).astype(np.min_scalar_type(span))) if span < 2**32 else (0, column)


def _columns(
    data: bytes | memoryview, offset: int, count: int, first_step: int, first_time: int, types: str
) -> tuple[Indexes, Points]:
    columns = []
    for kind in types:
        columns.append(column := np.frombuffer(data, kind, count, offset))
        offset += column.nbytes
    indexes, steps, times, values = columns
    if types != _AS_SENT:
        steps, times, values = steps + np.int64(first_step), times + np.int64(first_time), values.astype("d")
    return indexes, Points(steps, times, values)

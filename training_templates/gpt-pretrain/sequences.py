"""Shards of tokens as sequences in a shuffled order. Only those that are asked for are read."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from pathlib import Path

import numpy as np

from common.jsonl import DataError


class Sequences:
    """A sequence has `length` + 1 tokens: the inputs, and one more for the last target."""

    def __init__(self, shards: list[Path], dtype: np.dtype, length: int, seed: int) -> None:
        self.shards, self.dtype, self.length, self.seed = shards, dtype, length, seed
        counts = [(shard.stat().st_size // dtype.itemsize - 1) // length for shard in shards]
        self.starts = [0, *accumulate(counts)]
        if not len(self):
            raise DataError(f"{shards[0]} is too short for one sequence of {length} tokens.")
        # A stride that shares no factor with the count visits each sequence once in an epoch, with no table
        # of them. One near the golden ratio keeps those of a batch far apart.
        self.stride = round(len(self) * 0.6180339887)
        while math.gcd(self.stride, len(self)) != 1:
            self.stride += 1

    def __len__(self) -> int:
        return self.starts[-1]

    def take(self, positions: Iterable[int]) -> np.ndarray:
        """Positions count on through the epochs."""
        return np.stack([self._read(position) for position in positions]).astype(np.int64)

    def _read(self, position: int) -> np.ndarray:
        epoch, place = divmod(position, len(self))
        first = int(np.random.default_rng([self.seed, epoch]).integers(len(self)))
        index = (first + place * self.stride) % len(self)
        shard = bisect_right(self.starts, index) - 1
        offset = (index - self.starts[shard]) * self.length * self.dtype.itemsize
        return np.fromfile(self.shards[shard], self.dtype, self.length + 1, offset=offset)

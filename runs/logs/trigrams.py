"""A bit for each three bytes that occur in a chunk, by which a search passes over most chunks unread."""

import numpy as np
import zstandard
from numpy.typing import NDArray

_BITS = 16


def _hashes(lowered: bytes) -> NDArray[np.uint32]:
    # Overlapping words, each of which loses its fourth byte to the shift.
    words = np.ndarray(max(0, len(lowered) - 2), "<u4", lowered + b"\0", strides=(1,))
    hashes: NDArray[np.uint32] = words * np.uint32(0x9E3779 << 8)
    hashes >>= np.uint32(32 - _BITS)
    return hashes


def trigrams_of(plain: bytes) -> bytes:
    present = np.zeros(2**_BITS, bool)
    present[_hashes(plain.lower())] = True
    return zstandard.compress(np.packbits(present, bitorder="little").tobytes(), 1)


class Sieve:
    """Only ASCII counts, as the other letters' bytes differ with their case."""

    def __init__(self, text: str) -> None:
        lowered = text.encode().lower()
        self._bits = {int(bit) for at, bit in enumerate(_hashes(lowered)) if lowered[at : at + 3].isascii()}

    def passes(self, trigrams: bytes | memoryview | None) -> bool:
        if trigrams is None or not self._bits:
            return True
        present = zstandard.decompress(trigrams)
        return all(present[bit >> 3] >> (bit & 7) & 1 for bit in self._bits)

"""How a large file is cut up, within S3's limits."""

from dataclasses import dataclass

from accounts.errors import TooLarge

LARGE_BYTES = 16 * 2**20  # files over this go straight to and from S3
MAX_PARTS = 10_000
MAX_FILE_BYTES = 50 * 10**12
_USUAL_PART_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Part:
    number: int  # from 1
    offset: int
    size: int


def parts_of(size: int) -> list[Part]:
    if size > MAX_FILE_BYTES:
        raise TooLarge.because(f"A file may hold at most {MAX_FILE_BYTES // 10**12} TB.", field="size")
    step = max(_USUAL_PART_BYTES, -(-size // MAX_PARTS))
    return [Part(n, offset, min(step, size - offset)) for n, offset in enumerate(range(0, size, step), 1)]

"""When a file that has changed is worth storing again. Each copy is whole, and is kept for a day."""

from __future__ import annotations

from runyard.agent.files import Unreadable, opened, read_range

GROWTH = 1.25  # The copies of a growing file then add up to five times its size.
FIRST_STILLNESS = 60.0  # It doubles with each use, or a line every few minutes would cost a copy each.
SMALL_BYTES = 1 << 20
REWRITE_INTERVAL = 60.0
REWRITE_BURST = 20
SAMPLE_BYTES = 4096


def sample_ends(path: str, size: int) -> int:
    """A hash of both ends of the first `size` bytes, which appending leaves as they are."""
    length = min(size, SAMPLE_BYTES)
    with opened(path) as descriptor:
        return hash((*read_range(descriptor, 0, length), *read_range(descriptor, size - length, length)))


class _Copy:
    __slots__ = ("ends", "grown_at", "grown_to", "paced_until", "sha256", "size", "stillness")

    def __init__(self, now: float) -> None:
        self.sha256 = ""
        self.size = self.ends = self.grown_to = 0
        self.grown_at = self.paced_until = now
        self.stillness = FIRST_STILLNESS


class Pacing:
    """What is known of each file's stored copy."""

    def __init__(self) -> None:
        self.checkpoints = 0  # Large files stored, but for those that had merely grown.
        self._copies: dict[str, _Copy] = {}

    def has_merely_grown(self, name: str, path: str, size: int) -> bool:
        copy = self._copies.get(name)
        try:
            return copy is not None and size > copy.size and sample_ends(path, copy.size) == copy.ends
        except Unreadable:
            return False

    def is_growth_due(self, name: str, size: int, now: float) -> bool:
        copy = self._copies[name]
        if size != copy.grown_to:
            copy.grown_to, copy.grown_at = size, now
        return size >= GROWTH * copy.size or now - copy.grown_at >= copy.stillness

    def is_rewrite_due(self, name: str, size: int, now: float) -> bool:
        copy = self._copies.get(name)
        if copy is None:
            return True
        copy.grown_to = 0
        return size >= SMALL_BYTES or copy.paced_until - now < REWRITE_BURST * REWRITE_INTERVAL

    def note_stored(self, name: str, sha256: str, size: int, ends: int, now: float) -> None:
        copy = self._copies.setdefault(name, _Copy(now))
        if sha256 == copy.sha256:
            return
        if size and size == copy.grown_to:
            if size < GROWTH * copy.size:
                copy.stillness *= 2
        elif size >= SMALL_BYTES:
            self.checkpoints += 1
        else:
            # Capped, since copies that went along with a checkpoint must not run up a debt.
            limit = now + (REWRITE_BURST + 1) * REWRITE_INTERVAL
            copy.paced_until = min(limit, max(copy.paced_until, now) + REWRITE_INTERVAL)
        copy.sha256, copy.size, copy.ends, copy.grown_to = sha256, size, ends, 0

    def keep_only(self, names: set[str]) -> None:
        self._copies = {name: copy for name, copy in self._copies.items() if name in names}

"""Clearing away uploads that were given up."""

import time

from storage.pieces import discard_abandoned_pieces
from storage.trees import discard_abandoned_trees

EVERY_SECONDS = 600

_next_at = time.monotonic() + EVERY_SECONDS


def tidy_uploads() -> None:
    """For the periodic sweep. It works once in a while, in each process."""
    global _next_at
    if (now := time.monotonic()) >= _next_at:
        _next_at = now + EVERY_SECONDS
        discard_abandoned_trees()
        discard_abandoned_pieces()

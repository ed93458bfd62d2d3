"""What an import says that it fetched. The server compares it with what was stored."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

NAME = "import.json"
FOLDER = "files"


def tally(files: Iterable[tuple[str, int]]) -> dict[str, int | str]:
    """Of paths and sizes, in any order."""
    count = size = fingerprint = 0
    for path, length in files:
        count, size = count + 1, size + length
        fingerprint ^= int(hashlib.sha256(f"{length} {path}".encode()).hexdigest(), 16)
    return {"files": count, "size": size, "fingerprint": f"{fingerprint:064x}"}

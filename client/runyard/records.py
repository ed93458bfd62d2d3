"""The files by which the SDK hands points to the agent.

A process appends records to a segment of its own, and holds a lock on it for as long as it may write more.
A record is a header, its qualified keys joined by newlines, and one float64 for each key.
"""

from __future__ import annotations

import struct

SPOOL_VARIABLE = "RUNYARD_SPOOL_DIR"
SAMPLES_VARIABLE = "RUNYARD_SAMPLES_DIR"
FIRST_STEP_VARIABLE = "RUNYARD_FIRST_STEP"
MAX_KEY_CHARS = 250
MAX_RECORD_POINTS = 500
MAX_RECORD_KEY_BYTES = MAX_RECORD_POINTS * (4 * MAX_KEY_CHARS + 20)
HEADER = struct.Struct("<IIqq")  # points, bytes of keys, step, time in milliseconds

# Where a series comes from, the most trusted first. PATTERN is the job's own; LOG is a guess.
ORIGINS = SDK, MLFLOW, TENSORBOARD, PATTERN, LOG, SYSTEM = (
    "sdk",
    "mlflow",
    "tensorboard",
    "pattern",
    "log",
    "system",
)

_CONTROL_CHARACTERS = frozenset(map(chr, [*range(0x20), *range(0x7F, 0xA0)]))


def is_valid_key(key: str) -> bool:
    if not 0 < len(key) <= MAX_KEY_CHARS:
        return False
    return key.isprintable() or not any(c in _CONTROL_CHARACTERS or "\ud800" <= c <= "\udfff" for c in key)


def qualified(origin: str, key: str) -> str:
    """As records and batches name a series. No key holds a tab."""
    return key if origin == SDK else f"{origin}\t{key}"


def unqualified(name: str) -> tuple[str, str]:
    """The origin and the key."""
    origin, tab, key = name.partition("\t")
    return (origin, key) if tab else (SDK, name)


def is_valid_name(name: str) -> bool:
    origin, tab, key = name.partition("\t")
    return origin in ORIGINS[1:] and is_valid_key(key) if tab else is_valid_key(name)


def encode_records(keys: list[str], values: list[float], step: int, time_ms: int) -> bytes:
    if len(keys) > MAX_RECORD_POINTS:
        parts = (slice(start, start + MAX_RECORD_POINTS) for start in range(0, len(keys), MAX_RECORD_POINTS))
        return b"".join(encode_records(keys[part], values[part], step, time_ms) for part in parts)
    names = "\n".join(keys).encode()
    return HEADER.pack(len(keys), len(names), step, time_ms) + names + struct.pack(f"<{len(keys)}d", *values)

"""The format of a batch, shared by the agent and the server.

A body is a 4-byte little-endian length, a JSON header of that length, and four little-endian columns of
`points` entries each: key index (u32), step (i64), time in milliseconds (i64) and value (f64).
"""

from __future__ import annotations

import json

from runyard.records import MAX_KEY_CHARS as MAX_KEY_CHARS
from runyard.records import is_valid_name

TYPE_CHECKING = False  # Importing `typing` would slow the agent's start.
if TYPE_CHECKING:
    from typing import Any

PROTOCOL = 1
POINT_BYTES = 28
MAX_BATCH_BYTES = 8 << 20  # The server refuses more; the agent fills a batch only to FULL_BATCH_BYTES.
FULL_BATCH_BYTES = 4 << 20
MAX_BATCH_POINTS = 100_000
MAX_BATCH_LINES = 5_000
MAX_LINE_CHARS = 16_384
MAX_RUN_KEYS = 10_000
TOO_MANY_KEYS = (
    f"A run may have {MAX_RUN_KEYS:,} metric keys, so points of further keys are dropped. "
    'Is a step part of a key, as in f"loss_{step}"? Use runyard.log({"loss": value}, step=step).'
)
# On every reply to a token that this installation signed: the token's replica.
REPLICA_HEADER = "runyard-replica"


def encode_batch(header: dict[str, Any], columns: bytes) -> bytes:
    encoded = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    return len(encoded).to_bytes(4, "little") + encoded + columns


def split_batch(body: bytes) -> tuple[dict[str, Any], bytes]:
    """Return the header and the columns, or raise ValueError.

    The caller still has to check the key indexes in the columns, and the fields of each kind of event.
    """
    _require(len(body) <= MAX_BATCH_BYTES, f"it is over {MAX_BATCH_BYTES} bytes")
    end = 4 + int.from_bytes(body[:4], "little")
    _require(end <= len(body), "its header is cut short")
    try:
        header = json.loads(body[4:end].decode())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Malformed batch: its header is not JSON ({error}).") from None
    _require(isinstance(header, dict), "its header is not an object")
    _require(_is_count(header.get("seq")) and header["seq"] > 0, "seq is not a number from 1")
    points = header.get("points")
    _require(_is_count(points) and points <= MAX_BATCH_POINTS, f"points is not 0 to {MAX_BATCH_POINTS}")
    _require(len(body) - end == points * POINT_BYTES, f"its columns do not hold {points} points")
    for name in ("keys", "logs", "events"):
        _require(isinstance(header.get(name), list), f"{name} is not a list")
    _require(len(header["keys"]) <= MAX_RUN_KEYS, f"it has over {MAX_RUN_KEYS} keys")
    _require(all(isinstance(key, str) and is_valid_name(key) for key in header["keys"]), "a key is invalid")
    _require(len(header["logs"]) <= MAX_BATCH_LINES, f"it has over {MAX_BATCH_LINES} lines")
    _require(all(map(_is_log_entry, header["logs"])), "a log entry is not [time, text]")
    _require(_is_line(header.get("live")), "live is not a line of text")
    _require(all(map(_is_event, header["events"])), "an event lacks its kind or time, or holds invalid text")
    return header, body[end:]


def clean_text(text: str) -> str:
    """Make any text fit for a batch."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "")[:MAX_LINE_CHARS]


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"Malformed batch: {problem}.")


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _is_line(value: object) -> bool:
    return isinstance(value, str) and value == clean_text(value)


def _is_log_entry(entry: object) -> bool:
    return isinstance(entry, list) and len(entry) == 2 and _is_count(entry[0]) and _is_line(entry[1])


def _is_event(event: object) -> bool:
    return (
        isinstance(event, dict)
        and isinstance(event.get("kind"), str)
        and _is_count(event.get("time"))
        and all(_is_line(value) for value in event.values() if isinstance(value, str))
    )

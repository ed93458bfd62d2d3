"""The service over a wire. A message is a line of JSON with a list for each item, and then their bytes."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Sequence
from typing import Any

from runyard.agent.workspace import files
from runyard.agent.workspace.files import Entry, Fault, Files, Listing, Piece, Removal, Result, Span

MAX_MESSAGE_BYTES = 2 * files.PIECE_BYTES
ITEMS: dict[str, type] = {"entries": Listing, "read": Span, "digest": Span, "write": Piece, "delete": Removal}
_SIGNED = ("modified_ns",)


class Remote:
    """`send` takes a call's name and message, and returns what `answer` makes of them."""

    def __init__(self, send: Callable[[str, bytes], bytes]) -> None:
        self._send = send

    def entries(self, listing: Listing) -> list[Entry]:
        return [result.checked().entry for result in self._call("entries", [listing])]

    def read(self, spans: Sequence[Span]) -> list[Result]:
        return self._call("read", spans)

    def digest(self, spans: Sequence[Span]) -> list[Result]:
        return self._call("digest", spans)

    def write(self, pieces: Sequence[Piece]) -> list[Result]:
        return self._call("write", pieces)

    def delete(self, removals: Sequence[Removal]) -> list[Result]:
        return self._call("delete", removals)

    def _call(self, name: str, items: Sequence[tuple]) -> list[Result]:
        return _unpacked(Result, self._send(name, _packed(items))) if items else []


def answer(tree: Files, name: str, message: bytes) -> bytes:
    """Raises Fault for a message that is malformed or asks too much."""
    items = _unpacked(ITEMS[name], message, files.MAX_ITEMS)
    if name == "entries":
        return _packed(_listed(tree, items))
    sizes = [len(item.data) if name == "write" else getattr(item, "length", 0) for item in items]
    most = files.HASHED_BYTES if name == "digest" else files.PIECE_BYTES
    if sum(sizes) > most or max(sizes, default=0) > files.PIECE_BYTES:
        raise Fault(files.INVALID, f"A call covers at most {most:,} bytes, {files.PIECE_BYTES:,} to an item.")
    return _packed(getattr(tree, name)(items))


def _listed(tree: Files, listings: list[Listing]) -> list[Result]:
    if len(listings) != 1 or listings[0].limit > files.PAGE_ENTRIES:
        raise Fault(files.INVALID, f"A call lists one page, of at most {files.PAGE_ENTRIES:,} entries.")
    try:
        if listings[0].after:
            files.key_of(listings[0].after)
        return [Result(entry) for entry in tree.entries(listings[0])]
    except UnicodeEncodeError:
        raise Fault(files.INVALID, "The path to list after is not text.") from None
    except Fault as fault:
        return [Result(fault=fault.code, message=str(fault))]


def _packed(items: Sequence[tuple]) -> bytes:
    data: list[bytes] = []

    def by_length(value: bytes) -> int:
        data.append(value)
        return len(value)

    head = json.dumps(items, default=by_length, separators=(",", ":"))
    return b"".join([head.encode(), b"\n", *data])


def _unpacked(shape: type, message: bytes, most: int = files.PAGE_ENTRIES) -> list[Any]:
    stream = io.BytesIO(message)
    try:
        rows = json.loads(stream.readline())
        if len(rows) > most:
            raise Fault(files.INVALID, f"A call takes at most {most:,} items.")
        return [_item(shape, row, stream) for row in rows]
    except (ValueError, TypeError, RecursionError):
        raise Fault(files.INVALID, "This is no message of the workspace file service.") from None


def _item(shape: Any, row: object, stream: io.BytesIO) -> Any:
    """Each field has the type of its default."""
    if not isinstance(row, list) or len(row) != len(shape._fields):
        raise ValueError
    values = []
    for (name, default), value in zip(shape._field_defaults.items(), row):
        if isinstance(default, Entry):
            value = _item(Entry, value, stream)
        elif type(value) is int and not (-(2**63) if name in _SIGNED else 0) <= value < 2**63:
            raise ValueError
        elif isinstance(default, bytes):
            length, value = value, stream.read(value)
            if len(value) != length:
                raise ValueError
        elif type(value) is not type(default):
            raise ValueError
        values.append(value)
    return shape(*values)

"""TensorBoard's event files: TFRecord frames that each hold an Event in the encoding of Protocol Buffers.

The field numbers are those of TensorFlow's event.proto, summary.proto and tensor.proto.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO

    Message = dict[int, list[Any]]

HEAD = struct.Struct("<QI")  # a record's length, and the checksum of that
FOOT = struct.Struct("<I")  # the checksum of its data
_VERSION_RECORD_BYTES = 200  # at most
_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_STRING, _BFLOAT16 = 7, 14
# By DataType: the layout in `tensor_content`, and the field that holds the values otherwise.
_NUMBER_TYPES = {
    1: ("f", 5), 2: ("d", 6), 19: ("e", 13), _BFLOAT16: ("H", 13), 10: ("?", 11),
    6: ("b", 7), 5: ("h", 7), 3: ("i", 7), 9: ("q", 10),
    4: ("B", 7), 17: ("H", 7), 22: ("I", 16), 23: ("Q", 17),
}  # fmt: skip


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def checksum(data: bytes) -> int:
    """CRC-32C, masked as TFRecord does."""
    crc, table = 0xFFFFFFFF, _CRC_TABLE
    for byte in data:
        crc = table[crc & 0xFF ^ byte] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF


def next_length(file: BinaryIO, size: int) -> int | None:
    """Of the record that follows, or None until it is whole. Raises ValueError if no record follows."""
    head = file.read(HEAD.size)
    if len(head) < HEAD.size:
        return None
    length, expected = HEAD.unpack(head)
    if checksum(head[:8]) != expected:
        raise ValueError("no record begins here")
    return length if file.tell() + length + FOOT.size <= size else None


def fingerprint(file: BinaryIO, name: str, size: int) -> str | None:
    """The same for a file as it grows and for its copies. None until it holds more than its version."""
    marks = [name.encode(errors="surrogateescape")]
    while (length := next_length(file, size)) is not None:
        start = file.read(min(length, _VERSION_RECORD_BYTES))
        file.seek(length - len(start), os.SEEK_CUR)
        marks.append(file.read(FOOT.size))
        if len(marks) > 2 or b"brain.Event" not in start:
            return f"{zlib.crc32(marks[0]):x}-{b''.join(marks[1:]).hex()}"
    return None


class Value:
    """One of an event's summaries. `plugin` is None where the file has not said it again."""

    __slots__ = ("images", "number", "plugin", "strings", "tag")

    def __init__(self, fields: Message) -> None:
        self.tag = _last(fields, 1, b"").decode(errors="replace")
        self.plugin: str | None = None
        self.number: float | None = None
        self.strings: list[bytes] = []
        self.images: list[bytes] = []
        if 9 in fields:
            self.plugin = _last(_child(_child(fields, 9), 1), 1, b"").decode(errors="replace") or None
        if 2 in fields:
            self.number = struct.unpack("<f", fields[2][-1])[0]
        elif 4 in fields:
            self.images = [_last(_child(fields, 4), 4, b"")]
        elif 8 in fields:
            tensor = _child(fields, 8)
            if _last(tensor, 1, 0) == _STRING:
                self.strings = [each for each in tensor.get(8, ()) if isinstance(each, bytes)]
            else:
                self.number = _single_number(tensor)


def read_event(data: bytes) -> tuple[float, int, list[Value]]:
    """Its time in seconds, its step and its summaries. Raises ValueError for what is no event."""
    try:
        event = _message(data)
        seconds = struct.unpack("<d", _last(event, 1, bytes(8)))[0]
        values = [Value(_message(each)) for each in _child(event, 5).get(1, ())]
        return seconds, _signed(_last(event, 2, 0)), values
    except (IndexError, TypeError, struct.error) as error:
        raise ValueError(error) from None


def _single_number(tensor: Message) -> float | None:
    kind = _last(tensor, 1, 0)
    sizes = (_last(_message(dimension), 1, 0) for dimension in _child(tensor, 2).get(2, ()))
    if kind not in _NUMBER_TYPES or any(size != 1 for size in sizes):
        return None
    layout, field = _NUMBER_TYPES[kind]
    if not (content := _last(tensor, 4, b"")):
        if field not in tensor:
            return 0.0  # TensorFlow leaves zeros out.
        content = tensor[field][0]
        if layout not in "fd":  # Varints, packed or not. Half-width floats are stored as their bits.
            whole = content if isinstance(content, int) else _varint(content, 0)[0]
            content = whole.to_bytes(8, "little")
    if kind == _BFLOAT16:
        layout, content = "f", b"\0\0" + content
    return float(struct.unpack_from(f"<{layout}", content)[0])


def _message(data: bytes) -> Message:
    fields: Message = {}
    for number, value in _fields(data):
        fields.setdefault(number, []).append(value)
    return fields


def _fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    at, end = 0, len(data)
    while at < end:
        key, at = _varint(data, at)
        kind = key & 7
        if kind == _VARINT:
            whole, at = _varint(data, at)
            yield key >> 3, whole
            continue
        if kind == _BYTES:
            size, at = _varint(data, at)
        elif kind in (_FIXED32, _FIXED64):
            size = 4 if kind == _FIXED32 else 8
        else:
            raise ValueError("unknown wire type")
        if at + size > end:
            raise ValueError("a field is cut short")
        yield key >> 3, data[at : at + size]
        at += size


def _varint(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 0x80:
        return data[at], at + 1
    whole = 0
    for count in range(10):
        whole |= (data[at + count] & 0x7F) << 7 * count
        if data[at + count] < 0x80:
            return whole & (1 << 64) - 1, at + count + 1
    raise ValueError("a number is too long")


def _signed(whole: int) -> int:
    return whole - (1 << 64) if whole >> 63 else whole


def _last(message: Message, number: int, default: Any) -> Any:
    value = message[number][-1] if number in message else default
    if type(value) is not type(default):
        raise ValueError("a field has the wrong type")
    return value


def _child(message: Message, number: int) -> Message:
    return _message(_last(message, number, b""))

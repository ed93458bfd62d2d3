"""Event files, byte by byte."""

import struct

from runyard.agent.sources.event_format import checksum

PNG = b"\x89PNG\r\n\x1a\n" + bytes(8)


def varint(whole):
    whole %= 1 << 64
    return bytes([whole]) if whole < 128 else bytes([whole & 127 | 128]) + varint(whole >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def record(data):
    length = struct.pack("<Q", len(data))
    return length + struct.pack("<I", checksum(length)) + data + struct.pack("<I", checksum(data))


def header(seconds=1000.0):
    return record(b"\x09" + struct.pack("<d", seconds) + field(3, b"brain.Event:2"))


def event(tag, content, step, seconds=1000.0, plugin=None):
    value = field(1, tag.encode()) + content + (field(9, field(1, field(1, plugin))) if plugin else b"")
    return record(b"\x09" + struct.pack("<d", seconds) + field(2, step) + field(5, field(1, value)))


def scalar(tag, value, step, seconds=1000.0):
    return event(tag, b"\x15" + struct.pack("<f", value), step, seconds)


def tensor(kind, content, shape=()):
    return field(8, field(1, kind) + field(2, b"".join(field(2, field(1, size)) for size in shape)) + content)


def strings(*texts):
    return tensor(7, b"".join(field(8, text) for text in texts), [len(texts)])

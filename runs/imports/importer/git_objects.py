"""Unpacks a git pack into one file. Objects are found by the hash of what arrived, which verifies them."""

from __future__ import annotations

import hashlib
import itertools
import os
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from .common import CHUNK_BYTES, Failed

_KINDS = {1: "commit", 2: "tree", 3: "blob", 4: "tag"}
_DELTA = 7  # against an object named by its hash; the other kind is sent only to those who ask
_DAMAGED = "What the git server sent is damaged or cut short. Import again."


class Stored(NamedTuple):
    kind: str
    offset: int
    size: int


class _Stream:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._held, self._at = filter(None, chunks), memoryview(b""), 0

    def has_more(self) -> bool:
        if self._at == len(self._held):
            self._held, self._at = memoryview(next(self._chunks, b"")), 0
        return self._at < len(self._held)

    def pieces(self, size: int) -> Iterator[bytes]:
        while size:
            piece = self._some(size)
            size -= len(piece)
            yield bytes(piece)

    def take(self, size: int) -> bytes:
        return b"".join(self.pieces(size))

    def byte(self) -> int:
        return self._some(1)[0]

    def number(self) -> int:
        """Seven bits to a byte, the lowest first."""
        value, shift, byte = 0, 0, 0x80
        while byte & 0x80:
            byte = self.byte()
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value

    def inflated(self) -> Iterator[bytes]:
        inflater = zlib.decompressobj()
        while not inflater.eof:
            yield inflater.decompress(self._some(8192))  # which grows at most a thousandfold
        self._at -= len(inflater.unused_data)

    def _some(self, limit: int) -> memoryview:
        if not self.has_more():
            raise Failed(_DAMAGED)
        piece = self._held[self._at : self._at + limit]
        self._at += len(piece)
        return piece


class Objects:
    def __init__(self, pack: Iterable[bytes], scratch: IO[bytes]) -> None:
        self._file = scratch
        self._by_hash: dict[str, Stored] = {}
        try:
            deltas = self._unpack(_Stream(pack))
        except (zlib.error, KeyError):
            raise Failed(_DAMAGED) from None
        bases = [name for name in deltas if name in self._by_hash]
        while bases:
            base = bases.pop()
            bases += [self._apply(delta, self._by_hash[base]) for delta in deltas.pop(base, ())]

    def find(self, name: str, kind: str) -> Stored:
        found = self._by_hash.get(name)
        if not found or found.kind != kind:
            raise Failed(f"The repository has no {kind} {name}.")
        return found

    def read(self, stored: Stored) -> Iterator[bytes]:
        end = stored.offset + stored.size
        for offset in range(stored.offset, end, CHUNK_BYTES):
            yield os.pread(self._file.fileno(), min(CHUNK_BYTES, end - offset), offset)

    def _unpack(self, pack: _Stream) -> dict[str, list[Stored]]:
        """Returns the deltas, by their base."""
        if pack.take(8) != b"PACK\0\0\0\2":
            raise Failed(_DAMAGED)
        deltas: dict[str, list[Stored]] = {}
        for _ in range(int.from_bytes(pack.take(4), "big")):
            first = pack.byte()
            code, size = first >> 4 & 7, first & 15 | (pack.number() << 4 if first & 0x80 else 0)
            if code == _DELTA:
                base = pack.take(20).hex()
                deltas.setdefault(base, []).append(self._append("delta", size, pack.inflated())[1])
            else:
                self._keep(_KINDS[code], size, pack.inflated())
        return deltas

    def _apply(self, delta: Stored, base: Stored) -> str:
        steps = _Stream(self.read(delta))
        _, size = steps.number(), steps.number()

        def sparse(present: int, width: int) -> int:
            return sum(steps.byte() << 8 * place for place in range(width) if present >> place & 1)

        def pieces() -> Iterator[Iterator[bytes]]:
            while steps.has_more():
                if (step := steps.byte()) & 0x80:
                    offset, length = sparse(step, 4), sparse(step >> 4, 3) or 0x10000
                    yield self.read(Stored(base.kind, base.offset + offset, length))
                else:
                    yield steps.pieces(step)

        return self._keep(base.kind, size, itertools.chain.from_iterable(pieces()))

    def _keep(self, kind: str, size: int, chunks: Iterable[bytes]) -> str:
        name, stored = self._append(kind, size, chunks)
        self._by_hash[name] = stored
        return name

    def _append(self, kind: str, size: int, chunks: Iterable[bytes]) -> tuple[str, Stored]:
        offset, digest = self._file.tell(), hashlib.sha1(f"{kind} {size}\0".encode())
        for chunk in chunks:
            self._file.write(chunk)
            digest.update(chunk)
        self._file.flush()
        if self._file.tell() != offset + size:
            raise Failed(_DAMAGED)
        return digest.hexdigest(), Stored(kind, offset, size)

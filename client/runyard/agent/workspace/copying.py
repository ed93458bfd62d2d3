"""From one tree of files to another, a piece at a time: uploads, downloads, syncs and moves."""

from __future__ import annotations

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeVar

from runyard.agent.workspace import files
from runyard.agent.workspace.files import PIECE_BYTES, Entry, Fault, Files, Listing, Piece, Span

T = TypeVar("T")

_TRIES = 3  # at a file that changes while it is read
_MAX_BATCH_PATH_CHARACTERS = 200_000  # JSON spells one in up to 12 bytes, and a message is bounded


class Copy(NamedTuple):
    entry: Entry  # as the source listed it
    expect: str = files.ANY  # at the target


class Copied(NamedTuple):
    source: Entry  # as it was read
    target: Entry = Entry()
    fingerprint: str = ""  # unknown after a resumed copy
    fault: Fault | None = None


def walk(tree: Files, folder: str = "", recursive: bool = True) -> Iterator[Entry]:
    after = ""
    while True:
        page = tree.entries(Listing(folder, after, recursive))
        yield from page
        if len(page) < files.PAGE_ENTRIES:
            return
        after = page[-1].path


def paired(one: Files, other: Files) -> Iterator[tuple[Entry, Entry]]:
    """Each path's entry in both. That of a tree which lacks it is empty."""

    def keyed(tree: Files, side: int) -> Iterator[tuple[bytes, int, Entry]]:
        return ((files.key_of(entry.path), side, entry) for entry in walk(tree))

    for _, rows in groupby(heapq.merge(keyed(one, 0), keyed(other, 1)), lambda row: row[0]):
        found = {side: entry for _, side, entry in rows}
        yield found.get(0, Entry()), found.get(1, Entry())


def compared(source: Files, target: Files) -> Iterator[tuple[Entry, Entry, bool]]:
    """Each of the source's entries, the target's, and whether they are alike.

    Files of one size are hashed only if their times differ.
    """
    pairs = (pair for pair in paired(source, target) if pair[0].kind)
    for batch in batches(pairs, lambda pair: (pair[0].path, 0)):
        similar = [(ours, theirs) for ours, theirs in batch if outline(ours) == outline(theirs)]
        unsure = [pair for pair in similar if pair[0].size and pair[0].modified_ns != pair[1].modified_ns]
        sources = fingerprints(source, [ours for ours, _ in unsure])
        targets = fingerprints(target, [theirs for _, theirs in unsure])
        unlike = {ours.path for ours, _ in unsure if sources.get(ours.path, "?") != targets.get(ours.path)}
        alike = {ours.path for ours, _ in similar} - unlike
        yield from ((ours, theirs, ours.path in alike) for ours, theirs in batch)


def fingerprints(tree: Files, entries: Sequence[Entry]) -> dict[str, str]:
    """By path, a hash of its pieces' hashes. A file that is no longer as listed is left out."""
    stamps = {entry.path: entry.stamp for entry in entries}
    digests: dict[str, list[bytes]] = {path: [] for path in stamps}
    spans = (span for entry in entries for span in _spans_of(entry))
    for batch in batches(spans, lambda span: (span.path, span.length), files.HASHED_BYTES):
        for span, result in _zip(batch, tree.digest(batch)):
            if result.entry.stamp != stamps[span.path]:
                digests.pop(span.path, None)
            elif span.path in digests:
                digests[span.path].append(result.data)
    return {path: _fingerprint(pieces) for path, pieces in digests.items()}


def copy(
    source: Files, target: Files, copies: Iterable[Copy], advance: Callable[[int], None]
) -> Iterator[Copied]:
    """Small files travel many to a call. `advance` hears of each further count of bytes that are there."""
    for batch in batches(copies, lambda each: (each.entry.path, each.entry.size)):
        if batch[0].entry.size > PIECE_BYTES:
            yield _copy_alone(source, target, batch[0], advance)
            continue
        pieces, grown = [], []
        read = source.read([Span(each.entry.path, 0, each.entry.size) for each in batch])
        for each, result in _zip(batch, read):
            if result.entry.kind == each.entry.kind and result.entry.size == len(result.data):
                pieces.append(Piece(result.entry, 0, each.expect, result.data))
            else:
                grown.append(each)
        for piece, written in _zip(pieces, target.write(pieces)):
            fault = Fault(written.fault, written.message) if written.fault else None
            fingerprint = _fingerprint([hashlib.sha256(piece.data).digest()])
            yield Copied(piece.entry, written.entry, fingerprint, fault)
        advance(sum(piece.entry.size for piece in pieces))
        yield from (_copy_alone(source, target, each, advance) for each in grown)


def batches(
    items: Iterable[T], measure: Callable[[T], tuple[str, int]], most_bytes: int = PIECE_BYTES
) -> Iterator[list[T]]:
    """As many as one call takes. `measure` gives an item's path and bytes; one with too many comes alone."""
    batch: list[T] = []
    characters = size = 0
    for item in items:
        path, length = measure(item)
        is_full = len(batch) == files.MAX_ITEMS or characters > _MAX_BATCH_PATH_CHARACTERS
        if batch and (is_full or size + length > most_bytes):
            yield batch
            batch, characters, size = [], 0, 0
        batch.append(item)
        characters, size = characters + len(path), size + length
    if batch:
        yield batch


def _copy_alone(source: Files, target: Files, wanted: Copy, advance: Callable[[int], None]) -> Copied:
    furthest = 0

    def reach(position: int) -> None:
        nonlocal furthest
        advance(max(0, position - furthest))
        furthest = max(furthest, position)

    for _ in range(_TRIES):
        try:
            if copied := _copy_in_pieces(source, target, wanted, reach):
                return copied
        except Fault as fault:
            return Copied(wanted.entry, fault=fault)
    return Copied(wanted.entry, fault=Fault(files.CHANGED, "It kept changing while it was read."))


def _copy_in_pieces(
    source: Files, target: Files, wanted: Copy, reach: Callable[[int], None]
) -> Copied | None:
    """None if the source changed other than by growing, as a log does."""
    entry: Entry | None = None
    offset, has_grown = 0, False
    digests: dict[Span, bytes] = {}
    while True:
        length = min(PIECE_BYTES, entry.size - offset) if entry else PIECE_BYTES
        [read] = source.read([Span(wanted.entry.path, offset, length)])
        if read.fault == files.CHANGED or read.checked().entry.kind != wanted.entry.kind:
            return None
        entry = entry or read.entry
        has_grown = has_grown or read.entry.stamp != entry.stamp
        if has_grown and read.entry.size <= entry.size:
            return None
        digests[Span(entry.path, offset, len(read.data))] = hashlib.sha256(read.data).digest()
        is_last = offset + length == entry.size
        if has_grown and is_last and not still_holds(source, _spans_of(entry), digests):
            return None
        written = target.write([Piece(entry, offset, wanted.expect, read.data)])[0].checked()
        reach(offset := written.received)
        if written.entry.kind:
            is_known = list(digests) == list(_spans_of(entry))
            return Copied(entry, written.entry, _fingerprint(digests.values()) if is_known else "")


def still_holds(source: Files, spans: Iterable[Span], digests: dict[Span, bytes]) -> bool:
    """Tells a file that was appended to from one that was replaced by a longer one."""
    return all(
        result.data == digests.get(span)
        for batch in batches(spans, lambda span: (span.path, span.length), files.HASHED_BYTES)
        for span, result in _zip(batch, source.digest(batch))
    )


def _spans_of(entry: Entry) -> Iterator[Span]:
    for offset in range(0, entry.size or 1, PIECE_BYTES):
        yield Span(entry.path, offset, min(PIECE_BYTES, entry.size - offset))


def _fingerprint(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()


def outline(entry: Entry) -> tuple[str, int, bool, str]:
    """What a copy has in common with its original, short of the bytes."""
    return entry.kind, entry.size, entry.executable, entry.target


def _zip(items: Sequence[T], results: Sequence[files.Result]) -> Iterator[tuple[T, files.Result]]:
    if len(items) != len(results):
        raise Fault(files.FAILED, "The answer does not fit the call.")
    return zip(items, results)

"""The files of a workspace that has no home yet: rows over blobs, which every process can reach."""

import hashlib
import io
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.ids import new_id
from compute.backends.keepers import NotYet
from runs.models.workspaces import Workspace, WorkspaceFile, WorkspacePiece
from runyard.agent.workspace import files
from runyard.agent.workspace.copying import batches
from runyard.agent.workspace.files import Entry, Fault, Listing, Piece, Removal, Result, Span
from runyard.agent.workspace.folder import DRAFT_SECONDS
from storage.blobs import blob_keys, store_blob
from storage.stores import file_store, plain_disk_failures

T = TypeVar("T")

MAX_KEY_BYTES = 2000  # PostgreSQL indexes no more
_PER_QUERY = 900


class Unplaced:
    def __init__(self, workspace: Workspace) -> None:
        self._id, self._organization_id = workspace.pk, workspace.project.organization_id
        self._all = WorkspaceFile.objects.filter(workspace_id=workspace.pk)
        self._whole = self._all.filter(draft="")
        self._blob = lru_cache(maxsize=2)(self._read_blob)

    def entries(self, listing: Listing) -> list[Entry]:
        key = _key(listing.folder) if listing.folder else b""
        if key and not self._whole.filter(key=key, is_folder=True).exists():
            raise files.missing()
        rows = self._whole.filter(_below(key) if listing.recursive else Q(parent=key))
        page = rows.filter(key__gt=files.key_of(listing.after)).order_by("key")[: listing.limit]
        return [_entry(row) for row in page]

    def read(self, spans: Sequence[Span]) -> list[Result]:
        rows = self._rows_at(files.key_of(span.path) for span in spans if not _refusal(span.path))
        found = [None if _refusal(span.path) else rows.get(files.key_of(span.path)) for span in spans]
        contents = self._contents([(span, row) for span, row in zip(spans, found, strict=True) if row])
        results = []
        for span, row in zip(spans, found, strict=True):
            if row is None:
                results.append(_failed(_refusal(span.path) or files.missing()))
            elif len(data := next(contents)) < min(span.length, row.size - span.offset):
                results.append(_failed(files.changed()))  # it was replaced between the two queries
            else:
                results.append(Result(_entry(row), data))
        return results

    def digest(self, spans: Sequence[Span]) -> list[Result]:
        return [
            result._replace(data=hashlib.sha256(result.data).digest())
            for batch in batches(spans, lambda span: (span.path, span.length))
            for result in self.read(batch)
        ]

    def write(self, pieces: Sequence[Piece]) -> list[Result]:
        content = b"".join(piece.data for piece in pieces)
        sha256 = hashlib.sha256(content).hexdigest()
        if content:
            with plain_disk_failures():
                store_blob(self._organization_id, sha256, io.BytesIO(content))
        starts = accumulate((len(piece.data) for piece in pieces), initial=0)
        with transaction.atomic():
            self._lock()
            keys = (files.key_of(each.entry.path) for each in pieces if not _refusal(each.entry.path))
            change = _Change(self._id, self._rows_at(key for each in keys for key in (each, *_above(each))))
            results = []
            for piece, start in zip(pieces, starts, strict=False):
                try:
                    results.append(change.add(piece, sha256, start))
                except Fault as fault:
                    results.append(_failed(fault))
            change.save()
        return results

    @transaction.atomic
    def delete(self, removals: Sequence[Removal]) -> list[Result]:
        self._lock()
        results = []
        for removal in removals:
            try:
                results.append(Result(self._delete(removal)))
            except Fault as fault:
                results.append(_failed(fault))
        return results

    def drop_old_drafts(self) -> None:
        begun_before = timezone.now() - timedelta(seconds=DRAFT_SECONDS)
        forget(self._all.exclude(draft="").filter(created_at__lt=begun_before))

    def _delete(self, removal: Removal) -> Entry:
        key = _key(removal.path)
        if (row := self._whole.filter(key=key).first()) is None:
            raise files.missing()
        files.check_expected(removal.expect, row.stamp)
        if row.is_folder and not removal.recursive and self._whole.filter(parent=key).exists():
            raise Fault(files.INVALID, "The folder is not empty.")
        forget(
            self._whole.filter(Q(key=key) | _below(key)) if row.is_folder else self._whole.filter(pk=row.pk)
        )
        return _entry(row)

    def _lock(self) -> None:
        if not Workspace.objects.select_for_update(no_key=True).filter(
            pk=self._id, home=None, destination=None
        ):
            raise NotYet("It has begun to move.")

    def _rows_at(self, keys: Iterable[bytes]) -> dict[bytes, WorkspaceFile]:
        return {bytes(row.key): row for some in _some(set(keys)) for row in self._whole.filter(key__in=some)}

    def _contents(self, wanted: list[tuple[Span, WorkspaceFile]]) -> Iterator[bytes]:
        lowest = min((span.offset for span, _ in wanted), default=0) - files.PIECE_BYTES
        highest = max((min(span.offset + span.length, row.size) for span, row in wanted), default=0)
        near = WorkspacePiece.objects.filter(offset__gt=lowest, offset__lt=highest)
        readers = defaultdict(list)
        for index, (_, row) in enumerate(wanted):
            readers[row.pk].append(index)
        stored = [piece for some in _some(readers) for piece in near.filter(file__in=some)]
        parts: list[dict[int, bytes]] = [{} for _ in wanted]
        for piece in sorted(stored, key=lambda piece: piece.sha256):  # so that each blob is fetched once
            for index in readers[piece.file_id]:
                span, shift = wanted[index][0], piece.start - piece.offset
                first = max(span.offset, piece.offset)
                end = min(span.offset + span.length, piece.offset + piece.length)
                if first < end:
                    parts[index][first] = self._blob(piece.sha256)[first + shift : end + shift]
        return (b"".join(each[first] for first in sorted(each)) for each in parts)

    def _read_blob(self, sha256: str) -> bytes:
        return b"".join(file_store().read(blob_keys(self._organization_id, [sha256])[sha256]))


class _Change:
    """One call's writes, saved together. `rows` has all that is at or above its paths."""

    def __init__(self, workspace_id: str, rows: dict[bytes, WorkspaceFile]) -> None:
        self._workspace_id, self._rows = workspace_id, rows
        self._replaced: list[int] = []
        self._new: list[WorkspaceFile] = []
        self._continued: list[WorkspaceFile] = []
        self._pieces: list[WorkspacePiece] = []
        self._written: set[bytes] = set()

    def add(self, piece: Piece, sha256: str, start: int) -> Result:
        entry, key = piece.entry, _key(piece.entry.path)
        files.check_piece(piece)
        if entry.kind == files.LINK:
            raise Fault(files.INVALID, "A link cannot be uploaded.")
        if entry.kind == files.FOLDER:
            return Result(_entry(self._folders([*_above(key), key])[-1]))
        if key in self._written:
            raise files.changed()
        self._written.add(key)
        row = self._row(key, modified_ns=entry.modified_ns, executable=entry.executable)
        if not piece.is_whole:
            drafts = WorkspaceFile.objects.filter(workspace_id=self._workspace_id, key=key, draft=piece.draft)
            row = drafts.first() or row
        known = row.size - piece.offset
        length = len(piece.data) - known if 0 <= known < len(piece.data) else 0
        is_complete = row.size + length == entry.size
        if is_complete:
            self._make_way(key, piece.expect)
            self._rows[key] = row
        if length:
            self._pieces.append(
                WorkspacePiece(file=row, offset=row.size, length=length, sha256=sha256, start=start + known)
            )
        row.size, row.draft = row.size + length, "" if is_complete else piece.draft
        (self._continued if row.pk else self._new).append(row)
        return Result(_entry(row) if is_complete else Entry(), received=row.size)

    def save(self) -> None:
        for some in _some(self._replaced):
            forget(WorkspaceFile.objects.filter(pk__in=some))
        WorkspaceFile.objects.bulk_update(self._continued, ["size", "draft"])
        WorkspaceFile.objects.bulk_create(self._new)
        WorkspacePiece.objects.bulk_create(self._pieces)

    def _make_way(self, key: bytes, expect: str) -> None:
        old = self._rows.get(key)
        if old and old.is_folder:
            raise Fault(files.INVALID, "A folder is in the way.")
        files.check_expected(expect, old.stamp if old else files.ABSENT)
        self._folders(_above(key))
        self._replaced += [old.pk] if old else []

    def _folders(self, keys: list[bytes]) -> list[WorkspaceFile]:
        for key in keys:
            if key not in self._rows:
                self._rows[key] = self._row(key, is_folder=True, modified_ns=time.time_ns())
                self._new.append(self._rows[key])
            elif not self._rows[key].is_folder:
                raise Fault(files.INVALID, "A file is in the way.")
        return [self._rows[key] for key in keys]

    def _row(self, key: bytes, **fields: object) -> WorkspaceFile:
        parent = key.rpartition(b"\0")[0]
        return WorkspaceFile(
            workspace_id=self._workspace_id, key=key, parent=parent, stamp=new_id(), **fields
        )


def forget(rows: QuerySet[WorkspaceFile]) -> None:
    """A few at a time, since Django loads what it deletes. The collector takes their blobs."""
    while some := list(rows.values_list("pk", flat=True)[:_PER_QUERY]):
        WorkspaceFile.objects.filter(pk__in=some).only("pk").delete()


def _key(path: str) -> bytes:
    files.names_in(path)
    if len(key := files.key_of(path)) > MAX_KEY_BYTES:
        raise Fault(files.INVALID, f"Its path has over {MAX_KEY_BYTES} bytes.")
    return key


def _refusal(path: str) -> Fault | None:
    try:
        _key(path)
    except Fault as fault:
        return fault
    return None


def _failed(fault: Fault) -> Result:
    return Result(fault=fault.code, message=str(fault))


def _above(key: bytes) -> list[bytes]:
    names = key.split(b"\0")
    return [b"\0".join(names[:depth]) for depth in range(1, len(names))]


def _below(key: bytes) -> Q:
    return Q(key__gt=key + b"\0", key__lt=key + b"\1") if key else Q()


def _entry(row: WorkspaceFile) -> Entry:
    path = os.fsdecode(bytes(row.key).replace(b"\0", b"/"))
    kind = files.FOLDER if row.is_folder else files.FILE
    return Entry(path, kind, row.size, row.modified_ns, row.executable, row.stamp)


def _some(items: Iterable[T]) -> Iterator[list[T]]:
    listed = list(items)
    return (listed[start : start + _PER_QUERY] for start in range(0, len(listed), _PER_QUERY))

"""Large files that go through the server a piece at a time, so that a broken upload goes on where it was.

With a folder the pieces are appended to a partial file. With S3 each is relayed as one part of an upload.
"""

import fcntl
import hashlib
import os
import secrets
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from django.conf import settings

from storage.blobs import Readable, chunks_of, missing_blobs, record_blobs, wrong_bytes
from storage.errors import UploadGone
from storage.models import Upload, UploadState
from storage.parts import parts_of
from storage.references import places_for
from storage.stores import CHUNK_BYTES, FolderStore, plain_disk_failures, s3_store, uses_s3
from storage.tasks import ABANDONED_AFTER
from storage.uploads import MAX_OPEN_PER_SENDER, advance_upload

PIECE_BYTES = 64 * 2**20
CATCH_UP_BYTES = 2**30  # that one request hashes of what another process received, so that it answers in time


@dataclass(frozen=True)
class NextPiece:
    state: str  # sending, verifying or stored
    offset: int
    length: int = 0


def next_piece(organization_id: str, sender: str, sha256: str, size: int) -> NextPiece:
    if not uses_s3():
        return _append(organization_id, sender, sha256, size, 0, None)
    answer = advance_upload(organization_id, sender, sha256, size)
    part = answer["parts"][0] if answer["parts"] else {"offset": size, "size": 0}
    return NextPiece(answer["state"], part["offset"], part["size"])


def receive_piece(
    organization_id: str, sender: str, sha256: str, size: int, offset: int, stream: Readable
) -> NextPiece:
    """A piece that is not wanted is passed over, and the answer tells which is."""
    if not uses_s3():
        return _append(organization_id, sender, sha256, size, offset, stream)
    own = Upload.objects.filter(organization_id=organization_id, sender=sender, state=UploadState.SENDING)
    upload = own.filter(sha256=sha256, size=size).first()
    part = next((part for part in parts_of(size) if part.offset == offset), None)
    if upload and part:
        with tempfile.SpooledTemporaryFile(8 * CHUNK_BYTES) as body, suppress(UploadGone):
            while chunk := stream.read(min(CHUNK_BYTES, part.size - body.tell())):
                body.write(chunk)
            if body.tell() == part.size:
                body.seek(0)
                s3_store().write_part(upload.key, upload.s3_id, part.number, body)
    return next_piece(organization_id, sender, sha256, size)


def discard_abandoned_pieces() -> None:
    if not uses_s3():
        for partial in _partials().glob("*/*"):
            if _changed_at(partial) < time.time() - ABANDONED_AFTER.total_seconds():
                partial.unlink(missing_ok=True)


@dataclass
class _Hashed:
    """How far this process has hashed a partial file, which only ever grows."""

    size: int = 0
    digest: Any = field(default_factory=hashlib.sha256)

    def add(self, chunk: bytes) -> None:
        self.digest.update(chunk)
        self.size += len(chunk)

    def catch_up(self, file: BinaryIO) -> None:
        limit = file.seek(self.size) + CATCH_UP_BYTES
        while self.size < limit and (chunk := file.read(CHUNK_BYTES)):
            self.add(chunk)


@lru_cache(maxsize=256)
def _hashed(partial: Path) -> _Hashed:
    return _Hashed()


def _append(
    organization_id: str, sender: str, sha256: str, size: int, offset: int, stream: Readable | None
) -> NextPiece:
    if not missing_blobs(organization_id, [sha256]):
        return NextPiece("stored", size)
    parts_of(size)  # refuses a file that is too large
    with plain_disk_failures():
        partial = _partial(f"{organization_id} {sender}", sha256, size)
        try:
            with partial.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.utime(partial)  # fails if the lock's last holder has moved it into the store
                hashed = _hashed(partial)
                hashed.catch_up(file)
                if file.seek(0, os.SEEK_END) == offset and stream:
                    _write(file, stream, size, hashed)
                if (received := file.tell()) < size:
                    return NextPiece("sending", received, min(PIECE_BYTES, size - received))
                if hashed.size < size:
                    return NextPiece("verifying", size)
                if hashed.digest.hexdigest() != sha256:
                    partial.unlink()
                    raise wrong_bytes()
                os.fsync(file.fileno())
                places = places_for(organization_id, [sha256])
                FolderStore(_partials().parent).adopt(partial, places[sha256])
        except (BlockingIOError, FileNotFoundError):  # another request has it, or has just ended it
            return NextPiece("verifying", offset)
    record_blobs(organization_id, {sha256: size}, places)
    return NextPiece("stored", size)


def _write(file: BinaryIO, stream: Readable, size: int, hashed: _Hashed) -> None:
    for whole in chunks_of(stream):
        start = file.tell()
        file.write(chunk := whole[: size - start])
        file.flush()  # before it counts as hashed
        if hashed.size == start:
            hashed.add(chunk)
    os.fsync(file.fileno())  # now, or the last piece would wait for all of them


def _partial(sender: str, sha256: str, size: int) -> Path:
    """Its name ends at random, so that no process takes a new try's file for the one it has hashed."""
    folder = _partials() / hashlib.sha256(sender.encode()).hexdigest()[:32]
    if found := min(folder.glob(f"{sha256}-{size}-*"), default=None):
        return found
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for oldest in sorted(folder.iterdir(), key=_changed_at, reverse=True)[MAX_OPEN_PER_SENDER - 1 :]:
        oldest.unlink(missing_ok=True)
    (partial := folder / f"{sha256}-{size}-{secrets.token_hex(8)}").touch()
    return partial


def _partials() -> Path:
    assert settings.STORAGE_FOLDER, "S3 keeps its own parts"
    return Path(settings.STORAGE_FOLDER, "partial")


def _changed_at(partial: Path) -> float:
    try:
        return partial.stat().st_mtime
    except FileNotFoundError:
        return 0

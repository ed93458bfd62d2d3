"""The bytes of a version's files."""

import hashlib
from collections.abc import Iterator
from io import BytesIO

from jobstore.models import JobVersion
from storage.blobs import blob_keys, missing_blobs, store_blob
from storage.manifest import FileEntry
from storage.stores import file_store

MAX_TEXT_BYTES = 256 * 2**10


def exact_text(version: JobVersion, file: FileEntry) -> str | None:
    """Text that gives the same bytes again. None if the file is large, or is not UTF-8."""
    if file.size > MAX_TEXT_BYTES:
        return None
    content = b"".join(_chunks(version, file.sha256))
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def store_text(organization_id: str, path: str, text: str, *, executable: bool = False) -> FileEntry:
    content = text.encode()
    sha256 = hashlib.sha256(content).hexdigest()
    if missing_blobs(organization_id, [sha256]):
        store_blob(organization_id, sha256, BytesIO(content))
    return FileEntry(path, sha256, len(content), executable)


def copy_code(version: JobVersion, organization_id: str) -> None:
    """No two organizations share a blob."""
    for sha256 in missing_blobs(organization_id, (file.sha256 for file in version.files)):
        store_blob(organization_id, sha256, _Stream(_chunks(version, sha256)))


def _chunks(version: JobVersion, sha256: str) -> Iterator[bytes]:
    return file_store().read(blob_keys(version.snapshot.organization_id, [sha256])[sha256])


class _Stream:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks

    def read(self, size: int, /) -> bytes:
        return next(self._chunks, b"")

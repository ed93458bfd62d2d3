"""Sending stored files. They are users' bytes, so a browser must save them and never render them."""

import itertools
import tarfile
import time
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from storage.blobs import blob_keys
from storage.manifest import FileEntry
from storage.parts import LARGE_BYTES
from storage.stores import file_store, s3_store, uses_s3

MAX_TEXT_BYTES = 512 * 2**10


def attachment(chunks: Iterable[bytes], filename: str) -> StreamingHttpResponse:
    response = StreamingHttpResponse(chunks, content_type="application/octet-stream")
    response["Content-Disposition"] = _disposition(filename)
    response["Content-Security-Policy"] = "sandbox"
    return response


def file_download(organization_id: str, file: FileEntry) -> StreamingHttpResponse:
    """The bytes or, for a large file in S3, a redirect to them."""
    key, name = _key_of(organization_id, file), PurePosixPath(file.path).name
    if uses_s3() and file.size > LARGE_BYTES:
        address = s3_store().download_address(key, _disposition(name))
        headers = {"Location": address, "Cache-Control": "no-store", "Content-Length": "0"}
        return StreamingHttpResponse([], status=302, headers=headers)
    response = attachment(_begun(file_store().read(key)), name)
    response["Content-Length"] = file.size
    return response


def tar_download(organization_id: str, files: Iterable[FileEntry], filename: str) -> StreamingHttpResponse:
    return attachment(_begun(_gathered(_tar(organization_id, list(files)))), filename)


def text_of(organization_id: str, file: FileEntry) -> str | None:
    """For showing in a page, escaped. None if the file is large or is not text."""
    if file.size > MAX_TEXT_BYTES:
        return None
    content = b"".join(file_store().read(_key_of(organization_id, file)))
    return None if b"\0" in content else content.decode("utf-8-sig", errors="replace")


def _key_of(organization_id: str, file: FileEntry) -> str:
    return blob_keys(organization_id, [file.sha256])[file.sha256]


def _disposition(filename: str) -> str:
    printable = "".join(char if char.isprintable() else "_" for char in filename)
    return content_disposition_header(True, printable) or "attachment"


def _begun(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Reads the first chunk now, while a store that is away can still become the response's status."""
    return itertools.chain([next(chunks, b"")], chunks)


def _tar(organization_id: str, files: list[FileEntry]) -> Iterator[bytes]:
    # tarfile can only push into a file object, and a response pulls.
    now, store = int(time.time()), file_store()
    keys = blob_keys(organization_id, [file.sha256 for file in files])
    for file in files:
        member = tarfile.TarInfo(file.path)
        member.size, member.mtime, member.mode = file.size, now, 0o755 if file.executable else 0o644
        yield member.tobuf(tarfile.PAX_FORMAT)
        yield from store.read(keys[file.sha256])
        yield bytes(-file.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _gathered(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Each piece of a response costs a hop between threads, and a tar of small files has many."""
    buffer = bytearray()
    for piece in pieces:
        buffer += piece
        if len(buffer) >= 2**18:
            yield bytes(buffer)
            buffer.clear()
    yield bytes(buffer)

"""Sending stored files. They are users' bytes, so a browser must save them and never render them."""

import tarfile
import time
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from storage.blobs import read_blob
from storage.manifest import FileEntry

MAX_TEXT_BYTES = 512 * 2**10


def attachment(chunks: Iterable[bytes], filename: str) -> StreamingHttpResponse:
    response = StreamingHttpResponse(chunks, content_type="application/octet-stream")
    printable = "".join(char if char.isprintable() else "_" for char in filename)
    response["Content-Disposition"] = content_disposition_header(True, printable) or "attachment"
    response["Content-Security-Policy"] = "sandbox"
    return response


def file_download(organization_id: str, file: FileEntry) -> StreamingHttpResponse:
    response = attachment(_read(organization_id, file), PurePosixPath(file.path).name)
    response["Content-Length"] = file.size
    return response


def tar_download(organization_id: str, files: Iterable[FileEntry], filename: str) -> StreamingHttpResponse:
    return attachment(_gathered(_tar(organization_id, files)), filename)


def text_of(organization_id: str, file: FileEntry) -> str | None:
    """For showing in a page, escaped. None if the file is large or is not text."""
    if file.size > MAX_TEXT_BYTES:
        return None
    content = b"".join(_read(organization_id, file))
    return None if b"\0" in content else content.decode("utf-8-sig", errors="replace")


def _read(organization_id: str, file: FileEntry) -> Iterator[bytes]:
    return read_blob(organization_id, file.sha256)


def _tar(organization_id: str, files: Iterable[FileEntry]) -> Iterator[bytes]:
    # tarfile can only push into a file object, and a response pulls.
    now = int(time.time())
    for file in files:
        member = tarfile.TarInfo(file.path)
        member.size, member.mtime, member.mode = file.size, now, 0o755 if file.executable else 0o644
        yield member.tobuf(tarfile.PAX_FORMAT)
        yield from _read(organization_id, file)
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

"""Sending stored files. They are users' bytes, so a browser must save them and never render them."""

import itertools
import re
import tarfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from accounts.errors import NotFound, TooLarge
from storage.blobs import blob_keys
from storage.manifest import FileEntry
from storage.models.trees import Tree
from storage.parts import LARGE_BYTES
from storage.stores import file_store, s3_store, uses_s3
from storage.trees import batches

MAX_BUNDLE_FILES = 1000
MAX_TEXT_BYTES = 512 * 2**10


def attachment(chunks: Iterable[bytes], filename: str) -> StreamingHttpResponse:
    response = StreamingHttpResponse(chunks, content_type="application/octet-stream")
    response["Content-Disposition"] = _disposition(filename)
    response["Content-Security-Policy"] = "sandbox"
    return response


def file_download(
    organization_id: str, file: FileEntry, request_headers: Mapping[str, str] | None = None
) -> StreamingHttpResponse:
    """The bytes or, for a large file in S3, a redirect to them. With the headers, a download can resume."""
    key, name = _key_of(organization_id, file), PurePosixPath(file.path).name
    if uses_s3() and file.size > LARGE_BYTES:
        address = s3_store().download_address(key, _disposition(name))
        headers = {"Location": address, "Cache-Control": "no-store", "Content-Length": "0"}
        return StreamingHttpResponse([], status=302, headers=headers)
    tag = f'"{file.sha256}"'
    start = _resumed_at(request_headers or {}, tag, file.size)
    response = attachment(_begun(file_store().read(key, start or 0)), name)
    response["Content-Length"], response["ETag"] = file.size - (start or 0), tag
    if start is not None:
        response.status_code = 206
        response["Content-Range"] = f"bytes {start}-{file.size - 1}/{file.size}"
    return response


def bundle_download(tree: Tree, hashes: Sequence[str]) -> StreamingHttpResponse:
    """Many small files in one response: their bytes in the order asked, with nothing between them."""
    if len(hashes) > MAX_BUNDLE_FILES:
        raise TooLarge.because(f"Ask for at most {MAX_BUNDLE_FILES:,} files at a time.", field="hashes")
    sizes = dict(tree.files.filter(sha256__in=hashes).values_list("sha256", "size").distinct())
    if strays := [sha256 for sha256 in hashes if sha256 not in sizes]:
        raise NotFound.because(f"No file here has the hash {strays[0]}.", field="hashes")
    keys = blob_keys(tree.organization_id, hashes)
    chunks = file_store().read_many((keys[sha256], sizes[sha256]) for sha256 in hashes)
    response = attachment(_begun(_gathered(chunks)), "bundle")
    response["Content-Length"] = sum(sizes[sha256] for sha256 in hashes)
    return response


def tar_download(organization_id: str, files: Iterable[FileEntry], filename: str) -> StreamingHttpResponse:
    return attachment(_begun(_gathered(_tar(organization_id, files))), filename)


def text_of(organization_id: str, file: FileEntry) -> str | None:
    """For showing in a page, escaped. None if the file is large or is not text."""
    if file.size > MAX_TEXT_BYTES:
        return None
    content = b"".join(file_store().read(_key_of(organization_id, file)))
    return None if b"\0" in content else content.decode("utf-8-sig", errors="replace")


def _resumed_at(headers: Mapping[str, str], tag: str, size: int) -> int | None:
    """Only `bytes=START-` is honoured. HTTP allows the whole file as the answer to any other range."""
    span = re.fullmatch(r"bytes=([0-9]{1,19})-", headers.get("Range", ""))
    is_same_file = headers.get("If-Range", tag) == tag
    return int(span[1]) if span and is_same_file and int(span[1]) < size else None


def _key_of(organization_id: str, file: FileEntry) -> str:
    return blob_keys(organization_id, [file.sha256])[file.sha256]


def _disposition(filename: str) -> str:
    printable = "".join(char if char.isprintable() else "_" for char in filename)
    return content_disposition_header(True, printable) or "attachment"


def _begun(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Reads the first chunk now, while a store that is away can still become the response's status."""
    return itertools.chain([next(chunks, b"")], chunks)


def _tar(organization_id: str, files: Iterable[FileEntry]) -> Iterator[bytes]:
    # tarfile can only push into a file object, and a response pulls.
    now, store = int(time.time()), file_store()
    for batch in batches(files):
        keys = blob_keys(organization_id, [file.sha256 for file in batch])
        for file in batch:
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

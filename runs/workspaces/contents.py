"""One file or folder of a workspace, for a browser or a plain HTTP client."""

import hashlib
import itertools
import re
import tarfile
import time
from collections.abc import Iterator, Mapping

from django.http import StreamingHttpResponse

from accounts.errors import Refused
from accounts.models import User
from runs.models import Workspace
from runs.workspaces.access import open_files
from runyard.agent.workspace import files
from runyard.agent.workspace.copying import batches, still_holds, walk
from runyard.agent.workspace.files import PIECE_BYTES, Entry, Files, Piece, Removal, Result, Span
from storage.blobs import Readable
from storage.downloads import attachment


def readable(path: str) -> str:
    """With bytes that are not UTF-8 spelt out."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def entry_at(tree: Files, path: str) -> Entry:
    return tree.read([Span(path)])[0].checked().entry if path else Entry(kind=files.FOLDER)


def download(
    workspace: Workspace, path: str, headers: Mapping[str, str], *, actor: User
) -> StreamingHttpResponse:
    """A file, from `Range: bytes=START-` if that is given, or a folder's files and folders as a tar."""
    entry, start = Entry(), 0

    def chunks() -> Iterator[bytes]:
        nonlocal entry, start
        with open_files(workspace, actor=actor) as tree:
            entry = entry_at(tree, path)
            if entry.kind not in (files.FILE, files.FOLDER):
                raise Refused.because("Only files and folders can be downloaded.", field="path")
            if entry.kind == files.FOLDER:
                yield from _tar(tree, path)
                return
            first, start = _first_piece(tree, path, headers)
            entry = first.entry
            yield first.data
            yield from _rest_of(tree, first, start)

    # Begun now, while a fault can still become the response's status.
    body = chunks()
    begun = itertools.chain([next(body, b"")], body)
    name = readable(path.rpartition("/")[2]) or workspace.name
    if entry.kind == files.FOLDER:
        return attachment(begun, f"{name}.tar")
    response = attachment(begun, name)
    response["Content-Length"], response["ETag"], response["Accept-Ranges"] = (
        entry.size - start,
        _tag(entry),
        "bytes",
    )
    if start:
        response.status_code, response["Content-Range"] = 206, f"bytes {start}-{entry.size - 1}/{entry.size}"
    return response


def upload(
    workspace: Workspace, entry: Entry, offset: int, length: int, body: Readable, *, actor: User
) -> Result:
    """`length` bytes of the file, from `offset`. The result says where to go on, unless the file is whole."""
    end = offset + length
    with open_files(workspace, actor=actor) as tree:
        while True:
            wanted = min(PIECE_BYTES, end - offset)
            if len(data := body.read(wanted) if wanted else b"") < wanted:
                raise Refused.because("The upload broke off.", cure="Send it again.")
            result = tree.write([Piece(entry, offset, data=data)])[0].checked()
            offset += wanted
            if result.entry.kind or offset == end or result.received < offset:
                return result


def file_to_upload(path: str, size: int, modified_ms: int | None, executable: bool) -> Entry:
    modified_ns = time.time_ns() if modified_ms is None else modified_ms * 10**6
    return Entry(path, files.FILE, size, modified_ns, executable)


def remove(workspace: Workspace, path: str, *, recursive: bool, actor: User) -> None:
    with open_files(workspace, actor=actor) as tree:
        tree.delete([Removal(path, recursive=recursive)])[0].checked()


def _tag(entry: Entry) -> str:
    return '"' + re.sub(r"[^-.0-9a-z]", "", entry.stamp) + '"'


def _first_piece(tree: Files, path: str, headers: Mapping[str, str]) -> tuple[Result, int]:
    """With its offset. Its entry is the version that is sent."""
    if span := re.fullmatch(r"bytes=([0-9]{1,18})-", headers.get("Range", "")):
        read = tree.read([Span(path, int(span[1]), PIECE_BYTES)])[0].checked()
        if read.data and headers.get("If-Range", _tag(read.entry)) == _tag(read.entry):
            return read, int(span[1])
    read = tree.read([Span(path, 0, PIECE_BYTES)])[0].checked()
    if read.entry.kind != files.FILE:
        raise files.changed()
    return read, 0


def _rest_of(tree: Files, first: Result, start: int = 0) -> Iterator[bytes]:
    """As far as its size then. It may grow meanwhile, but any other change breaks the download off."""
    entry, has_grown = first.entry, False
    digests = {Span(entry.path, start, len(first.data)): hashlib.sha256(first.data).digest()}
    for offset in range(start + len(first.data), entry.size, PIECE_BYTES):
        span = Span(entry.path, offset, min(PIECE_BYTES, entry.size - offset))
        read = tree.read([span])[0].checked()
        has_grown = has_grown or read.entry.stamp != entry.stamp
        if has_grown and read.entry.size <= entry.size:
            raise files.changed()
        digests[span] = hashlib.sha256(read.data).digest()
        if has_grown and offset + span.length == entry.size and not still_holds(tree, digests, digests):
            raise files.changed()
        yield read.data


def _tar(tree: Files, folder: str) -> Iterator[bytes]:
    """Links are left out, so that unpacking it is safe."""
    listed = (entry for entry in walk(tree, folder) if entry.kind not in (files.LINK, files.SPECIAL))
    above = len(folder.rpartition("/")[0]) + ("/" in folder)
    for batch in batches(listed, lambda entry: (entry.path, entry.size)):
        gathered = bytearray()
        for read in tree.read([Span(entry.path, 0, min(entry.size, PIECE_BYTES)) for entry in batch]):
            if read.fault == files.MISSING or read.checked().entry.kind not in (files.FILE, files.FOLDER):
                continue
            entry = read.entry
            gathered += _header(entry, entry.path[above:]) + read.data
            if len(read.data) < entry.size:
                yield bytes(gathered)
                gathered.clear()
                yield from _rest_of(tree, read)
            gathered += bytes(-entry.size % tarfile.BLOCKSIZE)
        if closed := next((entry for entry in batch if entry.kind == files.CLOSED), None):
            raise files.Fault(files.FAILED, f"{readable(closed.path)} cannot be read.")
        yield bytes(gathered)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _header(entry: Entry, name: str) -> bytes:
    member, is_folder = tarfile.TarInfo(name), entry.kind == files.FOLDER
    member.type = tarfile.DIRTYPE if is_folder else tarfile.REGTYPE
    member.size, member.mtime = entry.size, entry.modified_ns // 10**9
    member.mode = 0o755 if is_folder or entry.executable else 0o644
    return member.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")

"""Copies a folder of a bucket to the disk."""

from __future__ import annotations

import errno
import itertools
import json
import os
import shutil
import tempfile
from collections import namedtuple
from functools import partial
from urllib.parse import unquote_plus

from runyard.agent.connection import Refused, Reply
from runyard.agent.inputs import SetupFailed
from runyard.agent.s3.bucket import Bucket, BucketFault, in_parallel, text_in
from runyard.agent.staging.target import Target, sized

TYPE_CHECKING = False
if TYPE_CHECKING:
    import http.client
    import threading
    from typing import Any, Callable, Iterator

    from runyard.agent.connection import Connection

CHUNK_BYTES = 1 << 20
OBJECTS_PER_CALL = 500
Object = namedtuple("Object", "path size etag")


def fetch_inputs(
    server: Connection,
    orders: dict[str, Any],
    paths: dict[str, str],
    write: Callable[[bytes], None],
    cancel: threading.Event,
) -> list[str]:
    """The run's code, or the files that it imports. Returns the names of the code's files."""

    def fetch_into(folder: str, name: str, label: str, note: Callable[[list[Object]], None]) -> None:
        bucket = Bucket(server, orders[name], cancel)
        os.makedirs(folder, exist_ok=True)
        target = Target(
            label=label.format(bucket.address),
            folder=folder,
            scratch=folder,
            connection=server,
            log=lambda line: write(f"{line}\n".encode(errors="replace")),
            make_room=partial(_require_room, folder),
            blobs=folder,
        )
        try:
            fetch_folder(bucket, target, orders[name].get("max_files"), note)
        except BucketFault as fault:
            raise SetupFailed(f"{bucket.address} could not be fetched: {fault}.") from None

    if "import" in orders:
        imported = os.path.join(paths["RUNYARD_OUTPUT_DIR"], "files")
        shutil.rmtree(imported, ignore_errors=True)  # an earlier attempt's
        fetch_into(imported, "import", "{}", lambda _: None)
    code: list[Object] = []
    if "code" in orders:
        fetch_into(paths["RUNYARD_CODE_DIR"], "code", "the code in {}", code.extend)
        for file in code:
            _mark_if_script(os.path.join(paths["RUNYARD_CODE_DIR"], file.path))
        try:
            server.post_json("s3/code", {"files": [file._asdict() for file in code]})
        except Refused as refusal:
            raise SetupFailed(f"The code could not be recorded: {refusal}") from None
    return [file.path for file in code]


def fetch_folder(
    bucket: Bucket,
    target: Target,
    max_files: int | None = None,
    note: Callable[[list[Object]], None] = lambda fetched: None,
) -> None:
    # All is listed first, to know the size and to refuse early. On disk, as there may be millions.
    with tempfile.TemporaryFile("w+", dir=target.scratch) as listing:
        count = size = 0
        for each in _objects(bucket):
            _make_folders(bucket, target, each)
            if each.path and not each.path.endswith("/"):
                count, size = count + 1, size + each.size
                listing.write(json.dumps(each) + "\n")
            if max_files and count > max_files:
                raise BucketFault(f"it holds more than {max_files:,} files, the limit here. Mount it instead")
        if not count:
            raise BucketFault("it holds no files. Check the spelling, and that it names a folder, not a file")
        target.expect(count, size)
        listing.seek(0)
        listed = (Object(*json.loads(line)) for line in listing)
        files = (each for each in listed if not _stands_for_a_folder(bucket, target, each))
        while batch := list(itertools.islice(files, OBJECTS_PER_CALL)):
            addresses = bucket.sign("get", [each.path for each in batch])
            in_parallel(lambda pair: _download(bucket, target, *pair), list(zip(batch, addresses)))
            note(batch)


def _objects(bucket: Bucket) -> Iterator[Object]:
    token = ""
    while True:
        page = bucket.request("GET", partial(bucket.sign, "list", [""], token=token), bucket.document)
        if not page.tag.endswith("ListBucketResult"):
            raise BucketFault("the connection's endpoint did not answer with the list of a bucket")
        for entry in page.iterfind("{*}Contents"):
            key = text_in(entry, "Key")
            if text_in(page, "EncodingType") == "url":
                key = unquote_plus(key)
            if not key.startswith(bucket.prefix):
                raise BucketFault(f"its list names {key!r}, which lies outside it")
            yield Object(
                key[len(bucket.prefix) :], int(text_in(entry, "Size")), text_in(entry, "ETag").strip('"')
            )
        if text_in(page, "IsTruncated") != "true":
            return
        before, token = token, text_in(page, "NextContinuationToken")
        if token in ("", before):
            raise BucketFault("the endpoint gives only the first part of its list, as it lacks ListObjectsV2")


def _make_folders(bucket: Bucket, target: Target, each: Object) -> None:
    """A key that ends in a slash marks a folder, which may be empty."""
    if not each.path:
        return
    is_marker = each.path.endswith("/")
    names = (each.path[:-1] if is_marker else each.path).split("/")
    if "\0" in each.path or {"", ".", ".."} & set(names) or any(len(name.encode()) > 255 for name in names):
        raise BucketFault(
            f"the key {bucket.prefix + each.path!r} cannot be a file's path, "
            "as a part of it is empty, . or .., or over 255 bytes. Rename it"
        )
    os.makedirs(_on_disk(target, "/".join(names if is_marker else names[:-1])), exist_ok=True)


def _on_disk(target: Target, path: str) -> bytes:
    """In UTF-8, whatever the image's locale."""
    return os.path.join(os.fsencode(target.folder), path.encode())


def _stands_for_a_folder(bucket: Bucket, target: Target, each: Object) -> bool:
    """Some programs mark a folder by an empty object of its name."""
    is_folder = os.path.isdir(_on_disk(target, each.path))
    if is_folder and each.size:
        raise BucketFault(f"the key {bucket.prefix + each.path!r} is both a file and a folder. Rename one")
    return is_folder


def _download(bucket: Bucket, target: Target, each: Object, signed: str) -> None:
    tags = set()

    def receive(response: http.client.HTTPResponse) -> None:
        tags.add(response.getheader("ETag"))
        if response.status != 206:
            target.advance(size=-file.tell())
            file.seek(0)
            file.truncate()
        reply = Reply(response, bucket.cancel)
        while len(tags) == 1 and file.tell() <= each.size and (chunk := reply.read(CHUNK_BYTES)):
            target.advance(size=file.write(chunk))
        if len(tags) > 1 or file.tell() != each.size:
            raise BucketFault("it changed while it was fetched")

    def rest() -> dict[str, str]:
        return {"Range": f"bytes={file.tell()}-"} if 0 < file.tell() < each.size else {}

    with open(_on_disk(target, each.path), "wb") as file:
        try:
            if each.size:
                sign = partial(bucket.sign, "get", [each.path])
                bucket.request("GET", sign, receive, signed=signed, headers=rest, progress=file.tell)
        except BucketFault as fault:
            raise BucketFault(f"{each.path!r}: {fault}") from None
    target.advance(files=1)


def _mark_if_script(path: str) -> None:
    """S3 keeps no modes."""
    with open(path, "rb") as file:
        if file.read(2) == b"#!":
            os.chmod(path, 0o755)


def _require_room(folder: str, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise OSError(errno.ENOSPC, f"{sized(size)} are to be fetched, and the disk has {sized(free)} free")

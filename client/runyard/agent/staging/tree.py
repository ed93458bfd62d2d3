"""Stages a version of a dataset or a model. Only files that the node has under no version are fetched."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import tempfile
from urllib.parse import quote

from runyard.agent.connection import Reply, TryAgain
from runyard.agent.direct import ROUNDS_BEFORE_WARNING, STALLED, exchange
from runyard.agent.inputs import CHUNK_BYTES, SetupFailed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict, Iterator

    from runyard.agent.staging.target import Target

    File = Dict[str, Any]

SMALL_BYTES = 1 << 20
BUNDLE_FILES = 1000
BUNDLE_BYTES = 32 << 20


def stage(order: dict[str, Any], target: Target) -> None:
    mount = order["id"]
    with tempfile.TemporaryFile("w+", dir=target.scratch) as missing:  # on disk, as there may be millions
        count = size = 0
        for file in _listing(mount, target):
            if not (_has_size(target.path_of(file["path"]), file) or _link(file, target)):
                missing.write(json.dumps(file) + "\n")
                count, size = count + 1, size + file["size"]
        target.expect(count, size)
        missing.seek(0)
        bundle: list[File] = []
        weight = 0
        for file in map(json.loads, missing):
            if _link(file, target):
                target.advance(1, file["size"])
            elif file["size"] > SMALL_BYTES:
                _fetch_large(mount, file, target)
            else:
                bundle.append(file)
                weight += file["size"]
            if len(bundle) == BUNDLE_FILES or weight >= BUNDLE_BYTES:
                _fetch_bundle(mount, bundle, target)
                bundle, weight = [], 0
        if bundle:
            _fetch_bundle(mount, bundle, target)


def _listing(mount: int, target: Target) -> Iterator[File]:
    after = ""
    while after is not None:
        page = target.connection.get(f"mounts/{mount}/files?after={quote(after)}", Reply.json)
        yield from page["results"]
        after = page["next"]
        target.advance()


def _blob_of(file: File, target: Target) -> str:
    """Links share their mode, so an executable is a blob of its own."""
    return os.path.join(target.blobs, file["sha256"][:2], file["sha256"] + "-x" * file["executable"])


def _has_size(path: str, file: File) -> bool:
    """One of another size was cut short by a crash of the node, and is removed."""
    with contextlib.suppress(FileNotFoundError):
        if os.stat(path).st_size == file["size"]:
            return True
        os.unlink(path)
    return False


def _link(file: File, target: Target) -> bool:
    blob = _blob_of(file, target)
    if not _has_size(blob, file):
        return False
    try:
        os.link(blob, target.path_of(file["path"]))
    except OSError as error:
        if error.errno == errno.EMLINK:  # a fresh copy takes its place
            with contextlib.suppress(FileNotFoundError):
                os.unlink(blob)
        return False
    return True


def _keep(partial: str, sha256: str, file: File, target: Target) -> None:
    if sha256 != file["sha256"]:
        os.unlink(partial)
        raise SetupFailed(f"the bytes of {file['path']} do not match their hash")
    os.chmod(partial, 0o555 if file["executable"] else 0o444)
    path, blob = target.path_of(file["path"]), _blob_of(file, target)
    os.rename(partial, path)
    with contextlib.suppress(OSError):  # another stager was first, or this disk has no links
        os.makedirs(os.path.dirname(blob), exist_ok=True)
        os.link(path, blob)


def _fetch_bundle(mount: int, files: list[File], target: Target) -> None:
    partial, kept = os.path.join(target.scratch, "small"), 0

    def receive(reply: Reply) -> None:
        nonlocal kept
        for index, file in enumerate(files):
            content = reply.read(file["size"]) if file["size"] else b""
            if len(content) < file["size"]:
                raise TryAgain("the answer was cut short")
            if index == kept:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(partial)  # an earlier try's may be read-only
                with open(partial, "wb") as written:
                    written.write(content)
                _keep(partial, hashlib.sha256(content).hexdigest(), file, target)
                kept += 1
                target.advance(1, file["size"])

    target.connection.post_json(
        f"mounts/{mount}/bundle", {"hashes": [each["sha256"] for each in files]}, receive
    )


def _fetch_large(mount: int, file: File, target: Target) -> None:
    partial, digest, failures = os.path.join(target.scratch, file["sha256"]), hashlib.sha256(), 0

    def take(chunk: bytes) -> None:
        digest.update(chunk)
        target.advance(0, len(chunk))

    def receive(reply: Reply) -> None:
        while chunk := reply.read(CHUNK_BYTES):
            written.write(chunk)
            take(chunk)

    def download(reply: Reply) -> None:
        nonlocal failures
        try:
            if not reply.location:
                return receive(reply)
            with exchange("GET", reply.location, {"Range": f"bytes={start}-"}) as response:
                receive(reply.through(response))
        except TryAgain as failure:
            if written.tell() != start:
                raise _Moved from None
            if reply.location and (failures := failures + 1) == ROUNDS_BEFORE_WARNING:
                target.log(STALLED.format(failure))
            raise

    with contextlib.suppress(FileNotFoundError):
        os.chmod(partial, 0o644)
    with open(partial, "ab+") as written:
        written.seek(0)
        while chunk := written.read(CHUNK_BYTES):
            take(chunk)
        while (start := written.tell()) < file["size"]:
            with contextlib.suppress(_Moved):
                target.connection.get(f"files/mounts/{mount}/{file['sha256']}?start={start}", download)
                break
    _keep(partial, digest.hexdigest(), file, target)
    target.advance(1)


class _Moved(Exception):
    """A transfer broke after some progress, so the request must be made afresh, from further on."""

"""Keeps a folder of a bucket up to date with the output and model folders."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import threading
import time
from functools import partial
from xml.etree import ElementTree

from runyard.agent.files import Unreadable, open_for_writing, opened, read_range, signature, walk
from runyard.agent.inputs import SetupFailed
from runyard.agent.s3.bucket import Bucket, BucketFault, in_parallel, text_in
from runyard.agent.staging.target import counted, sized

TYPE_CHECKING = False
if TYPE_CHECKING:
    import http.client
    from typing import Any, Callable, Iterable

    from runyard.agent.connection import Connection

PART_BYTES = 32 << 20
MAX_PARTS = 10_000
PARTS_AT_ONCE = 4
FILES_PER_CALL = 500
MIN_REST = 3.0
MAX_REST = 300.0
REST_FACTOR = 4  # Sending takes about a fifth of the time, however often the job rewrites its files.
CLOCK_TICK_NS = 50_000_000  # Two writes as close as this may leave the same timestamps.
PROGRESS_SECONDS = 10


class Delivery:
    def __init__(
        self,
        server: Connection,
        order: dict[str, Any],
        paths: dict[str, str],
        write: Callable[[bytes], None],
        warn: Callable[[str], None],
        restored: Iterable[str],
    ) -> None:
        self._bucket = Bucket(server, order)
        self._folders = {
            label: os.path.realpath(paths[f"RUNYARD_{label.upper()}_DIR"]) for label in ("output", "model")
        }
        self._write, self._warn = write, warn
        # By name, as it was when sent. An earlier attempt may have sent what was restored.
        self._sent: dict[str, tuple[int, ...]] = dict.fromkeys(restored, ())
        self._due: dict[str, int] = {}  # the size of each that has changed since
        self._bytes_left, self._told_at = 0, 0.0
        self._faults: list[str] = []
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._keep_sending, daemon=True)

    def start(self) -> None:
        """Wrong keys fail the run now, not after a week. An upload that is aborted leaves no object."""
        try:
            self._abort("output/probe", self._begin("output/probe"))
        except BucketFault as fault:
            raise SetupFailed(f"Output cannot be sent to {self._bucket.address}: {fault}.") from None
        self._watcher.start()

    def finish(self) -> None:
        self._told_at = time.monotonic()
        self._done.set()
        self._watcher.join()
        self._sync(self._folders)
        address = self._bucket.address
        if self._due:
            why = self._faults[0] if self._faults else "a file was still being written"
            message = f"{counted(len(self._due))} did not reach {address}, such as {min(self._due)}: {why}."
            self._warn(message)
        else:
            message = f"Sent {counted(len(self._sent))} to {address}"
        self._log(message)

    def _keep_sending(self) -> None:
        rest = MIN_REST
        while not self._done.wait(rest):
            started = time.monotonic()
            self._sync(["output"])
            if self._faults:
                self._warn(
                    f"Sending to {self._bucket.address} fails, and will be repeated: {self._faults[0]}."
                )
            rest = min(MAX_REST, max(MIN_REST, REST_FACTOR * (time.monotonic() - started)))

    def _sync(self, labels: Iterable[str]) -> None:
        self._due, self._faults = {}, []
        present: set[str] = set()
        unlisted: list[str] = []
        ready = []
        for label in labels:
            changed = []
            for name, path, status in walk(self._folders[label], label, self._warn, unlisted):
                present.add(name)
                if self._sent.get(name) != signature(status):
                    self._due[name] = status.st_size
                    changed.append((name, path))
            writers = open_for_writing(self._folders[label]) if changed else {}
            ready += [file for file in changed if writers.get(file[1], True)]  # closed, or a log
        self._bytes_left = sum(self._due.values())
        try:
            for start in range(0, len(ready), FILES_PER_CALL):
                batch = ready[start : start + FILES_PER_CALL]
                addresses = self._bucket.sign("put", [name for name, _ in batch])
                in_parallel(lambda pair: self._send(*pair[0], pair[1]), list(zip(batch, addresses)))
            # An old checkpoint stays until a successor has arrived. One may vanish before it is all sent.
            if not any(name in self._due for name, _ in ready):
                gone = [name for name in self._sent.keys() - present if not name.startswith(tuple(unlisted))]
                in_parallel(self._delete, gone)
        except BucketFault as fault:
            self._faults.append(str(fault))

    def _send(self, name: str, path: str, signed: str) -> None:
        try:
            with opened(path) as descriptor:
                status = os.fstat(descriptor)
                is_fresh = abs(time.time_ns() - status.st_ctime_ns) < CLOCK_TICK_NS
                if status.st_size > PART_BYTES:
                    self._put_in_parts(name, descriptor, status)
                else:
                    self._put(
                        partial(self._bucket.sign, "put", [name]), descriptor, 0, status.st_size, signed
                    )
        except Unreadable as error:
            if self._done.is_set():  # Until then, it is a job at work.
                self._faults.append(str(error))
        except BucketFault as fault:
            if fault.is_outage:
                raise
            self._faults.append(str(fault))
        else:
            self._sent[name] = () if is_fresh else signature(status)
            del self._due[name]

    def _put(
        self,
        sign: Callable[[], list[str]],
        descriptor: int,
        offset: int,
        size: int,
        signed: str | None = None,
    ) -> str:
        """Returns the ETag. S3 checks the hash, so bytes that change meanwhile are not kept."""
        content = partial(read_range, descriptor, offset, size)
        headers = {"Content-Length": str(size), "Content-MD5": _md5(content())}
        try:
            tag = self._bucket.request("PUT", sign, _etag, signed=signed, headers=headers.copy, body=content)
        except BucketFault as fault:
            if str(fault).startswith("BadDigest"):
                raise Unreadable("it changed while it was sent") from None
            raise
        self._bytes_left -= size
        if self._done.is_set() and time.monotonic() - self._told_at >= PROGRESS_SECONDS:
            self._told_at = time.monotonic()
            self._log(f"Sending to {self._bucket.address}: {sized(max(0, self._bytes_left))} to go.")
        return tag

    def _put_in_parts(self, name: str, descriptor: int, status: os.stat_result) -> None:
        size, upload = status.st_size, self._begin(name)
        step = max(PART_BYTES, -(-size // MAX_PARTS))
        tags: dict[int, str] = {}

        def put(offset: int) -> None:
            number = offset // step + 1
            sign = partial(self._bucket.sign, "part", [name], token=upload, number=number)
            tags[number] = self._put(sign, descriptor, offset, min(step, size - offset))

        try:
            in_parallel(put, range(0, size, step), PARTS_AT_ONCE)
            now = os.fstat(descriptor)
            if now.st_mtime_ns != status.st_mtime_ns and not self._is_log(descriptor):
                raise Unreadable("it changed while it was sent")
            body = _list_of_parts(tags)
            self._bucket.request(
                "POST",
                partial(self._bucket.sign, "complete", [name], token=upload),
                self._bucket.document,
                headers={"Content-Length": str(len(body)), "Content-Type": "application/xml"}.copy,
                body=lambda: [body],
            )
        except (Unreadable, BucketFault) as failure:
            if not getattr(failure, "is_outage", False):
                self._abort(name, upload)
            raise

    def _is_log(self, descriptor: int) -> bool:
        path = os.readlink(f"/proc/self/fd/{descriptor}")
        return open_for_writing(self._folders["output"]).get(path, False)

    def _begin(self, name: str) -> str:
        answer = self._bucket.request(
            "POST", partial(self._bucket.sign, "begin", [name]), self._bucket.document
        )
        return text_in(answer, "UploadId")

    def _abort(self, name: str, upload: str) -> None:
        with contextlib.suppress(BucketFault):  # The keys need not be allowed this.
            self._bucket.request("DELETE", partial(self._bucket.sign, "abort", [name], token=upload), _ignore)

    def _delete(self, name: str) -> None:
        try:
            self._bucket.request("DELETE", partial(self._bucket.sign, "delete", [name]), _ignore)
        except BucketFault as fault:
            if fault.is_outage:
                raise
            self._warn(f"Files that the job deleted are still in {self._bucket.address}: {fault}.")
        del self._sent[name]

    def _log(self, line: str) -> None:
        self._write(f"{line}\n".encode(errors="replace"))


def _md5(chunks: Iterable[bytes]) -> str:
    digest = hashlib.md5()
    for chunk in chunks:
        digest.update(chunk)
    return base64.b64encode(digest.digest()).decode()


def _ignore(response: http.client.HTTPResponse) -> None:
    """Its status says all."""


def _etag(response: http.client.HTTPResponse) -> str:
    if tag := response.getheader("ETag"):
        return tag
    raise BucketFault("the connection's endpoint does not answer as S3 does")


def _list_of_parts(tags: dict[int, str]) -> bytes:
    root = ElementTree.Element("CompleteMultipartUpload")
    for number in sorted(tags):
        part = ElementTree.SubElement(root, "Part")
        ElementTree.SubElement(part, "PartNumber").text = str(number)
        ElementTree.SubElement(part, "ETag").text = tags[number]
    return bytes(ElementTree.tostring(root))

"""One download, into a partial file that a later try, or a later command, goes on with."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import httpx

from runyard.cli.api import Api, Json
from runyard.cli.direct import from_store
from runyard.cli.errors import Missing, Unreachable
from runyard.cli.transfers import CHUNK_BYTES, PATIENCE_SECONDS, Advance

WORTH_RESUMING_BYTES = 16 * 2**20


def partial_of(target: Path, file: Json) -> Path:
    name = hashlib.sha256(os.fsencode(target.name) + file["sha256"].encode()).hexdigest()[:16]
    return target.with_name(f".runyard-{name}.part")


def receive(api: Api, route: str, file: Json, target: Path, reach: Advance, **query: str | None) -> bool:
    """Whether the listed bytes arrived. If not, `target` is left as it was."""
    partial, mode = partial_of(target, file), 0o777 if file["executable"] else 0o666
    flags = os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
    with open(partial, "r+b", opener=lambda path, usual: os.open(path, usual | flags, mode)) as out:
        download = _Download(api, route, query, file, out, reach)
        was_begun = out.tell() > 0
        is_right = download.finish()
        if was_begun and not is_right:  # what an earlier command left may be at fault
            download.begin_again()
            is_right = download.finish()
    if is_right:
        partial.replace(target)
    else:
        partial.unlink()
    return is_right


class _Download:
    def __init__(self, api: Api, route: str, query: Json, file: Json, out: BinaryIO, reach: Advance) -> None:
        self._api, self._route, self._file, self._out, self._reach = api, route, file, out, reach
        self._query, self._digest = query, hashlib.sha256()
        while chunk := out.read(CHUNK_BYTES):
            self._digest.update(chunk)

    def begin_again(self) -> None:
        self._digest = hashlib.sha256()
        self._out.seek(0)
        self._out.truncate()

    def finish(self) -> bool:
        try:
            while not self._api.patiently(self._go_on, PATIENCE_SECONDS):
                pass
        except Missing:
            return False
        return (self._out.tell(), self._digest.hexdigest()) == (self._file["size"], self._file["sha256"])

    def _go_on(self) -> bool:
        """Whether it came to the end. Patience runs out only while nothing lasting arrives."""
        start, is_resumable = self._out.tell(), False
        if start >= max(self._file["size"], 1):
            return True
        try:
            with self._response(start) as response:
                if not (is_resumable := response.status_code == 206):
                    self.begin_again()
                for chunk in response.iter_bytes():
                    self._out.write(chunk)
                    self._digest.update(chunk)
                    if (position := self._out.tell()) > self._file["size"]:
                        break
                    self._reach(position)
        except Unreachable:
            if is_resumable and self._out.tell() > start:
                return False
            raise
        return True

    @contextmanager
    def _response(self, start: int) -> Iterator[httpx.Response]:
        span = {"Range": f"bytes={start}-"}
        with self._api.stream("GET", self._route, self._query, may_redirect=True, headers=span) as response:
            if response.is_success:
                yield response
                return
            response.read()
        address = str(response.url.join(response.headers["Location"]))
        with from_store("GET", address, headers=span) as response:
            yield response

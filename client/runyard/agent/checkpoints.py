"""The mirror of the output folder, which also stores each commit exactly as it was made."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from runyard.agent.commits import Commit, Commits
from runyard.agent.connection import Connection, Refused
from runyard.agent.files import Unreadable
from runyard.agent.outputs import FILES_PER_CALL, SCAN_REST_FACTOR, File, Mirror
from runyard.agent.pacing import SMALL_BYTES

BURST, INTERVAL = 20, 2.0  # Past a burst, commits wait for the next scan, and those replaced are thinned out.


class OutputMirror(Mirror):
    def __init__(
        self,
        connection: Connection,
        folder: str,
        warn: Callable[[str], None],
        restored: Iterable[str],
        requests: str,
    ) -> None:
        super().__init__(connection, folder, "output", warn, restored)
        self._announced = 0
        self._paced_until = self._scan_due_at = 0.0
        self._hashes: dict[tuple[int, ...], str] = {}  # Of this pass's large files, by their signatures.
        self._commits = Commits(self._folder, requests, warn, self._hurry)

    def _hurry(self) -> None:
        now = time.monotonic()
        if self._paced_until - now < BURST * INTERVAL:
            self._paced_until = max(self._paced_until, now) + INTERVAL
            self._woken.set()

    def _sync(self, *, paced: bool) -> None:
        self._announce()
        self._hashes, newest = {}, self._announced
        while commit := self._commits.take_oldest(newest):
            try:
                self._store_commit(commit)
            except Unreadable as fault:
                self._warn(f"The checkpoint {commit.name} was not stored: {fault}.")
            except Refused as refusal:
                if refusal.status != 404:  # Else the server has had too many newer ones to need it.
                    self._warn(f"The checkpoint {commit.name} was not stored: {refusal}")
            finally:
                commit.release()
        if not paced or time.monotonic() >= self._scan_due_at:  # Frequent commits must not hasten the scans.
            started = time.thread_time()
            super()._sync(paced=paced)
            self._scan_due_at = time.monotonic() + SCAN_REST_FACTOR * (time.thread_time() - started)

    def _tell(self, changes: dict[str, object]) -> None:
        self._announce()  # So that the server never lists a part of a commit that it has not heard of.
        super()._tell(changes)

    def _announce(self) -> None:
        news = self._commits.news()
        fields = "ordinal", "name", "how", "count", "is_folder", "size"
        for start in range(0, len(news), FILES_PER_CALL):
            some = [{key: getattr(each, key) for key in fields} for each in news[start:][:FILES_PER_CALL]]
            try:
                self._connection.post_json("commits", {"commits": some})
            except Refused as refusal:
                self._warn(f"Some checkpoints were not recorded: {refusal}")
        self._announced = news[-1].ordinal if news else self._announced

    def _store_commit(self, commit: Commit) -> None:
        files = [File(name, held, held.status) for name, held in commit.files.items()]
        for start in range(0, max(1, len(files)), FILES_PER_CALL):
            some = files[start : start + FILES_PER_CALL]
            for file in some:
                file.sha256 = self._hash(file)
                if not commit.files[file.name].is_unchanged():
                    raise Unreadable(f"{file.name} was changed after the commit")
                if file.size >= SMALL_BYTES:
                    self._hashes[file.signature] = file.sha256
            if len(self._upload(some)) < len(some):
                raise Unreadable("some of its files could not be sent")
            part = {"files": [file.entry() for file in some], "is_last": start + len(some) == len(files)}
            self._connection.post_json(f"commits/{commit.ordinal}", part)

    def _hash(self, file: File) -> str:
        return self._hashes.get(file.signature) or super()._hash(file)

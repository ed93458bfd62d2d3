"""Keeps the server's copy of the output and model folders up to date."""

from __future__ import annotations

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from runyard.agent.connection import Connection, Refused, Reply
from runyard.agent.direct import upload_in_parts
from runyard.agent.files import Unreadable, open_for_writing, read_chunks, signature, walk
from runyard.agent.pacing import Pacing, sample_ends

FILES_PER_CALL = 1000
SCAN_INTERVAL = 2.0
SCAN_REST_FACTOR = 10  # Scanning takes at most about a tenth of a core.
FINAL_PASSES = 3
STREAM_AGE = 30.0  # A new file that stays open for so many seconds is taken for a log.
CLOCK_TICK_NS = 50_000_000  # Two writes as close as this may leave the same timestamps.


class File:
    def __init__(self, name: str, path: str, status: os.stat_result) -> None:
        self.name = name
        self.path = path
        self.size = status.st_size
        self.executable = bool(status.st_mode & 0o100)
        self.signature = signature(status)
        self.is_fresh = abs(time.time_ns() - status.st_ctime_ns) < CLOCK_TICK_NS
        self.sha256 = ""
        self.ends = 0
        self.is_unfinished = False  # Taken for a log, though it may be a checkpoint that is slow to write.

    def entry(self) -> dict[str, object]:
        return {"path": self.name, "sha256": self.sha256, "size": self.size, "executable": self.executable}

    def is_unchanged(self) -> bool:
        try:
            return signature(os.lstat(self.path)) == self.signature
        except OSError:
            return False


class Mirror:
    """One folder, stored under `label`."""

    def __init__(
        self,
        connection: Connection,
        folder: str,
        label: str,
        warn: Callable[[str], None],
        restored: Iterable[str] = (),
    ) -> None:
        self._connection = connection
        self._folder = os.path.realpath(folder)
        self._label = label
        self._warn = warn
        self._stored = set(restored)
        self._settled: dict[str, tuple[int, ...]] = {}  # Stored, or refused, with this signature.
        self._opened_at: dict[str, float] = {}
        self._unfinished: set[str] = set()
        self._postponed: dict[str, str] = {}  # Why each file of this pass was left for the next.
        self._pacing = Pacing()
        self._is_done = False
        self._woken = threading.Event()
        self._watcher: threading.Thread | None = None

    def watch(self) -> None:
        self._watcher = threading.Thread(target=self._keep_syncing, daemon=True)
        self._watcher.start()

    def finish(self) -> None:
        self._is_done = True
        self._woken.set()
        if self._watcher:
            self._watcher.join()
        for _ in range(FINAL_PASSES):
            self._sync(paced=False)
            if not self._postponed:
                return
        for name, reason in self._postponed.items():
            self._warn(f"{name} was not stored: {reason}.")

    def _keep_syncing(self) -> None:
        rest = SCAN_INTERVAL
        while True:
            self._woken.wait(rest)
            self._woken.clear()
            if self._is_done:
                return
            started = time.thread_time()
            self._sync(paced=True)
            rest = max(SCAN_INTERVAL, SCAN_REST_FACTOR * (time.thread_time() - started))

    def _sync(self, *, paced: bool) -> None:
        self._postponed = {}
        present: set[str] = set()
        unlisted: list[str] = []
        resting: list[File] = []
        checkpoints = self._pacing.checkpoints

        def changed_files() -> Iterator[File]:
            for name, path, status in walk(self._folder, self._label, self._warn, unlisted):
                present.add(name)
                if self._settled.get(name) == signature(status):
                    continue
                file, now = File(name, path, status), time.monotonic()
                if not paced:
                    yield file
                elif self._pacing.has_merely_grown(name, path, file.size):
                    if self._pacing.is_growth_due(name, file.size, now) or self._was_finished(file):
                        yield file
                elif self._pacing.is_rewrite_due(name, file.size, now):
                    yield file
                else:
                    resting.append(file)

        self._store(changed_files())
        gone = sorted(name for name in self._stored - present if not name.startswith(tuple(unlisted)))
        # A small file may describe the checkpoint that was just stored, or name one that is about to go.
        if gone or self._pacing.checkpoints > checkpoints:
            self._store(iter(resting))
        self._pacing.keep_only(present)
        self._settled = {name: known for name, known in self._settled.items() if name in present}
        self._opened_at = {name: since for name, since in self._opened_at.items() if name in present}
        self._remove(gone)

    def _store(self, changed: Iterator[File]) -> None:
        while files := list(itertools.islice(changed, FILES_PER_CALL)):
            self._record(self._upload(self._hash_whole_files(files)))

    def _was_finished(self, file: File) -> bool:
        return file.name in self._unfinished and file.path not in open_for_writing(self._folder)

    def _hash_whole_files(self, files: list[File]) -> list[File]:
        """Leave out those that are half written. The server checks that an upload still has this hash."""
        writers = open_for_writing(self._folder)
        hashed = []
        for file in files:
            if file.path not in writers:
                self._opened_at.pop(file.name, None)
            elif not self._is_stream(file, only_appended=writers[file.path]):
                self._postponed[file.name] = "it was still being written"
                continue
            try:
                file.sha256 = self._hash(file)
                file.ends = sample_ends(file.path, file.size)
            except Unreadable as error:
                self._postponed[file.name] = str(error)
                continue
            file.is_unfinished = not writers.get(file.path, True)
            # It had this signature before the writers were listed, so if it still does, none was missed.
            if file.path in writers or file.is_unchanged():
                hashed.append(file)
            else:
                self._postponed[file.name] = "it kept changing"
        return hashed

    def _hash(self, file: File) -> str:
        import hashlib  # Not at the top, where it would delay the job's start.

        digest = hashlib.sha256()
        for chunk in read_chunks(file.path, file.size):
            digest.update(chunk)
        return digest.hexdigest()

    def _is_stream(self, file: File, *, only_appended: bool) -> bool:
        """Whether an open file is a log, whose beginning is of use, rather than half a checkpoint."""
        if only_appended:
            return True
        if file.name not in self._stored:
            self._opened_at.setdefault(file.name, time.monotonic())
        return file.name in self._opened_at and time.monotonic() - self._opened_at[file.name] >= STREAM_AGE

    def _upload(self, files: list[File]) -> list[File]:
        """Return those whose bytes the server now has."""
        if not files:
            return []
        offer = {"files": [{"sha256": file.sha256, "size": file.size} for file in files]}
        try:
            answer = self._connection.post_json("uploads", offer, Reply.json)
        except Refused as refusal:
            return [file for part in self._halve(files, refusal) for file in self._upload(part)]
        missing, large = set(answer["missing"]), answer.get("in_parts", ())
        uploaded = []
        for file in files:
            if file.sha256 not in missing or self._put(file, in_parts=file.sha256 in large):
                missing.discard(file.sha256)
                uploaded.append(file)
        return uploaded

    def _put(self, file: File, *, in_parts: bool) -> bool:
        try:
            if in_parts:
                upload_in_parts(self._connection, file.path, file.sha256, file.size, self._warn)
            else:
                route = f"uploads/{file.sha256}"
                self._connection.send_bytes(
                    "PUT", route, file.size, lambda: read_chunks(file.path, file.size)
                )
            return True
        except Unreadable as error:
            self._postponed[file.name] = str(error)
        except Refused as refusal:
            if refusal.status == 400:
                self._postponed[file.name] = str(refusal).rstrip(".")
            else:
                self._give_up(file, refusal)
        return False

    def _record(self, files: list[File]) -> None:
        if not files:
            return
        try:
            self._tell({"files": [file.entry() for file in files], "removed": []})
        except Refused as refusal:
            for part in self._halve(files, refusal):
                self._record(part)
            return
        for file in files:
            self._stored.add(file.name)
            self._pacing.note_stored(file.name, file.sha256, file.size, file.ends, time.monotonic())
            (self._unfinished.add if file.is_unfinished else self._unfinished.discard)(file.name)
            self._settled[file.name] = () if file.is_fresh else file.signature

    def _remove(self, names: list[str]) -> None:
        for start in range(0, len(names), FILES_PER_CALL):
            removed = names[start : start + FILES_PER_CALL]
            try:
                self._tell({"files": [], "removed": removed})
            except Refused as refusal:
                self._warn(f"Files that the job deleted are still listed: {refusal}")
            self._stored.difference_update(removed)

    def _tell(self, changes: dict[str, object]) -> None:
        self._connection.post_json("outputs", changes)

    def _halve(self, files: list[File], refusal: Refused) -> list[list[File]]:
        """Narrow a refusal down, so that one bad file does not cost the others their place."""
        if len(files) == 1:
            self._give_up(files[0], refusal)
            return []
        return [files[: len(files) // 2], files[len(files) // 2 :]]

    def _give_up(self, file: File, refusal: Refused) -> None:
        self._settled[file.name] = file.signature
        self._warn(f"{file.name} was not stored: {refusal}")

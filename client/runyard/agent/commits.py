"""Takes hold of each checkpoint as the job commits it, so that the job may go on to delete or replace it."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import select
import stat
import threading
import time
from collections import deque
from collections.abc import Callable

from runyard.agent.files import HeldFile, Unreadable, walk
from runyard.agent.pacing import SMALL_BYTES
from runyard.agent.renames import COMMITTED, DRAFTED, FOUND, GONE, LOST, Renames
from runyard.checkpoints import RENAMED, REQUEST_SUFFIX

MAX_WAITING = 64
MAX_REPLACED_LARGE, MAX_REPLACED_SMALL = 2, 8  # Each keeps its room on the disk while it waits.
POLL_WITHOUT_INOTIFY = 0.05
SETTLING = 0.1


class Commit:
    def __init__(self, ordinal: int, name: str, how: str, count: int) -> None:
        self.ordinal = ordinal  # Among all of this replica's.
        self.name = name
        self.how = how
        self.count = count  # Among those of its name, which is how replicas' commits are matched.
        self.is_folder = False
        self.is_replaced = False
        self.files: dict[str, HeldFile] = {}
        self.size = 0

    def release(self) -> None:
        for file in self.files.values():
            file.close()
        self.files = {}

    def lot(self) -> bytes:
        """Arbitrary, and equal on all replicas, so that those which must skip some tend to keep the same."""
        import hashlib

        return hashlib.sha256(os.fsencode(f"{self.count} {self.name}")).digest()


class Commits:
    def __init__(
        self, folder: str, requests: str, warn: Callable[[str], None], on_commit: Callable[[], None]
    ) -> None:
        self._folder = folder
        self._requests = requests
        self._warn = warn
        self._on_commit = on_commit
        self._lock = threading.Lock()
        self._changes: deque[tuple[str, str]] = deque()
        self._counts: dict[tuple[str, bool], int] = {}  # By name, and whether by a rename.
        self._identities: dict[str, tuple[int, int] | None] = {}  # Of each name when it was last counted.
        self._series: set[str] = set()  # What is named like an earlier commit came by a rename too.
        self._ordinal = 0
        self._unannounced: list[Commit] = []
        self._waiting: list[Commit] = []
        self._renames: Renames | None = None
        os.makedirs(requests, exist_ok=True)
        try:
            self._renames = Renames(folder, warn)
            self._renames.wake_for(requests)
        except (ImportError, OSError) as error:
            warn(
                f"Renaming from *.tmp commits no checkpoint here, as inotify fails: {error}. "
                "Commit with runyard.checkpoint, or raise the node's fs.inotify.max_user_instances."
            )
        threading.Thread(target=self._keep_noticing, daemon=True).start()

    def news(self) -> list[Commit]:
        """Every commit up to this instant that no earlier call returned."""
        with self._lock:
            self._notice()
            news, self._unannounced = self._unannounced, []
            return news

    def take_oldest(self, up_to: int) -> Commit | None:
        """The caller releases it."""
        with self._lock:
            return self._waiting.pop(0) if self._waiting and self._waiting[0].ordinal <= up_to else None

    def _keep_noticing(self) -> None:
        poller = select.poll()
        if self._renames:
            poller.register(self._renames.descriptor, select.POLLIN)
        while True:
            poller.poll(None if self._renames else 1000 * POLL_WITHOUT_INOTIFY)
            with self._lock:
                self._notice()

    def _notice(self) -> None:
        self._read_changes()
        while True:
            # Listed after each read, which may have swallowed the event of a request.
            requests = self._open_requests()
            if not (self._changes or requests):
                return
            self._read_changes()  # Those that came before the requests.
            while self._changes:
                self._apply(*self._changes.popleft())
            for request in requests:
                with contextlib.suppress(OSError, ValueError), open(request, encoding="utf-8") as file:
                    how, name = file.read().split(" ", 1)
                    self._mark_replaced(name)
                    self._commit(name, how)
                with contextlib.suppress(OSError):
                    os.unlink(request)

    def _open_requests(self) -> list[str]:
        try:
            with os.scandir(self._requests) as entries:
                return sorted(e.path for e in entries if e.name.endswith(REQUEST_SUFFIX) and e.is_file())
        except OSError:
            return []

    def _read_changes(self) -> None:
        if self._renames:
            self._changes.extend(self._renames.read())

    def _apply(self, change: str, name: str) -> None:
        if change in (COMMITTED, GONE):
            self._mark_replaced(name)
        if change == COMMITTED or (change == FOUND and _series_of(name) in self._series):
            self._series.add(_series_of(name))
            self._commit(name, RENAMED)
        elif change == FOUND:
            # If it is ever renamed onto, then it most likely came by a rename that other replicas saw.
            self._counts.setdefault((name, True), 1)
        elif change == LOST:
            for known, identity in list(self._identities.items()):
                if self._identity(known) not in (identity, None):
                    self._changes.append((COMMITTED, known))

    def _mark_replaced(self, name: str) -> None:
        for commit in self._waiting:
            commit.is_replaced |= _is_within(commit.name, name)

    def _commit(self, name: str, how: str) -> None:
        if os.fsencode(name).decode(errors="replace") != name:  # The mirror warns of such a name.
            return
        key = name, how == RENAMED
        self._counts[key] = self._counts.get(key, 0) + 1
        self._ordinal += 1
        commit = Commit(self._ordinal, name, how, self._counts[key])
        if how == RENAMED:
            self._identities[name] = self._identity(name)
        try:
            self._hold(commit)
            # With a request, the job waits. After a rename it does not, and may have got further.
            if how == RENAMED and not self._is_as_committed(commit):
                commit.release()
            else:
                self._waiting.append(commit)
        except (OSError, Unreadable):
            commit.release()
        self._thin_out()
        self._unannounced.append(commit)
        self._on_commit()

    def _hold(self, commit: Commit) -> None:
        path = os.path.join(self._folder, commit.name)
        status = os.lstat(path)
        unlisted: list[str] = []
        commit.is_folder = stat.S_ISDIR(status.st_mode)
        if commit.is_folder:
            listed = list(walk(path, f"output/{commit.name}", self._warn, unlisted))
        else:
            listed = [(f"output/{commit.name}", path, status)]
        if unlisted or not (commit.is_folder or stat.S_ISREG(status.st_mode)):
            raise Unreadable
        # Past half of the descriptors, a file is read by its name, and only if that is still the same file.
        spare = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2 - len(os.listdir("/proc/self/fd"))
        for index, (name, at, seen) in enumerate(listed):
            commit.files[name] = HeldFile.of(at, seen, keep_open=index < spare)
            commit.size += seen.st_size

    def _is_as_committed(self, commit: Commit) -> bool:
        path = os.path.join(self._folder, commit.name)
        is_doubtful = commit.is_folder and _may_have_lost_files(path)
        if is_doubtful:
            time.sleep(SETTLING)
            if not all(map(os.path.lexists, commit.files.values())):
                return False
        # This waits for a rename in that folder to finish, and so to queue its event.
        with os.scandir(os.path.dirname(path)) as entries:
            next(entries, None)
        self._read_changes()
        for change, name in self._changes:
            if change in (COMMITTED, GONE) and _is_within(commit.name, name):
                return False
            if is_doubtful and change in (COMMITTED, DRAFTED):  # The job may be deleting it by now.
                return False
        return True

    def _thin_out(self) -> None:
        replaced = [commit for commit in self._waiting if commit.is_replaced]
        small = [commit for commit in replaced if commit.size < SMALL_BYTES]
        large = [commit for commit in replaced if commit.size >= SMALL_BYTES]
        for commits, limit in ((small, MAX_REPLACED_SMALL), (large, MAX_REPLACED_LARGE)):
            # The newest stays: it is the last of a replica that is one commit behind.
            for commit in sorted(commits[:-1], key=Commit.lot)[limit - 1 :]:
                self._skip(commit)
        if len(self._waiting) > MAX_WAITING:
            self._skip(min(self._waiting[:-2], key=lambda commit: commit.size))

    def _skip(self, commit: Commit) -> None:
        self._waiting.remove(commit)
        commit.release()

    def _identity(self, name: str) -> tuple[int, int] | None:
        try:
            status = os.lstat(os.path.join(self._folder, name))
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def _series_of(name: str) -> str:
    return re.sub("[0-9]+", "#", name)


def _is_within(name: str, other: str) -> bool:
    return name == other or name.startswith(f"{other}/")


def _may_have_lost_files(top: str) -> bool:
    """Whether a folder in it changed no earlier than the rename, and later than all that it still holds."""
    renamed_at = os.lstat(top).st_ctime_ns
    for folder, folders, files in os.walk(top):
        changed_at = os.lstat(folder).st_mtime_ns
        inside = (os.lstat(os.path.join(folder, name)).st_ctime_ns for name in (*folders, *files))
        if changed_at >= renamed_at and changed_at > max(inside, default=0):
            return True
    return False

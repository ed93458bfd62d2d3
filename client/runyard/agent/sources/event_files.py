"""Follows the TensorBoard event files that a job writes."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
from collections.abc import Iterable, Iterator

from runyard.agent.sources.event_format import FOOT, Value, checksum, fingerprint, next_length, read_event
from runyard.agent.sources.event_keys import EventKeys
from runyard.agent.sources.finder import Finder
from runyard.agent.sources.outlet import Outlet
from runyard.records import TENSORBOARD, qualified

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

POLL = 0.5
SCAN_REST_FACTOR = 100  # Looking for new files takes about a hundredth of a core, and so does watching.
MAX_RECORD_BYTES = 64 << 20
MAX_TAGS = 20_000  # More than a run may have keys, so that the agent's own warning about those comes first.
LATEST_SECONDS = 2**32
_IMAGE_TAG = re.compile(r"(.+?)/image(?:/(\d{1,4}))?")  # as TensorFlow 1 wrote them


def sizes_of_event_files(folders: Iterable[str]) -> dict[str, int]:
    """By fingerprint, of those that are there before the job runs."""
    sizes = {}
    for path in (path for folder in folders for path in Finder(folder).paths()):
        with contextlib.suppress(OSError, ValueError), _opened(path) as (file, size):
            if mark := fingerprint(file, os.path.basename(path), size):
                sizes[mark] = size
    return sizes


@contextlib.contextmanager
def _opened(path: str) -> Iterator[tuple[BinaryIO, int]]:
    # It may have become a link or a named pipe since it was listed.
    with open(
        path, "rb", opener=lambda at, flags: os.open(at, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
    ) as file:
        yield file, os.fstat(file.fileno()).st_size


class _Progress:
    """Through one file and all its copies."""

    def __init__(self, folder: tuple[str, ...], old_bytes: int) -> None:
        self.folder = folder
        self.old_bytes = old_bytes
        self.offset = 0
        self.plugins: dict[str, str] = {}  # A writer need name a tag's plugin only once.


class EventFiles:
    def __init__(self, roots: dict[str, str], old_sizes: dict[str, int], outlet: Outlet) -> None:
        """`roots` has each folder's path under its label."""
        self._roots = [(label, root, Finder(root)) for label, root in roots.items()]
        self._old_sizes = old_sizes
        self._outlet = outlet
        self._keys = EventKeys()
        self._places: dict[str, tuple[str, ...]] = {}  # by path: the label and the folders beneath it
        self._versions: dict[str, tuple[int, ...]] = {}
        self._progress: dict[str, _Progress] = {}

    def follow(self, ending: threading.Event) -> None:
        scan_at, rest = 0.0, 0.0
        while True:
            is_last = ending.wait(rest)
            started = time.thread_time()
            if is_last or time.monotonic() >= scan_at:
                self._scan()
                scan_at = time.monotonic() + SCAN_REST_FACTOR * (time.thread_time() - started)
            started = time.thread_time()
            changed = self._changed()
            rest = max(POLL, SCAN_REST_FACTOR * (time.thread_time() - started))
            for path in changed:
                self._read(path)
            if is_last:
                return

    def _scan(self) -> None:
        self._places = {
            path: (label, *path[len(root) + 1 :].split(os.sep)[:-1])
            for label, root, finder in self._roots
            for path in finder.paths()
        }
        self._keys.folders.update(self._places.values())
        self._versions = {path: known for path, known in self._versions.items() if path in self._places}

    def _changed(self) -> list[str]:
        """The oldest first: a name begins with the time at which its file was made."""
        changed = []
        for path in self._places:
            with contextlib.suppress(OSError):
                status = os.lstat(path)
                version = status.st_ino, status.st_size, status.st_mtime_ns
                if self._versions.get(path) != version:
                    self._versions[path] = version
                    changed.append(path)
        return sorted(changed, key=lambda path: (os.path.basename(path), path))

    def _read(self, path: str) -> None:
        folder, name = self._places[path], os.path.basename(path)
        shown = "/".join((*folder, name))
        try:
            with _opened(path) as (file, size):
                if mark := fingerprint(file, name, size):
                    if mark not in self._progress:
                        self._progress[mark] = _Progress(folder, self._old_sizes.get(mark, 0))
                    self._read_records(file, size, self._progress[mark], shown)
        except FileNotFoundError:
            return
        except OSError as error:
            self._outlet.warn(f"{shown} could not be read: {error.strerror}.")
        except ValueError:
            self._outlet.warn(f"{shown} is damaged or is no event file, so the rest of it is left out.")

    def _read_records(self, file: BinaryIO, size: int, progress: _Progress, shown: str) -> None:
        if size <= progress.old_bytes:
            return
        file.seek(progress.offset)
        while (length := next_length(file, size)) is not None:
            progress.offset = file.tell() + length + FOOT.size
            if progress.offset <= progress.old_bytes:
                file.seek(progress.offset)
            elif length > MAX_RECORD_BYTES:
                self._outlet.warn(f"Events of over {MAX_RECORD_BYTES >> 20} MiB in {shown} are left out.")
                file.seek(progress.offset)
            else:
                data = file.read(length)
                try:
                    if FOOT.pack(checksum(data)) != file.read(FOOT.size):
                        raise ValueError("wrong checksum")
                    event = read_event(data)
                except ValueError:
                    self._outlet.warn(f"Damaged events in {shown} are left out.")
                else:
                    self._report(progress, *event)

    def _report(self, progress: _Progress, seconds: float, step: int, values: list[Value]) -> None:
        names, numbers = [], []
        for value in values:
            if len(self._keys) >= MAX_TAGS and not self._keys.knows(progress.folder, value.tag):
                continue
            if value.plugin and len(progress.plugins) < MAX_TAGS:
                progress.plugins[value.tag] = value.plugin
            plugin = progress.plugins.get(value.tag)
            if value.number is None:
                self._report_sample(progress.folder, value, plugin, step)
            elif plugin in (None, "scalars") and (key := self._key(progress.folder, value.tag, step)):
                names.append(qualified(TENSORBOARD, key))
                numbers.append(value.number)
        if names:
            seconds = seconds if 0 < seconds < LATEST_SECONDS else time.time()
            self._outlet.put(names, numbers, step, int(seconds * 1000))

    def _report_sample(self, folder: tuple[str, ...], value: Value, plugin: str | None, step: int) -> None:
        tag, images, first = value.tag, value.images, 0
        if plugin == "text" and value.strings:
            if key := self._key(folder, re.sub(r"(?<=.)/text_summary$", "", tag), step):
                self._outlet.put_text(key, step, b"\n".join(value.strings).decode(errors="replace"))
            return
        if plugin == "images" and not images:
            images = value.strings[2:]  # after the width and the height
        elif numbered := _IMAGE_TAG.fullmatch(tag):
            tag, first = numbered[1], int(numbered[2] or 0)
        if images and (key := self._key(folder, tag, step)):
            for position, data in enumerate(images, first):
                self._outlet.put_image(key, step, position, data)

    def _key(self, folder: tuple[str, ...], tag: str, step: int) -> str | None:
        return self._outlet.key(self._keys.key(folder, tag, step))

"""Moving many files at once, under one progress bar."""

import hashlib
import itertools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from runyard.cli.terminal import is_terminal

T = TypeVar("T")
Advance = Callable[[int], None]

CHUNK_BYTES = 2**20
SMALL_BYTES = 2**20  # files up to this size travel many to a request
BUNDLE_BYTES = 8 * 2**20
GROUP_FILES = 1000
PATIENCE_SECONDS = 60
_AT_ONCE = 4


class _Abandoned(Exception):
    pass


def chunks_of(path: str | Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def hash_of(path: str | Path) -> str:
    digest = hashlib.sha256()
    for chunk in chunks_of(path):
        digest.update(chunk)
    return digest.hexdigest()


def in_groups(items: Iterable[T], size_of: Callable[[T], int], most_bytes: int) -> Iterator[list[T]]:
    """Each has at most GROUP_FILES items, and no more than `most_bytes` unless it has only one."""
    group, size = list[T](), 0
    for item in items:
        if group and (len(group) == GROUP_FILES or size + size_of(item) > most_bytes):
            yield group
            group, size = [], 0
        group.append(item)
        size += size_of(item)
    if group:
        yield group


def transfer(label: str, items: Iterable[T], size: int, move: Callable[[T, Advance], None]) -> None:
    """`move` reports how many bytes of its item are done. The first fault ends all the others."""
    pending, faults, lock = iter(items), list[BaseException](), threading.Lock()

    def work(advance_bar: Advance) -> None:
        done = 0

        def reach(position: int) -> None:
            nonlocal done
            if faults:
                raise _Abandoned
            advance_bar(position - done)
            done = position

        while not faults:
            try:
                with lock:  # they may come from a generator
                    taken, done = list(itertools.islice(pending, 1)), 0
                if not taken:
                    return
                move(taken[0], reach)
            except Exception as fault:
                faults.append(fault)

    with _progress_bar(label, size) as advance_bar:
        # Daemons, unlike an executor's threads, let Ctrl-C end a command whose connection hangs.
        workers = [threading.Thread(target=work, args=[advance_bar], daemon=True) for _ in range(_AT_ONCE)]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
        except KeyboardInterrupt as interrupt:
            faults.insert(0, interrupt)
    if faults:
        raise faults[0]


@contextmanager
def _progress_bar(label: str, size: int) -> Iterator[Advance]:
    if not size or not is_terminal(sys.stderr):
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    columns = (BarColumn(), DownloadColumn(binary_units=True), TransferSpeedColumn())
    with Progress(label, *columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task(label, total=size)
        yield lambda count: progress.advance(task, count)

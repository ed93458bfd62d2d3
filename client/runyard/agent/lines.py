"""Log lines that wait for a batch: the newest in memory, the backlog on disk."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Callable

from runyard.agent.wire import MAX_BATCH_LINES

# At six bytes of JSON a character at worst, a page leaves room in its batch for points.
PAGE_CHARS = 400_000


class LineQueue:
    def __init__(self, folder: str, warn: Callable[[str], None]) -> None:
        os.makedirs(folder, exist_ok=True)
        self._folder = folder
        self._warn = warn
        self._lock = threading.Lock()
        self._page: list[tuple[int, str]] = []
        self._page_chars = 0
        self._pages_written = 0
        self._pages_taken = 0

    @property
    def has_backlog(self) -> bool:
        return self._pages_taken < self._pages_written

    def add(self, lines: list[str], time_ms: int) -> None:
        with self._lock:
            for line in lines:
                if len(self._page) == MAX_BATCH_LINES or self._page_chars + len(line) > PAGE_CHARS:
                    self._write_page()
                self._page.append((time_ms, line))
                self._page_chars += len(line)

    def take(self) -> list[tuple[int, str]]:
        """The oldest lines, no more than fit a batch."""
        with self._lock:
            if not self.has_backlog:
                return self._turn_page()
            path = os.path.join(self._folder, str(self._pages_taken))
            self._pages_taken += 1
        try:
            with open(path, "rb") as file:
                page: list[tuple[int, str]] = json.load(file)
            os.unlink(path)
        except (OSError, ValueError):
            self._warn("Some log lines were lost: the spool was damaged.")
            return []
        return page

    def _turn_page(self) -> list[tuple[int, str]]:
        page, self._page, self._page_chars = self._page, [], 0
        return page

    def _write_page(self) -> None:
        path = os.path.join(self._folder, str(self._pages_written))
        encoded = json.dumps(self._turn_page(), ensure_ascii=False).encode()
        try:
            with open(path, "wb") as file:
                file.write(encoded)
            self._pages_written += 1
        except OSError as error:
            self._warn(f"Some log lines were lost: the spool could not be written ({error.strerror}).")
            with contextlib.suppress(OSError):
                os.unlink(path)

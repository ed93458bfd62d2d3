"""The agent's side of the process that reads the sources.

They are read in a process of their own, since a regular expression holds the interpreter for as long as it
runs and a GPU driver may hang or crash. Neither may keep the agent from emptying the job's pipe.
"""

from __future__ import annotations

import contextlib
import json
import os
import struct
import sys
import threading
import time
from collections import deque

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO, Callable

    from runyard.agent.processes import Supervisor

FRAME = struct.Struct("<qI")  # time in milliseconds, bytes of text
GAP = "\0"  # stands for text that was passed over
START_DELAY = 0.3  # The job's own start comes first.
FEED_INTERVAL = 0.1
MAX_BACKLOG_CHARS = 32 << 20
PIECE_OVERHEAD = 128
LOG_PATIENCE = 10.0
END_PATIENCE = 60.0
TOO_FAST = "The log came faster than it could be searched for numbers, so some lines were passed over."
_START = "import sys; sys.path.append(sys.argv[1]); from runyard.agent.sources.main import main; main()"


class Watcher:
    def __init__(
        self, supervisor: Supervisor, sdk: str, settings: dict[str, Any], warn: Callable[[str], None]
    ) -> None:
        self._supervisor = supervisor
        self._arguments = [sys.executable, "-I", "-S", "-c", _START, sdk]
        self._settings = settings
        self._warn = warn
        self._pieces: deque[tuple[int, str]] = deque()
        self._chars_added = self._chars_fed = 0  # Each is written by one thread.
        self._after_gap = False
        self._ending = threading.Event()
        self._log_deadline = float("inf")
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def add_text(self, text: str) -> None:
        """Masked, as the job wrote it. This never waits."""
        if self._chars_added - self._chars_fed > MAX_BACKLOG_CHARS:
            self._after_gap = True
            self._warn(TOO_FAST)
            return
        if self._after_gap:
            text, self._after_gap = GAP + text, False
        self._chars_added += len(text) + PIECE_OVERHEAD
        self._pieces.append((time.time_ns() // 1_000_000, text))

    def begin_to_end(self) -> None:
        """The job has written all that it will."""
        self._log_deadline = time.monotonic() + LOG_PATIENCE
        self._ending.set()

    def finish(self) -> None:
        self._thread.join(END_PATIENCE)
        if self._thread.is_alive():
            self._warn(
                f"Event files were still being read {END_PATIENCE:.0f} s after the end; the rest is left out."
            )
        self._supervisor.kill_companion()

    def _run(self) -> None:
        self._ending.wait(START_DELAY)
        try:
            feed, warnings = self._supervisor.start_companion(self._arguments)
        except OSError as error:
            self._warn(f"Event files, numbers in the log and telemetry are not read: {error.strerror}.")
            return
        threading.Thread(target=self._feed, args=(feed,), daemon=True).start()
        with open(warnings, "rb") as lines:
            for line in lines:
                if line == b"\n":
                    return
                with contextlib.suppress(ValueError):
                    self._warn(str(json.loads(line)))
        self._warn(
            "Event files, numbers in the log and telemetry are no longer read: their reader was ended."
        )

    def _feed(self, descriptor: int) -> None:
        try:
            with open(descriptor, "wb") as pipe:
                settings = {**self._settings, "agent": os.getpid(), "has_ended": self._ending.is_set()}
                pipe.write(json.dumps(settings).encode() + b"\n")
                while not self._ending.is_set():
                    self._feed_backlog(pipe)
                    self._ending.wait(FEED_INTERVAL)
                self._feed_backlog(pipe)
        except BrokenPipeError:
            self._pieces = deque(maxlen=0)
            self._chars_fed = sys.maxsize

    def _feed_backlog(self, pipe: BinaryIO) -> None:
        while self._pieces:
            time_ms, text = self._pieces.popleft()
            self._chars_fed += len(text) + PIECE_OVERHEAD
            if time.monotonic() > self._log_deadline:
                self._warn(TOO_FAST)
                self._pieces.clear()
                text = GAP
            data = text.encode()
            pipe.write(FRAME.pack(time_ms, len(data)) + data)
        pipe.flush()

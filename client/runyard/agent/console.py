"""The pipe that the job writes to, and the thread that turns its bytes into log lines."""

from __future__ import annotations

import codecs
import os
import select
import threading
import time
from collections.abc import Callable

from runyard.agent.masking import Masker
from runyard.agent.reporter import Reporter
from runyard.agent.terminal import COLOUR, Terminal
from runyard.agent.wire import MAX_LINE_CHARS

READ_BYTES = 1 << 20  # The most that a pipe can hold, so one read empties it.
HOLD_POLL = 0.1


class Console:
    """One pipe serves all phases, so a daemon that the bootstrap started can go on logging."""

    def __init__(self, reporter: Reporter, masker: Masker) -> None:
        self.listener: Callable[[str], None] | None = None  # Hears the masked text, and must not wait.
        self._reporter = reporter
        self._masker = masker
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._terminal = Terminal()
        self._lock = threading.Lock()
        self._source, self.descriptor = os.pipe()
        os.set_blocking(self._source, False)
        threading.Thread(target=self._pump, daemon=True).start()

    def write(self, data: bytes) -> None:
        while data:
            data = data[os.write(self.descriptor, data) :]

    def flush(self) -> None:
        """Take in all that has been written so far, and end the unfinished line."""
        self._take_in(flush=True)

    def _pump(self) -> None:
        while True:
            select.select([self._source], [], [], HOLD_POLL if self._terminal.is_holding else None)
            self._take_in(flush=False)

    def _take_in(self, *, flush: bool) -> None:
        with self._lock:
            try:
                data = os.read(self._source, READ_BYTES)
            except BlockingIOError:
                data = b""
            text = self._masker.feed(self._decoder.decode(data, final=flush))
            if flush:
                text += self._masker.flush()
            if text and self.listener:
                self.listener(text)
            lines = self._terminal.feed(text, time.monotonic())
            if flush:
                lines += self._terminal.flush()
            pieces = [piece for line in lines for piece in _split(self._mask_again(line))]
            self._reporter.add_lines(pieces, live=_split(self._mask_again(self._terminal.live))[0])

    def _mask_again(self, line: str) -> str:
        """Escape sequences can hide a secret from the stream's mask and yet leave it readable."""
        bare = COLOUR.sub("", line) if "\x1b" in line else line
        masked = self._masker.mask(bare)
        return line if masked == bare else masked


def _split(line: str) -> list[str]:
    pieces = []
    while len(line) > MAX_LINE_CHARS:
        colour = COLOUR.match(line, max(0, line.rfind("\x1b", 0, MAX_LINE_CHARS)))
        end = (colour and colour.end() > MAX_LINE_CHARS and colour.start()) or MAX_LINE_CHARS
        pieces.append(line[:end])
        line = line[end:]
    return [*pieces, line]

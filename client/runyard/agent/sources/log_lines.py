"""Cuts the log into lines as the job wrote it: every frame of a progress bar is a line here."""

from __future__ import annotations

import re
from collections.abc import Callable

from runyard.agent.sources.watcher import GAP
from runyard.agent.wire import MAX_LINE_CHARS

_UP = "\x1b[A"
_CONTROL = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*\x07?|\x1b|[\x00-\x08\x0b-\x1a\x1c-\x1f\x7f]+"
)
_LINE = re.compile(r"([^\r\n]*)(\r?\n|\r)")


class Line:
    __slots__ = ("is_frame", "is_nested", "text")

    def __init__(self, text: str, *, is_frame: bool, is_nested: bool) -> None:
        self.text = text
        self.is_frame = is_frame  # It is drawn over.
        self.is_nested = is_nested  # It is a bar beneath another.


class LineCutter:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self._mask = mask
        self._unfinished = ""

    def feed(self, text: str) -> list[Line]:
        text = self._unfinished + text
        # A last carriage return may be the first half of a line's end.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        self._unfinished = text[end:]
        if len(self._unfinished) > MAX_LINE_CHARS:
            self._unfinished = GAP + "\r" * text.endswith("\r")
        return [
            Line(self._bare(raw), is_frame=ending == "\r", is_nested=raw.endswith(_UP))
            for raw, ending in _LINE.findall(text, 0, end)
            if 0 < len(raw) <= MAX_LINE_CHARS and GAP not in raw
        ]

    def _bare(self, raw: str) -> str:
        """Masked again, since escape sequences can hide a secret from the stream's mask."""
        return raw if raw.isprintable() else self._mask(_CONTROL.sub("", raw))

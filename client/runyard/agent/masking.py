"""Keeps the values of secrets out of the log."""

from __future__ import annotations

import re
from collections.abc import Iterable

MASK = "***"
MIN_SECRET_CHARS = 4


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        # Each line of a secret counts alone too, as a job may print it indented or with other line ends.
        forms = {form.strip() for secret in secrets for form in (secret, *secret.splitlines())}
        self._forms = sorted((form for form in forms if len(form) >= MIN_SECRET_CHARS), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, self._forms)))
        self._held = ""

    def mask(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._forms else text

    def feed(self, text: str) -> str:
        """Mask a stream, holding back an ending that may turn out to begin a secret."""
        if not self._forms:
            return text
        text = self._held + text
        undecided = self._first_unfinished(text, 0)
        pieces = []
        position = 0
        for match in self._pattern.finditer(text):
            if match.start() >= undecided:
                break
            pieces += [text[position : match.start()], MASK]
            position = match.end()
            if position > undecided:
                undecided = self._first_unfinished(text, position)
        self._held = text[undecided:]
        return "".join(pieces) + text[position:undecided]

    def flush(self) -> str:
        held, self._held = self._held, ""
        return self.mask(held)

    def _first_unfinished(self, text: str, start: int) -> int:
        first = len(text)
        for form in self._forms:
            index = text.find(form[0], max(start, len(text) - len(form) + 1), first)
            while index >= 0 and not form.startswith(text[index:]):
                index = text.find(form[0], index + 1, first)
            if index >= 0:
                first = index
        return first

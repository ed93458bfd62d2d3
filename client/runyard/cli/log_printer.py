"""Log lines on their way to a terminal or a pipe."""

import json
import os
import re
import sys
from typing import Literal

from rich.cells import cell_len, set_cell_size

from runyard.cli.api import Json
from runyard.cli.terminal import ERASE_LINE, RESET, escaped, has_colour, is_terminal, note

# "aside" is text on standard error, for when standard output is kept for one JSON object.
Form = Literal["text", "aside", "json"]

_COLOUR = re.compile(r"(\x1b\[[0-9;:]*m)")


class LogPrinter:
    def __init__(self, form: Form, *, name_replicas: bool, numbered: bool = False) -> None:
        self._form, self._name_replicas, self._numbered = form, name_replicas, numbered
        self._stream = sys.stderr if form == "aside" else sys.stdout
        self._in_colour = has_colour(self._stream)
        self._attempt: int | None = None
        self._live = ""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *failure: object) -> None:
        self.show_live([])

    def print_lines(self, lines: list[Json]) -> None:
        if lines:
            self.show_live([])
        for line in lines:
            if self._form == "json":
                self._stream.write(json.dumps(line) + "\n")
                continue
            if self._attempt not in (None, line["attempt"]):
                self._stream.flush()
                note(f"Attempt {line['attempt']}:", "dim")
            self._attempt = line["attempt"]
            number = f"{line['number']}: " if self._numbered else ""
            self._stream.write(f"{number}{self._rendered(line)}\n")
        self._stream.flush()

    def show_live(self, lines: list[Json]) -> None:
        """The first unfinished line, redrawn in place."""
        if self._form == "json" or not is_terminal(self._stream):
            return
        # A line that wrapped could not be erased.
        columns = os.get_terminal_size(self._stream.fileno()).columns or 80
        live = self._rendered(lines[0], columns - 1) if lines else ""
        if live != self._live:
            self._live = live
            self._stream.write(ERASE_LINE + live)
            self._stream.flush()

    def _rendered(self, line: Json, room: int | None = None) -> str:
        text = f"[{line['replica']}] {line['text']}" if self._name_replicas else line["text"]
        pieces = _COLOUR.split(text)  # text and colour codes by turns
        for index in range(0, len(pieces), 2):
            piece = escaped(pieces[index])
            if room is not None:
                piece = piece.replace("\t", " ")
                piece = set_cell_size(piece, min(room, cell_len(piece)))
                room -= cell_len(piece)
            pieces[index] = piece
        return "".join(pieces) + RESET if self._in_colour and len(pieces) > 1 else "".join(pieces[::2])

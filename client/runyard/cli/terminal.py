"""All that is printed passes through here, so that users' text stays text."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from rich.cells import cell_len

# Control codes, line separators, overrides of the writing direction, and bytes that were not UTF-8.
_UNSAFE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
RESET = "\x1b[0m"
ERASE_LINE = "\r\x1b[K"

Cell = str | tuple[str, str]  # text, or text and its style


def escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1].replace("\\udc", "\\x"), text)


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def _styled(text: str, style: str, stream: TextIO) -> str:
    text = escaped(text)
    return f"\x1b[{_STYLES[style]}m{text}{RESET}" if text and style and has_colour(stream) else text


def say(text: str, style: str = "") -> None:
    """One line of the command's result."""
    print(_styled(text, style, sys.stdout), flush=True)


def note(text: str = "", style: str = "") -> None:
    """One line that is not the result: a plan, progress or an error."""
    erase = ERASE_LINE if text and is_terminal(sys.stderr) else ""  # a log's live line may be there
    print(erase + _styled(text, style, sys.stderr), file=sys.stderr, flush=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2), flush=True)


def print_rows(rows: Iterable[Sequence[Cell]], stream: TextIO) -> None:
    """In columns. Nothing is cut or wrapped, so that a pipe gets whole values."""
    cells = [[(cell, "") if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(cell_len(escaped(text)) for text, _ in column) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            _styled(text, style, stream) + " " * (width - cell_len(escaped(text)))
            for (text, style), width in zip(row, widths, strict=True)
        )
        print("  ".join(padded).rstrip(" "), file=stream)
    stream.flush()


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    print_rows([[(heading, "bold") for heading in headings], *rows], sys.stdout)


def print_fields(fields: Iterable[tuple[str, Sequence[Cell]]], stream: TextIO) -> None:
    """Each label beside its lines. A label with no lines is left out."""
    rows = [
        [("" if index else label, "bold"), line]
        for label, lines in fields
        for index, line in enumerate(lines)
    ]
    print_rows(rows, stream)

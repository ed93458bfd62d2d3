"""What the routes that give CSV share."""

import re
from typing import Any

from rest_framework.request import Request

CSV_TYPE = "text/csv; charset=utf-8"
CSV_START = "\ufeff"  # Excel needs the mark
# What a spreadsheet would run as a formula, or read as a number (the tag 007, or 1e-3).
_NOT_TEXT = re.compile(r"\s*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r\n]|\s*\.?\d[-+\d\s.,:/%eE]*$")


class GivesCsv:
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """`Accept: text/csv` is welcome, though errors are JSON."""
        return super().perform_content_negotiation(request, force=True)  # type: ignore[misc]


def as_cell(text: str) -> str:
    return f"'{text}" if _NOT_TEXT.match(text) else text

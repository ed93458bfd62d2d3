import math
import re
from collections.abc import Mapping
from typing import IO, Any

from rest_framework.exceptions import ParseError
from rest_framework.parsers import JSONParser

MAX_NESTING = 64
_TOO_DEEP = f"The JSON is nested more than {MAX_NESTING} levels deep."
_SURROGATE = re.compile("[\ud800-\udfff]")


class GuardedJsonParser(JSONParser):
    """Refuses JSON that Python reads but then cannot store or send back.

    NUL passes, since a log may hold it. Text fields and `accounts.access.find` refuse it.
    """

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            document = super().parse(stream, media_type, parser_context)
        except RecursionError:
            raise ParseError(_TOO_DEEP) from None
        _check(document, depth=0)
        return document


def _check(value: object, depth: int) -> None:
    if isinstance(value, str):
        if _SURROGATE.search(value):
            raise ParseError("The JSON holds half of a surrogate pair, which is not text.")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise ParseError("The JSON holds a number too large to represent.")
    elif isinstance(value, dict | list):
        if depth == MAX_NESTING:
            raise ParseError(_TOO_DEEP)
        for child in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(child, depth + 1)

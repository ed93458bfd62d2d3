"""Values as PyYAML reads them, which is how FedML and SkyPilot do: `no` is false, `1e-5` is text."""

import io
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date

from ruamel.yaml import YAML, events
from ruamel.yaml.tag import Tag

from jobstore.spec.scalars import BOOLEAN_WORDS, Unquoted

_LONGEST_NUMBER = 400
_SIXTIETHS = r"(?::[0-5]?[0-9])+"
_INTEGER = re.compile(rf"0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(?:{_SIXTIETHS})?")
_FLOAT = re.compile(
    rf"(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*{_SIXTIETHS}\.[0-9_]*"
)
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_TEXT = Tag(suffix="tag:yaml.org,2002:str")


def has_content(text: str) -> bool:
    """Whether any line is more than a comment."""
    return any(line.strip()[:1] not in ("", "#") for line in text.lstrip("\ufeff").splitlines())


def typed(value: object) -> object:
    if isinstance(value, dict):
        return {_scalar(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return _scalar(value.text) if isinstance(value, Unquoted) else value


def _scalar(text: str) -> object:
    if text in ("", "~", "null", "Null", "NULL"):
        return None
    if text.lower() in BOOLEAN_WORDS and text in (text.lower(), text.title(), text.upper()):
        return BOOLEAN_WORDS[text.lower()]
    if len(text) > _LONGEST_NUMBER:
        return text
    sign, unsigned = -1 if text[0] == "-" else 1, text[1:] if text[0] in "+-" else text
    parts = unsigned.replace("_", "").split(":")
    with suppress(ValueError, OverflowError):
        if _INTEGER.fullmatch(unsigned):
            base = {"0b": 2, "0x": 16}.get(unsigned[:2], 8 if unsigned[0] == "0" else 10)
            return sign * sum(int(part, base) * 60**place for place, part in enumerate(reversed(parts)))
        if _FLOAT.fullmatch(text):
            return sign * sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
        if _NOT_FINITE.fullmatch(text):
            return float(text.replace(".", ""))
        if _DATE.fullmatch(text):
            return date.fromisoformat(text)
    return text


def dump_as_spelt(data: Mapping[str, object]) -> str:
    """What had no quotes gets none, so each value keeps its type in any version of YAML."""
    yaml = YAML(typ="safe", pure=True)
    yaml.width = sys.maxsize
    stream = io.StringIO()
    opening = [events.StreamStartEvent(), events.DocumentStartEvent()]
    yaml.emit([*opening, *_events(data), events.DocumentEndEvent(), events.StreamEndEvent()], stream)
    return stream.getvalue()


def _events(value: object) -> Iterator[events.Event]:
    if isinstance(value, Mapping):
        yield events.MappingStartEvent(None, None, True)
        for key, item in value.items():
            style = '"' if key in ("", "<<") else None
            yield events.ScalarEvent(None, _TEXT, (True, True, True), key, style=style)
            yield from _events(item)
        yield events.MappingEndEvent()
    elif isinstance(value, list):
        yield events.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _events(item)
        yield events.SequenceEndEvent()
    elif isinstance(value, Unquoted):
        yield events.ScalarEvent(None, _TEXT, (True, True, True), value.text or "null")
    else:
        yield events.ScalarEvent(None, _TEXT, (True, True, True), str(value), style='"')

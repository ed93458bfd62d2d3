"""YAML that a person would write and that reads back unchanged."""

import io
import json
import sys
from collections.abc import Iterator, Mapping

from ruamel.yaml import YAML, events
from ruamel.yaml.tag import Tag

from jobstore.spec.scalars import BOOLEAN_WORDS, NUMBER_WITH_COMMA, Unquoted
from jobstore.spec.yaml_mistakes import pasted_punctuation

# Never written, but the emitter looks at the tag of an empty text.
_TEXT = Tag(suffix="tag:yaml.org,2002:str")


def dump_yaml(data: Mapping[str, object]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.width = sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    stream = io.StringIO()
    opening = [events.StreamStartEvent(), events.DocumentStartEvent()]
    closing = [events.DocumentEndEvent(), events.StreamEndEvent()]
    yaml.emit([*opening, *_events(data), *closing], stream)
    return stream.getvalue()


def _events(value: object) -> Iterator[events.Event]:
    if isinstance(value, Mapping):
        yield events.MappingStartEvent(None, None, True)
        for key, item in value.items():
            yield from _events(key)
            yield from _events(item)
        yield events.MappingEndEvent()
    elif isinstance(value, list):
        yield events.SequenceStartEvent(None, None, True, flow_style=all(map(_is_short, value)))
        for item in value:
            yield from _events(item)
        yield events.SequenceEndEvent()
    elif isinstance(value, str):
        yield events.ScalarEvent(None, _TEXT, (True, True, True), value, style=_style(value))
    else:
        yield events.ScalarEvent(None, None, (True, True, True), json.dumps(value))


def _is_short(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and value.isalnum())


def _style(text: str) -> str | None:
    """None leaves it to the emitter, which knows YAML's syntax but not how we read values."""
    if not text.replace("\n", "").isprintable():
        return '"'
    if "\n" in text:
        return '"' if text[0].isspace() or text.endswith("\n\n") else "|"
    misread = Unquoted(text).value != text or text == "<<" or pasted_punctuation(text)
    return '"' if misread or text.lower() in BOOLEAN_WORDS or NUMBER_WITH_COMMA.fullmatch(text) else None

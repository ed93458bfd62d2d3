"""YAML text to data, with the line of every key.

The data is built from the parser's events, not by ruamel's loader: that stops at the first event
past a limit, and keeps each value's spelling until its key says what type it has.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError

from accounts.errors import Problem, Refused
from jobstore.spec.faults import Fault, KeyPath, excerpt
from jobstore.spec.scalars import UNSTORABLE, Unquoted, resolved, shown
from jobstore.spec.yaml_mistakes import explain, pasted_punctuation

MAX_FILE_BYTES = 256 * 1024
MAX_DEPTH = 32
MAX_VALUES = 20_000

_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_TEXT_TAG = "tag:yaml.org,2002:str"
_MERGE_KEY = Unquoted("<<")
_EXAMPLE = "A job file has one key a line, such as: command: python train.py"


@dataclass
class _Node:
    value: Any
    line: int
    children: dict[str | int, "_Node"] = field(default_factory=dict)
    key_lines: dict[str | int, int] = field(default_factory=dict)
    # With its aliases expanded:
    count: int = 1
    characters: int = 0
    depth: int = 0

    def add(self, key: str | int, child: "_Node", line: int) -> None:
        self.children[key] = child
        self.key_lines[key] = line
        self.depth = max(self.depth, child.depth + 1)


@dataclass(frozen=True)
class Document:
    """A file's top-level mapping. Values without quotes are `Unquoted`."""

    filename: str
    _root: _Node
    repeats: tuple[Problem, ...] = ()  # keys given twice, where that is allowed

    @property
    def data(self) -> dict[str, Any]:
        return dict(self._root.value)

    def locate(self, faults: Iterable[Fault]) -> list[Problem]:
        problems = [fault.problem(self.filename, self.line_of(fault.path)) for fault in faults]
        return sorted(problems, key=lambda problem: problem.line or 0)

    def line_of(self, path: KeyPath) -> int:
        """The line of the key or, if it is missing, of the nearest key above it."""
        node, line = self._root, self._root.line
        for key in path:
            if key not in node.children:
                break
            node, line = node.children[key], node.key_lines[key]
        return line


def load_yaml(text: str, filename: str) -> dict[str, Any]:
    """A file's top-level mapping as plain data. Keys are always text."""
    return {key: _plain(value) for key, value in read_document(text, filename).data.items()}


def read_document(text: str, filename: str) -> Document:
    return _Builder(clean_text(text, filename), filename, foreign=False).build()[0]


def read_documents(text: str, filename: str) -> list[Document]:
    """As other platforms read them: there may be several, and of two equal keys the last wins."""
    return _Builder(clean_text(text, filename), filename, foreign=True).build()


def clean_text(text: str, filename: str) -> str:
    if len(text) > MAX_FILE_BYTES or len(text.encode(errors="replace")) > MAX_FILE_BYTES:
        message = f"The file is larger than {MAX_FILE_BYTES // 1024} KiB."
        raise Refused(
            [Problem(message, cure="Move long scripts and data into the code folder.", file=filename)]
        )
    return re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else resolved(value)


class _Builder:
    def __init__(self, text: str, filename: str, *, foreign: bool) -> None:
        self.foreign = foreign
        self.repeats: list[Problem] = []
        # JSON may have tabs between its values, and has none within them.
        self.text = text.replace("\t", " ") if re.match(r'\s*\{\s*"', text) else text
        self.filename = filename
        self.problems: list[Problem] = []
        self.anchors: dict[str, _Node] = {}
        self.count = 0
        self.characters = 0
        self.events = self._parse()

    def build(self) -> list[Document]:
        self._check_characters()
        documents: list[Document] = []
        for event in self.events:
            if isinstance(event, events.DocumentStartEvent):
                self.repeats = []
                root = self._node(next(self.events), ())
                if root.value == Unquoted(""):
                    continue
                if documents and not self.foreign:
                    message = 'The file holds several YAML documents, divided by "---".'
                    self._stop(Fault(message, "Keep one in each file."), event.start_mark.line + 1)
                if not isinstance(root.value, dict):
                    self._stop_at_text(root)
                documents.append(Document(self.filename, root, tuple(self.repeats)))
        if not documents:
            self._stop(Fault("The file is empty.", _EXAMPLE), 1)
        if self.problems:
            raise Refused(self.problems)
        return documents

    def _stop_at_text(self, root: _Node) -> NoReturn:
        if self.problems:  # such as a non-breaking space, which hid the first key
            raise Refused(self.problems)
        if isinstance(root.value, Unquoted) and root.value.text.startswith(("//", "/*")):
            self._stop(Fault("The line is a comment, which JSON does not allow.", "Remove it."), root.line)
        self._stop(Fault(f"Expected keys and values, but found {shown(root.value)}.", _EXAMPLE), root.line)

    def _note(self, fault: Fault, line: int) -> None:
        self.problems.append(fault.problem(self.filename, line))

    def _stop(self, fault: Fault, line: int) -> NoReturn:
        self._note(fault, line)
        raise Refused(dict.fromkeys(self.problems)) from None

    def _check_characters(self) -> None:
        if found := _FORBIDDEN.search(self.text):
            if found[0] == "\0":
                fault = Fault(
                    "The file holds a NUL character, as UTF-16 and binary files do.", "Save it as UTF-8."
                )
            elif UNSTORABLE.match(found[0]):
                fault = Fault("The file is not valid UTF-8.", "Save it as UTF-8.")
            else:
                fault = Fault(f"The line holds the control character U+{ord(found[0]):04X}.", "Remove it.")
            self._stop(fault, self.text.count("\n", 0, found.start()) + 1)

    def _parse(self) -> Iterator[Any]:
        # A YAML object holds its parser's state, so threads cannot share one.
        yaml = YAML(typ="safe", pure=True)
        try:
            yield from yaml.parse(self.text)
        except MarkedYAMLError as error:
            self._stop(*explain(error, self.text))
        except AssertionError:  # how ruamel rejects a version that it does not know
            self._stop(Fault("The file asks for an unknown version of YAML.", 'Remove its "%YAML" line.'), 1)
        except (ValueError, OverflowError):  # and an escape such as \UFFFFFFFF
            self._stop(
                Fault("An escape or a number in the file is out of range.", "Correct or remove it."), 1
            )

    def _node(self, event: Any, path: KeyPath) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"No anchor &{excerpt(event.anchor)} is complete before this alias."
                self._stop(
                    Fault(message, 'Define it above, or quote a value that starts with "*".', path), line
                )
            node = self.anchors[event.anchor]
            self._spend(node.count, node.characters, len(path) + node.depth, line)
            return node
        count, characters = self.count, self.characters
        is_scalar = isinstance(event, events.ScalarEvent)
        self._spend(1, len(event.value) if is_scalar else 0, len(path), line)
        if event.tag and not (is_scalar and event.tag == _TEXT_TAG):
            self._note(
                Fault("YAML tags are not supported.", 'Quote a value that starts with "!".', path), line
            )
        if is_scalar:
            node = _Node(self._scalar(event, path, line), line)
        elif isinstance(event, events.SequenceStartEvent):
            node = self._sequence(path, line)
        else:
            node = self._mapping(path, line)
        node.count, node.characters = self.count - count, self.characters - characters
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _spend(self, count: int, characters: int, depth: int, line: int) -> None:
        self.count += count
        self.characters += characters
        if depth > MAX_DEPTH:
            self._stop(Fault(f"The file is nested more than {MAX_DEPTH} levels deep.", "Flatten it."), line)
        if self.count > MAX_VALUES or self.characters > MAX_FILE_BYTES:
            message = (
                f"With its aliases expanded, the file holds more than {MAX_VALUES:,} values "
                f"or {MAX_FILE_BYTES // 1024} KiB of text."
            )
            self._stop(Fault(message, "Move large data into the code folder."), line)

    def _scalar(self, event: Any, path: KeyPath, line: int) -> str | Unquoted:
        text: str = event.value
        if event.style is None and not event.tag:
            if fault := pasted_punctuation(text):
                self._note(fault.under(*path), line)
            return Unquoted(text)
        # JSON, which is YAML too, writes an emoji as two escaped surrogates.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if UNSTORABLE.search(text):
            self._note(Fault("An escape gives a NUL or half of a character.", "Remove it.", path), line)
        return text

    def _sequence(self, path: KeyPath, line: int) -> _Node:
        node = _Node([], line)
        while not isinstance(event := next(self.events), events.SequenceEndEvent):
            item = self._node(event, (*path, len(node.value)))
            node.add(len(node.value), item, event.start_mark.line + 1)
            node.value.append(item.value)
        return node

    def _mapping(self, path: KeyPath, line: int) -> _Node:
        node = _Node({}, line)
        written: dict[str, int] = {}
        while not isinstance(event := next(self.events), events.MappingEndEvent):
            key_line = event.start_mark.line + 1
            if isinstance(event, events.CollectionStartEvent):
                cure = 'Quote a value that starts with "{{", or fill in the placeholder.'
                self._stop(Fault("A list or a mapping cannot be a key.", cure, path), key_line)
            key = self._node(event, path).value
            name = key.text if isinstance(key, Unquoted) else key
            if not isinstance(name, str):
                self._stop(Fault("A list or a mapping cannot be a key.", "Use a name.", path), key_line)
            child = self._node(next(self.events), (*path, name))
            if key == _MERGE_KEY:
                self._merge(node, child, path, key_line)
                continue
            if name in written:
                message = f"This key was already given on line {written[name]}."
                repeat = Fault(message, "Keep one of the two.", (*path, name)).problem(
                    self.filename, key_line
                )
                (self.repeats if self.foreign else self.problems).append(repeat)
            if self.foreign or name not in written:
                written[name] = key_line
                node.add(name, child, key_line)
        node.value = {name: child.value for name, child in node.children.items()}
        return node

    def _merge(self, node: _Node, merged: _Node, path: KeyPath, line: int) -> None:
        for source in merged.children.values() if isinstance(merged.value, list) else [merged]:
            if not isinstance(source.value, dict):
                self._stop(Fault('Only mappings can be merged with "<<".', "Write <<: *anchor.", path), line)
            for name, child in source.children.items():
                if name not in node.children:
                    node.add(name, child, source.key_lines[name])

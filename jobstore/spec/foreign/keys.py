"""Walking a foreign file, so that whatever no reader looked at becomes a warning."""

from collections.abc import Callable
from typing import TypeVar

from jobstore.spec.credentials import names_a_credential
from jobstore.spec.faults import Invalid, KeyPath, dotted
from jobstore.spec.foreign.placeholders import is_one_gap
from jobstore.spec.foreign.reading import Place, Reading
from jobstore.spec.scalars import Unquoted, as_bool, as_float, as_int, as_text, is_null, shown
from jobstore.spec.yaml_reader import Document

T = TypeVar("T")


class Key:
    """A place in a document; false if missing or null. A wrong type is an error, and gives None."""

    def __init__(
        self, document: Document, reading: Reading, above: "Key | None" = None, step: str | int = ""
    ) -> None:
        self._document, self._reading = document, reading
        self.path: KeyPath = ()
        self._seen: dict[KeyPath, bool] = {}  # true if all below it is too
        self.value: object = document.data  # unquoted scalars are `Unquoted`
        self._name = str(step)
        if above is not None:
            self.path, self._seen, container = (*above.path, step), above._seen, above.value
            self.value = container[int(step)] if isinstance(container, list) else None
            self.value = container.get(step) if isinstance(container, dict) else self.value
            if self._name.lower() == "value" and isinstance(container, dict):  # {name: …, value: …}
                self._name = _spelling(container.get("name", container.get("Name"))) or self._name

    def __bool__(self) -> bool:
        return not is_null(self.value)

    def __getitem__(self, name: str) -> "Key":
        self._mapping()
        return Key(self._document, self._reading, self, name)

    def _mapping(self) -> dict[str, object]:
        if self and not isinstance(self.value, dict):
            self.error(f"Expected keys and values, but found {shown(self.value)}.")
            self.value = None
        self._seen.setdefault(self.path, False)
        return self.value if isinstance(self.value, dict) else {}

    @property
    def place(self) -> Place:
        return Place(dotted(self.path), self._document.line_of(self.path))

    def items(self) -> "list[tuple[str, Key]]":
        return [(name, self[name]) for name in self._mapping()]

    def each(self) -> "list[Key]":
        """A single value counts as a list of one."""
        if not isinstance(self.value, list):
            return [self] if self else []
        self._seen.setdefault(self.path, False)
        return [Key(self._document, self._reading, self, index) for index in range(len(self.value))]

    def text(self) -> str | None:
        """As it is spelt, with `--var` filled in. None while a placeholder or a `$NAME` is left."""
        text = self.read(as_text)
        return None if text is None else self._filled(text)

    def script(self) -> str | None:
        """Text in which a `$NAME` is the job's own to expand. A placeholder stays in it, unfinished."""
        text = self.read(as_text)
        return None if text is None else self._filled(text, script=True)

    def _filled(self, text: str, *, script: bool = False) -> str | None:
        # A password may hold any character, and no part of it may be repeated in a message.
        if (names_a_credential(self._name) or self.path[:1] == ("secrets",)) and not is_one_gap(text):
            return text
        if self._name in self._reading.supplied.variables and is_one_gap(text):
            return self._reading.supplied.variables[self._name]
        return self._reading.fill_script(text, self.place) if script else self._reading.fill(text, self.place)

    def number(self) -> float | None:
        return self.read(as_float)

    def integer(self) -> int | None:
        return self.read(as_int)

    def flag(self) -> bool | None:
        return self.read(as_bool)

    def read(self, convert: Callable[[object], T]) -> T | None:
        """`convert` may raise `Invalid`. What it refuses is tried again with `--var` filled in."""
        self.skip()
        try:
            try:
                return convert(self.value) if self else None
            except Invalid:
                if (text := _spelling(self.value)) is None or (filled := self._filled(text)) == text:
                    raise
                return None if filled is None else convert(Unquoted(filled))
        except Invalid as error:
            for fault in error.faults:
                self.error(fault.message, fault.cure)
            return None

    def skip(self) -> None:
        """For what has been dealt with as a whole, or changes nothing for the job."""
        self._seen[self.path] = True

    def warn(self, message: str, cure: str | None = None) -> None:
        self.skip()
        self._reading.warn(self.place, message, cure)

    def error(self, message: str, cure: str | None = None) -> None:
        self.skip()
        self._reading.error(self.place, message, cure)

    def warn_of_the_rest(self) -> None:
        if self.path in self._seen and not self._seen[self.path]:
            for key in [key for _, key in self.items()] if isinstance(self.value, dict) else self.each():
                if key.path != self.path:
                    key.warn_of_the_rest()
        elif self.path not in self._seen and self and self.value not in ([], {}):
            self.warn("Runyard does not use this.")


def _spelling(value: object) -> str | None:
    return value.text if isinstance(value, Unquoted) else value if isinstance(value, str) else None


def root_of(document: Document, reading: Reading) -> Key:
    """Call `warn_of_the_rest` on it when the reader is done."""
    for problem in document.repeats:
        reading.warn(Place(problem.field, problem.line), problem.message, "The last one is used.")
    return Key(document, reading)

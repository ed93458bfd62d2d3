"""Mistakes on their way up from a single value to the `Refused` that the caller sees."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches

from pydantic import ValidationError

from accounts.errors import Problem, Refused

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Fault:
    message: str
    cure: str | None = None
    path: KeyPath = ()

    def under(self, *keys: str | int) -> "Fault":
        return replace(self, path=(*keys, *self.path))

    def problem(self, file: str | None = None, line: int | None = None) -> Problem:
        return Problem(self.message, dotted(self.path), self.cure, file, line)


class Invalid(ValueError):
    """A ValueError, so that pydantic notes where it was raised and goes on to the other keys."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = tuple(faults)
        super().__init__(" ".join(fault.message for fault in self.faults))


def invalid(message: str, cure: str | None = None) -> Invalid:
    return Invalid([Fault(message, cure)])


@contextmanager
def collecting(faults: list[Fault], *keys: str | int) -> Iterator[None]:
    """Add what the block finds wrong to `faults`, under `keys`, instead of raising it."""
    try:
        yield
    except Invalid as error:
        faults.extend(fault.under(*keys) for fault in error.faults)
    except ValidationError as error:
        for detail in error.errors():
            # Every field has a validator of ours, so each detail wraps an Invalid.
            cause: Invalid = detail["ctx"]["error"]
            place = [key for key in detail["loc"] if key != "[key]"]
            faults.extend(fault.under(*keys, *place) for fault in cause.faults)


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise Refused(fault.problem() for fault in error.faults) from None


def dotted(path: KeyPath) -> str | None:
    return ".".join(excerpt(str(key), 100) for key in path) or None


def excerpt(text: str, limit: int = 60) -> str:
    """Text that is safe to repeat in a message: short, with invisible characters spelled out."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:limit])
    return visible + "…" if len(text) > limit else visible


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word[:100].casefold(), by_folded, n=1)
    return f'Did you mean "{by_folded[nearest[0]]}"?' if nearest else otherwise

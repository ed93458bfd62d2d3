"""Single values, whether they come from a file, a form or a JSON body."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from jobstore.spec.faults import excerpt, invalid

Scalar = str | int | float | bool | None

# YAML 1.2's core schema, and 10_000 as Python programmers write it.
_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_DIGITS = r"(?:[0-9]{1,3}(?:_[0-9]{3}){1,30}|[0-9]{1,400})"
_INTEGER = re.compile(rf"[-+]?{_DIGITS}")
_OTHER_BASE = re.compile(r"0o[0-7]{1,400}|0x[0-9a-fA-F]{1,400}")
_DECIMAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,4}})?")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")

NUMBER_WITH_COMMA = re.compile(r"[-+]?[0-9][0-9.]*,[0-9][0-9,.]*(?:[eE][-+]?[0-9]+)?")
BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
LARGEST_INTEGER = 2**63 - 1


@dataclass(frozen=True)
class Unquoted:
    """A YAML value without quotes. Its key decides whether `1.10` is a number or text."""

    text: str

    @property
    def value(self) -> Scalar:
        if self.text in _WORDS:
            return _WORDS[self.text]
        if _INTEGER.fullmatch(self.text):
            return int(self.text)
        if _OTHER_BASE.fullmatch(self.text):
            return int(self.text, 0)
        if _DECIMAL.fullmatch(self.text):
            return float(self.text)
        if _NOT_FINITE.fullmatch(self.text):
            return float(self.text.replace(".", ""))
        return self.text


def resolved(value: object) -> object:
    return value.value if isinstance(value, Unquoted) else value


def spells_a_value(text: str) -> bool:
    """Whether quoted text may be meant as a number or a switch. With leading zeros it is a code."""
    return isinstance(Unquoted(text).value, int | float) and not re.match("0[0-9]", text)


def is_null(value: object) -> bool:
    return resolved(value) is None


def shown(value: object) -> str:
    """How a message refers to a value."""
    if isinstance(value, Unquoted):
        value = value.text
    if value is None or value == "":
        return "nothing"
    if isinstance(value, str):
        return f'"{excerpt(value)}"'
    if isinstance(value, bool | int | float):
        return excerpt(json.dumps(value))
    return "a mapping" if isinstance(value, Mapping) else "a list"


def as_text(value: object) -> str:
    if isinstance(value, Unquoted):
        return value.text
    if not isinstance(value, str):
        raise invalid(f"Expected text, but found {shown(value)}.", "Write one value, in quotes.")
    if UNSTORABLE.search(value):
        raise invalid("The text holds a NUL character or bytes that are not UTF-8.", "Type it again.")
    return value


def as_decimal(value: object, expected: str) -> Decimal:
    text = value.text if isinstance(value, Unquoted) else value
    if isinstance(text, str):
        text = text.strip().replace("\N{MINUS SIGN}", "-")
        if _DECIMAL.fullmatch(text):
            return Decimal(text)
        if NUMBER_WITH_COMMA.fullmatch(text):
            raise invalid(
                f"The comma in {shown(text)} could mark decimals or thousands.",
                "Use a point for decimals and nothing for thousands, as in 0.001 or 1000.",
            )
        number: object = Unquoted(text).value
    else:
        number = value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise invalid(f"Expected {expected}, but found {shown(value)}.")
    if isinstance(number, float) and not math.isfinite(number):
        raise invalid(f"Expected a finite number, but found {shown(value)}.")
    return Decimal(number)


def as_float(value: object) -> float:
    number = float(as_decimal(value, "a number"))
    if not math.isfinite(number):
        raise invalid(f"The number {shown(value)} is too large.")
    return number


def as_int(value: object) -> int:
    number = as_decimal(value, "a whole number")
    if number != number.to_integral_value():
        raise invalid(f"Expected a whole number, but found {shown(value)}.")
    if not -LARGEST_INTEGER - 1 <= number <= LARGEST_INTEGER:
        raise invalid(f"The number {shown(value)} is too large.", "A whole number must fit in 64 bits.")
    return int(number)


def as_bool(value: object) -> bool:
    scalar = resolved(value)
    word = str(scalar).strip().lower() if isinstance(scalar, str | int) else ""
    if word in ("0", "1"):
        return word == "1"
    if word in BOOLEAN_WORDS:
        return BOOLEAN_WORDS[word]
    raise invalid(f"Expected true or false, but found {shown(value)}.")

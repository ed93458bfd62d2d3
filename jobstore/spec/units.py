"""Sizes and durations, which are always written with their unit."""

import re
from fractions import Fraction

from jobstore.spec.faults import invalid
from jobstore.spec.scalars import resolved, shown

_BYTES = {"Ti": 2**40, "T": 10**12, "Gi": 2**30, "G": 10**9, "Mi": 2**20, "M": 10**6, "Ki": 2**10, "K": 10**3}
_BYTES_BY_SPELLING = {"b": 1} | {
    unit.lower() + suffix: size for unit, size in _BYTES.items() for suffix in ("", "b")
}
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

_AMOUNT = r"[0-9]{1,20}(?:\.[0-9]{1,20})?"
_SIZE = re.compile(rf"({_AMOUNT})\s*([a-z]+)")
_DURATION = re.compile("".join(rf"(?:({_AMOUNT})\s*{unit}\s*)?" for unit in _SECONDS))


def parse_bytes(value: object) -> int:
    cure = "Write a size such as 512Mi, 16Gi or 16GB."
    match = _SIZE.fullmatch(_with_unit(value, zero="0b", cure=cure).lower())
    if not match or match[2] not in _BYTES_BY_SPELLING:
        raise invalid(f"Expected a size, but found {shown(value)}.", cure)
    return round(Fraction(match[1]) * _BYTES_BY_SPELLING[match[2]])


def format_bytes(size: int) -> str:
    """The shortest exact spelling: 16Gi, 1536Mi, 16G."""
    exact = [f"{size // step}{unit}" for unit, step in _BYTES.items() if size and size % step == 0]
    return min(exact, key=len, default=f"{size}B")


def parse_duration(value: object) -> int:
    cure = "Write a duration such as 90s, 20m, 10h, 2d or 1h30m."
    text = _with_unit(value, zero="0s", cure=cure)
    match = _DURATION.fullmatch(text.lower())
    if not text or not match:
        raise invalid(f"Expected a duration, but found {shown(value)}.", cure)
    parts = zip(match.groups("0"), _SECONDS.values(), strict=True)
    return round(sum(Fraction(amount) * step for amount, step in parts))


def format_duration(seconds: int) -> str:
    text = ""
    for unit, step in _SECONDS.items():
        count, seconds = divmod(seconds, step)
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def _with_unit(value: object, *, zero: str, cure: str) -> str:
    written = resolved(value)
    text = str(written).strip() if isinstance(written, str | int | float) else ""
    if text == "0":
        return zero
    if re.fullmatch(_AMOUNT, text):
        raise invalid(f"The number {text} is ambiguous without a unit.", cure)
    return text

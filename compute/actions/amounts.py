"""Amounts as people type them. They are read as decimals, so that nothing is rounded unseen."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import count

from accounts.errors import Problem, Refused
from compute.scheduler.values import WHOLE

GIB = 2**30
MAX_GPUS, MAX_CPUS, MAX_MEMORY = 64, 1024, 2**46  # as in a job file
_NUMBER = re.compile(r"\+?(\d{1,30}(\.\d{0,40})?|\.\d{1,40})(e[-+]?\d{1,3})?", re.ASCII | re.IGNORECASE)


@dataclass
class Reader:
    """Gathers the problems, so that all are told at once. What has one reads as 0."""

    problems: list[Problem] = field(default_factory=list)

    def number(self, name: str, text: str, *, places: int, most: int, least: int = 0) -> Decimal:
        if "," in text:
            return self.refuse(
                name, "This has a comma.", "Write decimals with a point, and no separators: 1200.50."
            )
        if not _NUMBER.fullmatch(text.removeprefix("-")):
            return self.refuse(name, f"{text[:40]!r} is not a number.", "Write it in digits, with no unit.")
        if text.startswith("-"):
            return self.refuse(name, "This cannot be negative.")
        if not least <= (value := Decimal(text)) <= most:
            return self.refuse(name, f"This must be from {least} to {most}.")
        if value != round(value, places):
            excess = f"This has more than {places} decimals." if places else "This must be a whole number."
            return self.refuse(name, excess)
        return round(value, places)

    def thousandths(self, name: str, text: str, *, most: int) -> int:
        return int(self.number(name, text, places=3, most=most) * WHOLE)

    def memory(self, text: str, *, in_gibibytes: bool) -> int:
        if in_gibibytes:
            size = round(self.number("memory", text, places=20, most=MAX_MEMORY // GIB) * GIB)
        else:
            size = int(self.number("memory", text, places=0, most=MAX_MEMORY))
        if 0 < size < 2**20:
            self.refuse("memory", "This is less than 1 MiB.", None if in_gibibytes else "Give it in bytes.")
        return size

    def gpu_name(self, name: str, text: str, *, has_gpus: bool) -> str:
        if len(text) > 100 or not text.isprintable():
            self.refuse(name, "This must be one line of at most 100 characters.")
        elif text and not has_gpus and not self.has_refused("gpus"):
            self.refuse(name, "This names a GPU, but there are none.", "Give a number of GPUs, or clear it.")
        return text

    def refuse(self, name: str, message: str, cure: str | None = None) -> Decimal:
        self.problems.append(Problem(message, name, cure))
        return Decimal(0)

    def has_refused(self, name: str) -> bool:
        return any(problem.field == name for problem in self.problems)

    def finish(self) -> None:
        if self.problems:
            raise Refused(self.problems)


def as_typed(amount: int | None, unit: int = WHOLE) -> str:
    """The shortest text that reads back as the same amount."""
    if amount is None:
        return ""
    roundings = (round(Decimal(amount) / unit, places) for places in count())
    return f"{next(each for each in roundings if round(each * unit) == amount):f}"

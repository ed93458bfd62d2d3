"""Reading a tqdm or Keras progress bar, as a script draws it on the log's unfinished line."""

import re
from dataclasses import dataclass

from runs.logs.text import without_colours

MAX_CHARS = 1000
MAX_LABEL_CHARS = 60

_PREFIXES = "kMGTPEZY"
_AMOUNT = rf"\d{{1,18}}(?:\.\d{{1,20}})?[{_PREFIXES}]?"
_CLOCK = r"\d{1,6}(?::\d\d){1,2}"
_TQDM = re.compile(
    rf"\d{{1,3}}%(?:\|[^|]*\|)? *(?P<done>{_AMOUNT})/(?P<total>{_AMOUNT})"
    rf" \[{_CLOCK}<(?P<left>{_CLOCK})?",
    re.ASCII,
)
# Version 3 draws a line, and version 2 draws [==>...]. A full bar shows the time taken, not the time left.
_KERAS = re.compile(
    r" *(?P<done>\d{1,18})/(?P<total>\d{1,18}) (?:━+ |\[[=>.]+\](?: - ETA: )?)"
    rf"(?P<left>{_CLOCK}|\d{{1,6}}(?=s))?",
    re.ASCII,
)


@dataclass(frozen=True)
class Bar:
    label: str
    done: float
    total: float
    seconds_left: int | None


def bar_in(line: str) -> Bar | None:
    line = without_colours(line[:MAX_CHARS])
    if not (match := _KERAS.match(line) or _TQDM.search(line)):
        return None
    done, total = _amount(match["done"]), _amount(match["total"])
    if not 0 <= done <= total or not total:
        return None
    label = line[: match.start()].strip().removesuffix(":")[:MAX_LABEL_CHARS]
    return Bar(label, done, total, _seconds(match["left"]) if match["left"] and done < total else None)


def _amount(text: str) -> float:
    power = _PREFIXES.find(text[-1]) + 1
    return float(f"{text.rstrip(_PREFIXES)}e{3 * power}")


def _seconds(clock: str) -> int:
    return sum(int(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))

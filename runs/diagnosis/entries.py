"""Whose each line of a replica's log is, and which lines make up a Python traceback."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from runs.logs.chunks import Line

# As torchrun's --tee, Open MPI, PyTorch and Ray mark a process's lines.
_PREFIX = re.compile(
    r"(?:\[default\d{1,5}\]:|\[\d{1,9},\d{1,6}\]<std\w{3}>:)?"
    r"(?P<rank>\[rank\d{1,6}\]:(?P<hook> )?)?(?:\([\w. ]{0,80}pid=\d{1,9}[^)]{0,40}\) )?"
)
_HEADER = "Traceback (most recent call last):"
_FRAME = re.compile(r'  File "[^"]*", line \d+(?:, in |$)')  # faulthandler's lack the second comma
_DERIVES = "The above exception was the direct cause"
_NOT_FATAL = re.compile(r"Exception (?:ignored|in thread)|Error in atexit")
_SUMMARY_ERROR = re.compile(r" {2,4}[\w.]{1,200}(?:Error|Exception)(?::|$)")


class Kind(Enum):
    TEXT = auto()
    FRAME = auto()  # and whatever else is only scaffolding
    EXCEPTION = auto()


@dataclass(frozen=True)
class Entry:
    line: Line
    process: str  # empty where the line does not say
    text: str  # without the prefix
    kind: Kind
    is_uncaught: bool = False  # PyTorch prefixes a traceback only from sys.excepthook
    derives_from: "Entry | None" = None  # by `raise … from`


@dataclass
class _Process:
    in_traceback: bool = False
    is_fatal: bool = True
    previous: str = ""
    exception: Entry | None = None
    cause: Entry | None = None

    def read(self, line: Line, name: str, text: str, *, is_uncaught: bool) -> Entry:
        kind = Kind.FRAME
        if text.endswith(_HEADER):
            self.in_traceback = True
            if "above exception" not in self.previous:  # which would continue a chain
                self.is_fatal, self.cause = not _NOT_FATAL.match(self.previous), None
        elif "above exception" in text:
            self.cause = self.exception if text.startswith(_DERIVES) else None
        elif _FRAME.match(text):
            self.in_traceback = True  # a syntax error has no header
        elif not self.in_traceback:
            kind = Kind.FRAME if _NOT_FATAL.match(text) else Kind.TEXT
        elif text[:1].strip():
            kind = Kind.EXCEPTION if self.is_fatal else Kind.FRAME
            self.in_traceback = False
        self.previous = text or self.previous
        entry = Entry(line, name, text, kind, is_uncaught, self.cause if kind is Kind.EXCEPTION else None)
        if kind is Kind.EXCEPTION:
            self.exception = entry
        return entry


@dataclass
class _Summary:
    """torchrun's table of failures. It quotes a worker's traceback only if the script asked it to."""

    borders_left: int = 2  # of equals signs, above and below it
    in_root_cause: bool = False

    def read(self, line: Line, text: str) -> Entry:
        self.borders_left -= text.startswith("====")
        self.in_root_cause |= text.startswith("Root Cause")
        if self.in_root_cause and _SUMMARY_ERROR.match(text):
            return Entry(line, "summary", text.strip(), Kind.EXCEPTION, is_uncaught=True)
        return Entry(line, "", text, Kind.FRAME)


def entries_of(lines: Sequence[Line]) -> Iterator[Entry]:
    processes, summary = dict[str, _Process](), None
    for line in lines:
        prefix = _PREFIX.match(line.text)
        assert prefix
        name, text = prefix[0].rstrip(), line.text[prefix.end() :].rstrip()
        if summary and summary.borders_left:
            yield summary.read(line, text)
            continue
        if ".ChildFailedError:" in text:
            summary = _Summary()
        process = processes.setdefault(name, _Process())
        yield process.read(line, name, text, is_uncaught=bool(prefix["hook"]))

"""The reader of Runyard's own job.yaml."""

import re
from collections.abc import Iterator
from typing import Any

from accounts.errors import Refused
from jobstore.spec.faults import Fault, Invalid, KeyPath
from jobstore.spec.job import JobSpec, checked_spec
from jobstore.spec.scalars import BOOLEAN_WORDS, NUMBER_WITH_COMMA, Unquoted, shown, spells_a_value
from jobstore.spec.yaml_mistakes import ODD_SPACES
from jobstore.spec.yaml_reader import read_document

_PASTED_IN_SCRIPT = re.compile(f"[{ODD_SPACES}]|[ =][“”‘’]| [–—]\\w")


def read_native(text: str, filename: str) -> tuple[JobSpec, tuple[str, ...]]:
    """The spec, and warnings about what is valid but may not be what its author meant."""
    document = read_document(text, filename)
    try:
        spec = checked_spec(document.data)
    except Invalid as error:
        raise Refused(document.locate(error.faults)) from None
    doubts = [*_doubtful_scripts(spec), *_doubtful_defaults(document.data.get("parameters"))]
    return spec, tuple(map(str, document.locate(doubts)))


def _doubtful_scripts(spec: JobSpec) -> Iterator[Fault]:
    scripts: dict[KeyPath, str | None] = {("bootstrap",): spec.bootstrap, ("command",): spec.command}
    scripts |= {("roles", name, "command"): role.command for name, role in spec.roles.items()}
    for path, script in scripts.items():
        if _PASTED_IN_SCRIPT.search(script or ""):
            message = "The shell takes curly quotes, long dashes and non-breaking spaces as ordinary letters."
            yield Fault(message, "If they came with pasted text, type them again.", path)
        if " \\ " in (script or ""):
            message = "A backslash stands before a space, as happens when YAML joins lines."
            yield Fault(message, 'To keep line breaks, put "|" after the key.', path)


def _doubtful_defaults(parameters: Any) -> Iterator[Fault]:
    """Defaults whose spelling suggests another type than the one that they get."""
    for name, written in parameters.items() if isinstance(parameters, dict) else ():
        if isinstance(written, dict):
            written = None if written.keys() & {"type", "choices"} else written.get("default")
        path = ("parameters", name)
        if isinstance(written, str) and spells_a_value(written):
            yield Fault(
                f"In quotes, {shown(written)} is read as text.", "Remove them, or add type: str.", path
            )
        if not isinstance(written, Unquoted):
            continue
        text, value = written.text, written.value
        if isinstance(value, str) and text.lower() in BOOLEAN_WORDS:
            yield Fault(
                f"{shown(text)} is read as text.", "Write true or false for a switch, or quote it.", path
            )
        elif NUMBER_WITH_COMMA.fullmatch(text):
            yield Fault(
                f"{shown(text)} is read as text.", "Write a number without a comma, or quote it.", path
            )
        elif isinstance(value, int) and re.match("0[0-9]", text):
            yield Fault(f"{shown(text)} is read as the number {value}.", "Quote it to keep the zeros.", path)

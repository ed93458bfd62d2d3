"""The reader of Runyard's own job.yaml."""

import re
from collections.abc import Iterator
from typing import Any

from accounts.errors import Refused
from jobstore.spec.faults import Fault, Invalid, KeyPath
from jobstore.spec.foreign.placeholders import Gap, fill
from jobstore.spec.foreign.reading import LACKS_COMMAND, JobFile, Supplied
from jobstore.spec.job import NO_COMMAND, JobSpec, checked_spec
from jobstore.spec.overlays import scripts_in, sections_in
from jobstore.spec.scalars import BOOLEAN_WORDS, NUMBER_WITH_COMMA, Unquoted, shown, spells_a_value
from jobstore.spec.yaml_mistakes import ODD_SPACES
from jobstore.spec.yaml_reader import read_document

_PASTED_IN_SCRIPT = re.compile(f"[{ODD_SPACES}]|[ =][“”‘’]| [–—]\\w")


def read_native(text: str, filename: str, supplied: Supplied) -> JobFile:
    """Warns of what is valid but may not be what its author meant."""
    document = read_document(text, filename)
    try:
        spec = checked_spec(({"command": supplied.command} if supplied.command else {}) | document.data)
        if supplied.choice not in (None, "", "1", spec.name):
            raise Refused.because(
                "The file holds one job, of another name.", field="choice", cure="Omit --job."
            )
        spec = completed(spec, supplied)
    except Invalid as error:
        raise Refused(document.locate(error.faults)) from None
    doubts = [*doubtful_scripts(spec), *_doubtful_defaults(document.data.get("parameters"))]
    doubts += [Fault(entry, None, ("unfinished",)) for entry in spec.unfinished]
    file = JobFile("runyard", spec, tuple(map(str, document.locate(doubts))))
    return file.with_credentials_moved(lambda fault: document.locate([fault])[0])


def completed(spec: JobSpec, supplied: Supplied) -> JobSpec:
    """With `--command` and `--var` in its scripts, less what a conversion had noted as lacking there."""
    if not (supplied.command or supplied.variables):
        return spec
    data: dict[str, Any] = spec.to_data() | ({"command": supplied.command} if supplied.command else {})
    last_stage = next(reversed(spec.stages), None)
    for path, section in sections_in(data) if supplied.command else ():
        if path[-2:-1] == ("stages",) and path[-1] != last_stage:
            continue  # like any setting of a launch, the command is meant for the last
        if path:
            section.pop("command", None)
        roles = list(section.get("roles", {}).values())
        if all("command" in role for role in roles):
            for role in roles:
                del role["command"]
    for _, section, key in scripts_in(data):
        section[key] = fill(section[key], supplied.variables, script=True)[0]
    settled = [gap.message for gap in _gaps_in_scripts(spec) - _gaps_in_scripts(checked_spec(data))]
    if data.get("command") != NO_COMMAND:
        settled.append(LACKS_COMMAND.message)
    data["unfinished"] = [entry for entry in spec.unfinished if not any(text in entry for text in settled)]
    return checked_spec(data)


def _scripts(spec: JobSpec) -> dict[KeyPath, str]:
    return {path: section[key] for path, section, key in scripts_in(spec.to_data())}


def _gaps_in_scripts(spec: JobSpec) -> set[Gap]:
    return {gap for script in _scripts(spec).values() for gap in fill(script, {}, script=True)[1]}


def doubtful_scripts(spec: JobSpec) -> Iterator[Fault]:
    for path, script in _scripts(spec).items():
        if _PASTED_IN_SCRIPT.search(script):
            message = "The shell takes curly quotes, long dashes and non-breaking spaces as ordinary letters."
            yield Fault(message, "If they came with pasted text, type them again.", path)
        if " \\ " in script:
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

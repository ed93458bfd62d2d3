"""The flags of `ngc base-command job run`."""

import re
from collections.abc import Iterator, Sequence

from jobstore.spec.credentials import MIN_TELLING_LENGTH, is_credential, names_a_credential
from jobstore.spec.faults import excerpt, suggestion
from jobstore.spec.foreign.ngc_request import Given, Request
from jobstore.spec.foreign.placeholders import is_one_gap
from jobstore.spec.foreign.reading import Place, Reading
from jobstore.spec.foreign.shell_script import Word
from jobstore.spec.foreign.shell_values import HOLE, NEVER_RUN, Values
from jobstore.spec.scalars import shown

_SHORT = {
    "n": "name",
    "d": "description",
    "i": "image",
    "in": "instance",
    "c": "commandline",
    "command": "commandline",
    "w": "workspace",
    "p": "port",
    "f": "file",
}
_SINGLE = (
    *("name", "description", "image", "instance", "commandline", "entrypoint", "result", "replicas"),
    *("array-type", "min-availability", "preempt", "total-runtime", "min-timeslice", "priority", "order"),
    *("ace", "org", "team"),
)
_REPEATED = ("workspace", "datasetid", "port", "env-var", "secret", "label")
_UNUSED = (
    *("network", "topology-constraint", "start-deadline", "shell", "format_type", "apikey"),
    *("experiment-flow-type", "experiment-project-name", "experiment-name"),
)
_SWITCHES = ("use-image-entrypoint", "coscheduling", "lock-label", "waitrun", "waitend", "debug")
_KNOWN = (*_SINGLE, *_REPEATED, *_UNUSED, *_SWITCHES, "file", "clone")
# Word processors make a long dash of two hyphens.
_FLAG = re.compile(r"[-–—−]{1,2}([A-Za-z][\w-]*)(?:=(.*))?", re.DOTALL)
_PORT = re.compile(r"(?:\w+:)?(\d+)(?:/(HTTPS|GRPC|TCP|UDP))?", re.IGNORECASE)

Flag = tuple[str, str | None, Place]  # its long name, or nothing for a stray word; and its value


def flags_of(words: Sequence[Word]) -> Iterator[Flag]:
    left = list(reversed(words))
    while left:
        word = left.pop()
        if not (found := _FLAG.fullmatch(word.text)):
            yield "", word.text, Place(None, word.line)
            continue
        name, value = _SHORT.get(found[1], found[1]), found[2]
        if value is None and name not in _SWITCHES and left and not _FLAG.fullmatch(left[-1].text):
            value = left.pop().text
        yield name, value, Place(excerpt(word.text.partition("=")[0]), word.line)


def request_of(flags: Sequence[Flag], values: Values, reading: Reading) -> Request:
    request, seen = Request(), set()
    for index, (name, value, place) in enumerate(flags):
        if name in seen and name in _SINGLE and name not in ("ace", "org", "team"):
            reading.error(place, "This flag is given twice.", "Keep one.")
        seen.add(name)
        if not name:
            _stray(value or "", flags[index - 1][2] if index else place, place, values, reading)
        elif name not in _KNOWN:
            nearest = suggestion(f"--{name}", (f"--{known}" for known in _KNOWN), "")
            reading.warn(place, "Runyard does not know this flag.", nearest or None)
        elif name == "use-image-entrypoint":
            request.settings[name] = Given("", place)
        elif name in (*_UNUSED, *_SWITCHES):
            if name != "coscheduling":  # as every run is
                reading.warn(place, "Runyard does not use this.")
        elif value is None:
            reading.error(place, "The flag has no value.", "Write one after it.")
        elif name in ("file", "clone"):
            cure = "Give Runyard the job's JSON file itself, with these flags' values in it."
            reading.unfinished(place, "The rest of the job is not in this script.", cure)
        elif name in ("ace", "org", "team", "order"):
            request.settings[name] = Given("", place)
        elif name == "env-var":
            _variable(value, place, request, values, reading)
        elif name in ("commandline", "entrypoint"):
            if not reading.supplied.command and value.strip():
                _report(value, place, values, reading)
                _keep_credentials(value, place, values, reading)
                request.settings[name] = Given(values.written(_script(value, place, reading)), place)
        elif name in ("name", "description", "label") and any(
            h.why == NEVER_RUN for h in values.holes_in(value)
        ):
            reading.warn(place, "The script is never run, so what it would compute here is left out.")
            if text := _filled(HOLE.sub("", value).strip("-_. "), place, reading):
                _take(name, text, place, request, reading)
        elif name == "instance" and re.fullmatch(rf"\w+\.{HOLE.pattern}g\.\d\.[a-z.]+", value):
            _report(value, place, values, reading)
            request.settings[name] = Given(HOLE.sub("?", value), place)
        elif not _report(value, place, values, reading) and (text := _filled(value, place, reading)):
            _take(name, text, place, request, reading)
    if not seen & {"file", "clone"}:
        for name in (name for name in ("image", "instance") if name not in seen):
            reading.unfinished(Place(f"--{name}"), f"The job has no {name}.", "Add the flag.")
    return request


def _filled(text: str, place: Place, reading: Reading) -> str | None:
    """A dollar that the submitter's shell has left is an ordinary letter."""
    pieces = [reading.fill(piece, place) for piece in text.split("$")]
    return None if None in pieces else "$".join(map(str, pieces)).strip()


def _script(text: str, place: Place, reading: Reading) -> str:
    """A dollar that the submitter's shell has left is the job's own."""
    return "$".join(reading.fill_script(piece, place) for piece in text.split("$"))


def _keep_credentials(command: str, place: Place, values: Values, reading: Reading) -> None:
    """In the command only the script's variable tells that a word is one."""
    variables = {**values.supplied, **{name: "".join(items) for name, items in values.variables.items()}}
    for name in [name for name in variables if names_a_credential(name)][:100]:
        value = variables[name]
        telling = len(value) >= MIN_TELLING_LENGTH and not HOLE.search(value)
        if telling and value in command and is_credential(name, value):
            reading.secret(name, value, place)


def _report(text: str, place: Place, values: Values, reading: Reading) -> bool:
    """Whether it has holes."""
    holes = values.holes_in(text)
    for hole in holes[:20]:
        cure = f"Supply it with --var {hole.variable}=VALUE." if hole.variable else "Write its value instead."
        if hole.unset and hole.variable.startswith("NGC_") and place.name in ("-c", "--commandline"):
            cure += f" If it is the job's own, write \\{hole.written}."
        reading.unfinished(place, f"{excerpt(hole.written)} {hole.why}.", cure)
    return bool(holes)


def _stray(text: str, before: Place, place: Place, values: Values, reading: Reading) -> None:
    # Its text is not repeated: it may be the second half of a password.
    if not HOLE.sub("", text).strip():
        _report(text, Place("ngc", place.line), values, reading)
    elif before.name:
        message = "A word that belongs to no flag follows its value."
        reading.error(Place(before.name, place.line), message, "Put quotes around a value with spaces.")
    elif before is place:
        reading.error(place, "The command has a word that belongs to no flag.", "Remove it.")


def _variable(text: str, place: Place, request: Request, values: Values, reading: Reading) -> None:
    name, colon, value = text.partition(":")
    if _report(name, place, values, reading):
        return
    if not colon or not re.fullmatch(r"[\w.-]+", name):
        reading.error(place, "A variable is written as NAME:value.", "Put a colon after its name.")
    elif names_a_credential(name) and (HOLE.search(value) or is_one_gap(value)):
        reading.secret(name, "<value>", place)
    elif not _report(value, place, values, reading):
        request.env.append(
            (name, value if names_a_credential(name) else _script(value, place, reading), place)
        )


def _take(name: str, text: str, place: Place, request: Request, reading: Reading) -> None:
    pieces = text.split(":")
    if name in _SINGLE:
        request.settings[name] = Given(text, place)
    elif name == "label":
        request.labels += [Given(label.strip(), place) for label in text.split(",") if label.strip()]
    elif name == "secret" and len(pieces) <= 3:
        request.secrets.append((pieces[0], pieces[-1] if pieces[1:] else None, place))
    elif name == "port" and (port := _PORT.fullmatch(text)):
        request.ports.append((port[1], port[2] or "", place))
    elif name == "datasetid" and len(pieces) == 2:
        request.mounts.append(("dataset", pieces[0], pieces[1], True, place))
    elif (
        name == "workspace" and len(pieces) > 1 and (mode := ":".join(pieces[2:]).upper()) in ("", "RW", "RO")
    ):
        request.mounts.append(("workspace", pieces[0], pieces[1], mode == "RO", place))
    else:
        shape = {
            "secret": "secret[:key[:alias]]",
            "port": "[name:]port[/protocol]",
            "datasetid": "id:/path",
            "workspace": "name:/path[:RW or :RO]",
        }[name]
        reading.error(place, f"{shown(text)} cannot be read.", f"Write {shape}.")

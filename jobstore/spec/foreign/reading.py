"""What a reader is given, and where it puts what it finds."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NoReturn

from accounts.errors import Problem, Refused
from jobstore.spec.credentials import masked, move_credentials
from jobstore.spec.faults import Fault, Invalid, KeyPath, excerpt
from jobstore.spec.foreign.placeholders import Gap, fill, is_one_gap
from jobstore.spec.job import NO_COMMAND, JobSpec, checked_spec

MAX_GAPS = 100
LACKS_COMMAND = Problem("The file gives no command.", "command", "Supply one with --command.")


@dataclass(frozen=True)
class Supplied:
    """What the user says beside the file."""

    command: str | None = None  # replaces the file's own
    variables: Mapping[str, str] = field(default_factory=dict)
    choice: str | None = None  # among several jobs in one file: a name, or a number from 1
    code: Mapping[str, str] = field(default_factory=dict)  # a few files from beside it, such as main.py


@dataclass(frozen=True)
class JobFile:
    format: str
    spec: JobSpec
    warnings: tuple[str, ...] = ()
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # the values that stood in the file

    def with_credentials_moved(self, locate: Callable[[Fault], Problem] = Fault.problem) -> "JobFile":
        """Those in `env` and in scripts become `secrets`."""
        try:
            secrets, moves = move_credentials(data := self.spec.to_data(), self.secrets)
            spec = checked_spec(data) if data["secrets"] else self.spec
        except Invalid as error:
            raise Refused(map(locate, error.faults)) from None
        warnings = (*self.warnings, *(str(locate(move)) for move in moves))
        return JobFile(self.format, spec, tuple(masked(text, secrets.values()) for text in warnings), secrets)


@dataclass(frozen=True)
class Place:
    """A key or a flag, as the user's file names it."""

    name: str | None = None
    line: int | None = None


class Reading:
    def __init__(self, filename: str, supplied: Supplied) -> None:
        self.filename, self.supplied = filename, supplied
        self.data: dict[str, Any] = {}  # as in job.yaml: sizes and durations are text with a unit
        self._places: dict[KeyPath, Place] = {}
        self._warnings: list[Problem] = []
        self._errors: list[Problem] = []
        self._secrets: dict[str, str] = {}
        self._gaps: dict[Place, dict[Gap, bool]] = defaultdict(dict)  # true if it stays in its text

    def set(self, path: str | KeyPath, value: object, place: Place | None = None) -> None:
        """Does nothing for None. If the spec refuses the value, the message names `place`."""
        *parents, last = keys = tuple(path.split(".")) if isinstance(path, str) else path
        if value is not None:
            section: Any = self.data
            for key in parents:
                section = section.setdefault(key, {})
            section[last] = value
            self._places[keys] = place or Place()

    def append(self, key: str, value: object, place: Place | None = None) -> None:
        items = self.data.setdefault(key, [])
        self._places[key, len(items)] = place or Place()
        items.append(value)

    def secret(self, name: str, value: str | None, place: Place | None = None) -> None:
        """Without a value, the project must have it."""
        self.data.get("env", {}).pop(name, None)
        self.append("secrets", name, place)
        place = place or Place()
        if not value or is_one_gap(value):
            if self._gaps.pop(place, None) or value:
                cure = f"Give the project the secret {excerpt(name)}, or use --var {excerpt(name)}=VALUE."
                self.warn(place, "The file has only a placeholder for this secret.", cure)
            value = self.supplied.variables.get(name)
        if value:
            self._secrets[name] = value

    def fill(self, text: str, place: Place) -> str | None:
        """With `--var` filled in. None, and the job unfinished, if a placeholder or a `$NAME` is left."""
        text, gaps = fill(text, self.supplied.variables)
        self._gaps[place] |= dict.fromkeys(gaps, False)
        return None if gaps else text

    def fill_script(self, text: str, place: Place) -> str:
        """Leaves a `$NAME` to the job. A placeholder makes it unfinished, unless the script is replaced."""
        text, gaps = fill(text, self.supplied.variables, script=True)
        self._gaps[place] |= dict.fromkeys(gaps, True)
        return text

    def wait_for(self, gap: Gap, place: Place) -> None:
        """Makes the job unfinished, unless the text that has the gap is replaced."""
        self._gaps[place][gap] = True

    def warn(self, place: Place, message: str, cure: str | None = None) -> None:
        """For what cannot be honoured."""
        self._warnings.append(self._problem(place, message, cure))

    def unfinished(self, place: Place, message: str, cure: str) -> None:
        """For what must be supplied before a launch."""
        self.warn(place, message, cure)
        entry = masked(str(Problem(message, place.name, cure)), self._secrets.values())
        self.append("unfinished", excerpt(entry, 400))

    def error(self, place: Place, message: str, cure: str | None = None) -> None:
        """For what would change the job's meaning. Reading goes on, so that all are told at once."""
        self._errors.append(self._problem(place, message, cure))

    def stop(self, place: Place, message: str, cure: str | None = None) -> NoReturn:
        self.error(place, message, cure)
        self._refuse()

    def choose(self, names: Sequence[str | None]) -> int:
        """Which of the file's jobs is meant."""
        choice = self.supplied.choice
        named = [index for index, name in enumerate(names) if name is not None and name == choice]
        numbered = [index for index in range(len(names)) if choice == str(index + 1)]
        if len(found := named or numbered) == 1 or (len(names) == 1 and not choice):
            return found[0] if found else 0
        listed = "; ".join(
            f"{number}: {excerpt(name or 'unnamed')}" for number, name in enumerate(names[:20], 1)
        )
        message = (
            f"No single job is called {excerpt(choice)!r}."
            if choice
            else f"The file holds {len(names)} jobs."
        )
        self.error(Place("choice"), message, f"Choose one by name or number, with --job: {listed}.")
        raise Refused(self._errors)

    def finish(self, format: str) -> JobFile:
        self.set("platform", format)
        self._settle_command()
        self._settle_gaps()
        try:
            spec = checked_spec(self.data)
        except Invalid as error:
            self._errors += map(self._located, error.faults)
        if self._errors:
            self._refuse()
        warnings = sorted(dict.fromkeys(self._warnings), key=lambda problem: problem.line or 0)
        file = JobFile(format, spec, tuple(map(str, warnings)), self._secrets)
        return file.with_credentials_moved(self._located)

    def _refuse(self) -> NoReturn:
        values = self._secrets.values()
        problems = (replace(problem, message=masked(problem.message, values)) for problem in self._errors)
        raise Refused(dict.fromkeys(problems)) from None

    def _settle_gaps(self) -> None:
        kept = json.dumps(self.data, ensure_ascii=False, default=str)
        left = (
            (place, gap)
            for place, gaps in self._gaps.items()
            for gap, stays in gaps.items()
            if not stays or gap.written in kept
        )
        for place, gap in islice(left, MAX_GAPS):
            self.unfinished(place, gap.message, gap.cure)

    def _settle_command(self) -> None:
        roles = self.data.get("roles", {}).values()
        if self.supplied.command:
            self.set("command", self.supplied.command, Place("command"))
            if all("command" in role for role in roles):
                for role in roles:
                    del role["command"]
        elif "command" not in self.data and not (roles and all("command" in role for role in roles)):
            self.set("command", NO_COMMAND)
            self.unfinished(Place("command"), LACKS_COMMAND.message, str(LACKS_COMMAND.cure))

    def _located(self, fault: Fault) -> Problem:
        above = (fault.path[:length] for length in range(len(fault.path), 0, -1))
        place = next((self._places[path] for path in above if path in self._places), Place())
        return self._problem(place, fault.message, fault.cure) if place.name else fault.problem(self.filename)

    def _problem(self, place: Place, message: str, cure: str | None) -> Problem:
        return Problem(message, place.name, cure, self.filename, place.line)

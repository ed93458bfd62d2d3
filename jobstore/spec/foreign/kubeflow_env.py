"""A container's variables, with what the ConfigMaps and Secrets beside the job give them."""

import base64
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from jobstore.spec.credentials import is_credential, names_a_credential
from jobstore.spec.faults import excerpt, invalid
from jobstore.spec.foreign.keys import Key
from jobstore.spec.foreign.kubeflow_commands import Late, Text, expanded, plain
from jobstore.spec.foreign.placeholders import for_envsubst, is_one_gap
from jobstore.spec.foreign.reading import Place, Reading
from jobstore.spec.job import MAX_SPEC_BYTES
from jobstore.spec.scalars import as_text

_MAX_VARIABLES = 300
_IMAGES_OWN = re.compile(r"HOME|HOSTNAME|PWD|PATH|PYTHONPATH|LD_LIBRARY_PATH|LD_PRELOAD")
# runs/platforms/kubeflow.py sets these.
_POD_FIELDS = {
    "metadata.name": "RUNYARD_POD_NAME",
    **dict.fromkeys(
        ("metadata.labels['training.kubeflow.org/job-name']", "metadata.labels['job-name']"),
        "RUNYARD_POD_JOB",
    ),
    "status.podIP": "RUNYARD_POD_ADDRESS",
    **dict.fromkeys(
        (
            "metadata.labels['training.kubeflow.org/replica-index']",
            "metadata.labels['replica-index']",
        ),
        "RUNYARD_POD_INDEX",
    ),
    "metadata.labels['training.kubeflow.org/replica-type']": "RUNYARD_ROLE",
}


@dataclass
class Surroundings:
    """What a job's containers can refer to."""

    objects: Mapping[tuple[str | None, str | None], Key]  # by kind and name
    namespace: str
    operators_own: Collection[str]
    used: set[tuple[str | None, str | None]] = field(default_factory=set)

    def data_of(self, kind: str, name: str | None) -> dict[str, tuple[Key, bool]] | None:
        """Each value, and whether it is in base64. None if the object is not in the file."""
        if (found := self.objects.get((kind, name))) is None:
            return None
        self.used.add((kind, name))
        data = {key: (value, kind == "Secret") for key, value in found["data"].items()}
        return data | {key: (value, False) for key, value in found["stringData"].items()}


class Variables:
    def __init__(self, container: Key, around: Surroundings, reading: Reading) -> None:
        self._around, self._reading = around, reading
        self._place, self._room = container.place, MAX_SPEC_BYTES
        self.values: dict[str, tuple[Text, Place]] = {}
        self._known: dict[str, str] = {}
        self._late: set[str] = set()
        sources, entries = container["envFrom"].each(), container["env"].each()
        if len(sources) > 20 or len(entries) > _MAX_VARIABLES:
            reading.stop(container.place, "The container has too many variables.", "Keep at most 200.")
        for source in sources:
            self._read_all(source)
        for entry in entries:
            self._read(entry)
        self._late.update(around.operators_own)  # which it adds last, so only arguments can refer to them

    def expanded(self, text: str) -> Text:
        pieces = expanded(text, self._known, self._late)
        self._room -= sum(len(piece) for piece in pieces if isinstance(piece, str))
        if self._room < 0:
            self._reading.stop(self._place, "With each $(NAME) expanded, the container's text is too long.")
        return pieces

    def note_dollars(self, text: str, place: Place) -> None:
        """In a text that no shell reads. What the container has itself was not left for envsubst."""
        for gap in for_envsubst(text)[:20]:
            if gap.name in self._reading.supplied.variables:
                continue
            if gap.name in self._known or gap.name in self._late or _IMAGES_OWN.fullmatch(gap.name):
                message = f"No shell expands {excerpt(gap.written)}, so it is passed as it stands."
                self._reading.warn(place, message, f"To fill it in, use --var {excerpt(gap.name)}=VALUE.")
            else:
                self._reading.wait_for(gap, place)

    def _read(self, entry: Key) -> None:
        name, source = entry["name"].text(), entry["valueFrom"]
        if not name or not self._is_settable(name, entry):
            return
        if not source:
            value, place = entry["value"].script() or "", entry["value"].place
            if not names_a_credential(name):
                self.note_dollars(value, place)
            elif is_one_gap(value):
                self._make_secret(name, value, place)
                return
            self._set(name, self.expanded(value), place)
            return
        for kind, reference in ("Secret", source["secretKeyRef"]), ("ConfigMap", source["configMapKeyRef"]):
            if reference:
                data = self._around.data_of(kind, reference["name"].text()) or {}
                found, optional = data.get(reference["key"].text() or ""), reference["optional"].flag()
                if found or name in self._reading.supplied.variables or not optional:
                    self._take(name, kind, found, reference.place)
                else:
                    reference.warn(f"It is optional and not in the file, so {excerpt(name)} is not set.")
                return
        path = source["fieldRef"]["fieldPath"].read(as_text) or ""
        source.skip()
        if path in _POD_FIELDS:
            self._set(name, (Late(_POD_FIELDS[path]),), source.place)
        elif path == "metadata.namespace":
            self._set(name, (self._around.namespace,), source.place)
        else:
            self._ask(name, source.place, "Runyard has no such field")

    def _read_all(self, source: Key) -> None:
        kind = "Secret" if source["secretRef"] else "ConfigMap"
        reference, prefix = source["secretRef"] or source["configMapRef"], source["prefix"].text() or ""
        data, optional = self._around.data_of(kind, reference["name"].text()), reference["optional"].flag()
        if data is None:
            tell = self._reading.warn if optional else self._reading.unfinished
            cure = "Add it to the file after ---, or list its variables under env."
            tell(reference.place, f"The {kind} is not in the file, so its variables are unknown.", cure)
        elif len(data) > _MAX_VARIABLES:
            reference.error(f"The {kind} has too many variables.", "Keep at most 200.")
        else:
            for key, found in data.items():
                if self._is_settable(prefix + key, found[0]):
                    self._take(prefix + key, kind, found, reference.place)

    def _is_settable(self, name: str, key: Key) -> bool:
        if name in self._around.operators_own:
            key.warn(f"Runyard sets {name}, as the operator does.")
        elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            key.warn(f"A shell cannot pass on the variable {excerpt(name)}, so it is not set.")
        else:
            return True
        return False

    def _take(self, name: str, kind: str, found: tuple[Key, bool] | None, place: Place) -> None:
        value = found[0].read(_decoded if found[1] else as_text) or "" if found else None
        if kind == "Secret":
            if value is None and name not in self._reading.supplied.variables:
                self._reading.warn(place, f"It comes from the project's secret {excerpt(name)}.")
            self._make_secret(name, value, place)
        elif value is None:
            self._ask(name, place, "Its ConfigMap does not give it in this file")
        else:
            self._set(name, (value,), place)

    def _ask(self, name: str, place: Place, why: str) -> None:
        if name in self._reading.supplied.variables:
            self._set(name, (self._reading.supplied.variables[name],), place)
        else:
            self._late.add(name)
            message, cure = f"{why}, so {excerpt(name)} has no value.", f"Supply it with --var {name}=VALUE."
            self._reading.unfinished(place, message, cure)

    def _set(self, name: str, text: Text, place: Place) -> None:
        self.values[name] = text, place
        # A credential must not be copied into the variables that refer to it.
        if (value := plain(text)) is None or names_a_credential(name):
            self._known.pop(name, None)
            self._late.add(name)
        else:
            self._known[name] = value

    def _make_secret(self, name: str, value: str | None, place: Place) -> None:
        self._reading.secret(name, value, place)
        self.values.pop(name, None)
        self._known.pop(name, None)
        self._late.add(name)


def share(roles: Sequence[Variables], working: Sequence[Variables], reading: Reading) -> None:
    """Moves to the job the values on which the working roles agree, and every credential."""
    shared = {
        name: text
        for name, (text, _) in working[0].values.items()
        if all(name in role.values and role.values[name][0] == text for role in working)
    }
    credentials: dict[str, str] = {}
    for role in roles:
        for name, (text, place) in list(role.values.items()):
            if (value := plain(text)) is None:
                continue
            if shared.get(name) == text:
                reading.set(("env", name), value, place)
            elif not is_credential(name, value):
                continue
            elif credentials.setdefault(name, value) != value or name in shared:
                reading.error(place, "Roles cannot have different values of a secret.", "Use two names.")
            else:
                reading.warn(place, f"This credential moves to the project's secret {name}, for all roles.")
                reading.secret(name, value, place)
            del role.values[name]


def _decoded(value: object) -> str:
    try:
        return as_text(base64.b64decode("".join(as_text(value).split()), validate=True).decode())
    except ValueError:
        raise invalid("The value is not text in base64.", "Put plain text under stringData.") from None

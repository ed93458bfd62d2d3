"""Whose job file a text is, by its content alone."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Protocol

from accounts.errors import Refused
from jobstore.spec.faults import Fault
from jobstore.spec.foreign import fedml, kubeflow, ngc, oicm, skypilot, tione
from jobstore.spec.foreign.reading import JobFile, Reading
from jobstore.spec.job import JobSpec
from jobstore.spec.scalars import shown
from jobstore.spec.yaml_reader import read_documents


class Reader(Protocol):
    def recognises(self, data: Mapping[str, object]) -> bool: ...

    def read(self, text: str, reading: Reading) -> JobFile: ...


_READERS: tuple[Reader, ...] = (ngc, tione, kubeflow, fedml, skypilot, oicm)
_COMMON_KEYS = {"name", "description", "bootstrap", "image", "resources", "env", "secrets"}
# No other platform has one of these at the top, unless as a section that its user named.
_OUR_KEYS = JobSpec.model_fields.keys() - _COMMON_KEYS
_FEDML_KEYS = {"job", "server_job", "job_args", "computing"}
_OUR_COMMAND = re.compile(r"^(command|roles|platform) *:", re.MULTILINE)
_WRAPPERS = {
    r"(?=.*<<)(cat|kubectl|oc) ": "Keep only the manifest: remove this line and the one that ends it.",
    r"tccli +tione ": "Give the request as JSON, as tccli's --cli-input-json takes it.",
}


def reader_of(text: str, filename: str) -> Reader | None:
    """None for Runyard's own, and for what is nobody's: the native reader has the best advice."""
    script = ngc if ngc.recognises_script(text) else None
    try:
        documents = read_documents(text, filename)
    except Refused:
        if script and not _OUR_COMMAND.search(text):
            return script
        _refuse_a_wrapper(text, filename)
        raise
    for reader in _READERS:
        if any(reader.recognises(each.data) and not _is_native(each.data) for each in documents):
            return reader
    last = documents[-1]
    if last.data.keys() >= {"apiVersion", "kind"}:
        message = f"Runyard cannot read a Kubernetes object of the kind {shown(last.data['kind'])}."
        raise Refused(last.locate([Fault(message, "It reads TFJob, PyTorchJob and MPIJob.", ("kind",))]))
    # A line of a script can pass for a key and its value.
    return None if last.data.keys() & JobSpec.model_fields.keys() else script


def _refuse_a_wrapper(text: str, filename: str) -> None:
    """Guides show a job inside the command that submits it."""
    lines = ((number, line.strip()) for number, line in enumerate(text.split("\n"), 1))
    number, first = next((each for each in lines if each[1][:1] not in ("", "#")), (1, ""))
    for pattern, cure in _WRAPPERS.items():
        if re.match(pattern, first.removeprefix("$ ")):
            problem = Fault("This is a shell command, not a job file.", cure).problem(filename, number)
            raise Refused([problem]) from None


def _is_native(data: Mapping[str, object]) -> bool:
    """Even with a key that is wrong here and right elsewhere, such as `replicas` or `setup`."""
    if data.keys() & {"aceInstance", "dockerImageName", "ResourceConfigInfos", "kind"}:
        return False
    if data.keys() & _FEDML_KEYS:
        return bool(data.keys() & {"command", "roles"}) and not data.keys() & {"job", "workspace"}
    if "run" in data and "command" not in data and data.keys() & {"setup", "num_nodes", "workdir", "envs"}:
        return False
    if get_close_matches("command", [key[:20] for key in data], cutoff=0.8):
        return True
    if data.keys() & {"runtimeEnvYAML", "config_map"}:
        return False
    resources = data.get("resources")
    return bool(data.keys() & _OUR_KEYS) or (isinstance(resources, dict) and "gpu_type" in resources)

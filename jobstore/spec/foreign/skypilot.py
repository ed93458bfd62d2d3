"""A SkyPilot task."""

import re
from collections.abc import Mapping

from jobstore.spec.credentials import names_a_credential
from jobstore.spec.faults import excerpt
from jobstore.spec.foreign.keys import Key, root_of
from jobstore.spec.foreign.reading import JobFile, Place, Reading
from jobstore.spec.foreign.skypilot_files import read_files
from jobstore.spec.foreign.skypilot_resources import read_resources
from jobstore.spec.foreign.yaml_1_1 import typed
from jobstore.spec.scalars import Unquoted
from jobstore.spec.yaml_reader import Document, read_documents

_TASK_KEYS = {"run", "setup", "num_nodes", "workdir", "file_mounts", "envs", "service", "pool"}
_RESOURCE_KEYS = {"accelerators", "any_of", "ordered", "infra", "cloud", "image_id", "use_spot", "disk_size"}
_PREINSTALLED = re.compile(r"^[ \t]*(conda|uv) ", re.MULTILINE)
_PIPELINE_KEYS = {"name", "execution", "primary_tasks", "termination_delay"}


def recognises(data: Mapping[str, object]) -> bool:
    resources = data.get("resources")
    return bool(
        data.keys() & _TASK_KEYS or (isinstance(resources, dict) and resources.keys() & _RESOURCE_KEYS)
    )


def read(text: str, reading: Reading) -> JobFile:
    root = root_of(_chosen_task(read_documents(text, reading.filename), reading), reading)
    for key in filter(None, (root["service"], root["pool"])):
        message = f"This is a {key.path[0]}, which stays up, and Runyard runs jobs that end."
        reading.stop(key.place, message, f"To run its commands once, remove {key.path[0]}.")
    reading.set("name", root["name"].text() or None, root["name"].place)
    nodes = root["num_nodes"].integer()
    reading.set("nodes", nodes, root["num_nodes"].place)
    read_resources(root["resources"], nodes or 1, reading)
    _read_envs(root["envs"], reading)
    for secrets in (root["secrets"], root["managed_secrets"]):
        _read_secrets(secrets, reading)
    steps = [f"{step} || exit" for step in read_files(root, reading)]
    setup, run = root["setup"], root["run"]
    bootstrap = "\n".join(filter(None, [*steps, setup.script()]))
    reading.set("bootstrap", bootstrap if bootstrap.strip() else None, setup.place)
    command = run.script() or ""
    reading.set("command", command if command.strip() else None, run.place)
    for key, script in ((setup, bootstrap), (run, command)):
        if (tool := _PREINSTALLED.search(script)) and "image" not in reading.data:
            key.warn(
                f"This calls {tool[1]}, which SkyPilot's machines have and the python environment lacks.",
                "Install it first, or name an image that has it in resources.image_id.",
            )
    root.warn_of_the_rest()
    return reading.finish("skypilot")


def _chosen_task(documents: list[Document], reading: Reading) -> Document:
    """A pipeline's first document may only name it."""
    if len(documents) > 1 and documents[0].data.keys() <= _PIPELINE_KEYS:
        header, *documents = documents
        for name in header.data:
            reading.warn(Place(name, header.line_of((name,))), "Runyard has no pipelines or job groups.")
    names = [document.data.get("name") for document in documents]
    spelt = [name.text if isinstance(name, Unquoted) else name for name in names]
    task = documents[reading.choose([name if isinstance(name, str) else None for name in spelt])]
    if len(documents) > 1:
        message = f"Only this task of the {len(documents)} runs."
        reading.warn(Place("name", task.line_of(("name",))), message, "Launch the others with --job.")
    return task


def _read_envs(envs: Key, reading: Reading) -> None:
    for name, key in envs.items():
        if name in reading.supplied.variables:  # as with sky's --env
            key.skip()
            reading.set(("env", name), reading.supplied.variables[name], key.place)
        elif key:
            value = typed(key.value)
            if not isinstance(value, str):
                key.skip()
            reading.set(("env", name), key.text() if isinstance(value, str) else str(value), key.place)
        elif names_a_credential(name):
            reading.secret(name, None, key.place)
            key.warn("This has no value, so it is taken from the project's secrets.")
        else:
            reading.unfinished(
                key.place, "This has no value.", f"Supply it with --var {excerpt(name)}=VALUE."
            )
        _warn_of_registry_login(name, key)


def _read_secrets(secrets: Key, reading: Reading) -> None:
    if isinstance(secrets.value, dict):
        found = [(name, key.text(), key) for name, key in secrets.items()]
    else:
        found = []
        for key in secrets.each():
            if isinstance(key.value, dict):  # NAME: {mount_path: …}
                found += [(name, None, key) for name, _ in key.items()]
            elif name := key.text():
                found.append((name, None, key))
    for name, value, key in found:
        # A secret that SkyPilot's server keeps is written secrets:NAME, or secrets:workspace.NAME.
        reading.secret(re.sub(r"^(secrets:)?(\w+\.)?", "", name), value, key.place)
        _warn_of_registry_login(name, key)


def _warn_of_registry_login(name: str, key: Key) -> None:
    if name in ("SKYPILOT_DOCKER_USERNAME", "SKYPILOT_DOCKER_PASSWORD", "SKYPILOT_DOCKER_SERVER"):
        key.warn("Runyard does not sign in to a registry for a job.", "Give the cluster the login.")

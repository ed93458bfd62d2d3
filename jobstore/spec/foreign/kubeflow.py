"""The reader of Kubeflow's TFJob, PyTorchJob and MPIJob."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from jobstore.spec.faults import excerpt
from jobstore.spec.foreign.keys import Key, root_of
from jobstore.spec.foreign.kubeflow_commands import Text, word
from jobstore.spec.foreign.kubeflow_env import Surroundings, Variables, share
from jobstore.spec.foreign.kubeflow_pods import Pod, mounts_of, read_pod
from jobstore.spec.foreign.kubeflow_policy import read_mpi, read_pytorch, read_run_policy, read_tensorflow
from jobstore.spec.foreign.reading import JobFile, Reading
from jobstore.spec.scalars import as_text, resolved
from jobstore.spec.yaml_reader import read_documents


@dataclass(frozen=True)
class _Kind:
    specs: str
    roles: tuple[str, ...]
    container: str | None
    framework: str


_KINDS = {
    "TFJob": _Kind(
        "tfReplicaSpecs", ("chief", "master", "worker", "ps", "evaluator"), "tensorflow", "tensorflow"
    ),
    "PyTorchJob": _Kind("pytorchReplicaSpecs", ("master", "worker"), "pytorch", "pytorch"),
    "MPIJob": _Kind("mpiReplicaSpecs", ("launcher", "worker"), None, "mpi"),
}
_KINDS["TfJob"] = _KINDS["TFJob"]  # its first spelling
_LEADERS = ("chief", "master", "launcher")
_FROM_A_MASTER = ("MASTER_ADDR", "MASTER_PORT", "RANK", "WORLD_SIZE")
_CLUSTERS_OWN = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")
_IDLE = "sleep infinity"
_PODS_OWN = re.compile(r"/etc/mpi/\w+|(?<![\w-])[a-z][\w-]{0,60}-(master|chief|worker)-0(?![\w-])")
_SHELL = re.compile(r"(.*/)?(ba|z|da|a)?sh")


@dataclass
class _Role:
    name: str
    key: Key
    replicas: int
    pod: Pod
    restart: Key


def recognises(data: Mapping[str, object]) -> bool:
    items = data.get("items") if str(resolved(data.get("kind"))).endswith("List") else [data]
    return isinstance(items, list) and any(
        isinstance(item, Mapping) and str(resolved(item.get("kind"))) in _KINDS for item in items
    )


def read(text: str, reading: Reading) -> JobFile:
    objects: list[tuple[str | None, str | None, Key]] = []
    for document in read_documents(text, reading.filename):
        root = root_of(document, reading)
        for item in root["items"].each() if (root["kind"].read(as_text) or "").endswith("List") else [root]:
            metadata = item["metadata"]
            name = (metadata["name"] or metadata["generateName"]).read(as_text)
            objects.append((item["kind"].read(as_text), name, item))
    jobs = [(kind, name, item) for kind, name, item in objects if kind in _KINDS]
    if not jobs:
        reading.stop(root["kind"].place, "The file holds no TFJob, PyTorchJob or MPIJob.")
    kind, _, job = jobs[reading.choose([name for _, name, _ in jobs])]
    around = Surroundings(
        {(kind, name): item for kind, name, item in objects}, _read_metadata(job, reading), ()
    )
    _read_job(kind, job, around, reading)
    for other, name, item in objects:
        if other not in _KINDS and (other, name) not in around.used:
            message = f"The {excerpt(other or 'object')} {excerpt(name or 'without a name')} is not created."
            reading.warn(item["kind"].place, message)
    job.warn_of_the_rest()
    return reading.finish(kind.lower())


def _read_metadata(job: Key, reading: Reading) -> str:
    """Gives the namespace."""
    metadata = job["metadata"]
    labels, notes = metadata["labels"], metadata["annotations"]
    for key in job["apiVersion"], job["status"], *(metadata[name] for name in _CLUSTERS_OWN):
        key.skip()
    notes["kubectl.kubernetes.io/last-applied-configuration"].skip()
    name = metadata["name"] or metadata["generateName"]
    reading.set("name", (name.text() or "").rstrip("-") or None, name.place)
    reading.set("description", notes["baize.io/description"].read(as_text), notes.place)
    reading.data["code"] = None
    for label, value in labels.items():
        if label == "jobs.baize.io/training-mode":  # the roles tell it
            value.skip()
        elif label == "kueue.x-k8s.io/queue-name":
            value.warn("Runyard has no such queue.", "Choose a resource group with --group.")
        elif (
            len(tag := f"{label}={value.read(as_text) or ''}") > 50 or len(reading.data.get("tags", ())) > 31
        ):
            value.warn("The label does not fit in the job's tags.")
        elif tag := reading.fill_script(tag, value.place):
            reading.append("tags", tag, value.place)
    namespace = metadata["namespace"]
    if namespace:
        namespace.warn("Runyard chooses the namespace.")
    return reading.fill_script(namespace.read(as_text) or "default", namespace.place)


def _read_job(kind: str, job: Key, around: Surroundings, reading: Reading) -> None:
    spec = job["spec"]
    is_new_mpi = kind == "MPIJob" and "/v2" in (job["apiVersion"].read(as_text) or "")
    roles = _roles(kind, spec, reading, default_workers=0 if is_new_mpi else 1)
    counts = {role.name: role.replicas for role in roles}
    several = sum(counts.values()) > 1
    if several or kind == "PyTorchJob":
        reading.set("framework", _KINDS[kind].framework)
    if kind == "PyTorchJob":
        own = read_pytorch(spec, counts, reading)
        if "master" in counts:
            own += [*_FROM_A_MASTER, "PET_MASTER_ADDR", "PET_MASTER_PORT", "PET_NODE_RANK"]
        around.operators_own = own
    elif kind == "MPIJob":
        read_mpi(spec, reading)
    elif several:
        read_tensorflow(spec, reading)
        around.operators_own = ["TF_CONFIG"]
    # The operator's default is OnFailure for these, and Never for the rest.
    restarts = kind == "PyTorchJob" or is_new_mpi
    read_run_policy(spec, [role.restart for role in roles], restarts, reading)
    main = next((role for name in (*_LEADERS, "worker") for role in roles if role.name == name), roles[0])
    _read_image(main, roles, reading)
    commands = _commands(roles, around, reading, idle_workers=kind == "MPIJob")
    reading.set("command", commands[main.name], main.pod.container["command"].place)
    mounts: dict[object, dict[str, object]] = {}
    for role in roles:
        for mount, place in mounts_of(role.pod, reading):
            if mount["path"] not in mounts:
                reading.append("mounts", mounts.setdefault(mount["path"], mount), place)
            elif mounts[mount["path"]] != mount:
                reading.unfinished(place, "Another role mounts this path differently.", "Keep one mount.")
        resources = role.pod.resources or None
        if list(counts) == ["worker"]:
            reading.set("nodes", role.replicas, role.key["replicas"].place)
            reading.set("resources", resources, role.pod.container["resources"].place)
            continue
        reading.set(("roles", role.name, "replicas"), role.replicas, role.key["replicas"].place)
        reading.set(("roles", role.name, "resources"), resources, role.pod.container["resources"].place)
        if commands[role.name] != commands[main.name]:
            reading.set(("roles", role.name, "command"), commands[role.name], role.pod.container.place)


def _roles(kind: str, spec: Key, reading: Reading, *, default_workers: int) -> list[_Role]:
    """The leader comes first, as the replica of rank 0."""
    known = _KINDS[kind]
    if kind == "MPIJob" and spec["template"]:
        return _roles_of_one_template(spec, reading)
    given = spec[known.specs].items()
    for old in spec["replicaSpecs"].each():
        given.append(((old["tfReplicaType"] or old["replicaType"]).text() or "master", old))
        old["tfPort"].skip()
        old["masterPort"].skip()
    roles: dict[str, _Role] = {}
    for written, key in (each for each in given if each[1]):
        if (name := written.lower()) not in known.roles or name in roles:
            cure = f"Give each of these at most once: {', '.join(known.roles)}."
            key.error(f"A {kind} cannot have this role.", cure)
            continue
        replicas = default_workers if name == "worker" and not key["replicas"] else key["replicas"].integer()
        if replicas == 0:
            key.warn("The role has no replicas, so it is left out.")
            continue
        if name in _LEADERS and (replicas or 1) > 1:
            key["replicas"].error(f"A {kind} has one {name} at most.")
        template = key["template"]
        if name == "ps" and not template:  # the first TFJob had a default server
            pod = Pod(template, template)
        else:
            pod = read_pod(template, known.container, reading)
        pod.spec["restartPolicy"].skip()  # the role's own replaces it
        restart = key["restartPolicy"] or pod.spec["restartPolicy"]
        roles[name] = _Role(name, key, replicas or 1, pod, restart)
    if not roles:
        reading.stop(spec[known.specs].place, "The job has no replicas.", "Give it a role, such as Worker.")
    return sorted(roles.values(), key=lambda role: role.name not in _LEADERS)


def _roles_of_one_template(spec: Key, reading: Reading) -> list[_Role]:
    """The first MPIJob: a launcher that reserves nothing, and workers by count or by GPUs."""
    pod = read_pod(spec["template"], None, reading)
    replicas = spec["replicas"].integer() or 1
    if total := (spec["gpus"] or spec["processingUnits"]).integer():
        per_node = spec["gpusPerNode"] or spec["processingUnitsPerNode"]
        each = min(total, max(1, per_node.integer() or 8))
        if total % each:
            spec["gpus"].error(f"{total} GPUs do not fill nodes of {each}.")
        resource = "cpus" if spec["processingResourceType"].text() == "cpu" else "gpus"
        replicas, pod.resources[resource] = total // each, each
    restart = pod.spec["restartPolicy"]
    launcher = _Role("launcher", spec, 1, Pod(pod.spec, pod.container), restart)
    return [launcher, _Role("worker", spec, replicas, pod, restart)]


def _read_image(main: _Role, roles: list[_Role], reading: Reading) -> None:
    key = main.pod.container["image"]
    reading.set("image", image := key.text(), key.place)
    if not key:
        reading.unfinished(key.place, "The container has no image.", "Name one.")
    for role in roles:
        if (other := role.pod.container["image"]).text() not in (image, None) and image:
            message = f"A job has one image, so this role would run {excerpt(image, 120)}."
            reading.unfinished(other.place, message, "Give every role the same image.")


def _commands(
    roles: list[_Role], around: Surroundings, reading: Reading, *, idle_workers: bool
) -> dict[str, str | None]:
    """Variables that the roles share go to `env`. A role's command exports its others."""
    variables = {role.name: Variables(role.pod.container, around, reading) for role in roles}
    working = roles[:1] if idle_workers else roles
    share(list(variables.values()), [variables[role.name] for role in working], reading)
    lines = {
        role.name: " ".join(map(word, _arguments(role.pod.container, variables[role.name], reading)))
        for role in working
    }
    if supplied := reading.supplied.command:
        # It stands for the arguments alone, so that workingDir and each role's variables still hold.
        lines = dict.fromkeys(lines, supplied)
        reading.supplied = replace(reading.supplied, command=None)
    commands: dict[str, str | None] = {}
    for role in roles:
        container = role.pod.container
        steps = [f"export {name}={word(text)}" for name, (text, _) in variables[role.name].values.items()]
        if folder := container["workingDir"].text():
            steps.append(f"mkdir -p {word((folder,))} && cd {word((folder,))} || exit")
        if role.name not in lines and role.key is not roles[0].key:
            for key in (key for key in (container["command"], container["args"]) if key.each()):
                key.warn("An MPI worker only waits for the launcher.")
        line = lines.get(role.name, _IDLE)
        commands[role.name] = "\n".join([*steps, line]) if line else None
        if not line and any(lines.values()):
            message = "The role runs its image's entrypoint, which Runyard does not start."
            reading.unfinished(container["command"].place, message, "Write its command.")
        texts = [line, *steps, *reading.data.get("env", {}).values()]
        if found := _PODS_OWN.search("\n".join(texts)):
            message = f"Here there is no host or file {excerpt(found[0])}."
            reading.warn(container.place, message, "Use the variables that the operator sets.")
    return commands


def _arguments(container: Key, variables: Variables, reading: Reading) -> list[Text]:
    command, args = container["command"], container["args"]
    keys = [*command.each(), *args.each()]
    written = [key.script() or "" for key in keys]
    if written and reading.supplied.command and not command.each():
        reading.warn(args.place, "--command replaces these too.")
    if not written or reading.supplied.command:
        return []
    if not command.each():
        if re.match(r"-|\S*=|\S*\.(py|ya?ml|json)$", written[0]):
            message = "They are for the image's entrypoint, which Runyard does not start."
            reading.unfinished(args.place, message, "Supply the whole command with --command.")
        else:
            reading.warn(args.place, "They run as the command, without the image's entrypoint.")
    if len(written) == 2 and _SHELL.fullmatch(written[0]) and re.match(r"[\w./-]+ \S", written[1]):
        reading.warn(
            keys[1].place, f"{excerpt(written[0])} would take this for a file's name, so -c is added."
        )
        written.insert(1, "-c")
    elif not any(map(_SHELL.fullmatch, written)):
        for key, text in zip(keys, written, strict=True):
            variables.note_dollars(text, key.place)
    return [variables.expanded(text) for text in written]

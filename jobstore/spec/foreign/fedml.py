"""FedML's job.yaml."""

import math
import posixpath
import shlex
from collections.abc import Mapping
from decimal import Decimal

from jobstore.spec.faults import suggestion
from jobstore.spec.foreign.fedml_config import CONFIG_PATH, read_overlay
from jobstore.spec.foreign.keys import Key, root_of
from jobstore.spec.foreign.placeholders import is_one_gap
from jobstore.spec.foreign.reading import JobFile, Place, Reading
from jobstore.spec.scalars import as_decimal, as_text, shown
from jobstore.spec.yaml_reader import read_documents

SERVER_ROLE = "server"
GPUS_PER_NODE = 8
_MAX_SECTIONS = 200

# Every other top-level key is the job's own configuration.
_PLATFORM_KEYS = (
    *("workspace", "job", "bootstrap", "server_job", "computing", "fedml_env", "job_name", "job_args"),
    *("job_type", "task_type", "job_subtype", "framework_type", "serving_args", "expert_mode"),
    *("docker", "containerize", "image_pull_policy", "run_api_key"),
)
_MODEL_CARD_KEYS = ("entry_point", "inference_image_name", "endpoint_api_type", "readiness_probe")
_PLAIN_SUBTYPES = (
    *("general_training", "generate_training", "single_machine_training", "cluster_distributed_training"),
    *("cross_silo", "simulation"),
)


def recognises(data: Mapping[str, object]) -> bool:
    if "workspace" in data and data.keys() & {"bootstrap", "job_type", "task_type", *_MODEL_CARD_KEYS}:
        return True
    return bool(data.keys() & {"job", "server_job", "job_args", "computing", "expert_mode"})


def read(text: str, reading: Reading) -> JobFile:
    document, *others = read_documents(text, reading.filename)
    if others:
        message = 'The file holds several YAML documents, divided by "---".'
        reading.stop(Place(None, others[0].line_of(())), message, "Keep one in each file.")
    root = root_of(document, reading)
    federated = _job_type(root, reading) == "federate"
    reading.set("name", root["job_name"].text() or None, root["job_name"].place)
    _read_commands(root, reading)
    nodes = _read_computing(root["computing"], reading)
    _read_roles(root["server_job"], nodes, reading, federated=federated)
    _read_runtime(root, reading)
    _read_platform_settings(root, reading)
    sections = {name: key for name, key in root.items() if name not in _PLATFORM_KEYS}
    if len(sections) > _MAX_SECTIONS:
        message = f"The file has more than {_MAX_SECTIONS} sections of configuration."
        reading.stop(Place(), message, f"Move them into the code's {CONFIG_PATH}.")
    for name, key in sections.items():
        if not isinstance(key.value, dict) or "comput" in name:
            cure = suggestion(name, _PLATFORM_KEYS, "")
            key.warn("FedML has no such setting, so it only joins the job's configuration.", cure or None)
    read_overlay(sections, reading)
    root.warn_of_the_rest()
    return reading.finish("fedml")


def _job_type(root: Key, reading: Reading) -> str:
    older, newer = root["task_type"], root["job_type"]
    given = [(key, kind.strip().lower()) for key in (older, newer) if (kind := key.text())]
    for key, kind in given:
        if kind not in ("train", "federate"):
            message = f"Runyard runs training jobs, and this is a {shown(kind)} job."
            reading.stop(key.place, message, "Only train and federate jobs can be read.")
    if len({kind for _, kind in given}) > 1:
        newer.warn("It differs from task_type, which FedML's client prefers.", "Keep one.")
    for key in (root[name] for name in _MODEL_CARD_KEYS if root[name] and not given):
        message = "This is a model card for serving, and Runyard runs training jobs."
        reading.stop(key.place, message, "If it does train, add job_type: train.")
    subtype = root["job_subtype"]
    if (word := subtype.text()) and word not in _PLAIN_SUBTYPES:
        subtype.warn(f"Runyard does nothing special for {shown(word)}: all replicas run in one group.")
    return given[0][1] if given else "train"


def _script(key: Key) -> str | None:
    if isinstance(key.value, dict):
        if key["run_on_windows"]:
            key["run_on_windows"].warn("Replicas do not run Windows.", "Only run_on_posix is used.")
        key = key["run_on_posix"]
    script = key.script()
    return script if script and script.strip() else None


def _read_commands(root: Key, reading: Reading) -> None:
    workspace, job, bootstrap = root["workspace"], root["job"], root["bootstrap"]
    if expert := root["expert_mode"]:
        for key in filter(None, (job, bootstrap)):
            key.warn("expert_mode replaces this.")
        if expert["executable_file_folder"]:
            workspace = expert["executable_file_folder"]
        job, bootstrap = expert, expert["bootstrap"]
    folder = (workspace.text() or "").strip().replace("\\", "/")
    reading.data["code"] = None
    reading.set("code", folder or None, workspace.place)
    reading.set("command", _expert_command(expert, folder) if expert else _script(job), job.place)
    arguments = root["environment_args"]
    if isinstance(arguments.value, dict) and (path := arguments["bootstrap"].text()):
        if bootstrap:
            bootstrap.warn("As on FedML, the script in environment_args.bootstrap runs instead of this.")
        reading.set("bootstrap", f"bash {shlex.quote(path)}", arguments["bootstrap"].place)
    else:
        reading.set("bootstrap", _script(bootstrap), bootstrap.place)


def _expert_command(expert: Key, code: str) -> str | None:
    program = expert["executable_file"].text()
    config, folder = expert["executable_conf_file"].text(), expert["executable_conf_file_folder"]
    if config and (path := folder.text()):
        # Both folders are given from the job file, and the command starts in the code.
        inside, path = posixpath.normpath(code) + "/", posixpath.normpath(posixpath.join(path, config))
        if not (inside == "./" or path.startswith(inside)):
            folder.warn("This is outside the code, so it is not sent.", "Move it into the code's folder.")
        config = path.removeprefix(inside)
    words = (
        expert["executable_interpreter"].script() or (program and "bash"),
        program and shlex.quote(program),
        expert["executable_conf_option"].script(),
        config and shlex.quote(config),
        expert["executable_args"].script(),
    )
    return " ".join(filter(None, words)).strip() or None


def _read_computing(computing: Key, reading: Reading) -> int:
    """Returns the number of nodes, which the file does not give."""
    count, model, device = (computing[name] for name in ("minimum_num_gpus", "resource_type", "device_type"))
    gpus, gpu_type = count.integer() or 0, (model.text() or "").strip()
    if (kind := (device.text() or "gpu").lower()) == "cpu":
        for key in [key for key, asked in ((count, gpus), (model, gpu_type)) if asked]:
            key.warn("device_type is CPU, so no GPU is reserved.")
        gpus, gpu_type = 0, ""
    elif kind not in ("gpu", "hybrid"):
        device.warn("This is none of GPU, CPU and hybrid, so it is taken as GPU.")
    nodes = max(1, math.ceil(gpus / GPUS_PER_NODE))
    each = math.ceil(gpus / nodes)
    if nodes > 1:
        cure = "For another split, convert the file and change nodes and resources.gpus."
        count.warn(f"The job gets {nodes} nodes with {each} GPUs each.", cure)
    if gpu_type and not count:
        model.warn("No GPU is reserved.", "Add minimum_num_gpus.")
    reading.set("resources.gpus", each or None, count.place)
    reading.set("resources.gpu_type", gpu_type or None, model.place)
    cap = computing["maximum_cost_per_hour"]
    if dollars := cap.read(_dollars):  # $0 is FedML's default, and means no cap
        reading.set("max_price_per_hour", str(dollars), cap.place)
        if gpus > 1:
            cap.warn("This is taken as the cap for the whole job, not for each GPU or machine.")
    if (clouds := computing["allow_cross_cloud_resources"]).flag():
        clouds.warn("All replicas run in one group.")
    return nodes


def _dollars(value: object) -> Decimal:
    text = as_text(value).strip()
    return as_decimal(text if is_one_gap(text) else text.strip("$"), "a price such as $2.40")


def _read_roles(server: Key, nodes: int, reading: Reading, *, federated: bool) -> None:
    has_clients = "command" in reading.data
    if server and has_clients and not federated:
        server.warn("Only a federate job has a server, so this does not run.")
    elif command := _script(server):
        if not has_clients:
            reading.set("command", command, server.place)
            reading.set("roles", {SERVER_ROLE: {}}, server.place)
            return
        roles = {"worker": {"replicas": nodes}, SERVER_ROLE: {"command": command, "resources": {}}}
        reading.set("roles", roles, server.place)
        server.warn(
            f"The file does not say how many clients there are, so job runs on {nodes} beside the server.",
            "For more, convert the file and change roles.worker.replicas.",
        )
        return
    reading.set("nodes", nodes, Place("computing.minimum_num_gpus"))


def _read_runtime(root: Key, reading: Reading) -> None:
    docker, framework = root["docker"], root["framework_type"]
    if root["containerize"].flag() is False and docker:
        docker["image"].warn("containerize is false, so the image is not used.")
    elif image := (docker["image"].text() or "").strip():
        host = (docker["registry"].text() or "").split("://")[-1].strip("/")
        first, slash, _ = image.partition("/")
        if host and not (slash and ("." in first or ":" in first or first == host)):
            image = f"{host}/{image}"
        reading.set("image", image, docker["image"].place)
    for key in filter(None, (docker["username"], docker["password"])):
        key.warn("Runyard does not sign in to a registry for a job.", "Give the cluster the login.")
    if (password := docker["password"].read(as_text)) and not is_one_gap(password):
        reading.secret("FEDML_DOCKER_PASSWORD", password, docker["password"].place)
    for key in docker["ports"].each():
        if port := key.integer():
            reading.append("ports", port, key.place)
    if (kind := (framework.text() or "general").lower()) != "general" and "image" not in reading.data:
        if kind in ("pytorch", "deepspeed", "fedml"):
            reading.set("environment", "pytorch")
        if kind != "pytorch":
            framework.warn(f"The job's environment lacks {shown(kind)}.", "Install it in bootstrap.")


def _read_platform_settings(root: Key, reading: Reading) -> None:
    if api_key := root["run_api_key"].read(as_text):
        reading.secret("FEDML_RUN_API_KEY", root["run_api_key"].text() or api_key, root["run_api_key"].place)
    for name in ("project_name", "federate_project_name"):
        if key := root["fedml_env"][name]:
            key.warn("A job file does not choose the project.", "Use --project.")
    if stored := root["job_args"]:
        stored.warn("This names a job that is stored on FedML, which Runyard cannot fetch.")

"""OICM+'s config.yaml, in its PyTorch, TensorFlow and Ray shapes."""

import re
import shlex
from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from accounts.errors import Refused
from jobstore.spec.foreign.keys import Key, root_of
from jobstore.spec.foreign.oicm_script import read_script
from jobstore.spec.foreign.placeholders import is_one_gap
from jobstore.spec.foreign.reading import JobFile, Place, Reading
from jobstore.spec.foreign.yaml_1_1 import has_content
from jobstore.spec.runtime import PipRequirement
from jobstore.spec.scalars import as_text
from jobstore.spec.yaml_reader import read_documents

_REQUIREMENTS: TypeAdapter[list[str]] = TypeAdapter(list[PipRequirement])


def recognises(data: Mapping[str, object]) -> bool:
    if "runtimeEnvYAML" in data:
        return True
    resources = data.get("resources")
    if not isinstance(resources, dict) or "command" in data:
        return False
    own_keys = {"replicas", "config_map", "dependencies", "shared_volume", "min_available"}
    return bool(data.keys() & own_keys or resources.keys() & {"gpu", "cpu"})


def read(text: str, reading: Reading) -> JobFile:
    document, *others = read_documents(text, reading.filename)
    if others:
        message = 'The file holds several YAML documents, divided by "---".'
        reading.stop(Place(None, others[0].line_of(())), message, "Keep one in each file.")
    root = root_of(document, reading)
    replicas = root["replicas"].integer()
    reading.set("nodes", replicas, root["replicas"].place)
    replicas = replicas or 1
    if (root["min_available"].integer() or replicas) != replicas:
        root["min_available"].warn(f"The run starts only when all {replicas} replicas fit.")
    _read_resources(root["resources"], reading)
    _read_image(root["image"], reading)
    ray = _runtime_environment(root["runtimeEnvYAML"])
    _read_packages([*root["dependencies"].each(), *_ray_packages(ray["pip"])], reading)
    for variables in (ray["env_vars"], root["config_map"], root["env"]):
        _read_variables(variables, reading)
    for name, key in root["secrets"].items():
        reading.secret(name, key.text(), key.place)
    _read_shared_volume(root["shared_volume"], replicas, reading)
    read_script(reading, replicas, ray_shaped="runtimeEnvYAML" in document.data)
    ray.warn_of_the_rest()
    root.warn_of_the_rest()
    return reading.finish("oicm")


def _read_resources(resources: Key, reading: Reading) -> None:
    cpu, memory, gpu = resources["cpu"], resources["memory"], resources["gpu"]
    cores = cpu.text()
    if thousandths := re.fullmatch(r"([0-9]{1,9})m", cores or ""):
        cores = str(int(thousandths[1]) / 1000)
    reading.set("resources.cpus", cores, cpu.place)
    if size := (memory.text() or "").strip():
        reading.set("resources.memory", f"{size}G" if size[-1].isdigit() else size, memory.place)
    count, model = gpu["accelerator_count"], gpu["accelerator"]
    if model and not count:
        model.warn("accelerator_count is not given, so each replica gets one.")
    reading.set("resources.gpus", count.number() if count else 1 if model else None, count.place)
    reading.set("resources.gpu_type", model.text() or None, model.place)
    if storage := resources["storage"]:
        storage.warn("Disk space is not reserved: a replica uses what its node has.")


def _read_image(image: Key, reading: Reading) -> None:
    if not isinstance(image.value, dict):
        reading.set("image", image.text() or None, image.place)
        return
    registry, name, tag = (image[part].text() for part in ("registry", "name", "tag"))
    if name:
        host = (registry or "").split("://")[-1].strip("/")
        path = name if not host or name.startswith(f"{host}/") else f"{host}/{name}"
        reading.set("image", f"{path}:{tag}" if tag else path, image.place)
    elif not image["name"] and (registry or tag):
        image["name"].error("The image has no name.", "Add one, or remove image.")
    for key in filter(None, (image["username"], image["password"])):
        key.warn("Runyard does not sign in to a registry for a job.", "Give the cluster the login.")
    if (password := image["password"].read(as_text)) and not is_one_gap(password):
        reading.secret("OICM_IMAGE_PASSWORD", password, image["password"].place)


def _runtime_environment(key: Key) -> Key:
    """Ray's settings are YAML inside a string. The key is given their value in its place."""
    if isinstance(key.value, str):
        text, key.value = key.value, None
        try:
            if has_content(text):
                key.value = read_documents(text, "")[0].data
        except Refused as refusal:
            for problem in refusal.problems:
                key.error(f"In line {problem.line} of this text: {problem.message}", problem.cure)
    return key


def _ray_packages(pip: Key) -> list[Key]:
    return (pip["packages"] if isinstance(pip.value, dict) else pip).each()


def _read_packages(keys: list[Key], reading: Reading) -> None:
    lines = [(key, line.strip()) for key in keys if (line := key.script()) and line.strip()]
    lines = [(key, f"-r {line}" if re.fullmatch(r"\S+\.txt", line) else line) for key, line in lines]
    try:
        _REQUIREMENTS.validate_python([line for _, line in lines])
    except ValidationError:
        # An option such as --index-url bears on the others too, so pip gets them all at once.
        words = [word for _, line in lines for word in _pip_words(line)]
        reading.set("bootstrap", shlex.join(["python", "-m", "pip", "install", *words]), lines[0][0].place)
    else:
        for key, line in lines:
            reading.append("pip", line, key.place)


def _pip_words(line: str) -> list[str]:
    requirement, dash, options = f" {line}".partition(" -")
    return [word for word in (requirement.strip(), *f"{dash}{options}".split()) if word]


def _read_variables(variables: Key, reading: Reading) -> None:
    for name, key in variables.items():
        value = key.text() if key else reading.supplied.variables.get(name)
        reading.set(("env", name), value, key.place)
        if not key and value is None:
            key.warn("This has no value, so the variable is not set.", "Give one here or with --var.")


def _read_shared_volume(volume: Key, replicas: int, reading: Reading) -> None:
    if volume and replicas == 1:
        volume.warn("One replica shares with nobody, so nothing is mounted at /home.")
    elif volume:
        reading.append("mounts", {"workspace": "shared-volume", "path": "/home"}, volume.place)
        cure = "Create it, with the size that it needs: runyard workspace create shared-volume --size SIZE"
        volume.warn("This becomes the workspace shared-volume at /home, which outlives the run.", cure)

"""A SkyPilot task's `resources`, with its alternatives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from jobstore.spec.faults import invalid
from jobstore.spec.foreign.keys import Key
from jobstore.spec.foreign.reading import Reading
from jobstore.spec.scalars import as_decimal, as_float, as_text, shown

_MAX_ALTERNATIVES = 200
_MAX_GPU_TYPE = 100
_MAX_PORTS = 16
_MAX_RESTARTS = 10
_MAX_TAGS, _MAX_TAG = 32, 50
_BY_MEMORY = re.compile(r"(?:[^:]+:)?[0-9]+[GMT]B\+?", re.IGNORECASE)
_NOT_A_GPU = re.compile(r"tpu|trainium|inferentia|gaudi", re.IGNORECASE)
_MEMORY = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,15})?) ?(?:([kmgt])i?b?|(x))?\+?", re.IGNORECASE)
_PORTS = re.compile(r"([0-9]{1,5})(?: ?- ?([0-9]{1,5}))?")

_PLACEMENT = ("A run is placed by its resource group.", "Choose one with --group.")
_DISK = ("Disk space is not reserved: a replica uses what its node has.", None)
_UNHONOURED = {
    **dict.fromkeys(("infra", "cloud", "region", "zone", "network_tier"), _PLACEMENT),
    **dict.fromkeys(("disk_size", "disk_tier", "local_disk", "ephemeral_storage"), _DISK),
    "instance_type": (
        "A cloud's instance type reserves nothing here.",
        "Name what the job needs in accelerators, cpus and memory.",
    ),
    "autostop": ("A run gives its resources back as soon as it ends.", None),
}


@dataclass(frozen=True)
class _Accelerator:
    key: Key
    model: str
    count: float


def read_resources(resources: Key, nodes: int, reading: Reading) -> None:
    alternatives = [*resources["any_of"].each(), *resources["ordered"].each()] or [resources]
    if len(alternatives) > _MAX_ALTERNATIVES:
        reading.stop(resources.place, f"There are more than {_MAX_ALTERNATIVES} alternatives.", "Keep fewer.")

    def chosen(name: str) -> Key:
        """The first alternative's. What another says differently is left to be warned of."""
        key = alternatives[0][name] or resources[name]
        for other in alternatives:
            if other[name].value == key.value and other[name].path != key.path:
                other[name].skip()
        return key

    named = (
        each["accelerators"] or each["gpus"] or resources["accelerators"] or resources["gpus"]
        for each in alternatives
    )
    keys = {key.path: key for key in named}.values()
    _choose_accelerators([found for key in keys for found in _accelerators(key)], reading)
    cpus, memory, spot, cap = map(chosen, ("cpus", "memory", "use_spot", "max_hourly_cost"))
    cores = cpus.read(lambda value: as_float(as_text(value).strip().removesuffix("+")))
    reading.set("resources.cpus", cores, cpus.place)
    reading.set("resources.memory", memory.read(lambda value: _memory(value, cores)), memory.place)
    reading.set("preemptible", spot.flag(), spot.place)
    if price := cap.read(lambda value: as_decimal(value, "a price")):  # of one node
        reading.set("max_price_per_hour", str(price * nodes), cap.place)
    _read_image(chosen("image_id"), reading)
    _read_ports(chosen("ports"), reading)
    _read_recovery(chosen("job_recovery") or chosen("spot_recovery"), reading)
    for name, key in chosen("labels").items()[:_MAX_TAGS]:
        if (value := key.text()) is not None and len(tag := f"{name}={value}") > _MAX_TAG:
            key.warn(f"This is too long for a tag, which has up to {_MAX_TAG} characters.")
        elif value is not None:
            reading.append("tags", tag, key.place)
    for section in (resources, *alternatives):
        for name, key in section.items():
            if key and name in _UNHONOURED:
                key.warn(*_UNHONOURED[name])


def _accelerators(key: Key) -> Iterator[_Accelerator]:
    if isinstance(key.value, dict):  # {L4: 2}, or the set {L4:2, A10:2}, whose members have no value
        spellings = [(key, f"{name}:{count.text() or 1}" if count else name) for name, count in key.items()]
    elif isinstance(key.value, list):
        yield from (found for item in key.each() for found in _accelerators(item))
        return
    else:
        spellings = [(key, key.text() or "")]
    for place, spelling in spellings:
        if found := re.fullmatch(r"(.*):\s*([0-9]{1,9}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})\+?", spelling.strip()):
            model, count = found[1].strip(), float(found[2])
        else:
            model, count = spelling.strip(), 1
        if ":" in model and not _BY_MEMORY.fullmatch(model):
            place.error(f"{shown(spelling)} is not an accelerator.", "Write NAME or NAME:COUNT, as in L4:2.")
        elif model:
            yield _Accelerator(place, model, count)


def _choose_accelerators(offered: list[_Accelerator], reading: Reading) -> None:
    """A replica has one number of GPUs, so only alternatives with the first one's number are kept."""
    if not offered:
        return
    first = next((each for each in offered if not _NOT_A_GPU.match(each.model)), offered[0])
    if _NOT_A_GPU.match(first.model):
        message = f"{shown(first.model)} is not a GPU, and Runyard schedules no other accelerator."
        reading.unfinished(first.key.place, message, "Name a GPU.")
    models: list[str] = []
    for each in offered:
        if each.model in models and each.count == first.count:
            continue
        if _BY_MEMORY.fullmatch(each.model):
            each.key.warn(f"A GPU cannot be chosen by its memory, {shown(each.model)}.", "Name its model.")
        elif (
            each.count != first.count
            or (_NOT_A_GPU.match(each.model) and each is not first)
            or (models and len("|".join([*models, each.model])) > _MAX_GPU_TYPE)
        ):
            each.key.warn(
                f"The alternative {shown(f'{each.model}:{each.count:g}')} is left out.",
                "To use it, put it first.",
            )
        else:
            models.append(each.model)
    reading.set("resources.gpus", first.count, first.key.place)
    reading.set("resources.gpu_type", "|".join(models) or None, first.key.place)


def _memory(value: object, cores: float | None) -> str:
    """SkyPilot's GB is 2^30 bytes, and `4x` is four of them for each core."""
    if not (found := _MEMORY.fullmatch(as_text(value).strip())):
        raise invalid(f"Expected an amount of memory, but found {shown(value)}.", "Write 32, 32+ or 512MB.")
    if found[3]:
        return f"{float(found[1]) * (cores or 1):.3f}Gi"
    return f"{found[1]}{(found[2] or 'G').upper()}i"


def _read_image(image: Key, reading: Reading) -> None:
    by_region = image.items() if isinstance(image.value, dict) else [("", image)]
    for region, key in by_region:
        if not (name := (key.text() or "").strip()):
            continue
        if not (name.startswith("docker:") or region == "docker"):
            key.warn("A virtual machine's image cannot be used.", "Name a container as docker:IMAGE.")
        elif "image" not in reading.data:
            reading.set("image", name.removeprefix("docker:"), key.place)
        elif reading.data["image"] != name.removeprefix("docker:"):
            key.warn("A job has one image, so the first is used.")


def _read_ports(ports: Key, reading: Reading) -> None:
    for key in ports.each():
        for part in filter(None, map(str.strip, (key.text() or "").split(","))):
            if not (found := _PORTS.fullmatch(part)) or int(found[2] or found[1]) < int(found[1]):
                key.error(f"{shown(part)} is not a port.", "Write 8080, or a range such as 8080-8083.")
                continue
            numbers = range(int(found[1]), int(found[2] or found[1]) + 1)
            if len(reading.data.get("ports", ())) + len(numbers) > _MAX_PORTS:
                key.warn(f"A job has up to {_MAX_PORTS} ports, so {part} is left out.")
                continue
            for number in numbers:
                reading.append("ports", number, key.place)


def _read_recovery(recovery: Key, reading: Reading) -> None:
    if not isinstance(recovery.value, dict):
        return
    restarts = recovery["max_restarts_on_errors"]
    if (count := restarts.integer() or 0) > _MAX_RESTARTS:
        restarts.warn(f"A run is restarted up to {_MAX_RESTARTS} times.")
    reading.set("max_restarts", min(count, _MAX_RESTARTS), restarts.place)

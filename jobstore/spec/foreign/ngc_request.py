"""An NGC job as its flags or its JSON give it, and what it becomes in the spec."""

import posixpath
import re
from dataclasses import dataclass, field

from jobstore.spec.faults import Invalid, excerpt
from jobstore.spec.foreign.reading import Place, Reading
from jobstore.spec.scalars import as_float, as_int, shown
from jobstore.spec.section import as_one_of
from jobstore.spec.units import parse_duration

MAX_MIN_SLICE = 2 * 3600
# The memory is "?" while a script leaves it open.
_INSTANCE = re.compile(
    r"(?P<family>[a-z0-9]+)\.(?P<memory>\d{1,3}|\?)g\.(?P<gpus>\d{1,2})\.(?P<kind>[a-z0-9.]+)"
)
_MODELS = {"dgx1v": "V100", "dgx2v": "V100", "dgx1p": "P100"}
_ARRAY_TYPES = ("pytorch", "mpi", "horovod", "parallel")


@dataclass(frozen=True)
class Given:
    text: str
    place: Place


@dataclass
class Request:
    settings: dict[str, Given] = field(default_factory=dict)  # by their long flag, without its dashes
    mounts: list[tuple[str, str, str, bool, Place]] = field(
        default_factory=list
    )  # kind, name, path, read-only
    ports: list[tuple[str, str, Place]] = field(default_factory=list)  # number, protocol
    env: list[tuple[str, str, Place]] = field(default_factory=list)
    secrets: list[tuple[str, str | None, Place]] = field(default_factory=list)  # name, and a key's variable
    labels: list[Given] = field(default_factory=list)


def apply(request: Request, reading: Reading) -> None:
    reading.data["code"] = None
    settings = request.settings
    for flag, given in settings.items():
        try:
            _apply_setting(flag, given, reading)
        except Invalid as error:
            for fault in error.faults:
                reading.error(given.place, fault.message, fault.cure)
    _apply_replicas(settings, reading)
    _apply_command(settings, reading)
    for kind, name, path, read_only, place in request.mounts:
        if path == "no-mount":
            reading.warn(place, f"The dataset {excerpt(name)} is not mounted, so it is left out.")
        else:
            mount = {kind: name, "path": posixpath.join("/", path), "read_only": read_only}
            reading.append("mounts", mount, place)
    for number, protocol, place in request.ports:
        if protocol.upper() == "UDP":
            reading.warn(place, f"Ports are TCP, so {excerpt(number)}/UDP is left out.")
        else:
            reading.append("ports", number, place)
    for name, value, place in request.env:
        if re.search("[.-]", name) or name[:1].isdigit():
            reading.warn(place, f"A shell cannot pass on the variable {excerpt(name)}, so it is not set.")
        else:
            reading.set(("env", name), value, place)
    for secret, variable, place in request.secrets:
        name = re.sub(r"\W", "_", variable or secret)
        message = f"It comes from the project's secret {excerpt(name)}."
        reading.warn(place, message, None if variable else "If it has several keys, list each under secrets.")
        reading.secret(name, None, place)
    for label in request.labels:
        if len(label.text) > 50:
            reading.warn(label.place, "A tag has 50 characters at most, so the label is cut.")
        reading.append("tags", label.text[:50], label.place)


def _apply_setting(flag: str, given: Given, reading: Reading) -> None:
    text, place = given.text.strip(), given.place
    match flag:
        case "name":
            if len(text) > 100:
                reading.warn(place, "A name has 100 characters at most, so it is cut.")
            reading.set("name", " ".join(text[:100].split()), place)
        case "description" | "priority":
            reading.set(flag, text, place)
        case "image":
            host, slash, _ = text.partition("/")
            reading.set("image", text if slash and re.search("[.:]", host) else f"nvcr.io/{text}", place)
        case "result":
            reading.set("output_path", posixpath.join("/", text), place)
        case "instance":
            _apply_instance(text.lower(), place, reading)
        case "replicas":
            reading.set("nodes", as_int(text) or 1, place)
        case "preempt":
            word = as_one_of(text, ("runonce", "resumable", "restartable"))
            reading.set("preemptible", word != "runonce")
            if word == "restartable":
                reading.warn(place, "After preemption the job finds its earlier results, as if RESUMABLE.")
        case "total-runtime":
            reading.set("time_limit", f"{seconds}s" if (seconds := _seconds(given)) else None, place)
        case "min-timeslice":
            if (seconds := _seconds(given)) > MAX_MIN_SLICE:
                reading.warn(place, "An attempt is safe from preemption for 2h at most.")
            reading.set("min_slice", f"{min(seconds, MAX_MIN_SLICE)}s" if seconds else None, place)
        case "array-type":
            as_one_of(text, _ARRAY_TYPES)
        case "order":
            reading.warn(place, "Runs are ordered by priority, fair share and time.")
        case "ace" | "org" | "team":
            reading.warn(place, "Runyard does not use this.", "Choose with --project and --group.")
        case "min-availability":
            reading.warn(place, "All replicas start together.")


def _seconds(given: Given) -> int:
    in_seconds = (given.place.name or "").endswith("Seconds")
    return round(as_float(given.text)) if in_seconds else parse_duration(given.text)


def _apply_instance(name: str, place: Place, reading: Reading) -> None:
    if found := re.fullmatch(r"ngcv(\d)", name):
        reading.set("resources", {"gpus": int(found[1]), "gpu_type": "V100"}, place)
    elif found := _INSTANCE.fullmatch(name):
        family, memory = found["family"], found["memory"]
        model = _MODELS.get(family) or re.sub("^(dgx|ovx|hgx)", "", family).upper() or family
        reading.set("resources", {"gpus": int(found["gpus"]), "gpu_type": model}, place)
        if "mig" in found["kind"]:
            reading.warn(place, "The job gets a whole GPU.", "For a share, set resources.gpus such as 0.25.")
        elif memory != "?":
            message = f"Any {excerpt(model)} may be chosen, and no cores or memory are reserved."
            reading.warn(place, message, f"For {memory} GB, set resources.gpu_type to {model}-{memory}G.")
    elif not name.startswith("cpu."):
        message = f"Runyard does not know what the instance {shown(name)} holds."
        reading.unfinished(place, message, "Name one such as dgxa100.80g.1.norm, or set resources.")


def _apply_replicas(settings: dict[str, Given], reading: Reading) -> None:
    array = settings.get("array-type")
    kind = array.text.strip().lower() if array else "pytorch"
    if array:
        reading.set(("env", "NGC_ARRAY_TYPE"), kind.upper(), array.place)
    if reading.data.get("nodes", 1) > 1 and kind != "parallel":
        # With PyTorch too, the command runs on the first replica and reaches the others from there.
        reading.set("framework", "mpi")


def _apply_command(settings: dict[str, Given], reading: Reading) -> None:
    if reading.supplied.command:
        return
    if image := settings.get("use-image-entrypoint"):
        message = "Runyard does not start an image's entrypoint."
        reading.unfinished(image.place, message, "Supply the whole command with --command.")
    if parts := [settings[flag] for flag in ("entrypoint", "commandline") if flag in settings]:
        reading.set("command", command := " ".join(part.text.strip() for part in parts), parts[-1].place)
        if re.search(r"[ =][“”‘’]| [–—]\w", command):
            message = "The shell takes curly quotes and long dashes as ordinary letters."
            reading.warn(parts[-1].place, message, "If they came with pasted text, type them again.")

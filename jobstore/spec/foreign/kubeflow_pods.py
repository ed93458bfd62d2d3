"""A pod template of a Kubeflow job: its main container, GPUs and volumes."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal

from jobstore.spec.faults import excerpt, invalid
from jobstore.spec.foreign.keys import Key
from jobstore.spec.foreign.reading import Place, Reading
from jobstore.spec.scalars import as_text, shown
from jobstore.spec.units import format_bytes

_QUANTITY = re.compile(r"\+?(\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE]([-+]?\d{1,2})|([KMGTPE]i|[numkKMGTPE]))?")
_FACTORS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate("num kMGTPE", -3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
    "K": Decimal(1000),
}
_GPU = re.compile(r"(nvidia|amd)\.com/(v?gpu(\.shared)?|mig-.+)|.*/(nvidia-)?gpu|gpu\.intel\.com/(i915|xe)")
_OTHER_ACCELERATOR = re.compile(
    r"tpu|ascend|gaudi|neuron|mlu|[dg]cu|npu|gpu-?(mem|core)|vcuda", re.IGNORECASE
)
_GPU_MODEL_LABEL = re.compile(
    r"(.*/)?(gpu[.-](product([.-]name)?|type|model|name)|(gke-)?accelerator|nvidia_name)"
    r"|gpu\.nvidia\.com/(class|model)|karpenter\.k8s\.aws/instance-gpu-name"
)
_NODES_OWN = re.compile(r"/(dev|etc|proc|sys|usr|lib|lib64|run|var/run)(/|$)")


@dataclass
class Pod:
    spec: Key
    container: Key
    resources: dict[str, object] = field(default_factory=dict)


def read_pod(template: Key, main: str | None, reading: Reading) -> Pod:
    spec = template["spec"]
    for key in template["metadata"]["name"], template["metadata"]["annotations"]["sidecar.istio.io/inject"]:
        key.skip()
    containers = spec["containers"].each()
    if not containers:
        reading.stop(template.place, "The role has no container.", "List one under template.spec.containers.")
    names = [each["name"].read(as_text) for each in containers]
    container = containers[names.index(main) if main and main in names else 0]
    for other in (other for other in containers if other is not container):
        other.warn("A replica is one container, so this one is left out.")
    for early in spec["initContainers"].each():
        early.skip()
        reading.unfinished(early.place, "Runyard runs no init containers.", "Do its work in bootstrap.")
    for port in container["ports"].each():
        if port["name"].read(as_text) in ("tfjob-port", "pytorchjob-port"):
            port.skip()
        else:
            port.warn("The port is not published.")
    if grace := spec["terminationGracePeriodSeconds"]:
        if (seconds := grace.integer() or 0) > 3600:
            grace.warn("Runyard waits for an hour at most.")
        reading.set("stop_grace", f"{min(seconds, 3600)}s", grace.place)
    if priority := spec["priorityClassName"]:
        read_priority(priority, reading)
    pod = Pod(spec, container)
    _resources(pod, reading)
    return pod


def read_priority(key: Key, reading: Reading) -> None:
    if found := re.search(r"(?<![a-z])(low|medium|normal|high)(?![a-z])", (key.text() or "").lower()):
        reading.set("priority", found[1].replace("medium", "normal"), key.place)
    else:
        key.warn("Runyard has no such priority.", "Set priority to low, normal or high.")


def _quantity(value: object) -> Decimal:
    if not (found := _QUANTITY.fullmatch(as_text(value).strip())):
        raise invalid(f"{shown(value)} is not a quantity.", "Write one such as 2, 500m or 16Gi.")
    return Decimal(found[1]).scaleb(int(found[2] or 0)) * _FACTORS.get(found[3], 1)


def _resources(pod: Pod, reading: Reading) -> None:
    limits, requests = (dict(pod.container["resources"][side].items()) for side in ("limits", "requests"))
    for name in limits | requests:
        # Here a replica cannot outgrow its memory, but may use idle cores.
        sides = (requests, limits) if name == "cpu" else (limits, requests)
        keys = [side[name] for side in sides if side.get(name)]
        if name in ("cpu", "memory") or _GPU.fullmatch(name):
            amounts = [key.read(_quantity) for key in keys]
            if len(set(amounts)) > 1:
                keys[1].warn(f"A replica has one amount of each resource: here {shown(keys[0].value)}.")
            if not amounts or not (amount := amounts[0]):
                continue
            if name == "memory":
                pod.resources["memory"] = format_bytes(int(amount))
            else:
                pod.resources["cpus" if name == "cpu" else "gpus"] = float(amount)
            if re.search("mig-|vgpu|shared", name):
                keys[0].warn("Each counts as a whole GPU.", "For a share, set resources.gpus such as 0.25.")
        elif keys and _OTHER_ACCELERATOR.search(name):
            for key in keys:
                key.skip()
            reading.unfinished(keys[0].place, "Runyard cannot reserve this device.", "Set resources.gpus.")
    if "gpus" in pod.resources and (models := next(_gpu_models(pod.spec), None)):
        pod.resources["gpu_type"] = "|".join(dict.fromkeys(models))


def _gpu_models(spec: Key) -> Iterator[list[str]]:
    for label, model in spec["nodeSelector"].items():
        if _GPU_MODEL_LABEL.fullmatch(label) and (text := model.text()):
            yield [text]
    affinity = spec["affinity"]["nodeAffinity"]
    models: list[str] = []
    for term in affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"].each():
        for rule in term["matchExpressions"].each():
            label, operator = rule["key"].read(as_text) or "", rule["operator"].read(as_text)
            if _GPU_MODEL_LABEL.fullmatch(label) and operator == "In":
                models += filter(None, (value.text() for value in rule["values"].each()))
            else:
                rule.warn(f"Nodes are not chosen by {excerpt(label)} in this way.")
    yield models


def mounts_of(pod: Pod, reading: Reading) -> Iterator[tuple[dict[str, object], Place]]:
    volumes = {volume["name"].text(): volume for volume in pod.spec["volumes"].each()}
    for mount in pod.container["volumeMounts"].each():
        name, path = mount["name"].text(), mount["mountPath"].text()
        if not name or not path:
            continue
        path = posixpath.join("/", path)
        if (volume := volumes.get(name)) is None:
            mount.warn(f"The pod has no volume {excerpt(name)}, so nothing is mounted.")
        elif not isinstance(volume.value, dict) or "emptyDir" in volume.value or len(volume.value) == 1:
            volume.skip()
            if path.rstrip("/") != "/dev/shm":  # which every replica has
                mount.warn(f"No empty folder is made at {excerpt(path)}.", "Make it in bootstrap.")
            mount.skip()
        elif volume.value.keys() & {"configMap", "secret", "projected", "downwardAPI"}:
            volume.skip()
            message = f"Runyard cannot put the files of {excerpt(name)} at {excerpt(path)}."
            reading.unfinished(mount.place, message, "Ship them with the code, or use secrets.")
        elif volume["hostPath"] and _NODES_OWN.match(path):
            volume.skip()
            mount.warn(f"The node's files are not mounted at {excerpt(path)}.")
        else:
            claim = volume["persistentVolumeClaim"]
            workspace = claim["claimName"].text() if claim else name
            if not claim:
                volume.warn(f"It becomes the workspace {excerpt(name)}.", "Put its files there.")
            for part in filter(None, (mount["subPath"], mount["subPathExpr"])):
                part.skip()
                cure = "Make a workspace of that folder, and name it in mounts."
                reading.unfinished(part.place, "A workspace is mounted whole.", cure)
            read_only = any([mount["readOnly"].flag(), claim["readOnly"].flag()])
            if workspace:
                yield {"workspace": workspace, "path": path, "read_only": read_only}, mount.place

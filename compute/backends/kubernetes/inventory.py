"""What nodes offer, and what pods that are not ours take of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from math import ceil
from typing import Self

from kubernetes.utils.quantity import parse_quantity

from compute.backends.kubernetes.api import Object
from compute.scheduler import Card, Node, Taken
from compute.scheduler.values import WHOLE

# The extended resource of each maker's device plugin, and the label in which the model is named.
GPU_RESOURCES = {"nvidia.com/gpu": "nvidia.com/gpu.product", "amd.com/gpu": "amd.com/gpu.product-name"}
UNKNOWN_MODEL = "unknown"
MAX_CARDS = 1024


def _amounts(quantities: Mapping[str, str] | None) -> Counter[str]:
    """In thousandths."""
    return Counter({name: ceil(parse_quantity(text) * WHOLE) for name, text in (quantities or {}).items()})


@dataclass(frozen=True)
class ForeignPod:
    node: str | None
    requests: Counter[str]
    permanent: bool  # it comes with its node, so no run can ever have its share

    @classmethod
    def of(cls, pod: Object) -> Self:
        owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
        return cls(pod["spec"].get("nodeName"), _requests(pod["spec"]), bool(owners & {"DaemonSet", "Node"}))


def _requests(spec: Object) -> Counter[str]:
    """As the kube-scheduler counts them. `|` on counters takes the larger of each."""

    def own(container: Object) -> Counter[str]:
        return _amounts(container.get("resources", {}).get("requests"))

    sidecars: Counter[str] = Counter()
    init_peak: Counter[str] = Counter()
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += own(container)
        else:
            init_peak |= own(container) + sidecars
    requests = sum(map(own, spec["containers"]), sidecars) | init_peak
    for name, amount in own(spec).items():
        requests[name] = amount
    return requests + _amounts(spec.get("overhead")) + Counter(pods=WHOLE)


@dataclass(frozen=True)
class ClusterNode:
    name: str
    labels: dict[str, str]
    allocatable: Counter[str]
    gpu_resource: str
    cards: tuple[Card, ...]
    ready: bool
    ready_changed_at: datetime
    closed: bool  # cordoned, or tainted against our pods

    @classmethod
    def of(cls, node: Object) -> Self:
        metadata, spec, status = node["metadata"], node.get("spec", {}), node.get("status", {})
        ready: Object = next((each for each in status.get("conditions", ()) if each["type"] == "Ready"), {})
        allocatable, capacity = _amounts(status.get("allocatable")), _amounts(status.get("capacity"))
        resource = max(GPU_RESOURCES, key=capacity.__getitem__)
        taints = [taint for taint in spec.get("taints", ()) if taint["effect"] != "PreferNoSchedule"]
        return cls(
            name=metadata["name"],
            labels=metadata.get("labels", {}),
            allocatable=allocatable,
            gpu_resource=resource,
            cards=_cards(metadata, resource, capacity[resource] // WHOLE, allocatable[resource] // WHOLE),
            ready=ready.get("status") == "True",
            ready_changed_at=datetime.fromisoformat(
                ready.get("lastTransitionTime") or metadata["creationTimestamp"]
            ),
            closed=spec.get("unschedulable", False)
            or any(taint["key"] not in GPU_RESOURCES for taint in taints),
        )


def _cards(metadata: Object, resource: str, present: int, healthy: int) -> tuple[Card, ...]:
    labels = metadata.get("labels", {})

    def number(label: str) -> int:
        return int(text) if (text := labels.get(label, "")).isdecimal() else 0

    product = labels.get(GPU_RESOURCES[resource], "")
    hami = "hami.io/node-nvidia-register" in metadata.get("annotations", {})
    # Here the resource counts slices. A run that asked for a card must not get a slice.
    if hami or number("nvidia.com/gpu.replicas") > 1 or "-MIG-" in product:
        present, healthy = number("nvidia.com/gpu.count"), 0
    model = product.removesuffix("-SHARED") or UNKNOWN_MODEL
    return tuple(Card(index, model, usable=index < healthy) for index in range(min(present, MAX_CARDS)))


def nodes_matching(
    selector: Mapping[str, str], nodes: Iterable[ClusterNode], pods: Iterable[ForeignPod]
) -> list[Node]:
    held: dict[tuple[str | None, bool], Counter[str]] = defaultdict(Counter)
    for pod in pods:
        held[pod.node, pod.permanent].update(pod.requests)
    chosen = sorted(
        (node for node in nodes if selector.items() <= node.labels.items()), key=lambda node: node.name
    )
    return [_offer(node, held[node.name, True], held[node.name, False]) for node in chosen]


def _offer(node: ClusterNode, permanent: Counter[str], passing: Counter[str]) -> Node:
    left = node.allocatable - permanent
    cards = (permanent + passing)[node.gpu_resource] // WHOLE
    taken = Taken(cards, passing["cpu"], passing["memory"] // WHOLE, passing["pods"] // WHOLE)
    offer = Node(node.name, left["cpu"], left["memory"] // WHOLE, node.cards, slots=left["pods"] // WHOLE)
    return replace(offer, taken=taken, available=node.ready and not node.closed)

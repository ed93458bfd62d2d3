"""What a pod that is not ours asks of its node."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Self

from kubernetes.utils.quantity import parse_quantity

from compute.backends.kubernetes.api import Object
from compute.scheduler.values import WHOLE


def amounts(quantities: Mapping[str, str] | None) -> Counter[str]:
    """In thousandths."""
    return Counter({name: ceil(parse_quantity(text) * WHOLE) for name, text in (quantities or {}).items()})


@dataclass(frozen=True)
class ForeignPod:
    node: str | None
    requests: Counter[str]
    permanent: bool  # it comes with its node, so no run can ever have its share
    hami_allocation: str
    containers: tuple[int, int]  # how many are init containers, and how many are not

    @classmethod
    def of(cls, pod: Object) -> Self:
        spec, annotations = pod["spec"], pod["metadata"].get("annotations", {})
        owners = {owner["kind"] for owner in pod["metadata"].get("ownerReferences", ())}
        return cls(
            # HAMi gives a pod its cards before it binds it.
            node=spec.get("nodeName") or annotations.get("hami.io/vgpu-node"),
            requests=_requests(spec),
            permanent=bool(owners & {"DaemonSet", "Node"}),
            hami_allocation=annotations.get("hami.io/vgpu-devices-allocated", ""),
            containers=(len(spec.get("initContainers", ())), len(spec["containers"])),
        )


def _requests(spec: Object) -> Counter[str]:
    """As the kube-scheduler counts them. `|` on counters takes the larger of each."""

    def own(container: Object) -> Counter[str]:
        return amounts(container.get("resources", {}).get("requests"))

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
    return requests + amounts(spec.get("overhead")) + Counter(pods=WHOLE)

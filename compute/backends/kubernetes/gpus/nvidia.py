"""NVIDIA's device plugin with the labels of GPU feature discovery: whole cards, MIG, time-slicing and MPS."""

import re

from compute.backends.kubernetes.gpus.contract import UNKNOWN_MODEL, Advertised, instance_model, whole_number
from compute.backends.kubernetes.gpus.counted import Stock
from compute.scheduler.values import WHOLE

RESOURCE = "nvidia.com/gpu"
_MIXED_MIG = "nvidia.com/mig-"
_RENAMED = ".shared"


def stocks_of(node: Advertised) -> list[Stock]:
    """Whole cards first, then each MIG profile."""
    product, count = product_of(node), node.card_count(RESOURCE)
    if "-MIG-" in product.upper():  # the `single` strategy, under which all is said of instances
        if re.search(r"-MIG-([0-9]+c\.)?[0-9]+g\.[0-9]+gb", product):
            return [_stock(node, RESOURCE, product, count)]
        return [Stock(RESOURCE, product, count or node.capacity[RESOURCE] or 1)]
    names = sorted({name.removesuffix(_RENAMED) for name in +node.capacity if name.startswith(_MIXED_MIG)})
    instances = [
        _stock(node, name, instance_model(product, name.removeprefix(_MIXED_MIG)), node.card_count(name))
        for name in names
    ]
    # Under `mixed`, the label also counts the cards that are split, which are there as instances already.
    return [_stock(node, RESOURCE, product, count, all_counted=not instances), *instances]


def product_of(node: Advertised) -> str:
    return node.labels.get(f"{RESOURCE}.product", "").removesuffix("-SHARED") or UNKNOWN_MODEL


def _stock(node: Advertised, name: str, model: str, count: int, *, all_counted: bool = True) -> Stock:
    # A name that has gone out of use stays on the node, with nothing allocatable.
    resource = max(name, name + _RENAMED, key=lambda each: (node.allocatable[each], node.capacity[each]))
    advertised, replicas = node.capacity[resource], _replicas(node, name, resource)
    expected = count if all_counted else 0
    if not replicas or advertised % replicas or 0 < count < advertised // replicas:
        return Stock(resource, model, expected or min(advertised, count or advertised))
    present = advertised // replicas
    healthy = min(present, node.allocatable[resource] // replicas)
    return Stock(resource, model, max(present, expected), healthy, replicas)


def _replicas(node: Advertised, name: str, resource: str) -> int | None:
    """For each card. None if the labels leave in doubt whether the resource counts cards or slots."""
    replicas = whole_number(node.labels.get(f"{name}.replicas", "1"))
    if replicas is None or replicas > WHOLE:
        return None
    shared = (
        resource != name
        or node.labels.get(f"{name}.product", "").endswith("-SHARED")
        or node.labels.get(f"{name}.sharing-strategy", "none") != "none"
    )
    return None if shared and replicas < 2 else max(replicas, 1)

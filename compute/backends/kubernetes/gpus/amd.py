"""AMD's device plugin and node labeller: whole cards and partitions, under either naming."""

import re

from compute.backends.kubernetes.gpus.contract import UNKNOWN_MODEL, Advertised, instance_model
from compute.backends.kubernetes.gpus.counted import Stock

RESOURCE = "amd.com/gpu"
_PARTITION = re.compile(r"[a-z]px_nps[0-9]")
_UNDIVIDED = "spx"


def stocks_of(node: Advertised) -> list[Stock]:
    single = _stock(node, RESOURCE, node.labels.get("amd.com/compute-memory-partition", "").lower())
    named = (name.partition("/") for name in sorted(node.capacity))
    mixed = [
        _stock(node, f"{maker}/{partition}", partition)
        for maker, _, partition in named
        if maker == "amd.com" and _PARTITION.fullmatch(partition)
    ]
    return [single, *mixed]


def _stock(node: Advertised, resource: str, partition: str) -> Stock:
    model, present = node.labels.get(f"{RESOURCE}.product-name") or UNKNOWN_MODEL, node.capacity[resource]
    if partition and not _PARTITION.fullmatch(partition):
        return Stock(resource, model, present)
    if partition and not partition.startswith(_UNDIVIDED):
        model = instance_model(model, partition, "partition")
    return Stock(resource, model, present, min(present, node.allocatable[resource]))

"""Nodes and pods as the API server lists them, labelled by each GPU plugin's contract."""

import json

from compute.backends.kubernetes.foreign import ForeignPod
from compute.backends.kubernetes.inventory import ClusterNode, nodes_matching

GPU = "nvidia.com/gpu"
SMALL, LARGE = "nvidia.com/mig-1g.5gb", "nvidia.com/mig-3g.20gb"
REGISTER, ALLOCATED = "hami.io/node-nvidia-register", "hami.io/vgpu-devices-allocated"


def manifest(resources, labels=None, capacity=None, annotations=None, **spec):
    metadata = {"name": "a", "labels": labels or {}, "annotations": annotations or {}}
    size = {"cpu": "8", "memory": "32Gi", "pods": "110", **resources}
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    status = {"allocatable": size, "capacity": {**size, **(capacity or {})}, "conditions": [ready]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def node(*arguments, **options):
    return ClusterNode.of(manifest(*arguments, **options))


def labelled(resource=GPU, **values):
    return {f"{resource}.{name.replace('_', '-')}": str(value) for name, value in values.items()}


def hami_card(index, **changes):
    card = {"id": f"GPU-{index}", "index": index, "count": 10, "devmem": 16000, "devcore": 100}
    card |= {"type": "NVIDIA-Tesla T4", "mode": "hami-core", "health": True, **changes}
    return {name: value for name, value in card.items() if value}


def register(*cards):
    return {REGISTER: json.dumps(cards)}


def container(gpus=0, sidecar=False, **requests):
    return {
        "resources": {"requests": {GPU: str(gpus), **requests}},
        **({"restartPolicy": "Always"} if sidecar else {}),
    }


def pod(app, *init, owner="Job", annotations=None, **spec):
    spec = {"nodeName": "a", "containers": [app], "initContainers": list(init), **spec}
    metadata = {"ownerReferences": [{"kind": owner}], "annotations": annotations or {}}
    return ForeignPod.of({"metadata": metadata, "spec": spec})


def offer(one, *pods, ours=()):
    """`ours` has a card's index for each of our pods on it."""
    return nodes_matching({}, [one], pods, [("a", index) for index in ours])[0]

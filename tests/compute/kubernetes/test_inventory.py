"""Nodes and pods that the test cluster does not have, by their makers' contracts."""

import pytest

from compute.backends.kubernetes.inventory import ClusterNode, ForeignPod, nodes_matching

GPU = "nvidia.com/gpu"


def node(resources, labels=None, capacity=None, annotations=None, **spec):
    metadata = {"name": "a", "labels": labels or {}, "annotations": annotations or {}}
    size = {"cpu": "8", "memory": "32Gi", "pods": "110", **resources}
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    status = {"allocatable": size, "capacity": {**size, **(capacity or {})}, "conditions": [ready]}
    return ClusterNode.of({"metadata": metadata, "spec": spec, "status": status})


def container(gpus=0, sidecar=False, **requests):
    return {
        "resources": {"requests": {GPU: str(gpus), **requests}},
        **({"restartPolicy": "Always"} if sidecar else {}),
    }


def pod(app, *init, owner="Job", **spec):
    spec = {"nodeName": "a", "containers": [app], "initContainers": list(init), **spec}
    return ForeignPod.of({"metadata": {"ownerReferences": [{"kind": owner}]}, "spec": spec})


def offer(one, *pods):
    return nodes_matching({}, [one], pods)[0]


@pytest.mark.parametrize(
    ("other", "cards"),
    [
        (pod(container(1), container(4)), 4),
        (pod(container(2), container(1, sidecar=True), container(4)), 5),
        (pod(container(2), container(4), container(1, sidecar=True)), 4),
        (pod(container(4), container(1, sidecar=True), container(2)), 5),
        (pod(container(4), nodeName=None), 0),
    ],
)
def test_pod_holds_what_the_kube_scheduler_charges_it(other, cards):
    assert offer(node({GPU: "8"}), other).taken.cards == cards


def test_pod_level_requests_and_overhead_count_and_daemons_shrink_the_node():
    other = pod(
        container(cpu="1"),
        resources={"requests": {"cpu": "2500m"}},
        overhead={"cpu": "0.25", "memory": "1e3"},
    )
    offered = offer(node({}), other, pod(container(cpu="100m", memory="1Gi"), owner="DaemonSet"))
    assert (offered.taken.milli_cpus, offered.taken.memory) == (2750, 1000)
    assert (offered.milli_cpus, offered.memory, offered.slots) == (7900, 31 * 2**30, 109)


@pytest.mark.parametrize(
    ("one", "model", "usable"),
    [
        (node({GPU: "2"}), "unknown", [True, True]),
        (
            node({GPU: "1"}, {f"{GPU}.product": "Tesla-T4", f"{GPU}.replicas": "x"}, {GPU: "2"}),
            "Tesla-T4",
            [True, False],
        ),
        (node({"amd.com/gpu": "1"}, {"amd.com/gpu.product-name": "MI300X"}), "MI300X", [True]),
        (
            node({GPU: "8"}, {f"{GPU}.product": "L4-SHARED", f"{GPU}.replicas": "4", f"{GPU}.count": "2"}),
            "L4",
            [False] * 2,
        ),
        (
            node({GPU: "10"}, {f"{GPU}.count": "1"}, annotations={"hami.io/node-nvidia-register": "[]"}),
            "unknown",
            [False],
        ),
        (
            node({GPU: "2"}, {f"{GPU}.product": "A100-MIG-3g.20gb", f"{GPU}.count": "2"}),
            "A100-MIG-3g.20gb",
            [False] * 2,
        ),
    ],
    ids=["no labels", "one unhealthy", "amd", "time-sliced", "hami", "mig"],
)
def test_only_whole_healthy_cards_are_offered(one, model, usable):
    assert [(card.model, card.usable) for card in offer(one).cards] == [(model, each) for each in usable]


@pytest.mark.parametrize(
    ("key", "effect", "available"),
    [(GPU, "NoSchedule", True), ("team", "PreferNoSchedule", True), ("team", "NoSchedule", False)],
)
def test_only_the_gpu_taint_is_tolerated(key, effect, available):
    assert offer(node({}, taints=[{"key": key, "effect": effect}])).available == available


def test_selector_needs_every_label():
    one = node({}, {"pool": "a", "zone": "b"})
    assert [len(nodes_matching(each, [one], [])) for each in ({"pool": "a"}, {"pool": "a", "zone": "c"})] == [
        1,
        0,
    ]

"""From a node's labels to the dashboard's counts and a pod's limits, for each GPU plugin."""

import json
import random
from dataclasses import astuple

import pytest

from compute.backends.base import ReplicaPlan, StartRefused, Workload
from compute.backends.kubernetes.manifests import attempt_objects
from compute.environments import Environment
from compute.scheduler import Card
from compute.scheduler.census import count_rooms
from compute.scheduler.headroom import fewest_moves, largest_fits
from compute.scheduler.placement import is_model, rooms_left
from compute.scheduler.values import Node, Placement, Request
from tests.compute.kubernetes.nodes import (
    ALLOCATED,
    GPU,
    LARGE,
    REGISTER,
    SMALL,
    container,
    hami_card,
    labelled,
    node,
    offer,
    pod,
    register,
)

AMD, MI300X = "amd.com/gpu", {"amd.com/gpu.product-name": "MI300X"}
PARTITION = "amd.com/compute-memory-partition"
SLICED = node({GPU: "8"}, labelled(product="L4-SHARED", count=2, replicas=4))
RENAMED = node({GPU: "0", f"{GPU}.shared": "8"}, labelled(product="L4", count=2, replicas=4), {GPU: "2"})
SINGLE = node({GPU: "7"}, labelled(product="A100-MIG-1g.5gb", count=7))
MIXED = node({GPU: "1", SMALL: "3", LARGE: "1"}, labelled(product="A100", count=2))
SLICED_MIXED = node(
    {f"{SMALL}.shared": "14"}, labelled(product="A100", count=1, replicas=0) | labelled(SMALL, replicas=2)
)
AMD_MIXED = node({"amd.com/spx_nps1": "1", "amd.com/cpx_nps4": "8"}, MI300X)
HAMI = node({GPU: "20"}, annotations=register(hami_card(0), hami_card(1)))


def room_of(one, *others, held=()):
    offered = offer(one, *others, ours=[index for placement in held for index in placement.cards])
    return rooms_left([offered], held)["a"]


def counts(one, *others, held=()):
    """By model, the classes that are not empty."""
    return {
        each.model: {name: n for name, n in vars(each).items() if n and name not in ("model", "total")}
        for each in count_rooms([room_of(one, *others, held=held)])
    }


def pod_for(one, placement):
    replica = ReplicaPlan("worker-0", 0, placement, "token")
    workload = Workload("run-a-1", "organization", (replica,), Environment("python"), "http://server")
    return attempt_objects(workload, "cluster", {"a": one.gpus})[-1]


def placed(one, request):
    """None if the empty node cannot take it."""
    cards = room_of(one).cards_for(request)[: request.card_count]
    return Placement(request, "a", tuple(cards)) if len(cards) == request.card_count else None


def hami(*cards, text=None, cordon="", allocatable="20"):
    annotations = {REGISTER: text} if text else register(*cards)
    return node({GPU: allocatable}, None, {GPU: "20"}, annotations | {"hami.io/device-cordon": cordon})


OLD = "GPU-0,10,16000,100,NVIDIA-Tesla T4,0,true"
ONE_OF_TWO = {"Tesla-T4": {"full": 1, "unavailable": 1}}
COUNTED = {
    "no labels": (node({GPU: "2"}), {"unknown": {"full": 2}}),
    "one unhealthy": (node({GPU: "1"}, labelled(product="Tesla-T4"), {GPU: "2"}), ONE_OF_TWO),
    "no plugin": (node({}, labelled(product="L4", count=2)), {"L4": {"unavailable": 2}}),
    "time-sliced": (SLICED, {"L4": {"shared_free": 2}}),
    "renamed": (RENAMED, {"L4": {"shared_free": 2}}),
    "mps with a bad card": (
        node({GPU: "4"}, labelled(product="L4", replicas=4, sharing_strategy="mps"), {GPU: "8"}),
        {"L4": {"shared_free": 1, "unavailable": 1}},
    ),
    "odd replicas": (node({GPU: "8"}, labelled(count=2, replicas="x")), {"unknown": {"unavailable": 2}}),
    "shared without replicas": (node({GPU: "8"}, labelled(product="L4-SHARED")), {"L4": {"unavailable": 8}}),
    "more than its cards": (node({GPU: "8"}, labelled(count=2)), {"unknown": {"unavailable": 2}}),
    "mig single": (SINGLE, {"A100-MIG-1g.5gb": {"full": 7}}),
    "mig single, time-sliced": (
        node({GPU: "14"}, labelled(product="A100-MIG-1g.5gb-SHARED", count=7, replicas=2)),
        {"A100-MIG-1g.5gb": {"shared_free": 7}},
    ),
    "mig invalid": (
        node({GPU: "2"}, labelled(product="A100-MIG-INVALID", count=0, replicas=0)),
        {"A100-MIG-INVALID": {"unavailable": 2}},
    ),
    "mig mixed": (
        MIXED,
        {"A100": {"full": 1}, "A100-MIG-1g.5gb": {"full": 3}, "A100-MIG-3g.20gb": {"full": 1}},
    ),
    "mig mixed, time-sliced": (SLICED_MIXED, {"A100-MIG-1g.5gb": {"shared_free": 7}}),
    "sliced in two ways": (
        node({GPU: "1", SMALL: "14"}, labelled(product="A100", count=2) | labelled(SMALL, replicas=2)),
        {"A100": {"full": 1}, "A100-MIG-1g.5gb": {"unavailable": 7}},
    ),
    "amd": (node({AMD: "8"}, MI300X | {PARTITION: "spx_nps1"}), {"MI300X": {"full": 8}}),
    "amd single": (
        node({AMD: "64"}, MI300X | {PARTITION: "cpx_nps4"}),
        {"MI300X-partition-cpx_nps4": {"full": 64}},
    ),
    "amd odd": (node({AMD: "64"}, MI300X | {PARTITION: "odd"}), {"MI300X": {"unavailable": 64}}),
    "amd mixed": (AMD_MIXED, {"MI300X": {"full": 1}, "MI300X-partition-cpx_nps4": {"full": 8}}),
    "hami": (HAMI, {"Tesla-T4": {"full": 2}}),
    "hami unhealthy": (hami(hami_card(0), hami_card(1, health=False)), ONE_OF_TWO),
    "hami cordon": (hami(hami_card(0), hami_card(1), cordon="GPU-9, GPU-1"), ONE_OF_TWO),
    "hami mig mode": (hami(hami_card(0), hami_card(1, mode="mig")), ONE_OF_TWO),
    "hami duplicate": (hami(hami_card(0), hami_card(1), hami_card(1)), ONE_OF_TWO),
    "hami wrong type": (hami(hami_card(0), hami_card(1, devmem="16000")), ONE_OF_TWO),
    "hami old form": (hami(text=f"{OLD}:GPU-1,10,16000,100,NVIDIA-Tesla T4,0,false:"), ONE_OF_TWO),
    "hami old form with mode": (hami(text=f"{OLD},0,hami-core:"), {"Tesla-T4": {"full": 1}}),
    "hami broken": (hami(text='[{"id": "GPU-0"'), {"unknown": {"unavailable": 1}}),
    "hami without its plugin": (hami(hami_card(0), allocatable="0"), {"Tesla-T4": {"unavailable": 1}}),
}


@pytest.mark.parametrize(("one", "expected"), COUNTED.values(), ids=COUNTED)
def test_node_is_counted_by_its_contract(one, expected):
    assert counts(one) == expected


@pytest.mark.parametrize(
    ("one", "wish", "limits"),
    [
        (SLICED, Request(100), {GPU: 1}),
        (SLICED, Request(251), None),
        (SLICED, Request(1000), None),
        (RENAMED, Request(250), {f"{GPU}.shared": 1}),
        (SINGLE, Request(1000), None),
        (SINGLE, Request(1000, "1g.5gb"), {GPU: 1}),
        (MIXED, Request(1000, "A100"), {GPU: 1}),
        (MIXED, Request(500), None),
        (MIXED, Request(4000, "MIG"), {SMALL: 3, LARGE: 1}),
        (SLICED_MIXED, Request(500, "MIG"), {f"{SMALL}.shared": 1}),
        (AMD_MIXED, Request(1000), {"amd.com/spx_nps1": 1}),
        (AMD_MIXED, Request(2000), None),
        (AMD_MIXED, Request(2000, "cpx"), {"amd.com/cpx_nps4": 2}),
        (HAMI, Request(255), {GPU: 1, f"{GPU}mem": 4080, f"{GPU}cores": 25}),
        (HAMI, Request(10), {GPU: 1, f"{GPU}mem": 1600, f"{GPU}cores": 10}),
        (HAMI, Request(2000), {GPU: 2, f"{GPU}mem-percentage": 100, f"{GPU}cores": 100}),
    ],
)
def test_pod_asks_as_its_node_expects_and_only_for_what_it_can_deliver(one, wish, limits):
    placement = placed(one, wish)
    asked = placement and pod_for(one, placement)["spec"]["containers"][0]["resources"]["limits"]
    assert asked == (limits and {name: str(amount) for name, amount in limits.items()})


@pytest.mark.parametrize("tasks", [2, 3, 7, 48, 64])
def test_card_never_gets_more_pods_than_its_plugin_allows(tasks):
    sliced = node({GPU: str(tasks)}, labelled(replicas=tasks))
    for one in sliced, node({GPU: str(tasks)}, annotations=register(hami_card(0, count=tasks))):
        room, admitted = room_of(one), 0
        while room.cards_for(Request(1)):
            room, admitted = room.without(Placement(Request(1), "a", (0,))), admitted + 1
        assert tasks * 0.95 <= admitted <= tasks


def test_hami_pod_is_pinned_to_a_card_whose_index_outlasts_the_others():
    placement = Placement(Request(500), "a", (1,))
    for one in HAMI, hami(hami_card(0, health=False), hami_card(1)), hami(hami_card(1)):
        assert pod_for(one, placement)["metadata"]["annotations"]["nvidia.com/use-gpuuuid"] == "GPU-1"
    with pytest.raises(StartRefused, match="no longer has the GPUs chosen for worker-0"):
        pod_for(hami(hami_card(0)), placement)


@pytest.mark.parametrize(
    ("allocation", "inits", "free"),
    [
        ("GPU-0,NVIDIA,4000,30:;", 0, [700, 1000]),
        ("GPU-0,NVIDIA,8000,0:GPU-1,NVIDIA,16,0:;", 0, [500, 900]),
        ("GPU-0,NVIDIA,4000,0:;;GPU-0,NVIDIA,4000,0:;", 0, [500, 1000]),
        ("GPU-0,NVIDIA,8000,0:;GPU-0,NVIDIA,4000,0:;", 1, [500, 1000]),
        ("", 0, [1000, 0]),
        ("GPU-9,NVIDIA,4000,30:;", 0, [1000, 0]),
        ("GPU-0,NVIDIA,many,30:;", 0, [1000, 0]),
    ],
)
def test_foreign_pod_holds_what_hami_gave_it_or_else_a_whole_card(allocation, inits, free):
    other = pod(container(1), *[container(1)] * inits, annotations={ALLOCATED: allocation})
    assert list(room_of(HAMI, other).shares.values()) == free


def test_foreign_pods_are_charged_to_their_own_resource_beside_ours():
    ours = Placement(Request(1000, "1g.5gb"), "a", (3,))
    assert counts(MIXED, pod(container(**{SMALL: "1"})), held=[ours]) == {
        "A100": {"fragmented": 1},
        "A100-MIG-1g.5gb": {"fragmented": 1, "used": 2},
        "A100-MIG-3g.20gb": {"fragmented": 1},
    }
    assert counts(SLICED, pod(container(5))) == {"L4": {"shared_free": 0.75, "used": 1.25}}


def test_card_that_turns_unhealthy_takes_from_the_free_ones_whichever_we_hold():
    held = [Placement(Request(1000), "a", (3,))]
    assert counts(node({GPU: "3"}, None, {GPU: "4"}), held=held) == {
        "unknown": {"fragmented": 2, "used": 1, "unavailable": 1}
    }


def test_largest_fit_on_a_time_sliced_node_is_one_slot_and_no_move_frees_it():
    held = Placement(Request(100), "a", (0,))
    room = room_of(SLICED, held=[held])
    assert (largest_fits([room])[0].gpus, room.shares[0]) == (0.25, 750)
    assert fewest_moves([room], {"a": [("run", held)]}) == []


@pytest.mark.parametrize(("share", "runs", "has_room"), [(100, 3, True), (100, 4, False), (300, 1, False)])
def test_runs_can_move_to_a_time_sliced_card_only_slot_by_slot(share, runs, has_room):
    sliced = offer(node({GPU: "4"}, labelled(replicas=4)), pod(container(1)))
    held = [Placement(Request(share), "b", (0,))] * runs
    rooms = rooms_left([sliced, Node("b", 8000, 0, sliced.cards, shares_cards=True)], held)
    (move,) = fewest_moves(rooms.values(), {"b": [(str(n), each) for n, each in enumerate(held)]})
    assert (move.node, move.has_room) == ("b", has_room)


ODD_TEXTS = ["", "0", "1", "2", "4", "-1", "1e3", "1.5", "1001", "9" * 9, "9" * 5000, "²", "٤", " ", "\0"]
ODD_TEXTS += ["mps", "x-SHARED", "-MIG-", "A-MIG-1g.5gb", "cpx_nps4", "GPU-0", "[", "{}", "[" * 5000, ":;,"]
ODD_VALUES = [*ODD_TEXTS, None, True, -1, 0, 1, 1.5, 2**31, 10**30, float("nan"), [], {"a": 1}, "\ud800"]
RESOURCES = [GPU, f"{GPU}.shared", SMALL, f"{SMALL}.shared", "nvidia.com/mig-", AMD, "amd.com/cpx_nps4"]
LABELS = [
    f"{resource}.{name}"
    for resource in (GPU, SMALL)
    for name in ("product", "count", "replicas", "sharing-strategy")
] + [PARTITION, *MI300X]


def odd_node_and_pod(chance):
    def some(keys, values):
        return {key: chance.choice(values) for key in keys if chance.random() < 0.25}

    def garbled(text):
        parts = [chance.choice(ODD_TEXTS) if chance.random() < 0.1 else part for part in text.split(",")]
        return ",".join(parts)[: chance.choice([None, None, chance.randrange(80)])]

    cards = [hami_card(chance.randrange(3)) | some(chance.sample(["index", *hami_card(0)], 3), ODD_VALUES)]
    cards += [chance.choice([hami_card(0), hami_card(1), chance.choice(ODD_VALUES)]) for _ in range(2)]
    texts = [json.dumps(cards), json.dumps(cards), garbled(f"{OLD}:{OLD},1,hami-core:"), *ODD_TEXTS[-4:]]
    annotations = {REGISTER: chance.choice(texts)} if chance.random() < 0.5 else {}
    annotations |= some(["hami.io/device-cordon"], ODD_TEXTS)
    amounts = ["0", "1", "8", "40", "500m", "1e12"]
    one = node(some(RESOURCES, amounts), some(LABELS, ODD_TEXTS), some(RESOURCES, amounts), annotations)
    allocation = {ALLOCATED: garbled("GPU-0,NVIDIA,4000,30:GPU-1,NVIDIA,1,0:;")}
    return one, pod(container(**some(RESOURCES, amounts)), annotations=allocation)


def test_no_label_or_annotation_breaks_the_count_or_the_pod():
    chance, launched = random.Random(4), 0
    for _ in range(1000):
        one, other = odd_node_and_pod(chance)
        room = room_of(one, other)
        assert len(room.shares) == len(room.node.cards) <= 1024
        for count in count_rooms([room]):
            _, total, *classes = astuple(count)
            assert min(classes) >= 0
            assert sum(classes) == pytest.approx(total)
        for fit in largest_fits([room]):
            if fit.model:
                request = Request(
                    round(fit.gpus * 1000), None if is_model(Card(0, fit.model), None) else "MIG|partition"
                )
                cards = room.cards_for(request)[: request.card_count]
                assert len(cards) == request.card_count
                limits = pod_for(one, Placement(request, "a", tuple(cards)))["spec"]["containers"][0]
                asked = limits["resources"]["limits"]
                assert all(int(asked.get(name, 0)) * 1000 <= one.allocatable[name] for name in RESOURCES)
                launched += 1
    assert launched > 50

import csv
import random
from dataclasses import replace

import pytest

from bench import placement as bench
from compute.scheduler import (
    Admit,
    Card,
    Node,
    Past,
    Placement,
    Queued,
    Request,
    Snapshot,
    Taken,
    schedule,
    why_never,
)
from compute.scheduler.placement import rooms_left

GIB = 2**30

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def node(name, gpus, cpus=64, memory=512, model="A100"):
    return Node(name, cpus * 1000, memory * GIB, tuple(Card(index, model) for index in range(gpus)), True)


def request(gpus=0, cpus=0, memory=0, gpu_type=None):
    return Request(round(gpus * 1000), gpu_type, cpus * 1000, memory * GIB)


def holding(name, gpus, **others):
    return Placement(request(gpus, **others), name, tuple(range(gpus)))


def decide(nodes, held, requests, demand=()):
    queue, past = (Queued("run", tuple(requests)),), (Past("", tuple(demand), 0, 0),) if demand else ()
    return schedule(Snapshot(tuple(nodes), tuple(held), queue, past=past))[0]


def chosen(nodes, held, asked, demand=()):
    """The node, which must not depend on the order in which the nodes are listed."""
    (name,) = {decide(order, held, [asked], demand).placements[0].node for order in (nodes, nodes[::-1])}
    return name


def test_whole_node_stays_whole_though_it_is_the_tighter_fit():
    assert chosen([node("whole", 4), node("used", 8)], [holding("used", 1)], request(2)) == "used"


def test_small_node_is_broken_into_before_a_large_one():
    assert chosen([node("large", 8), node("small", 2)], [], request(1)) == "small"


@pytest.mark.parametrize("hunger", [{"cpus": 14}, {"memory": 120}])
def test_hungry_run_does_not_strand_gpus(hunger):
    nodes = [node("tight", 4, cpus=16, memory=128), node("roomy", 4, cpus=64, memory=512)]
    assert chosen(nodes, [holding("tight", 2), holding("roomy", 1)], request(1, **hunger)) == "roomy"


@pytest.mark.parametrize("busy", [0, 3, 8])
def test_work_without_gpus_keeps_off_gpu_nodes(busy):
    nodes = [node("gpu", 8, cpus=16), node("plain", 0, cpus=128)]
    assert chosen(nodes, [holding("gpu", busy)], request(cpus=1)) == "plain"


@pytest.mark.parametrize(("wanted", "other"), [("A100", "T4"), ("T4", "A100")])
def test_run_that_takes_any_model_leaves_the_one_that_others_name(wanted, other):
    nodes = [node(model, 2, model=model) for model in (wanted, other)]
    assert chosen(nodes, [], request(1), demand=[request(1, gpu_type=wanted)] * 5) == other


def test_share_leaves_a_remainder_that_others_can_use():
    held = [Placement(request(0.6), "tight", (0,)), Placement(request(0.3), "loose", (0,))]
    demand = [request(0.3)] + [request(0.4)] * 20
    assert chosen([node("tight", 1), node("loose", 1)], held, request(0.3), demand) == "loose"


@pytest.mark.parametrize("share", [0.01, 0.1, 0.125, 0.2, 0.25, 0.3, 0.333, 0.5])
def test_equal_shares_fill_one_card_before_the_next(share):
    held, each = [], int(1 / share)
    for count in range(1, each + 2):
        held += decide([node("a", 4)], held, [request(share)], [request(share)] * count).placements
    assert [placement.cards for placement in held] == [(0,)] * each + [(1,)]


def any_node(dice, name):
    models = dice.choice([["A100"], ["T4"], ["A100", "T4"]])
    cards = [Card(2 * n, dice.choice(models), dice.random() > 0.1) for n in range(dice.choice([0, 1, 4, 8]))]
    taken = dice.choice([Taken(), Taken(), Taken(1, 2000, 4 * GIB, 1)])
    size = dice.choice([8, 32]) * 1000, dice.choice([32, 128]) * GIB
    return Node(
        name, *size, tuple(cards), dice.random() > 0.3, dice.choice([3, 110]), taken, dice.random() > 0.1
    )


def any_request(dice):
    gpus = dice.choice([0, 0.25, 0.5, dice.randint(1, 999) / 1000, 1, 1, 2, 4])
    model = dice.choice([None, None, "A100", "T4", "T4|A100"])
    return request(gpus, dice.choice([0, 1, 6]), dice.choice([0, 4, 24]), model)


def suits(card, asked):
    return card.usable and (not asked.gpu_type or card.model in asked.gpu_type.split("|"))


def copies(room, asked):
    """How many such replicas a node has room for, counted without the scheduler's code for fitting."""
    if not room.node.available or (0 < asked.milli_gpus < 1000 and not room.node.shares_cards):
        return 0
    limits = [max(0, room.slots)]
    limits += [room.milli_cpus // asked.milli_cpus] if asked.milli_cpus else []
    limits += [room.memory // asked.memory] if asked.memory else []
    if asked.milli_gpus:
        free = [room.shares[card.index] for card in room.node.cards if suits(card, asked)]
        limits.append(sum(each // asked.card_share for each in free) // asked.card_count)
    return min(limits)


def assert_had_room(nodes, held, placements):
    rooms = rooms_left(nodes, held)
    for placement in placements:
        room, asked = rooms[placement.node], placement.request
        assert copies(room, asked) >= 1
        cards = [card for card in room.node.cards if card.index in placement.cards]
        assert len(cards) == len(placement.cards) == asked.card_count
        assert all(suits(card, asked) and room.shares[card.index] >= asked.card_share for card in cards)
        rooms[placement.node] = room.without(placement)


@pytest.mark.parametrize("seed", range(25))
def test_run_starts_whole_exactly_when_it_fits_while_others_come_and_go(seed):
    dice = random.Random(seed)
    nodes = [any_node(dice, str(n)) for n in range(dice.choice([2, 6, 40]))]
    held, demand = [], []
    for _ in range(40):
        asked, replicas = any_request(dice), dice.choice([1, 1, 2, 5])
        demand += [asked] * replicas
        room_for = [copies(room, asked) for room in rooms_left(nodes, held).values()]
        decision = decide(nodes, held, [asked] * replicas, demand)
        assert isinstance(decision, Admit) == (sum(room_for) >= replicas)
        if isinstance(decision, Admit):
            assert len(decision.placements) == replicas
            assert_had_room(nodes, held, decision.placements)
            if sum(map(bool, room_for)) >= replicas:
                assert len({placement.node for placement in decision.placements}) == replicas
            held += decision.placements
        held = [placement for placement in held if dice.random() > 0.05]


def any_snapshot(seed):
    dice = random.Random(seed)
    nodes = [any_node(dice, str(n)) for n in range(dice.choice([10, 80]))]
    nodes += [node(model, 8, model=model) for model in ("A100", "T4")]
    shapes = [any_request(dice) for _ in range(12)]
    queue = [Queued(str(n), tuple(dice.choices(shapes, k=dice.choice([1, 1, 3])))) for n in range(150)]
    return Snapshot(tuple(nodes), (), tuple(queue), past=tuple(Past("", run.requests, 0, 0) for run in queue))


@pytest.mark.parametrize("seed", range(25))
def test_long_pass_overfills_nothing_and_splits_no_gang(seed):
    snapshot = any_snapshot(seed)
    placed = []
    decisions = {decision.owner: decision for decision in schedule(snapshot)}
    for entry in snapshot.queue:
        if isinstance(decision := decisions[entry.owner], Admit):
            assert tuple(placement.request for placement in decision.placements) == entry.requests
            placed += decision.placements
    assert placed
    assert_had_room(snapshot.nodes, [], placed)


@pytest.mark.parametrize("seed", range(5))
def test_same_demand_in_any_order_gives_the_same_decisions(seed):
    snapshot = any_snapshot(seed)
    assert schedule(snapshot) == schedule(replace(snapshot, past=snapshot.past[::-1]))


def test_gang_of_unlike_replicas_that_is_not_refused_at_launch_starts_on_idle_nodes():
    dice = random.Random(0)
    started = 0
    for _ in range(300):
        nodes = [replace(any_node(dice, str(n)), taken=Taken(), available=True) for n in range(3)]
        gang = [any_request(dice) for _ in range(4)]
        if why_never(gang, nodes) is None:
            assert isinstance(decide(nodes, [], gang, gang), Admit)
            started += 1
    assert started > 30


def test_gang_that_does_not_fit_leaves_its_room_to_the_next():
    queue = Queued("gang", (request(2),) * 2), Queued("next", (request(2),))
    nodes = node("a", 2), replace(node("b", 2), available=False)
    assert schedule(Snapshot(nodes, (), queue))[0] == Admit("next", (Placement(request(2), "a", (0, 1)),))


def test_benchmark_writes_a_row_for_each_arrival(tmp_path):
    (tmp_path / "nodes.csv").write_text(
        "name,cpu_milli,memory_mib,gpus,model\na,8000,64,2,T4\nb,8000,64,1,G2\n"
    )
    pods = ["two,1000,8,2,1000,T4|A10", "half,1000,8,1,500,", "late,1000,8,1,1000,", "plain,7500,8,0,0,"]
    (tmp_path / "arrivals.csv").write_text(
        "\n".join(["name,cpu_milli,memory_mib,gpus,gpu_milli,models", *pods])
    )
    bench.main(tmp_path)
    rows = list(csv.reader((tmp_path / "placements.csv").read_text().splitlines()))
    assert rows[1:] == [["two", "a", "0|1"], ["half", "b", "0"], ["late", "", ""], ["plain", "", ""]]

"""What the free capacity is good for: the largest job that fits, and how to free a whole node."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from compute.scheduler.census import in_units
from compute.scheduler.placement import Room
from compute.scheduler.values import WHOLE, Placement, Request

NODES_TRIED = 25  # of each model, for runs that have somewhere else to go


@dataclass(frozen=True)
class Fit:
    """The largest replica that has room now, and on how many nodes. Amounts are for each node."""

    model: str | None  # None for a job without GPUs
    nodes: int
    gpus: float
    cpus: float
    memory: int


@dataclass(frozen=True)
class Move:
    """Moving so many runs leaves every card of the node free."""

    model: str
    node: str
    runs: int
    gpus: int  # that the node has
    has_room: bool  # for them, on nodes that are partly used already


def largest_fits(rooms: Iterable[Room]) -> list[Fit]:
    """One for each model that has something free, then one for a job without GPUs."""
    open_rooms = [room for room in rooms if _is_open(room)]
    offers: dict[str, dict[int, list[Room]]] = defaultdict(lambda: defaultdict(list))
    for room in open_rooms:
        for model, shares in _free_shares(room).items():
            share = max(shares) if room.node.shares_cards else 0
            if milli_gpus := shares.count(WHOLE) * WHOLE or share:
                offers[model][milli_gpus].append(room)
    fits = [_fit(model, *max(by_size.items())) for model, by_size in sorted(offers.items())]
    if most := max((room.milli_cpus for room in open_rooms), default=0):
        fits.append(_fit(None, 0, [room for room in open_rooms if room.milli_cpus == most]))
    return fits


def fewest_moves(rooms: Collection[Room], held: Mapping[str, Sequence[tuple[str, Placement]]]) -> list[Move]:
    """One for each model where moving helps. `held` has each node's replicas, with their owners."""
    candidates: dict[str, list[tuple[int, int, str, list[Request]]]] = defaultdict(list)
    targets: dict[str, list[Room]] = defaultdict(list)
    sizes = {}
    for room in rooms:
        node = room.node
        if not node.available or all(share == WHOLE for share in room.shares.values()):
            continue
        model, sizes[node.name] = node.cards[0].model, len(node.cards)
        if _is_open(room) and any(room.shares.values()):
            targets[model].append(room)
        # Others' pods are not ours to move, and a node with a broken card never gets whole.
        if not node.taken.cards and all(card.usable for card in node.cards):
            on_cards = [(owner, placed.request) for owner, placed in held.get(node.name, ()) if placed.cards]
            owners, requests = {owner for owner, _ in on_cards}, [request for _, request in on_cards]
            in_use = len(node.cards) * WHOLE - sum(room.shares.values())
            candidates[model].append((len(owners), in_use, node.name, requests))
    moves = []
    for model, nodes in sorted(candidates.items()):
        nodes.sort(key=lambda candidate: candidate[:3])
        spare = [_Spare(room, model) for room in targets[model]]
        # A node that is wholly in use by one run is the cheapest of all, and that run has nowhere to go.
        widest = max((len(each.shares) - each.shares.count(0) for each in spare), default=0)
        hopeful = [each for each in nodes if all(request.card_count <= widest for request in each[3])]
        found = next((each for each in hopeful[:NODES_TRIED] if _have_room(each[3], spare, each[2])), None)
        runs, _, name, _ = found or nodes[0]
        moves.append(Move(model, name, runs, sizes[name], has_room=found is not None))
    return moves


class _Spare:
    def __init__(self, room: Room, model: str) -> None:
        self.room, self.shares = room, sorted(_free_shares(room).get(model, ()))


def _have_room(requests: Sequence[Request], spare: Sequence[_Spare], leaving: str) -> bool:
    """First fit, largest first."""
    left = [
        (each.room.node, list(each.shares), [each.room.milli_cpus, each.room.memory, each.room.slots])
        for each in spare
        if each.room.node.name != leaving
    ]
    for request in sorted(requests, key=lambda request: -request.milli_gpus):
        asked, share, count = (request.milli_cpus, request.memory, 1), request.card_share, request.card_count
        for node, shares, rest in left:
            cards = [index for index, free in enumerate(shares) if free >= share][:count]
            delivers = len(cards) == count and (share == WHOLE or node.shares_cards)
            if delivers and all(has >= needs for has, needs in zip(rest, asked, strict=True)):
                rest[:] = [has - needs for has, needs in zip(rest, asked, strict=True)]
                for index in cards:
                    shares[index] -= share
                break
        else:
            return False
    return True


def _is_open(room: Room) -> bool:
    return room.node.available and room.slots > 0


def _free_shares(room: Room) -> dict[str, list[int]]:
    shares = defaultdict(list)
    for card in room.node.cards:
        if card.usable:
            shares[card.model].append(room.shares[card.index])
    return shares


def _fit(model: str | None, milli_gpus: int, rooms: Sequence[Room]) -> Fit:
    milli_cpus, memory = min(room.milli_cpus for room in rooms), min(room.memory for room in rooms)
    return Fit(model, len(rooms), in_units(milli_gpus), in_units(milli_cpus), memory)

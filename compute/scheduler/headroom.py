"""What the free capacity is good for: the largest job that fits, and how to free a whole node."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from compute.scheduler.census import in_units
from compute.scheduler.placement import Room, is_model
from compute.scheduler.values import WHOLE, Card, Node, Placement, Request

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
            if milli_gpus := _largest(room.node, shares):
                offers[model][milli_gpus].append(room)
    fits = [_fit(model, *max(by_size.items())) for model, by_size in sorted(offers.items())]
    if most := max((room.milli_cpus for room in open_rooms), default=0):
        fits.append(_fit(None, 0, [room for room in open_rooms if room.milli_cpus == most]))
    return fits


def _largest(node: Node, shares: list[int]) -> int:
    share = min(max(shares), node.most_share)
    if not node.delivers(share):
        return 0
    return shares.count(WHOLE) * WHOLE if share == WHOLE else share


class _Candidate(NamedTuple):
    runs: int
    milli_gpus: int
    node: Node
    requests: list[Request]


def fewest_moves(rooms: Iterable[Room], held: Mapping[str, Sequence[tuple[str, Placement]]]) -> list[Move]:
    """One for each model where moving helps. `held` has each node's replicas, with their owners."""
    candidates: dict[str, list[_Candidate]] = defaultdict(list)
    spare: dict[str, list[tuple[Room, list[int]]]] = defaultdict(list)
    for room in rooms:
        node = room.node
        in_use = len(node.cards) * WHOLE - sum(room.shares.values())
        if not (node.available and in_use):
            continue
        for model, shares in _free_shares(room).items():
            if _is_open(room) and any(shares):
                spare[model].append((room, sorted(filter(None, shares))))
        if _can_be_freed(node):
            on_cards = [(owner, placed.request) for owner, placed in held.get(node.name, ()) if placed.cards]
            owners, requests = {owner for owner, _ in on_cards}, [request for _, request in on_cards]
            candidates[node.cards[0].model].append(_Candidate(len(owners), in_use, node, requests))
    return [_cheapest(model, nodes, spare[model]) for model, nodes in sorted(candidates.items())]


def _can_be_freed(node: Node) -> bool:
    """Others' pods are not ours to move, and a node with a broken or time-sliced card never gets whole."""
    others = node.taken.cards or node.taken.shares
    return not others and node.delivers(WHOLE) and all(card.usable for card in node.cards)


def _cheapest(model: str, candidates: list[_Candidate], spare: Sequence[tuple[Room, list[int]]]) -> Move:
    """Of those whose runs have somewhere to go, if any have."""
    ranked = sorted(candidates, key=lambda each: (each.runs, each.milli_gpus))
    widest = max((len(shares) for _, shares in spare), default=0)
    card = Card(0, model)  # a node may have others too, such as MIG instances, whose runs cannot come here
    hopeful = (
        each
        for each in ranked
        if all(request.card_count <= widest and is_model(card, request.gpu_type) for request in each.requests)
    )
    tried = islice(hopeful, NODES_TRIED)
    found = next((each for each in tried if _have_room(each.requests, spare, each.node.name)), None)
    chosen = found or ranked[0]
    return Move(model, chosen.node.name, chosen.runs, len(chosen.node.cards), has_room=found is not None)


def _have_room(requests: Sequence[Request], spare: Sequence[tuple[Room, list[int]]], leaving: str) -> bool:
    """First fit, largest first. `spare` has rooms with what is free of each card, fullest first."""
    left = [
        (room.node, list(shares), [room.milli_cpus, room.memory, room.slots])
        for room, shares in spare
        if room.node.name != leaving
    ]
    for request in sorted(requests, key=lambda request: -request.milli_gpus):
        asked, share, count = (request.milli_cpus, request.memory, 1), request.card_share, request.card_count
        for node, shares, rest in left:
            charge = node.charge(share)
            cards = [index for index, free in enumerate(shares) if free >= charge][:count]
            delivers = len(cards) == count and node.delivers(share)
            if delivers and all(has >= needs for has, needs in zip(rest, asked, strict=True)):
                rest[:] = [has - needs for has, needs in zip(rest, asked, strict=True)]
                for index in cards:
                    shares[index] -= charge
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

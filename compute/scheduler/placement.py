"""What is free on each node, and which of its cards a request could have."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from compute.scheduler.values import WHOLE, Card, Node, Placement, Request, Taken

NOTHING = Taken()


def is_model(card: Card, gpu_type: str | None) -> bool:
    """`A100-80G` names an "NVIDIA A100-SXM4-80GB", and `A10` does not. `A10|T4` names either.

    A MIG instance is no whole card, so only a type with MIG or its profile, such as `1g.5gb`, names it.
    So it is with AMD's partitions.
    """
    return _names(gpu_type or "", card.model)


@lru_cache(maxsize=4096)
def _names(gpu_type: str, model: str) -> bool:
    choices = [words for choice in gpu_type.split("|") if (words := _words(choice))]
    if part := re.search(r"-(mig|partition)-([^.]*)", model.lower()):
        marks = {part[1], *_words(part[2])}
        return any(words & marks and words <= _words(model) for words in choices)
    return not choices or any(words <= _words(model) for words in choices)


def _words(model: str) -> set[str]:
    in_gigabytes = re.sub(r"(?<=\d)gi?b(?![^\W_])", "g", model.lower())
    # RTX4090 is RTX 4090, and SXM4 is SXM 4, so that SXM names it.
    return set(re.findall(r"[a-z]+(?=\d{4})|sxm|[^\W_]+", in_gigabytes))


@dataclass(slots=True)
class Room:
    """What is left of one node. Rooms are shared, so `deduct` is only for one that the caller has made."""

    node: Node
    milli_cpus: int
    memory: int
    slots: int
    shares: dict[int, int]  # free thousandths, by card

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node, node.milli_cpus, node.memory, node.slots, {card.index: WHOLE for card in node.cards})

    def without(self, placement: Placement) -> Self:
        return self.less((placement,))

    def less(self, placements: Iterable[Placement]) -> Self:
        room = type(self)(self.node, self.milli_cpus, self.memory, self.slots, dict(self.shares))
        for placement in placements:
            room.deduct(placement)
        return room

    def deduct(self, placement: Placement) -> None:
        """A pass calls this for every replica several times over, so it calls nothing itself."""
        request, shares, least = placement.request, self.shares, self.node.least_share
        for index in placement.cards:
            if index in shares:
                rest = shares[index] - (request.milli_gpus if request.milli_gpus > least else least)
                shares[index] = rest if rest >= least else 0
        self.milli_cpus = self.milli_cpus - request.milli_cpus if self.milli_cpus > request.milli_cpus else 0
        self.memory = self.memory - request.memory if self.memory > request.memory else 0
        self.slots -= 1

    def within(self, other: "Room") -> Self:
        """What is free in both."""
        shares = {index: min(free, other.shares[index]) for index, free in self.shares.items()}
        milli_cpus, memory = min(self.milli_cpus, other.milli_cpus), min(self.memory, other.memory)
        return type(self)(self.node, milli_cpus, memory, min(self.slots, other.slots), shares)

    def takes(self, request: Request) -> bool:
        if self.slots < 1 or self.milli_cpus < request.milli_cpus or self.memory < request.memory:
            return False
        return not request.milli_gpus or len(self.cards_for(request)) >= request.card_count

    def takes_all(self, requests: Iterable[Request]) -> bool:
        for request in requests:
            if not self.takes(request):
                return False
            cards = tuple(self.cards_for(request)[: request.card_count])
            self = self.without(Placement(request, self.node.name, cards))
        return True

    def without_others(self) -> Self:
        """Where nobody tells which cards others hold, they get the last that we do not."""
        taken, shares = self.node.taken, dict(self.shares)
        if taken == NOTHING:
            return self
        for index, share in taken.shares:
            if index in shares:
                shares[index] = self._rest(shares[index], share)
        usable = [card.index for card in reversed(self.node.cards) if card.usable]
        slices = taken.time_slices
        for index in usable:
            count = min(slices, shares[index] // self.node.least_share)
            shares[index], slices = self._rest(shares[index], count * self.node.least_share), slices - count
        free = [index for index in usable if shares[index] == WHOLE]
        return replace(
            self,
            milli_cpus=max(0, self.milli_cpus - taken.milli_cpus),
            memory=max(0, self.memory - taken.memory),
            slots=self.slots - taken.slots,
            shares=shares | dict.fromkeys(free[: taken.cards], 0),
        )

    def _rest(self, free: int, taken: int) -> int:
        """A remainder that nobody could be given is not free."""
        return free - taken if free - taken >= self.node.least_share else 0

    def cards_for(self, request: Request) -> list[int]:
        """Fullest first, which keeps whole cards whole."""
        share = request.card_share
        if not self.node.delivers(share):
            return []
        fitting = [
            card.index
            for card in self.node.cards
            if self.shares[card.index] >= share and card.usable and is_model(card, request.gpu_type)
        ]
        return sorted(fitting, key=self.shares.__getitem__)


Rooms = dict[str, Room]


def empty_rooms(nodes: Iterable[Node]) -> Rooms:
    return {node.name: Room.of(node) for node in nodes}


def rooms_left(nodes: Iterable[Node], held: Iterable[Placement]) -> Rooms:
    return {name: room.without_others() for name, room in charged(empty_rooms(nodes), held).items()}


def charged(rooms: Rooms, placements: Iterable[Placement]) -> Rooms:
    by_node = defaultdict(list)
    for placement in placements:
        by_node[placement.node].append(placement)
    return rooms | {name: rooms[name].less(own) for name, own in by_node.items() if name in rooms}

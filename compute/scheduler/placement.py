"""Fitting requests into what is free."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from compute.scheduler.values import WHOLE, Card, Node, Placement, Request


def is_model(card: Card, gpu_type: str | None) -> bool:
    """`A100-80G` names an "NVIDIA A100-SXM4-80GB", and `A10` does not."""
    return gpu_type is None or _words(gpu_type) <= _words(card.model)


@lru_cache(maxsize=1024)
def _words(model: str) -> set[str]:
    in_gigabytes = re.sub(r"(?<=\d)gi?b\b", "g", model.lower())
    return set(re.findall(r"[a-z]+(?=\d{4})|[^\W_]+", in_gigabytes))  # RTX4090 is RTX 4090


@dataclass(frozen=True)
class Room:
    """What is left of one node."""

    node: Node
    milli_cpus: int
    memory: int
    slots: int
    shares: dict[int, int]  # free thousandths, by card

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node, node.milli_cpus, node.memory, node.slots, {card.index: WHOLE for card in node.cards})

    def without(self, placement: Placement) -> Self:
        request = placement.request
        return replace(
            self,
            milli_cpus=max(0, self.milli_cpus - request.milli_cpus),
            memory=max(0, self.memory - request.memory),
            slots=self.slots - 1,
            shares={
                index: max(0, free - request.card_share * (index in placement.cards))
                for index, free in self.shares.items()
            },
        )

    def without_others(self) -> Self:
        """Nobody tells which cards others hold, so they get the last that we do not."""
        taken = self.node.taken
        free = [card.index for card in self.node.cards if card.usable and self.shares[card.index] == WHOLE]
        return replace(
            self,
            milli_cpus=max(0, self.milli_cpus - taken.milli_cpus),
            memory=max(0, self.memory - taken.memory),
            slots=self.slots - taken.slots,
            shares=self.shares | dict.fromkeys(free[::-1][: taken.cards], 0),
        )

    def cards_for(self, request: Request) -> list[int]:
        """Fullest first, which keeps whole cards whole."""
        if 0 < request.card_share < WHOLE and not self.node.shares_cards:
            return []
        fitting = [
            card.index
            for card in self.node.cards
            if card.usable
            and is_model(card, request.gpu_type)
            and self.shares[card.index] >= request.card_share
        ]
        return sorted(fitting, key=self.shares.__getitem__)

    def fit(self, request: Request) -> Placement | None:
        if self.slots < 1 or request.milli_cpus > self.milli_cpus or request.memory > self.memory:
            return None
        cards = self.cards_for(request)[: request.card_count]
        return Placement(request, self.node.name, tuple(cards)) if len(cards) == request.card_count else None


Rooms = dict[str, Room]


def empty_rooms(nodes: Iterable[Node]) -> Rooms:
    return {node.name: Room.of(node) for node in nodes}


def rooms_left(nodes: Iterable[Node], held: Iterable[Placement]) -> Rooms:
    return {name: room.without_others() for name, room in charged(empty_rooms(nodes), held).items()}


def charged(rooms: Rooms, placements: Iterable[Placement]) -> Rooms:
    left = dict(rooms)
    for placement in placements:
        if placement.node in left:
            left[placement.node] = left[placement.node].without(placement)
    return left


def place(requests: Sequence[Request], rooms: Rooms) -> tuple[Placement, ...] | None:
    """All of them or none. Each gets a node of its own if that can be, as `nodes: 2` suggests."""
    return _best_fit(requests, rooms, apart=True) or _best_fit(requests, rooms, apart=False)


def _best_fit(requests: Sequence[Request], rooms: Rooms, *, apart: bool) -> tuple[Placement, ...] | None:
    placed: dict[int, Placement] = {}
    by_size = sorted(enumerate(requests), key=lambda pair: _size(pair[1]), reverse=True)
    for position, request in by_size:
        fits = [placement for room in rooms.values() if (placement := room.fit(request))]
        if not fits:
            return None
        slack = {name: (sum(room.shares.values()), room.milli_cpus) for name, room in rooms.items()}
        placed[position] = min(fits, key=lambda placement: slack[placement.node])
        rooms = charged(rooms, [placed[position]])
        if apart:
            del rooms[placed[position].node]
    return tuple(placed[position] for position in range(len(requests)))


def _size(request: Request) -> tuple[int, int, int]:
    return request.milli_gpus, request.milli_cpus, request.memory

"""What is free on each node, and which of its cards a request could have."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from compute.scheduler.values import WHOLE, Card, Node, Placement, Request


def is_model(card: Card, gpu_type: str | None) -> bool:
    """`A100-80G` names an "NVIDIA A100-SXM4-80GB", and `A10` does not. `A10|T4` names either."""
    return gpu_type is None or _names(gpu_type, card.model)


@lru_cache(maxsize=4096)
def _names(gpu_type: str, model: str) -> bool:
    choices = [words for choice in gpu_type.split("|") if (words := _words(choice))]
    return not choices or any(words <= _words(model) for words in choices)


def _words(model: str) -> set[str]:
    in_gigabytes = re.sub(r"(?<=\d)gi?b(?![^\W_])", "g", model.lower())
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
        shares = dict(self.shares)
        for index in shares.keys() & placement.cards:
            shares[index] = max(0, shares[index] - request.card_share)
        milli_cpus, memory = self.milli_cpus - request.milli_cpus, self.memory - request.memory
        return type(self)(self.node, max(0, milli_cpus), max(0, memory), self.slots - 1, shares)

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

"""Saying, in plain words, why requests do not fit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from compute.scheduler.placement import Room, Rooms, is_model
from compute.scheduler.values import WHOLE, Request


@dataclass(frozen=True)
class Resource:
    asked: Callable[[Request], int]
    left: Callable[[Room, Request], int]
    words: Callable[[int], str]


def _counted(noun: str) -> Callable[[int], str]:
    return lambda milli: f"{milli / WHOLE:g} {noun}{'' if milli == WHOLE else 's'}"


def _gpus_left(room: Room, request: Request) -> int:
    return sum(room.shares[index] for index in room.cards_for(request))


def _memory(size: int) -> str:
    return f"{round(size / 2**30, 2):g} GiB of memory"


RESOURCES = (
    Resource(lambda request: request.milli_gpus, _gpus_left, _counted("GPU")),
    Resource(lambda request: request.milli_cpus, lambda room, _: room.milli_cpus, _counted("CPU")),
    Resource(lambda request: request.memory, lambda room, _: room.memory, _memory),
)


def impossibility(requests: Sequence[Request], empty: Rooms) -> str:
    if not empty:
        return "The group has no nodes."
    cards = [card for room in empty.values() for card in room.node.cards if card.usable]
    for request in (request for request in requests if request.milli_gpus):
        if not cards:
            return "It needs a GPU, and the group has none."
        if not any(is_model(card, request.gpu_type) for card in cards):
            models = ", ".join(sorted({card.model for card in cards}))
            return f"It needs a GPU of type {request.gpu_type}, and the group has only {models}."
        if request.card_share < WHOLE and not any(room.node.shares_cards for room in empty.values()):
            return "It needs a share of a GPU, and the group has only whole ones."
    return shortage(requests, empty, suffix="")


def shortage(requests: Sequence[Request], rooms: Rooms, suffix: str = " free") -> str:
    for resource in RESOURCES:
        largest = max(requests, key=resource.asked)
        left = [resource.left(room, largest) for room in rooms.values()]
        needed, words = sum(map(resource.asked, requests)), resource.words
        if resource.asked(largest) > max(left) and len(left) > 1:
            asked = words(resource.asked(largest))
            return f"It needs {asked} on one node, and no node has more than {words(max(left))}{suffix}."
        if needed > sum(left):
            return f"It needs {words(needed)}, and the group has {words(sum(left))}{suffix}."
    if len(requests) > (slots := sum(max(0, room.slots) for room in rooms.values())):
        replicas = _counted("replica")(len(requests) * WHOLE)
        return f"It needs a slot for {replicas}, and the group has {slots}{suffix}."
    return f"The group has enough{suffix} in all, but not on the nodes where each replica would need it."

"""One node's future, as the runs on it end one by one."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import inf
from operator import attrgetter
from typing import NamedTuple

from compute.scheduler.placement import Room, is_model
from compute.scheduler.values import WHOLE, Node, Placement, Request


class Hold(NamedTuple):
    until: float
    priority: float
    since: float
    weight: float  # how much of a run has to end for this to be free
    owner: str
    placement: Placement | None  # None for the pods that we did not start

    @property
    def order(self) -> tuple[float, ...]:
        """Without a limit the oldest comes first, so that a newer run never joins what a waiter waits for.

        Of those that are to end together, as in a preemption, the lowest in priority and then the newest.
        """
        return (inf, self.since) if self.until == inf else (self.until, self.priority, -self.since)

    def by(self, time: float) -> "Hold":
        return Hold(time, *self[1:]) if time < self.until else self


_ORDER = attrgetter("order")
# The best sorts first: time, weight, whether the run has a replica there already, the lane's row, the step.
Offer = tuple[float, float, bool, int, int]


@dataclass(frozen=True, eq=False)
class Hastening:
    """Earlier ends for some runs, by owner."""

    ends: dict[str, float]


class Lane:
    """One node from the time `at` on. Its holds are in the order in which they end."""

    def __init__(self, node: Node, at: float, holds: Iterable[Hold], beside_others: Room | None) -> None:
        self.node, self.at, self.holds, self._beside_others = node, at, list(holds), beside_others
        self.booked_by: str | None = None
        self._cards: dict[str | None, tuple[int, ...]] = {}  # by GPU type
        self.changed()

    def changed(self) -> None:
        self._owners = {hold.owner for hold in self.holds}
        self._rooms: list[Room] = []
        self._ladders: dict[tuple[int, ...], list[tuple[int, ...]]] = {}
        self._asked: Request | None = None
        self._answer: tuple[float, float, int] | None = None
        self._hastened: dict[Hastening, Lane] = {}

    @property
    def rooms(self) -> list[Room]:
        """After no hold has ended, after one, and so on."""
        if not self._rooms:
            self.holds.sort(key=_ORDER)
            self._rooms = [Room.of(self.node)]
            for hold in reversed(self.holds):
                self._rooms.append(self._with(self._rooms[-1], hold))
            self._rooms.reverse()
        return self._rooms

    def _with(self, room: Room, hold: Hold) -> Room:
        if hold.placement:
            return room.without(hold.placement)
        assert self._beside_others, "they end last, so they are taken from an empty node"
        return self._beside_others

    def cost(self, ended: int, step: int) -> tuple[float, float]:
        """The time of a step, and the weight of what must end just then, beyond the first `ended` holds."""
        time, weight = max(self.at, self.holds[step - 1].until) if step else self.at, 0.0
        for hold in self.holds[ended:step]:
            if hold.until == time:
                weight += hold.weight
        return time, weight

    def first_offer(self, request: Request, row: int) -> Offer | None:
        """The last answer is kept, since planning one preemption asks every node the same several times."""
        if request is not self._asked:
            step = self.first_step(request)
            self._asked = request
            self._answer = (*self.cost(0, step), step) if step <= len(self.holds) else None
        return (answer := self._answer) and (answer[0], answer[1], False, row, answer[2])

    def first_step_beside(self, request: Request, beside: Sequence[Placement], ended: int) -> int:
        return bisect_left(self.rooms, True, ended + 1, key=lambda room: room.less(beside).takes(request))

    def first_step(self, request: Request) -> int:
        """How many holds must end first; more than there are if that is not enough.

        As `Room.takes` would find it, but fast, since this is asked of every node.
        """
        cards = self._cards.get(request.gpu_type)
        if cards is None:
            named = (
                card.index for card in self.node.cards if card.usable and is_model(card, request.gpu_type)
            )
            cards = self._cards[request.gpu_type] = tuple(named)
        asked, never = request.milli_gpus, len(self.holds) + 1
        if asked and not (asked <= len(cards) * WHOLE and self.node.delivers(min(asked, WHOLE))):
            return never
        slots, cpus, memory, whole_cards, largest_share = self._ladders.get(cards) or self._climb(cards)
        return max(
            bisect_left(slots, 1),
            bisect_left(cpus, request.milli_cpus),
            bisect_left(memory, request.memory),
            bisect_left(largest_share if asked < WHOLE else whole_cards, asked),
        )

    def _climb(self, cards: tuple[int, ...]) -> list[tuple[int, ...]]:
        """What is free after each step. Nothing falls from one to the next."""
        self.holds.sort(key=_ORDER)
        steps, room = [], Room.of(self.node)
        for hold in (None, *reversed(self.holds)):
            if hold and hold.placement:
                room.deduct(hold.placement)
            elif hold:
                room = self._with(room, hold).less(())
            free = [*map(room.shares.__getitem__, cards)] or [0]
            steps.append((room.slots, room.milli_cpus, room.memory, free.count(WHOLE) * WHOLE, max(free)))
        ladders = self._ladders[cards] = list(zip(*reversed(steps), strict=True))
        return ladders

    def needed(self, step: int, requests: Sequence[Request]) -> list[str]:
        """The owners, among the first holds, that are really in the way. The dearest are spared first."""
        ending = list(dict.fromkeys(hold.owner for hold in self.holds[:step]))
        left = self.rooms[step]
        for owner in reversed(ending.copy()):
            own = [hold for hold in self.holds[:step] if hold.owner == owner]
            # Foreign pods end last, so if they are among these, all else has ended.
            room = reduce(self._with, own, left)
            if room.takes_all(requests):
                ending.remove(owner)
                left = room
        return ending

    def hastened(self, hastening: Hastening) -> "Lane":
        if hastening.ends.keys().isdisjoint(self._owners):
            return self
        if hastening not in self._hastened:
            holds = [hold.by(hastening.ends.get(hold.owner, inf)) for hold in self.holds]
            self._hastened[hastening] = Lane(self.node, self.at, holds, self._beside_others)
        return self._hastened[hastening]

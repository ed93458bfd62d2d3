"""When each node will have room, if every run takes its whole time limit."""

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

from compute.scheduler.placement import NOTHING, Room, Rooms, charged, empty_rooms
from compute.scheduler.values import WHOLE, Node, Placement, Request, Running

OVERDUE = 60  # a run that should have ended by now is given so many seconds more
# Owners of what is not the group's to end.
FOREIGN, ANOTHER_GROUP = "foreign", "another-group"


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


@dataclass(frozen=True)
class Slot:
    start: float  # infinite if it waits for work that has no time limit
    placements: tuple[Placement, ...]
    blockers: tuple[str, ...]
    steps: dict[str, int]  # by node, how many holds end first


@dataclass(frozen=True, eq=False)
class Hastening:
    """Earlier ends for some runs, by owner."""

    ends: Mapping[str, float]


class Lane:
    """One node from the time `at` on. Its holds are in the order in which they end."""

    def __init__(self, node: Node, at: float, holds: Iterable[Hold], beside_others: Room | None) -> None:
        self.node, self.at, self.holds, self._beside_others = node, at, list(holds), beside_others
        self.booked_by: str | None = None
        self.changed()

    def changed(self) -> None:
        self._rooms: list[Room] = []
        self.memo: dict[Request, tuple[float, float, int] | None] = {}
        self._hastened: dict[Hastening, Lane] = {}

    @property
    def rooms(self) -> list[Room]:
        """After no hold has ended, after one, and so on."""
        if not self._rooms:
            self.holds.sort(key=lambda hold: hold.order)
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

    def first_room(self, request: Request, beside: Sequence[Placement]) -> tuple[float, float, int] | None:
        """The time, the weight of what ends just then, and the number of holds that have ended."""
        if not beside and request in self.memo:
            return self.memo[request]
        rooms, found = self.rooms, None
        step = bisect_left(rooms, True, key=lambda room: room.less(beside).takes(request))
        if step < len(rooms):
            time = max(self.at, self.holds[step - 1].until) if step else self.at
            found = time, sum(hold.weight for hold in self.holds[:step] if hold.until == time), step
        if not beside:
            self.memo[request] = found
        return found

    def needed(self, step: int, requests: Sequence[Request]) -> list[Hold]:
        """Of the first holds, those that are really in the way. The dearest are spared first."""
        ending, staying = self.holds[:step], self.holds[step:]
        for hold in reversed(self.holds[:step]):
            room = Room.of(self.node)
            for each in sorted([hold, *staying], key=lambda each: each.placement is not None):
                room = self._with(room, each)
            if room.takes_all(requests):
                ending.remove(hold)
                staying.append(hold)
        return ending

    def hastened(self, hastening: Hastening) -> "Lane":
        if hastening not in self._hastened:
            holds = [_by(hold, hastening.ends.get(hold.owner, inf)) for hold in self.holds]
            same = holds == self.holds
            self._hastened[hastening] = self if same else Lane(self.node, self.at, holds, self._beside_others)
        return self._hastened[hastening]


def _by(hold: Hold, time: float) -> Hold:
    return hold._replace(until=time) if time < hold.until else hold


class Timeline:
    def __init__(
        self, nodes: Sequence[Node], held: Iterable[Placement], running: Iterable[Running], now: float
    ) -> None:
        self._now = now
        self.looks = 0  # at a node, for a request that is new to it: the measure of the work done
        holds: dict[str, list[Hold]] = defaultdict(list)
        for placement in held:
            holds[placement.node].append(Hold(inf, 0, -inf, WHOLE**2, ANOTHER_GROUP, placement))
        for run in running:
            until = run.ends_at if run.ends_at > now else now + OVERDUE
            weight = _weight(run.placements)
            for placement in run.placements:
                holds[placement.node].append(
                    Hold(until, run.priority, run.since, weight, run.owner, placement)
                )
        self._lanes = {node.name: _lane(node, now, holds[node.name]) for node in nodes}

    def earliest(
        self, requests: Sequence[Request], avoiding: Collection[str] = (), hastening: Hastening | None = None
    ) -> Slot | None:
        lanes = [lane for name, lane in self._lanes.items() if name not in avoiding]
        lanes = [lane.hastened(hastening) for lane in lanes] if hastening else lanes
        placed: dict[int, list[Placement]] = defaultdict(list)
        steps: dict[int, int] = {}
        start = -inf
        for request in sorted(dict.fromkeys(requests), key=lambda each: each.size, reverse=True):
            self.looks += sum(request not in lane.memo for lane in lanes) + len(lanes) // 20
            offers = [
                (*room[:2], row in placed, row, room[2])
                for row, lane in enumerate(lanes)
                if (room := lane.first_room(request, placed.get(row, ())))
            ]
            heapq.heapify(offers)
            for _ in range(requests.count(request)):
                if not offers:
                    return None
                time, _, _, row, step = heapq.heappop(offers)
                lane, start = lanes[row], max(start, time)
                step = steps[row] = max(step, steps.get(row, 0))
                # Cards that are busy now, so that the idle ones are left for runs that can pass.
                cards = lane.rooms[step].less(placed[row]).cards_for(request)
                cards.sort(key=lane.rooms[0].shares.__getitem__)
                placed[row].append(Placement(request, lane.node.name, tuple(cards[: request.card_count])))
                if room := lane.first_room(request, placed[row]):
                    heapq.heappush(offers, (*room[:2], True, row, room[2]))
        blockers: list[str] = []
        for row, step in steps.items():
            lane = lanes[row]
            blockers += [hold.owner for hold in lane.needed(step, [each.request for each in placed[row]])]
            blockers += [lane.booked_by] if lane.booked_by else []
        placements = tuple(placement for row in steps for placement in placed[row])
        by_node = {lanes[row].node.name: step for row, step in steps.items()}
        return Slot(start, placements, tuple(dict.fromkeys(blockers)), by_node)

    def book(self, owner: str, slot: Slot, duration: float) -> Rooms:
        """Gives what will be left of its nodes once it has started."""
        left = {}
        for name, step in slot.steps.items():
            lane = self._lanes[name]
            ended = step if slot.start == inf else sum(hold.until <= slot.start for hold in lane.holds)
            left[name] = lane.rooms[ended]
            lane.holds, lane.at, lane.booked_by = lane.holds[ended:], slot.start, owner
        self.hold(owner, slot.placements, slot.start + duration)
        return charged(left, slot.placements)

    def hold(self, owner: str, placements: Sequence[Placement], until: float) -> None:
        weight = _weight(placements)
        for placement in placements:
            lane = self._lanes[placement.node]
            if until > lane.at or until == inf:
                lane.holds.append(Hold(until, 0, self._now, weight, owner, placement))
            lane.changed()

    def hasten(self, run: Running, end: float) -> None:
        for name in {placement.node for placement in run.placements} & self._lanes.keys():
            lane = self._lanes[name]
            lane.holds = [_by(hold, end) if hold.owner == run.owner else hold for hold in lane.holds]
            lane.changed()


def _weight(placements: Sequence[Placement]) -> int:
    return sum(placement.request.milli_gpus + 1 for placement in placements)


def _lane(node: Node, now: float, holds: list[Hold]) -> Lane:
    if node.taken == NOTHING:
        return Lane(node, now, holds, None)
    # Others are given the same cards as in the rooms of now.
    ours = charged(empty_rooms([node]), (hold.placement for hold in holds if hold.placement))[node.name]
    theirs = ours.without_others().shares
    shares = {index: WHOLE - free + theirs[index] for index, free in ours.shares.items()}
    beside_others = replace(Room.of(node).without_others(), shares=shares)
    return Lane(node, now, [*holds, Hold(inf, 0, inf, WHOLE**2, FOREIGN, None)], beside_others)

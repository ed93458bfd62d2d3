"""When each node will have room, if every run takes its whole time limit."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf

from compute.scheduler.lane import Hastening, Hold, Lane, Offer
from compute.scheduler.placement import NOTHING, Room, Rooms, charged, empty_rooms
from compute.scheduler.values import WHOLE, Node, Placement, Request, Running

LOOKS_PER_REPLICA = 5
OVERDUE = 60  # a run that should have ended by now is given so many seconds more
# Owners of what is not the group's to end.
FOREIGN, ANOTHER_GROUP = "foreign", "another-group"


@dataclass(frozen=True)
class Slot:
    start: float  # infinite if it waits for work that has no time limit
    placements: tuple[Placement, ...]  # in the order of the requests
    blockers: tuple[str, ...]
    steps: dict[str, int]  # by node, how many holds end first


def end_of(run: Running, now: float) -> float:
    return run.ends_at if run.ends_at > now else now + OVERDUE


class Timeline:
    def __init__(
        self, nodes: Sequence[Node], held: Iterable[Placement], running: Iterable[Running], now: float
    ) -> None:
        self._now = now
        self.looks = 0  # at a node: the measure of the work done
        holds: dict[str, list[Hold]] = defaultdict(list)
        for placement in held:
            holds[placement.node].append(Hold(inf, 0, -inf, WHOLE**2, ANOTHER_GROUP, placement))
        for run in running:
            until = end_of(run, now)
            weight = _weight(run.placements)
            for placement in run.placements:
                holds[placement.node].append(
                    Hold(until, run.priority, run.since, weight, run.owner, placement)
                )
        self._lanes = {node.name: _lane(node, now, holds[node.name]) for node in nodes}

    def earliest(
        self,
        requests: Sequence[Request],
        avoiding: Collection[str] = (),
        hastening: Hastening | None = None,
        *,
        with_blockers: bool = True,
    ) -> Slot | None:
        lanes = [lane for name, lane in self._lanes.items() if name not in avoiding]
        lanes = [lane.hastened(hastening) for lane in lanes] if hastening else lanes
        # Replicas that differ can get in each other's way, so a second order is tried.
        shapes = sorted(dict.fromkeys(requests), key=lambda each: each.difficulty, reverse=True)
        orders = [shapes, shapes[::-1]] if len(shapes) > 1 else [shapes]
        slots = (self._fill(lanes, requests, order, with_blockers) for order in orders)
        return min(filter(None, slots), key=lambda slot: slot.start, default=None)

    def _fill(
        self,
        lanes: Sequence[Lane],
        requests: Sequence[Request],
        order: Sequence[Request],
        with_blockers: bool,
    ) -> Slot | None:
        placed: dict[int, list[Placement]] = defaultdict(list)
        steps: dict[int, int] = {}
        left: dict[int, Room] = {}  # at each of those steps, beside those placements
        start = -inf
        self.looks += LOOKS_PER_REPLICA * len(requests)

        def further_offer(row: int, request: Request) -> Offer | None:
            lane, ended = lanes[row], steps[row]
            step = ended if left[row].takes(request) else lane.first_step_beside(request, placed[row], ended)
            return (*lane.cost(ended, step), True, row, step) if step <= len(lane.holds) else None

        for request in order:
            self.looks += len(lanes)
            offers = [
                found
                for row, lane in enumerate(lanes)
                if (found := further_offer(row, request) if row in left else lane.first_offer(request, row))
            ]
            heapq.heapify(offers)
            for _ in range(requests.count(request)):
                if not offers:
                    return None
                time, _, _, row, step = heapq.heappop(offers)
                lane, start = lanes[row], max(start, time)
                room = left[row] if steps.get(row) == step else lane.rooms[step].less(placed[row])
                # Cards that are busy now, so that the idle ones are left for runs that can pass.
                cards = sorted(room.cards_for(request), key=lane.rooms[0].shares.__getitem__)
                placed[row].append(Placement(request, lane.node.name, tuple(cards[: request.card_count])))
                steps[row], left[row] = step, room.without(placed[row][-1])
                if found := further_offer(row, request):
                    heapq.heappush(offers, found)
        blockers: list[str] = []
        for row, step in steps.items() if with_blockers else ():
            lane = lanes[row]
            blockers += lane.needed(step, [each.request for each in placed[row]])
            blockers += [lane.booked_by] if lane.booked_by else []
        by_request = defaultdict(list)
        for placement in (placement for row in steps for placement in placed[row]):
            by_request[placement.request].append(placement)
        placements = tuple(by_request[request].pop() for request in requests)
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
            lane.holds = [hold.by(end) if hold.owner == run.owner else hold for hold in lane.holds]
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

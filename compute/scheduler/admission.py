"""One pass over the queue: each run starts, gets a reservation, or waits behind one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf

from compute.scheduler.backfill import Floor
from compute.scheduler.fleet import Fleet
from compute.scheduler.order import in_order
from compute.scheduler.placement import empty_rooms, is_model, rooms_left
from compute.scheduler.preemption import Plan, Preemption
from compute.scheduler.quotas import Accounts, Claim
from compute.scheduler.reasons import AWAY, KEPT, counted, impossibility, shortage
from compute.scheduler.timeline import FOREIGN, Timeline
from compute.scheduler.values import (
    Admit,
    Card,
    Decision,
    Evict,
    Node,
    Placement,
    Queued,
    Request,
    Snapshot,
    Wait,
)

ESTIMATED = 200  # runs without a reservation that are told when they should start
MOST_LOOKS = 12_000  # for those estimates, which on a large group makes them fewer
MOST_BLOCKERS = 10

Pool = frozenset[str]  # the GPU models that a run could use


def why_never(requests: Sequence[Request], nodes: Sequence[Node]) -> str | None:
    """Why these would not fit even if nothing else ran and every node were available."""
    empty = Fleet(empty_rooms(nodes))
    return None if empty.fits(requests) else impossibility(requests, empty)


def schedule(snapshot: Snapshot) -> list[Decision]:
    """An `Admit` or a `Wait` for each entry, the waits in their order, and an `Evict` for each victim."""
    return _Pass(snapshot).decide() if snapshot.queue else []


@dataclass
class _Waiter:
    entry: Queued
    reason: str | None = None  # None if it lacks room
    outlook: str = ""
    start: float = inf
    blockers: tuple[str, ...] = ()
    is_behind: bool = False
    leads: bool = False
    made_room: bool = False


class _Pass:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._now = snapshot, snapshot.now
        self._available = [node for node in snapshot.nodes if node.available]
        placements = snapshot.placements
        fleet = Fleet(rooms_left(self._available, placements))
        demand = Counter(each.request for each in placements if each.node in fleet.rooms)
        demand.update(request for past in snapshot.past for request in past.requests)
        demand.update(request for entry in snapshot.queue for request in entry.requests)
        fleet.expect(demand)
        self._floor = Floor(fleet, self._now)
        self._timeline = Timeline(self._available, snapshot.held, snapshot.running, self._now)
        self._accounts = Accounts(snapshot)
        self._preemption = Preemption(snapshot, self._accounts)

        self._decisions: list[Decision] = []
        self._waiters: list[_Waiter] = []
        self._heads: dict[Pool, str] = {}
        self._lines: set[tuple[str, int, Pool]] = set()
        # A long queue has few shapes, and looking at every node for each entry would take seconds.
        self._stranded, self._pool = cache(self._why_stranded), cache(self._pool_of)

    def decide(self) -> list[Decision]:
        borrowers = []
        for entry in in_order(self._snapshot):
            if self._only_borrows(entry):
                borrowers.append(entry)
            else:
                self._consider(entry)
        for entry in borrowers:  # only idle quota is lent
            self._consider(entry)
        self._estimate()
        return [*self._decisions, *self._waits()]

    def _only_borrows(self, entry: Queued) -> bool:
        return entry.preemptible and not entry.made_room and self._accounts.claim_of(entry) is Claim.BORROWING

    def _consider(self, entry: Queued) -> None:
        # Its nodes may return, or its quota grow. Meanwhile it holds nobody up.
        if reason := self._accounts.why_never(entry) or self._stranded(entry.requests):
            self._waiters.append(_Waiter(entry, reason))
        elif hindrance := self._accounts.hinder(entry):
            self._waiters.append(_Waiter(entry, hindrance.message, "", hindrance.until, hindrance.blockers))
        elif placements := self._floor.place(entry.requests, entry.duration):
            self._admit(entry, placements)
        elif waiter := self._wait_for_room(entry):
            self._waiters.append(waiter)

    def _admit(self, entry: Queued, placements: tuple[Placement, ...]) -> None:
        self._decisions.append(Admit(entry.owner, placements))
        self._accounts.charge(entry)
        self._timeline.hold(entry.owner, placements, self._now + entry.duration)

    def _wait_for_room(self, entry: Queued) -> _Waiter | None:
        pool, claim = self._pool(entry.requests), self._accounts.claim_of(entry)
        line = entry.project, entry.priority, pool
        waiter = _Waiter(entry, leads=line not in self._lines)
        self._lines.add(line)
        head = self._heads.setdefault(pool, entry.owner)
        plan = self._preemption.plan(entry, claim, self._timeline, self._floor.reserved)
        if not (head == entry.owner or entry.made_room or plan):
            waiter.is_behind, waiter.blockers = True, (head,)
            return waiter

        slot = self._timeline.earliest(entry.requests)
        if slot and not any(slot.steps.values()) and slot.steps.keys().isdisjoint(self._floor.reserved):
            # A tight packing of unlike replicas, which the fleet missed.
            self._floor.take(slot.placements)
            self._admit(entry, slot.placements)
            self._heads = {each: owner for each, owner in self._heads.items() if owner != entry.owner}
            return None
        if plan and not (slot and slot.start <= plan.start):
            self._preempt(plan, claim)
            waiter.made_room = plan.at <= self._now
            slot = self._timeline.earliest(entry.requests, self._floor.reserved)
        else:
            plan = None
        if slot:
            self._floor.reserve(slot.start, self._timeline.book(entry.owner, slot, entry.duration))
            self._accounts.charge(entry)
            waiter.start, waiter.blockers = (
                slot.start,
                tuple(owner for owner in slot.blockers if owner != FOREIGN),
            )
            waiter.made_room |= entry.made_room and self._preemption.leaving.issuperset(slot.blockers)
            waiter.outlook = _outlook(waiter, plan, has_others=FOREIGN in slot.blockers)
        return waiter

    def _preempt(self, plan: Plan, claim: Claim) -> None:
        """Nobody is evicted before all can be, since the newcomer could not start anyway."""
        for victim in plan.victims:
            self._timeline.hasten(victim, plan.at + victim.grace)
            if plan.at <= self._now:
                self._decisions.append(Evict(victim.owner, self._preemption.reclaims(claim, victim)))
                self._preemption.leaving.add(victim.owner)

    def _estimate(self) -> None:
        timeline, behind = self._timeline, [waiter for waiter in self._waiters if waiter.is_behind]
        enough = timeline.looks + MOST_LOOKS
        for waiter in behind[:ESTIMATED]:
            if timeline.looks < enough and (slot := timeline.earliest(waiter.entry.requests)):
                timeline.book(waiter.entry.owner, slot, waiter.entry.duration)
                waiter.start = slot.start

    def _waits(self) -> list[Wait]:
        free = self._floor.without_reservations()

        @cache
        def lack(requests: tuple[Request, ...]) -> str:
            return KEPT if free.fits(requests) else shortage(requests, free)

        waits = []
        for position, waiter in enumerate(self._waiters, 1):
            entry = waiter.entry
            since = self._now if entry.leads_since is None else entry.leads_since
            waits.append(
                Wait(
                    entry.owner,
                    (waiter.reason or lack(entry.requests)) + waiter.outlook,
                    position,
                    starts_at=waiter.start if waiter.start < inf else None,
                    blockers=waiter.blockers[:MOST_BLOCKERS],
                    leads_since=since if waiter.leads else None,
                    made_room=waiter.made_room,
                )
            )
        return waits

    def _why_stranded(self, requests: tuple[Request, ...]) -> str | None:
        if self._emptied.fits(requests):
            return None
        return AWAY if self._all_emptied.fits(requests) else impossibility(requests, self._all_emptied)

    @cached_property
    def _emptied(self) -> Fleet:
        return Fleet(empty_rooms(self._available))

    @cached_property
    def _all_emptied(self) -> Fleet:
        return Fleet(empty_rooms(self._snapshot.nodes))

    @cached_property
    def _models(self) -> set[str]:
        return {card.model for node in self._available for card in node.cards}

    def _pool_of(self, requests: tuple[Request, ...]) -> Pool:
        types = {request.gpu_type for request in requests if request.milli_gpus}
        return frozenset(
            model for model in self._models if any(is_model(Card(0, model), each) for each in types)
        )


def _outlook(waiter: _Waiter, plan: Plan | None, *, has_others: bool) -> str:
    runs = counted(len(waiter.blockers), "run")
    if waiter.made_room:
        return f" Room is being made by preempting {runs}."
    if plan:
        return f" It will preempt {counted(len(plan.victims), 'run')} as soon as that is allowed and enough."
    others = "pods that Runyard did not start"
    if waiter.blockers:
        return f" It waits for {runs} and for {others}." if has_others else f" It waits for {runs} to end."
    return f" It waits for {others}." if has_others else ""

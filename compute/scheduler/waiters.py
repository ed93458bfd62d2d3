"""What a pass has found out about each run that waits, and how that is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import inf

from compute.scheduler.account import UNKNOWN
from compute.scheduler.fleet import Fleet
from compute.scheduler.reasons import KEPT, counted, shortage
from compute.scheduler.timeline import FOREIGN
from compute.scheduler.values import Queued, Request, Wait

MOST_BLOCKERS = 10


@dataclass
class Waiter:
    entry: Queued
    reason: str | None = None  # None if it lacks room
    leads: bool = False
    is_behind: bool = False  # it has no reservation, so its start is only estimated
    quota_at: float | None = None  # from when quota is reserved for it
    start: float = inf
    blockers: tuple[str, ...] = ()
    victims: int = 0  # that it will preempt, but not yet
    made_room: bool = False

    @property
    def outlook(self) -> str:
        runs = counted(sum(owner != FOREIGN for owner in self.blockers), "run")
        if self.reason or self.is_behind or not self.blockers:
            return ""
        if self.made_room:
            return f" It preempts {runs} to make room."
        if self.victims:
            return f" It will preempt {counted(self.victims, 'run')} as soon as that is allowed and enough."
        if FOREIGN not in self.blockers:
            return f" It waits for {runs} to end."
        return (
            f" It waits for {f'{runs} and for ' * (len(self.blockers) > 1)}pods that Runyard did not start."
        )


def waits_of(waiters: Sequence[Waiter], free: Fleet, now: float) -> list[Wait]:
    @cache
    def lack(requests: tuple[Request, ...]) -> str:
        return KEPT if free.fits(requests) else shortage(requests, free)

    waits = []
    for position, waiter in enumerate(waiters, 1):
        entry = waiter.entry
        reason = waiter.reason or lack(entry.requests)
        if reason == KEPT and (waiter.made_room or waiter.victims):
            reason = "What is free is kept for another run."
        since = now if entry.leads_since is None else entry.leads_since
        waits.append(
            Wait(
                entry.owner,
                reason if reason == KEPT else reason + waiter.outlook,
                position,
                starts_at=waiter.start if waiter.start < UNKNOWN else None,
                blockers=tuple(owner for owner in waiter.blockers if owner != FOREIGN)[:MOST_BLOCKERS],
                leads_since=since if waiter.leads else None,
                made_room=waiter.made_room,
            )
        )
    return waits

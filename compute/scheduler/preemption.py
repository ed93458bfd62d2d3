"""Which runs could make room for one that waits."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf

from compute.scheduler.lane import Hastening
from compute.scheduler.quotas import Accounts, Claim
from compute.scheduler.timeline import Timeline
from compute.scheduler.values import Queued, Request, Running, Snapshot

MOST_LOOKS = 40_000  # at nodes, in one pass. Runs further down the queue get their turn as it moves.


@dataclass(frozen=True)
class Plan:
    at: float  # when every victim has had its slice, and all else that is in the way has ended or is leaving
    victims: tuple[Running, ...]

    @property
    def start(self) -> float:
        return self.at + max(victim.grace for victim in self.victims)


class Preemption:
    def __init__(self, snapshot: Snapshot, accounts: Accounts) -> None:
        self._accounts, self._now = accounts, snapshot.now
        self.leaving = {run.owner for run in snapshot.running if run.leaving}
        self._preemptible = {
            run.owner: run for run in snapshot.running if run.preemptible and not run.leaving
        }
        self._hastenings: dict[tuple[int, Claim, str], Hastening | None] = {}
        self._alike: dict[frozenset[str], Hastening] = {}
        self._hopeless: set[tuple[tuple[Request, ...], Hastening]] = set()
        self._looks = 0

    def plan(self, entry: Queued, claim: Claim, timeline: Timeline, reserved: Collection[str]) -> Plan | None:
        """Leaves out reserved nodes, since room made there would go to a run that is ahead."""
        if not self._preemptible or self._looks + timeline.looks > MOST_LOOKS:
            return None
        hastening = self._hastening(entry, claim)
        if hastening is None or (entry.requests, hastening) in self._hopeless:
            return None
        slot = timeline.earliest(entry.requests, reserved, hastening)
        if slot is None or slot.start == inf:
            self._hopeless.add((entry.requests, hastening))
            return None
        staying = (owner for owner in slot.blockers if owner in hastening.ends and owner not in self.leaving)
        victims = tuple(run for owner in staying if (run := self._preemptible[owner]).ends_at > slot.start)
        # Their graces differ, and one may be on several nodes, so the newcomer may not need them all.
        at = slot.start
        while victims:
            ends = Hastening({victim.owner: at + victim.grace for victim in victims})
            if not (slot := timeline.earliest(entry.requests, reserved, ends)):
                return None
            if all(victim.owner in slot.blockers for victim in victims):
                return Plan(at, victims)
            victims = tuple(victim for victim in victims if victim.owner in slot.blockers)
        return None

    def reclaims(self, claim: Claim, victim: Running) -> bool:
        return claim is Claim.ENTITLED and victim.owner in self._accounts.borrowers

    def _hastening(self, entry: Queued, claim: Claim) -> Hastening | None:
        key = entry.priority, claim, entry.project
        if key not in self._hastenings:
            ends = {
                owner: max(self._now, run.evictable_at)
                for owner, run in self._preemptible.items()
                if self._yields(run, entry, claim)
            }
            self._looks += len(self._preemptible) // 4
            # Those that are leaving come before any new victim.
            hastening = Hastening(ends | dict.fromkeys(self.leaving, self._now - 1))
            self._hastenings[key] = self._alike.setdefault(frozenset(ends), hastening) if ends else None
        return self._hastenings[key]

    def _yields(self, run: Running, entry: Queued, claim: Claim) -> bool:
        """No victim may preempt the newcomer in return."""
        is_lower = run.priority < entry.priority
        if run.project == entry.project:
            return is_lower
        if run.owner in self._accounts.borrowers:
            return is_lower or claim is Claim.ENTITLED
        return is_lower and claim is not Claim.BORROWING and not self._accounts.has_own(run)

"""Quotas. Only preemptible runs go beyond one, so what is lent can always be taken back."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from math import inf

from compute.scheduler.account import Account
from compute.scheduler.reasons import CPUS, GPUS, Resource
from compute.scheduler.timeline import end_of
from compute.scheduler.values import WHOLE, Queued, Request, Running, Snapshot


class Claim(Enum):
    UNLIMITED = "no quota applies"
    ENTITLED = "within the quota"
    BORROWING = "beyond it"


@dataclass(frozen=True)
class Hindrance:
    account: Account
    message: str
    kept_for: tuple[str, ...]


class Accounts:
    def __init__(self, snapshot: Snapshot) -> None:
        self._now = now = snapshot.now
        self._accounts: dict[Resource, dict[str | None, Account]] = {}
        cards = sum(card.usable for node in snapshot.nodes for card in node.cards) if snapshot.quotas else 0
        capacities = {GPUS: cards * WHOLE, CPUS: sum(node.milli_cpus for node in snapshot.nodes)}
        for resource, capacity in capacities.items():
            accounts: dict[str | None, Account] = {
                project: Account(resource, limit, now, quota.may_borrow)
                for project, quota in snapshot.quotas.items()
                if (limit := quota.milli_gpus if resource is GPUS else quota.milli_cpus) is not None
            }
            if accounts:
                left = max(0, capacity - sum(account.limit for account in accounts.values()))
                self._accounts[resource] = {**accounts, None: Account(resource, left, now, is_common=True)}
        self._holders: dict[Account, list[tuple[Running, int]]] = defaultdict(list)
        for run in snapshot.running if self._accounts else ():
            for account, amount in self._of(run.project, run.requests):
                self._holders[account].append((run, amount))
                account.total += amount
                if account.binds(run.preemptible):
                    account.hold(run.owner, amount, run.since, end_of(run, now))

    def promise(self, entry: Queued) -> None:
        """So that the runs behind it know whether they would be borrowing."""
        for account, amount in self._of(entry.project, entry.requests):
            account.total += amount

    def charge(self, entry: Queued) -> None:
        self.promise(entry)
        for account, amount in self._binding(entry):
            account.hold(entry.owner, amount, self._now, self._now + entry.duration)

    def book(self, entry: Queued, start: float) -> None:
        for account, amount in self._binding(entry):
            account.book(entry.owner, amount, start, entry.duration)

    def claim_of(self, entry: Queued) -> Claim:
        within = [
            each.total + amount <= each.limit for each, amount in self._of(entry.project, entry.requests)
        ]
        return Claim.UNLIMITED if not within else Claim.ENTITLED if all(within) else Claim.BORROWING

    def why_never(self, entry: Queued) -> str | None:
        for account, amount in self._binding(entry):
            if amount > account.limit:
                return _told(account, f", and it needs {account.resource.words(amount)}.")
        return None

    def hindrance(self, entry: Queued) -> Hindrance | None:
        for account, amount in self._binding(entry):
            if account.bound + amount > account.limit:
                words = account.resource.words
                left = words(max(0, account.limit - account.bound))
                return Hindrance(
                    account, _told(account, f". It needs {words(amount)}, with {left} left."), ()
                )
            if kept_for := account.kept_for(amount, self._now, entry.duration):
                message = _told(account, ", and what is left is kept for a run that is ahead.")
                return Hindrance(account, message, tuple(kept_for))
        return None

    def time_of_room(self, entry: Queued, start: float, blockers: Collection[str]) -> float:
        """A slot's start, by the accounts' clock, in which even unknown times have an order."""
        ends = (account.last_end_of(blockers) for account, _ in self._binding(entry))
        return start if start < inf else max(ends, default=inf)

    def earliest(self, entry: Queued, start: float) -> tuple[float, tuple[str, ...]]:
        """When its quotas allow it, from `start` on, and the runs that it then still waits for."""
        blockers: list[str] = []
        for account, amount in self._binding(entry):
            start, ended = account.earliest(amount, start, entry.duration)
            blockers += ended
        return start, tuple(dict.fromkeys(blockers))

    @cached_property
    def borrowers(self) -> set[str]:
        """The runs beyond each quota: of the preemptible ones, the lowest in priority and then the newest."""
        borrowers = set()
        for account, holders in self._holders.items():
            staying = [(run, amount) for run, amount in holders if not run.leaving]
            excess = sum(amount for _, amount in staying) - account.limit
            for run, amount in sorted(staying, key=lambda pair: (pair[0].priority, -pair[0].since)):
                if excess > 0 and run.preemptible:
                    borrowers.add(run.owner)
                    excess -= amount
        return borrowers

    def has_own(self, run: Running) -> bool:
        return any(not account.is_common for account, _ in self._of(run.project, run.requests))

    def _binding(self, entry: Queued) -> Iterator[tuple[Account, int]]:
        return (pair for pair in self._of(entry.project, entry.requests) if pair[0].binds(entry.preemptible))

    def _of(self, project: str, requests: Sequence[Request]) -> Iterator[tuple[Account, int]]:
        for resource, accounts in self._accounts.items():
            if amount := sum(map(resource.asked, requests)):
                yield accounts.get(project) or accounts[None], amount


def _told(account: Account, rest: str) -> str:
    amount = account.resource.words(account.limit)
    common = f"The quotas of other projects leave {amount} for those that have none"
    advice = " A preemptible run may borrow more." if account.may_borrow else ""
    return (common if account.is_common else f"Its project's quota is {amount}") + rest + advice

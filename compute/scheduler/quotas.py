"""Quotas. Only preemptible runs go beyond one, so what is lent can always be taken back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from math import inf

from compute.scheduler.reasons import CPUS, GPUS, Resource
from compute.scheduler.values import WHOLE, Queued, Request, Running, Snapshot


class Claim(Enum):
    UNLIMITED = "no quota applies"
    ENTITLED = "within the quota"
    BORROWING = "beyond it"


@dataclass(eq=False)
class Account:
    """One project's quota of one resource, or what the quotas leave for all other projects."""

    resource: Resource
    limit: int
    may_borrow: bool = True
    is_common: bool = False
    firm: int = 0  # held by runs that are not preemptible
    total: int = 0
    holders: list[tuple[Running, int]] = field(default_factory=list)
    first_waiting: str | None = None

    def binds(self, preemptible: bool) -> bool:
        return not (preemptible and self.may_borrow)

    @property
    def bound(self) -> int:
        return self.firm if self.may_borrow else self.total

    @property
    def words(self) -> str:
        amount = self.resource.words(self.limit)
        if self.is_common:
            return f"The quotas of other projects leave {amount} for those that have none"
        return f"Its project's quota is {amount}"

    @property
    def advice(self) -> str:
        return " A preemptible run may borrow more." if self.may_borrow else ""


@dataclass(frozen=True)
class Hindrance:
    message: str
    until: float = inf
    blockers: tuple[str, ...] = ()


class Accounts:
    def __init__(self, snapshot: Snapshot) -> None:
        self._accounts: dict[Resource, dict[str | None, Account]] = {}
        cards = sum(card.usable for node in snapshot.nodes for card in node.cards) if snapshot.quotas else 0
        capacities = {GPUS: cards * WHOLE, CPUS: sum(node.milli_cpus for node in snapshot.nodes)}
        for resource, capacity in capacities.items():
            accounts: dict[str | None, Account] = {
                project: Account(resource, limit, quota.may_borrow)
                for project, quota in snapshot.quotas.items()
                if (limit := quota.milli_gpus if resource is GPUS else quota.milli_cpus) is not None
            }
            if accounts:
                left = max(0, capacity - sum(account.limit for account in accounts.values()))
                self._accounts[resource] = {**accounts, None: Account(resource, left, is_common=True)}
        for run in snapshot.running if self._accounts else ():
            self.charge(run)
            for account, amount in self._of(run.project, run.requests):
                account.holders.append((run, amount))

    def charge(self, run: Queued | Running) -> None:
        for account, amount in self._of(run.project, run.requests):
            account.total += amount
            account.firm += 0 if run.preemptible else amount

    def claim_of(self, entry: Queued) -> Claim:
        within = [
            each.total + amount <= each.limit for each, amount in self._of(entry.project, entry.requests)
        ]
        return Claim.UNLIMITED if not within else Claim.ENTITLED if all(within) else Claim.BORROWING

    def why_never(self, entry: Queued) -> str | None:
        for account, amount in self._of(entry.project, entry.requests):
            if account.binds(entry.preemptible) and amount > account.limit:
                return f"{account.words}, and it needs {account.resource.words(amount)}.{account.advice}"
        return None

    def hinder(self, entry: Queued) -> Hindrance | None:
        """Once a run waits for quota, later ones wait behind it. Otherwise small runs could starve it."""
        for account, amount in self._of(entry.project, entry.requests):
            if not account.binds(entry.preemptible):
                continue
            if account.first_waiting:
                message = f"{account.words}, and a run ahead of it waits for that.{account.advice}"
                return Hindrance(message, blockers=(account.first_waiting,))
            if account.bound + amount > account.limit:
                account.first_waiting = entry.owner
                return _shortfall(account, amount)
        return None

    @cached_property
    def borrowers(self) -> set[str]:
        """The runs beyond each quota: of the preemptible ones, the lowest in priority and then the newest."""
        borrowers = set()
        for account in (each for accounts in self._accounts.values() for each in accounts.values()):
            staying = [(run, amount) for run, amount in account.holders if not run.leaving]
            excess = sum(amount for _, amount in staying) - account.limit
            for run, amount in sorted(staying, key=lambda pair: (pair[0].priority, -pair[0].since)):
                if excess > 0 and run.preemptible:
                    borrowers.add(run.owner)
                    excess -= amount
        return borrowers

    def has_own(self, run: Running) -> bool:
        return any(not account.is_common for account, _ in self._of(run.project, run.requests))

    def _of(self, project: str, requests: Sequence[Request]) -> Iterator[tuple[Account, int]]:
        for resource, accounts in self._accounts.items():
            if amount := sum(map(resource.asked, requests)):
                yield accounts.get(project) or accounts[None], amount


def _shortfall(account: Account, amount: int) -> Hindrance:
    words, missing = account.resource.words, account.bound + amount - account.limit
    left = words(max(0, account.limit - account.bound))
    message = f"{account.words}. It needs {words(amount)}, with {left} left.{account.advice}"
    ending: dict[str, float] = {}
    for run, held in sorted(account.holders, key=lambda pair: pair[0].ends_at):
        if missing > 0 and account.binds(run.preemptible):
            ending[run.owner] = run.ends_at
            missing -= held
    return Hindrance(message, inf if missing > 0 else max(ending.values()), tuple(ending))

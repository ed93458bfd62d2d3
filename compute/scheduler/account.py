"""One quota over time. Like a node, it is reserved for a run that waits, and others may pass that run."""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from compute.scheduler.backfill import SHORT
from compute.scheduler.reasons import Resource

# Work without a time limit is taken to end after all other, the oldest first: at its start plus this.
FAR = 1e12
UNKNOWN = FAR / 2  # the least such time


class Span(NamedTuple):
    end: float
    start: float
    amount: int
    owner: str


@dataclass
class _Booking:
    span: Span
    spare: int  # of the quota, when it has started


@dataclass(eq=False)
class Account:
    """One project's quota of one resource, or what the quotas leave for all other projects."""

    resource: Resource
    limit: int
    now: float
    may_borrow: bool = True
    is_common: bool = False
    total: int = 0  # with what is preemptible
    bound: int = 0  # what must stay within the limit
    _held: list[Span] = field(default_factory=list)
    _bookings: list[_Booking] = field(default_factory=list)

    def binds(self, preemptible: bool) -> bool:
        return not (preemptible and self.may_borrow)

    def hold(self, owner: str, amount: int, since: float, end: float) -> None:
        self.bound += amount
        self._held.append(Span(end if end < inf else FAR + since, since, amount, owner))
        for booking in self._overlapped(self.now, end - self.now):
            booking.spare -= amount

    def kept_for(self, amount: int, start: float, duration: float) -> list[str]:
        """The waiting runs that this would delay."""
        return [each.span.owner for each in self._overlapped(start, duration) if each.spare < amount]

    def last_end_of(self, owners: Collection[str]) -> float:
        return max([UNKNOWN, *(span.end for span in self._held if span.owner in owners)])

    def earliest(self, amount: int, start: float, duration: float) -> tuple[float, list[str]]:
        """From `start` on, and the runs that end before then."""
        spans, ended = sorted([*self._held, *(each.span for each in self._bookings)]), []
        held = sum(span.amount for span in self._held if span.end > start)
        for span in (span for span in spans if span.end > start):
            booked = (each.span for each in self._bookings)
            used = held + sum(each.amount for each in booked if each.start <= start < each.end)
            if used + amount <= self.limit and not self.kept_for(amount, start, duration):
                break
            start = span.end
            held -= span.amount if span.start <= self.now else 0
            ended.append(span.owner)
        return start, ended

    def book(self, owner: str, amount: int, start: float, duration: float) -> None:
        start = max(start, self.now + 1)
        spans = [*self._held, *(each.span for each in self._bookings)]
        used = sum(span.amount for span in spans if span.start <= start < span.end)
        for booking in self._overlapped(start, duration):
            booking.spare -= amount
        span = Span(start + duration if start < UNKNOWN else inf, start, amount, owner)
        self._bookings.append(_Booking(span, self.limit - used - amount))

    def _overlapped(self, start: float, duration: float) -> list[_Booking]:
        """A booking whose start is unknown is passed, as on a node, only by what is short."""
        return [
            each
            for each in self._bookings
            if start <= each.span.start
            and (start + duration > each.span.start or (each.span.start >= UNKNOWN and duration > SHORT))
        ]

"""The order of the queue: by priority, then first in, first out."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from compute.scheduler.fleet import Fleet
from compute.scheduler.placement import empty_rooms, rooms_left
from compute.scheduler.reasons import RESOURCES, impossibility, shortage
from compute.scheduler.values import Admit, Node, Request, Snapshot, Wait


def why_never(requests: Sequence[Request], nodes: Sequence[Node]) -> str | None:
    """Why these would not fit even if nothing else ran and every node were available."""
    return _why_not(requests, Fleet(empty_rooms(nodes)))


def _why_not(requests: Sequence[Request], empty: Fleet) -> str | None:
    return None if empty.fits(requests) else impossibility(requests, empty.rooms)


def schedule(snapshot: Snapshot) -> list[Admit | Wait]:
    """One decision for each entry. None passes an earlier one that waits for the same kind of resource."""
    available = [node for node in snapshot.nodes if node.available]
    fleet = Fleet(rooms_left(available, snapshot.placements))
    fleet.expect(Counter(request for entry in snapshot.queue for request in entry.requests))

    @cache
    def emptied(*, with_unavailable: bool) -> Fleet:
        return Fleet(empty_rooms(snapshot.nodes if with_unavailable else available))

    # A long queue has few shapes, and looking at every node for each entry would take seconds.
    @cache
    def is_stranded(requests: tuple[Request, ...]) -> str | None:
        if emptied(with_unavailable=False).fits(requests):
            return None
        away = "The nodes that it needs are not ready, or are cordoned or tainted."
        return _why_not(requests, emptied(with_unavailable=True)) or away

    @cache
    def lack(requests: tuple[Request, ...]) -> str:
        return shortage(requests, fleet.rooms)

    decisions: list[Admit | Wait] = []
    waiting: Counter[frozenset[int]] = Counter()
    refused: set[tuple[Request, ...]] = set()  # nothing is freed during a pass
    for entry in sorted(snapshot.queue, key=lambda entry: -entry.priority):
        needs = frozenset(kind for kind, each in enumerate(RESOURCES) if any(map(each.asked, entry.requests)))
        ahead = sum(count for other, count in waiting.items() if other & needs)
        if not ahead and entry.requests not in refused:
            if placements := fleet.place(entry.requests):
                decisions.append(Admit(entry.owner, placements))
                lack.cache_clear()
                continue
            refused.add(entry.requests)
        if reason := is_stranded(entry.requests):
            # Its nodes may return; meanwhile it holds nobody up.
            decisions.append(Wait(entry.owner, reason))
        else:
            behind = f"{ahead} {'run is' if ahead == 1 else 'runs are'} ahead of it in the queue."
            decisions.append(Wait(entry.owner, behind if ahead else lack(entry.requests)))
            waiting[needs] += 1
    return decisions

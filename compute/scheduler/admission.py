"""The order of the queue: by priority, then first in, first out."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

from compute.scheduler.placement import charged, empty_rooms, place, rooms_left
from compute.scheduler.reasons import RESOURCES, impossibility, shortage
from compute.scheduler.values import Admit, Node, Request, Snapshot, Wait


def why_never(requests: Sequence[Request], nodes: Sequence[Node]) -> str | None:
    """Why these would not fit even if nothing else ran and every node were available."""
    empty = empty_rooms(nodes)
    return None if place(requests, empty) else impossibility(requests, empty)


def schedule(snapshot: Snapshot) -> list[Admit | Wait]:
    """One decision for each entry. None passes an earlier one that waits for the same kind of resource."""
    available = [node for node in snapshot.nodes if node.available]
    rooms = rooms_left(available, snapshot.held)
    empty = empty_rooms(available)

    # A long queue has few shapes, and looking at every node for each entry would take seconds.
    @cache
    def is_stranded(requests: tuple[Request, ...]) -> str | None:
        away = "The nodes that it needs are not ready, or are cordoned or tainted."
        return None if place(requests, empty) else why_never(requests, snapshot.nodes) or away

    decisions: list[Admit | Wait] = []
    waiting: Counter[frozenset[int]] = Counter()
    for entry in sorted(snapshot.queue, key=lambda entry: -entry.priority):
        needs = frozenset(kind for kind, each in enumerate(RESOURCES) if any(map(each.asked, entry.requests)))
        ahead = sum(count for other, count in waiting.items() if other & needs)
        if not ahead and (placements := place(entry.requests, rooms)):
            rooms = charged(rooms, placements)
            decisions.append(Admit(entry.owner, placements))
        elif reason := is_stranded(entry.requests):
            # Its nodes may return; meanwhile it holds nobody up.
            decisions.append(Wait(entry.owner, reason))
        else:
            behind = f"{ahead} {'run is' if ahead == 1 else 'runs are'} ahead of it in the queue."
            decisions.append(Wait(entry.owner, behind if ahead else shortage(entry.requests, rooms)))
            waiting[needs] += 1
    return decisions

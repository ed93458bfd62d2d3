"""The order of the queue: by priority, then first in, first out."""

from collections.abc import Sequence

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
    decisions: list[Admit | Wait] = []
    waiting: list[set[int]] = []
    for entry in sorted(snapshot.queue, key=lambda entry: -entry.priority):
        needs = {kind for kind, resource in enumerate(RESOURCES) if any(map(resource.asked, entry.requests))}
        ahead = sum(1 for other in waiting if other & needs)
        if not ahead and (placements := place(entry.requests, rooms)):
            rooms = charged(rooms, placements)
            decisions.append(Admit(entry.owner, placements))
        elif not place(entry.requests, empty_rooms(available)):
            # Its nodes are away. They may return; meanwhile it holds nobody up.
            away = "The nodes that it needs are not ready, or are cordoned or tainted."
            decisions.append(Wait(entry.owner, why_never(entry.requests, snapshot.nodes) or away))
        else:
            behind = f"{ahead} {'run is' if ahead == 1 else 'runs are'} ahead of it in the queue."
            decisions.append(Wait(entry.owner, behind if ahead else shortage(entry.requests, rooms)))
            waiting.append(needs)
    return decisions

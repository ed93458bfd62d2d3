"""The order of the queue: priority, then fair share between projects, then each project's own turn."""

import heapq
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from compute.scheduler.values import WHOLE, Queued, Request, Snapshot

HALF_LIFE = 6 * 3600  # of what a project has used
PATIENCE = 6 * 3600  # after so long at the front of its project's line, fair share holds a run back no more

Size = Callable[[tuple[Request, ...]], float]


def in_order(snapshot: Snapshot) -> Iterator[Queued]:
    size = _sizes(snapshot)
    standing = _standings(snapshot, size)
    by_priority = defaultdict(list)
    for entry in snapshot.queue:
        if entry.made_room:  # or others would take the room, and the preemption would have been for nothing
            yield entry
        else:
            by_priority[entry.priority].append(entry)
    for priority in sorted(by_priority, reverse=True):
        yield from _shared_fairly(by_priority[priority], standing, size, snapshot.now)


def _shared_fairly(
    entries: Sequence[Queued], standing: dict[str, float], size: Size, now: float
) -> Iterator[Queued]:
    lines: dict[str, deque[tuple[int, Queued]]] = defaultdict(deque)
    later: dict[str, list[float]] = defaultdict(list)  # since when each project's overdue runs have led
    overdue = []
    for turn, entry in reversed(list(enumerate(entries))):
        if (since := entry.leads_since) is not None:
            later[entry.project] += [since] if now - since >= PATIENCE else []
            # One that falls overdue takes along the earlier ones that led for other GPUs, and so passes none.
            if taking := [each for each in later[entry.project] if since <= each + PATIENCE]:
                overdue.append((min(taking), turn, entry))
                continue
        lines[entry.project].appendleft((turn, entry))
    for _, _, entry in sorted(overdue):
        standing[entry.project] += size(entry.requests)
        yield entry
    fronts = sorted((standing[project], line[0][0], project) for project, line in lines.items())
    while fronts:
        *_, project = heapq.heappop(fronts)
        _, entry = lines[project].popleft()
        standing[project] += size(entry.requests)
        if lines[project]:
            heapq.heappush(fronts, (standing[project], lines[project][0][0], project))
        yield entry


def _sizes(snapshot: Snapshot) -> Size:
    """A run's size is the largest part that it takes of the group's GPUs, CPUs, memory or slots."""
    has = [(len(node.cards) * WHOLE, node.milli_cpus, node.memory, node.slots) for node in snapshot.nodes]
    totals = [sum(amounts) for amounts in zip(*has, strict=True)]

    @cache
    def size(requests: tuple[Request, ...]) -> float:
        asks = zip(*((each.milli_gpus, each.milli_cpus, each.memory, 1) for each in requests), strict=True)
        return max(
            (sum(asked) / total for asked, total in zip(asks, totals, strict=False) if total), default=0
        )

    return size


def _standings(snapshot: Snapshot, size: Size) -> dict[str, float]:
    """What each project holds now, plus what it has held on average. The least goes first."""

    def faded(time: float) -> float:
        return float(0.5 ** (max(0, snapshot.now - time) / HALF_LIFE))

    standing: dict[str, float] = defaultdict(float)
    for run in snapshot.running:
        standing[run.project] += size(run.requests) * (2 - faded(run.since))
    for past in snapshot.past:
        standing[past.project] += size(past.requests) * (faded(past.until) - faded(past.since))
    return standing

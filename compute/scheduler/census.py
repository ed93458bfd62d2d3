"""Counting a group's GPUs. Each card is in exactly one class, but for a shared one, which is split."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from compute.scheduler.placement import rooms_left
from compute.scheduler.values import WHOLE, Snapshot


@dataclass(frozen=True)
class GpuCount:
    model: str
    total: float
    full: float = 0  # free, on nodes none of whose cards is in use
    fragmented: float = 0  # wholly free, on nodes that are partly used
    shared_free: float = 0  # what is left of cards that are shared
    used: float = 0
    unavailable: float = 0


def count_gpus(snapshot: Snapshot) -> list[GpuCount]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for room in rooms_left(snapshot.nodes, snapshot.held).values():
        untouched = all(share == WHOLE for share in room.shares.values())
        for card in room.node.cards:
            count, free = counts[card.model], room.shares[card.index]
            count["total"] += WHOLE
            count["used"] += WHOLE - free
            if not (room.node.available and card.usable):
                count["unavailable"] += free
            else:
                count["full" if untouched else "fragmented" if free == WHOLE else "shared_free"] += free
    return [
        GpuCount(
            model,
            **{name: milli / WHOLE if milli % WHOLE else milli // WHOLE for name, milli in count.items()},
        )
        for model, count in sorted(counts.items())
    ]

"""What a group has and what is free, for templates/compute/capacity.html."""

from dataclasses import dataclass

from compute.backends.base import Unreachable
from compute.models import ResourceGroup
from compute.queue import nodes_of, snapshot_of
from compute.scheduler.placement import rooms_left
from compute.scheduler.values import WHOLE

GIB = 2**30


@dataclass(frozen=True)
class Gauge:
    name: str
    icon: str
    free: float
    total: float
    unit: str = ""
    detail: str = ""

    @property
    def words(self) -> str:
        free, total = (f"{round(amount, 1 if self.unit else 3):g}" for amount in (self.free, self.total))
        return f"{free} of {total}{self.unit} free" if self.total else "None"


@dataclass(frozen=True)
class Capacity:
    gauges: tuple[Gauge, ...] = ()
    queued: int = 0
    outage: str | None = None


def capacity_of(group: ResourceGroup) -> Capacity:
    try:
        nodes = nodes_of(group)
    except Unreachable as outage:
        return Capacity(outage=str(outage))
    snapshot = snapshot_of(group, nodes)
    rooms = rooms_left((node for node in nodes if node.available), snapshot.held).values()
    cards = [card for node in nodes for card in node.cards]
    gpus = sum(sum(room.shares.values()) for room in rooms) / WHOLE, len(cards)
    cpus = sum(room.milli_cpus for room in rooms) / WHOLE, sum(node.milli_cpus for node in nodes) / WHOLE
    memory = sum(room.memory for room in rooms) / GIB, sum(node.memory for node in nodes) / GIB
    gauges = (
        Gauge("GPUs", "gpu", *gpus, detail=", ".join(sorted({card.model for card in cards}))),
        Gauge("CPUs", "cpu", *cpus),
        Gauge("Memory", "memory", *memory, unit=" GiB"),
    )
    return Capacity(gauges, len(snapshot.queue))

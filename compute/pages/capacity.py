"""What a group has and what is free, for templates/compute/capacity.html."""

from collections.abc import Sequence
from dataclasses import dataclass

from compute.lookups import Amount, ClusterUnreachable, NodeCapacity, current_snapshot, node_capacities
from compute.models import ResourceGroup
from compute.scheduler.census import GpuCount, count_gpus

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
    nodes: Sequence[NodeCapacity] = ()
    gpu_counts: Sequence[GpuCount] = ()
    outage: str | None = None

    @property
    def node_gauges(self) -> list[tuple[NodeCapacity, tuple[Gauge, ...]]]:
        return [(node, _gauges([node])) for node in self.nodes]


def capacity_of(group: ResourceGroup) -> Capacity:
    try:
        snapshot = current_snapshot(group)
    except ClusterUnreachable as outage:
        return Capacity(outage=str(outage))
    nodes = node_capacities(snapshot)
    return Capacity(_gauges(nodes), len(snapshot.queue), nodes, count_gpus(snapshot))


def _gauges(nodes: Sequence[NodeCapacity]) -> tuple[Gauge, ...]:
    def summed(amounts: list[Amount], unit: int = 1) -> tuple[float, float]:
        return sum(each.free for each in amounts) / unit, sum(each.total for each in amounts) / unit

    models = ", ".join(sorted({model for node in nodes for model in node.gpu_models}))
    return (
        Gauge("GPUs", "gpu", *summed([node.gpus for node in nodes]), detail=models),
        Gauge("CPUs", "cpu", *summed([node.cpus for node in nodes])),
        Gauge("Memory", "memory", *summed([node.memory for node in nodes], GIB), unit=" GiB"),
    )

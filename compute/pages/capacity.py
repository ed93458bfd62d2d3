"""What a group has and what is free, in the words and shapes that pages show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from compute.lookups import ClusterUnreachable
from compute.models import ResourceGroup
from compute.overview import NodeCapacity, Overview, node_capacity, overview_of
from compute.scheduler.census import GpuCount
from compute.scheduler.headroom import Fit, Move
from compute.scheduler.placement import Room
from compute.scheduler.values import WHOLE

GIB = 2**30
# Each class of the census: its word, and what it means.
CLASSES = {
    "full": ("full", "Free, on nodes with no card in use"),
    "fragmented": ("fragmented", "Free, on partly used nodes"),
    "shared_free": ("shared", "What is left of shared cards"),
    "used": ("used", "Held by runs or other pods"),
    "unavailable": ("unavailable", "Not ready, drained, closed or unhealthy"),
}


@dataclass(frozen=True)
class Gauge:
    name: str
    icon: str
    free: float
    total: float
    unit: str = ""

    @property
    def amounts(self) -> str:
        digits = 1 if self.unit else 3
        free, total = (f"{round(amount, digits):,.10g}" for amount in (self.free, self.total))
        return f"{free} of {total}{self.unit}"

    @property
    def words(self) -> str:
        return f"{self.amounts} free" if self.total else "None"


@dataclass(frozen=True)
class ModelBar:
    count: GpuCount
    fit: Fit | None
    move: Move | None

    @property
    def parts(self) -> list[tuple[str, str, float]]:
        return [(name, word, getattr(self.count, name)) for name, (word, _) in CLASSES.items()]

    @property
    def free(self) -> float:
        return self.count.full + self.count.fragmented + self.count.shared_free


@dataclass(frozen=True)
class Capacity:
    overview: Overview

    @cached_property
    def gauges(self) -> tuple[Gauge, ...]:
        return gauges_of(self.overview.rooms)

    @cached_property
    def bars(self) -> list[ModelBar]:
        fits = {fit.model: fit for fit in self.overview.fits}
        moves = {move.model: move for move in self.overview.moves}
        return [ModelBar(each, fits.get(each.model), moves.get(each.model)) for each in self.overview.counts]

    @property
    def fit_without_gpus(self) -> Fit | None:
        return next((fit for fit in self.overview.fits if fit.model is None), None)

    @property
    def node_gauges(self) -> list[tuple[NodeCapacity, tuple[Gauge, ...]]]:
        return [(node_capacity(room), gauges_of([room])) for room in self.overview.rooms]


@dataclass(frozen=True)
class UnknownCapacity:
    outage: str


def capacity_of(group: ResourceGroup) -> Capacity | UnknownCapacity:
    try:
        return Capacity(overview_of(group))
    except ClusterUnreachable as outage:
        return UnknownCapacity(str(outage))


def gauges_of(rooms: Sequence[Room]) -> tuple[Gauge, ...]:
    nodes, available = [room.node for room in rooms], [room for room in rooms if room.node.available]
    shares = sum(room.shares[card.index] for room in available for card in room.node.cards if card.usable)
    cpus = sum(room.milli_cpus for room in available), sum(node.milli_cpus for node in nodes)
    memory = sum(room.memory for room in available), sum(node.memory for node in nodes)
    return (
        Gauge("GPUs", "gpu", shares / WHOLE, sum(len(node.cards) for node in nodes)),
        Gauge("CPUs", "cpu", cpus[0] / WHOLE, cpus[1] / WHOLE),
        Gauge("Memory", "memory", memory[0] / GIB, memory[1] / GIB, unit=" GiB"),
    )

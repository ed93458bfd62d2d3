"""Who holds a group's nodes and who waits for them, as far as one user may know.

Only a run that the user can see is named. Of any other, nothing that a person typed is given.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from django.utils import timezone

from accounts.models import User
from compute.models import Allocation, QueueEntry, ResourceGroup
from compute.overview import Overview
from compute.queue import waits_in
from compute.scheduler import Request, Taken
from compute.scheduler.census import in_units
from compute.scheduler.placement import Room
from compute.scheduler.values import WHOLE
from runs.models import Run
from runs.waiting import Waiting


class Kind(StrEnum):
    RUN = "run"
    ANONYMOUS = "anonymous"
    FOREIGN = "foreign"
    SIMULATED = "simulated"


@dataclass(frozen=True)
class Owner:
    kind: Kind
    label: str
    run: str | None = None
    project: str | None = None
    created_by: str | None = None
    waiting: str | None = None


ANONYMOUS = Owner(Kind.ANONYMOUS, "A run that you cannot see")
FOREIGN = Owner(Kind.FOREIGN, "Pods that Runyard did not start")


@dataclass(frozen=True)
class Holder:
    """One replica, or all of a node's foreign pods."""

    node: str
    owner: Owner
    cards: tuple[int, ...]
    gpus: float
    cpus: float
    memory: int


@dataclass(frozen=True)
class Shape:
    replicas: int
    gpus: float
    gpu_type: str | None
    cpus: float
    memory: int


@dataclass(frozen=True)
class Waiter:
    position: int
    owner: Owner
    since: datetime
    shapes: list[Shape]
    starts_at: datetime | None

    @property
    def is_due(self) -> bool:
        return bool(self.starts_at and self.starts_at < timezone.now() + timedelta(minutes=1))


def holders_of(overview: Overview, rooms: Sequence[Room], user: User) -> dict[str, list[Holder]]:
    """By node."""
    held = {room.node.name: overview.held.get(room.node.name, []) for room in rooms}
    ids = {owner for on_node in held.values() for owner, _ in on_node}
    owners = _owners(overview.group, Allocation, ids, user)
    holders = {}
    for node in (room.node for room in rooms):
        on_node = [
            Holder(node.name, owners.get(owner, ANONYMOUS), placed.cards, *_amounts(placed.request))
            for owner, placed in sorted(held[node.name], key=lambda pair: pair[1].cards)
        ]
        if (taken := node.taken) != Taken():
            shares = sum(share for _, share in taken.shares) + taken.time_slices * node.least_share
            amounts = _amounts(Request(taken.cards * WHOLE + shares, None, taken.milli_cpus, taken.memory))
            on_node.append(Holder(node.name, FOREIGN, (), *amounts))
        holders[node.name] = on_node
    return holders


def waiters_of(group: ResourceGroup, entries: Sequence[QueueEntry], first: int, user: User) -> list[Waiter]:
    """`entries` are a stretch of the queue, from the position `first`."""
    owners = _owners(group, QueueEntry, {entry.owner for entry in entries}, user)
    waits, waiters = waits_in(group.pk), []
    for position, entry in enumerate(entries, first):
        owner = owners.get(entry.owner, ANONYMOUS)
        counted = Counter(
            (None if owner is ANONYMOUS else request.gpu_type, *_amounts(request))
            for request in entry.replica_requests
        )
        shapes = [
            Shape(replicas, gpus, gpu_type, cpus, memory)
            for (gpu_type, gpus, cpus, memory), replicas in counted.items()
        ]
        start = Waiting.of(waits[entry.owner]).starts_at if entry.owner in waits else None
        waiters.append(Waiter(position, owner, entry.since, shapes, start))
    return waiters


def blockers_of(waiting: Waiting, user: User) -> list[Owner]:
    """Those that the user can see come first."""
    seen = _visible_owners(set(waiting.blockers), user)
    named = [seen[key] for key in waiting.blockers if key in seen]
    return named + [ANONYMOUS] * (len(waiting.blockers) - len(named))


def _amounts(request: Request) -> tuple[float, float, int]:
    return in_units(request.milli_gpus), in_units(request.milli_cpus), request.memory


def _owners(
    group: ResourceGroup, claims: type[Allocation | QueueEntry], ids: set[str], user: User
) -> dict[str, Owner]:
    if group.cluster.is_simulated:
        simulated = claims.objects.filter(group__cluster=group.cluster_id, owner__in=ids)
        return {key: Owner(Kind.SIMULATED, label) for key, label in simulated.values_list("owner", "label")}
    return _visible_owners(ids, user)


def _visible_owners(ids: set[str], user: User) -> dict[str, Owner]:
    runs = Run.objects.visible_to(user).filter(pk__in=ids)
    return {
        run.pk: Owner(
            Kind.RUN,
            run.label,
            run.pk,
            run.project.path,
            str(run.created_by) if run.created_by else None,
            run.waiting or None,
        )
        for run in runs.select_related("project__organization", "created_by")
    }

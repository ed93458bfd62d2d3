"""A group's queue and allocations: the database side of the scheduler."""

from collections.abc import Sequence
from dataclasses import asdict

from compute.models import Allocation, QueueEntry, ResourceGroup
from compute.scheduler import Admit, Node, Queued, Snapshot, Wait, schedule


def snapshot_of(group: ResourceGroup, nodes: Sequence[Node], *joining: Queued) -> Snapshot:
    allocations = Allocation.objects.filter(group__cluster=group.cluster_id)
    entries = QueueEntry.objects.filter(group=group).order_by("since", "pk")
    held = tuple(allocation.placement for allocation in allocations)
    queue = (*(Queued(entry.owner, entry.replica_requests, entry.priority) for entry in entries), *joining)
    return Snapshot(tuple(nodes), held, queue)


def forecast(group: ResourceGroup, nodes: Sequence[Node], joining: Queued) -> Admit | Wait:
    """What would be decided for an entry that joined the queue now."""
    decisions = schedule(snapshot_of(group, nodes, joining))
    return next(decision for decision in decisions if decision.owner == joining.owner)


def allocate(admission: Admit) -> None:
    """Turns the owner's place in the queue into capacity."""
    entry = QueueEntry.objects.get(owner=admission.owner)
    Allocation.objects.bulk_create(
        Allocation(
            group_id=entry.group_id,
            organization_id=entry.organization_id,
            owner=entry.owner,
            label=entry.label,
            link=entry.link,
            request=asdict(placement.request),
            node=placement.node,
            cards=placement.cards,
        )
        for placement in admission.placements
    )
    entry.delete()


def release(owner: str) -> None:
    QueueEntry.objects.filter(owner=owner).delete()
    Allocation.objects.filter(owner=owner).delete()

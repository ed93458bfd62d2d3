"""A group's queue and allocations: the database side of the scheduler."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime
from math import inf

import orjson
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from compute.models import Allocation, Forecast, QueueEntry, ResourceGroup, Usage
from compute.scheduler import Admit, Node, Past, Placement, Queued, Request, Running, Snapshot, Wait
from compute.scheduler.values import REMEMBERED


def snapshot_of(group: ResourceGroup, nodes: Sequence[Node]) -> Snapshot:
    now = timezone.now()
    placements = defaultdict(list)
    # Of the whole cluster, since a node may change groups while runs are on it.
    allocations = Allocation.objects.filter(group__cluster=group.cluster_id).order_by("pk")
    for owner, request, node, cards in allocations.values_list("owner", "request", "node", "cards"):
        placements[owner].append(Placement(Request(**request), node, tuple(cards)))
    usages = Usage.objects.filter(group=group)
    live = usages.filter(ended_at=None).defer("tags", "requests", "price_per_hour").order_by("pk")
    running = [_running(each, held, now) for each in live if (held := placements.pop(each.owner, None))]
    ended = usages.filter(ended_at__isnull=False).order_by("-ended_at")[:REMEMBERED]
    past = (
        Past(project, tuple(Request(**each) for each in requests), since.timestamp(), until.timestamp())
        for project, requests, since, until in ended.values_list(
            "project", "requests", "started_at", "ended_at"
        )
        if until
    )
    waits = waits_in(group.pk)
    entries = in_turn(group.pk).defer("tags", "price_per_hour", "since", "turn")
    return Snapshot(
        tuple(nodes),
        held=tuple(placement for held in placements.values() for placement in held),
        queue=tuple(queued_from(entry, waits.get(entry.owner)) for entry in entries),
        running=tuple(running),
        past=tuple(past),
        quotas={quota.project_id: quota.value for quota in group.quotas.all()},
        now=now.timestamp(),
    )


def in_turn(group_id: str) -> QuerySet[QueueEntry]:
    return QueueEntry.objects.filter(group=group_id).order_by(Coalesce("turn", "since"), "pk")


def queued_from(entry: QueueEntry, last: Wait | None = None) -> Queued:
    return Queued(
        entry.owner,
        entry.replica_requests,
        entry.priority,
        entry.project_id or "",
        duration=_or_never(entry.time_left) + entry.grace,
        preemptible=entry.min_slice is not None,
        leads_since=last.leads_since if last else None,
        made_room=bool(last and last.made_room),
    )


def _running(usage: Usage, placements: Sequence[Placement], now: datetime) -> Running:
    began = (usage.running_at or now).timestamp()
    told = usage.leaving_at.timestamp() if usage.leaving_at else inf
    return Running(
        usage.owner,
        tuple(placements),
        usage.priority,
        usage.project_id or "",
        since=usage.started_at.timestamp(),
        ends_at=min(began + _or_never(usage.time_left), told) + usage.grace,
        # Until its own code runs, its slice has not begun.
        evictable_at=began + _or_never(usage.min_slice),
        grace=usage.grace,
        leaving=usage.leaving_at is not None,
    )


def _or_never(seconds: float | None) -> float:
    return inf if seconds is None else seconds


def waits_in(group_id: str) -> dict[str, Wait]:
    """What the last pass said of each owner that it left waiting."""
    stored = Forecast.objects.filter(group=group_id).values_list("waits_json", flat=True).first()
    return {
        each["owner"]: Wait(**each | {"blockers": tuple(each["blockers"])})
        for each in orjson.loads(stored or "[]")
    }


def keep_waits(group: ResourceGroup, waits: Iterable[Wait]) -> None:
    text = orjson.dumps(list(waits)).decode()
    if not Forecast.objects.filter(group=group, waits_json=text).exists():
        Forecast.objects.update_or_create(group=group, defaults={"waits_json": text})


def allocate(admission: Admit, nodes: Iterable[Node]) -> None:
    """Turns the owner's place in the queue into capacity."""
    entry = QueueEntry.objects.get(owner=admission.owner)
    Allocation.objects.bulk_create(
        Allocation(
            **_values(entry, Allocation), request=asdict(each.request), node=each.node, cards=each.cards
        )
        for each in admission.placements
    )
    given = {(each.node, index) for each in admission.placements for index in each.cards}
    names = {name for name, _ in given}
    cards = ((node.name, card) for node in nodes if node.name in names for card in node.cards)
    models = ", ".join(sorted({card.model for name, card in cards if (name, card.index) in given}))
    Usage.objects.create(**_values(entry, Usage), gpu_model=models[:255], started_at=timezone.now())
    entry.delete()


def _values(entry: QueueEntry, model: type[Allocation | Usage]) -> dict[str, object]:
    """Of the fields that the two have in common."""
    names = {field.attname for field in model._meta.fields if not field.primary_key}
    return {name: value for name, value in vars(entry).items() if name in names}


def note_running(owner: str) -> None:
    Usage.objects.filter(owner=owner, ended_at=None).update(running_at=timezone.now())


def note_leaving(owner: str) -> None:
    Usage.objects.filter(owner=owner, ended_at=None, leaving_at=None).update(leaving_at=timezone.now())


def release(owner: str) -> None:
    QueueEntry.objects.filter(owner=owner).delete()
    Allocation.objects.filter(owner=owner).delete()
    Usage.objects.filter(owner=owner, ended_at=None).update(ended_at=timezone.now())


@transaction.atomic
def take_first_turn(group_id: str, owner: str) -> bool:
    """Among its user's entries in its project, which trade turns, so that nobody else loses one.

    Gives whether the owner is in the queue.
    """
    ResourceGroup.objects.select_for_update(no_key=True).get(pk=group_id)  # as a pass does
    entry = in_turn(group_id).filter(owner=owner).first()
    if entry is None:
        return False
    own = list(
        in_turn(group_id).filter(project=entry.project_id, user=entry.user_id, priority=entry.priority)
    )
    turns = [each.turn or each.since for each in own]
    own.sort(key=lambda each: each.owner != owner)
    for each, turn in zip(own, turns, strict=True):
        each.turn = turn
    QueueEntry.objects.bulk_update(own, ["turn"], batch_size=200)
    return True

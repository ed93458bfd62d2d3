"""Joining a group's queue, and performing what the scheduler decides."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction

from accounts.access import require_role
from accounts.errors import Conflict, Forbidden
from accounts.models import Role, User
from compute.backends import backend_for
from compute.backends.base import Unreachable
from compute.membership import Rules, nodes_of
from compute.models import Cluster, QueueEntry, ResourceGroup
from compute.queue import allocate, keep_waits, note_leaving, snapshot_of, take_first_turn
from compute.scheduler import Admit, Decision, Evict, Node, Wait, schedule
from runs.checkpoints.restarts import roll_back
from runs.frameworks import framework_of
from runs.lifecycle.states import explain_wait, locked_run, move
from runs.lifecycle.workloads import slots_of, terms_of
from runs.models import Attempt, Event, Replica, Run, State
from runs.nudges import nudge, wake
from runs.outputs import forget_models
from runs.rows import insert_rows

PLACES_WITH_EVENTS = 10


def enqueue(run: Run, time_used: timedelta = timedelta()) -> None:
    QueueEntry.objects.create(
        group_id=run.launched_group_id,
        organization_id=run.project.organization_id,
        project_id=run.project_id,
        user_id=run.created_by_id,
        owner=run.pk,
        label=run.label,
        link=run.get_absolute_url(),
        price_per_hour=run.price_per_hour,
        tags=run.tags,
        since=run.created_at,  # a restart keeps its place
        **terms_of(run.spec, time_used),
    )
    nudge("admit", run.launched_group_id)


def move_to_front(run: Run, *, actor: User) -> None:
    """Of the actor's own runs in its project and group, at its priority."""
    require_role(actor, run.project, Role.MEMBER)
    if run.created_by_id != actor.pk:
        raise Forbidden.because("Only the one who launched a run can change its turn.")
    if not take_first_turn(run.launched_group_id, run.pk):
        raise Conflict.because(f"{run.label} is not in the queue.")
    nudge("admit", run.launched_group_id)


def admit_from_queue(group_id: str) -> None:
    group = ResourceGroup.objects.select_related("cluster").get(pk=group_id)
    if group.cluster.is_simulated:
        return
    rules = Rules.of(group.cluster).with_group(group)
    try:
        nodes, outage = nodes_of(group), None
    except Unreachable as error:
        nodes, outage = (), str(error)
    with transaction.atomic():
        # A pass that is under way, or the sweep's next, serves as well.
        if not ResourceGroup.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=group_id):
            return
        # One pass at a time for the whole cluster, since a node may be changing groups.
        Cluster.objects.select_for_update(no_key=True).get(pk=group.cluster_id)
        if Rules.of(group.cluster).stamp != rules.stamp:  # the nodes that were read may be drained or gone
            return
        if not QueueEntry.objects.filter(group=group).exists():
            return
        snapshot = snapshot_of(group, nodes)
        unseen: list[Decision] = [
            Wait(entry.owner, outage, place, leads_since=entry.leads_since, made_room=entry.made_room)
            for place, entry in enumerate(snapshot.queue, 1)
            if outage
        ]
        decisions = unseen or schedule(snapshot)
        for decision in decisions:
            if isinstance(decision, Admit):
                _begin_attempt(decision, group, nodes)
            elif isinstance(decision, Evict):
                _preempt(decision)
        waits = [decision for decision in decisions if isinstance(decision, Wait)]
        keep_waits(group, waits)
        _explain(group, waits)


def _explain(group: ResourceGroup, waits: Sequence[Wait]) -> None:
    queued = Run.objects.filter(group=group, state=State.QUEUED)
    rows = list(queued.values_list("pk", "waiting", "attempt"))
    said, attempts = ({row[0]: row[column] for row in rows} for column in (1, 2))
    quietly, first_reasons = defaultdict(list), []
    for wait in (wait for wait in waits if said.get(wait.owner) != wait.message):
        # Far down a long queue, every change would write events by its length squared.
        if wait.position > PLACES_WITH_EVENTS:
            quietly[wait.message].append(wait.owner)
            first_reasons += [wait] if said.get(wait.owner) == "" else []
        elif (run := locked_run(wait.owner)).state == State.QUEUED:
            explain_wait(run, wait.message)
    for message, owners in quietly.items():
        for first in range(0, len(owners), 500):
            queued.filter(pk__in=owners[first : first + 500]).update(waiting=message)
    insert_rows(
        [
            Event(
                run_id=wait.owner, kind=Event.Kind.WAITING, attempt=attempts[wait.owner], message=wait.message
            )
            for wait in first_reasons
        ]
    )


def _preempt(eviction: Evict) -> None:
    run = locked_run(eviction.owner)
    if run.has_ended or run.state == State.QUEUED:  # its attempt has ended since the snapshot
        return
    why = (
        "to give back the quota that it borrowed"
        if eviction.reclaims_quota
        else "for a run of higher priority"
    )
    run.preemption = f"It was preempted {why}."
    run.save(update_fields=["preemption"])
    note_leaving(run.pk)
    wake(run.pk)


def _ports_in_use() -> set[int]:
    blocks = Attempt.objects.filter(ended_at=None).values_list("port", "port_count").distinct()
    return {port for first, count in blocks for port in range(first, first + count)}


def _begin_attempt(admission: Admit, group: ResourceGroup, nodes: Sequence[Node]) -> None:
    run = locked_run(admission.owner)
    if run.state != State.QUEUED:  # stopped since the snapshot
        return
    allocate(admission, nodes)
    run.attempt += 1
    run.save(update_fields=["attempt"])
    port_count = framework_of(run.spec).ports(run.spec)
    port = backend_for(group.cluster).free_port(_ports_in_use(), port_count)
    attempt = run.attempts.create(number=run.attempt, port=port, port_count=port_count)
    placed = zip(slots_of(run.spec), admission.placements, strict=True)
    Replica.objects.bulk_create(
        Replica(attempt=attempt, role=slot.role, index=slot.number, rank=rank, node=at.node, cards=at.cards)
        for rank, (slot, at) in enumerate(placed)
    )
    if run.attempt > 1:
        forget_models(run)
        roll_back(run, attempt)
    names = ", ".join(sorted({placement.node for placement in admission.placements}))
    where = "handed to the cluster, which chooses its nodes" if group.autoscale else f"placed on {names}"
    move(run, State.STARTING, f"Attempt {run.attempt} was {where}.")
    wake(run.pk)

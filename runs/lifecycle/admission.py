"""Joining a group's queue, and performing what the scheduler decides."""

from dataclasses import asdict

from django.db import transaction

from compute.backends import backend_for
from compute.backends.base import Unreachable
from compute.membership import nodes_of
from compute.models import Cluster, QueueEntry, ResourceGroup
from compute.queue import allocate, snapshot_of
from compute.scheduler import Admit, Wait, schedule
from runs.lifecycle.states import explain_wait, is_same_reason, locked_run, move
from runs.lifecycle.workloads import queued_for, slots_of
from runs.models import Attempt, Replica, Run, State
from runs.nudges import nudge, wake
from runs.outputs import forget_models


def enqueue(run: Run) -> None:
    queued = queued_for(run.spec, run.pk)
    QueueEntry.objects.create(
        group_id=run.group_id,
        organization_id=run.project.organization_id,
        owner=run.pk,
        label=run.label,
        link=run.get_absolute_url(),
        requests=[asdict(request) for request in queued.requests],
        priority=queued.priority,
        since=run.created_at,  # a restart keeps its place
    )
    nudge("admit", run.group_id)


def admit_from_queue(group_id: str) -> None:
    group = ResourceGroup.objects.select_related("cluster").get(pk=group_id)
    if group.cluster.is_simulated:
        return
    try:
        nodes, outage = nodes_of(group), None
    except Unreachable as error:
        nodes, outage = (), str(error)
    with transaction.atomic():
        # A pass that is under way, or the sweep's next, serves as well.
        if not ResourceGroup.objects.select_for_update(no_key=True, skip_locked=True).filter(pk=group_id):
            return
        # One pass at a time for the whole cluster, since its groups may share nodes.
        Cluster.objects.select_for_update(no_key=True).get(pk=group.cluster_id)
        snapshot = snapshot_of(group, nodes)
        decisions = [Wait(entry.owner, outage) for entry in snapshot.queue] if outage else schedule(snapshot)
        queued = Run.objects.filter(group=group, state=State.QUEUED)
        said = dict(queued.values_list("pk", "waiting"))
        recounted = []
        for decision in decisions:
            if isinstance(decision, Wait) and is_same_reason(said.get(decision.owner, ""), decision.message):
                if said[decision.owner] != decision.message:
                    recounted.append(Run(pk=decision.owner, waiting=decision.message))
                continue
            run = locked_run(decision.owner)
            if run.state != State.QUEUED:  # stopped since the snapshot
                continue
            if isinstance(decision, Admit):
                _begin_attempt(run, decision, group.cluster)
            else:
                explain_wait(run, decision.message)
        queued.bulk_update(recounted, ["waiting"], batch_size=200)


def _begin_attempt(run: Run, admission: Admit, cluster: Cluster) -> None:
    allocate(admission)
    run.attempt += 1
    run.save(update_fields=["attempt"])
    ports = Attempt.objects.filter(ended_at=None).values_list("port", flat=True)
    attempt = run.attempts.create(number=run.attempt, port=backend_for(cluster).free_port(set(ports)))
    placed = zip(slots_of(run.spec), admission.placements, strict=True)
    Replica.objects.bulk_create(
        Replica(attempt=attempt, role=slot.role, index=slot.number, rank=rank, node=at.node, cards=at.cards)
        for rank, (slot, at) in enumerate(placed)
    )
    if run.attempt > 1:
        forget_models(run)
    nodes = ", ".join(sorted({placement.node for placement in admission.placements}))
    move(run, State.STARTING, f"Attempt {run.attempt} was placed on {nodes}.")
    wake(run.pk)

"""From a spec and an attempt to the plain values that `compute` takes."""

from typing import NamedTuple

from django.conf import settings

from compute.backends.base import Handle, OpenChoice, ReplicaPlan, Workload
from compute.registries import logins_for
from compute.scheduler import Placement, Queued, Request
from compute.scheduler.values import WHOLE
from jobstore.spec import JobSpec, Resources
from runs.agent_api.tokens import token_for
from runs.models import Attempt

_PRIORITIES = {"low": -1, "normal": 0, "high": 1}


class Slot(NamedTuple):
    role: str
    number: int  # within the role
    request: Request


def slots_of(spec: JobSpec) -> list[Slot]:
    """One for each replica, in order of rank."""
    return [
        Slot(name, index, _request(role.resources))
        for name, role in spec.resolved_roles().items()
        for index in range(role.replicas)
    ]


def _request(resources: Resources) -> Request:
    milli_gpus, milli_cpus = round(resources.gpus * WHOLE), round(resources.cpus * WHOLE)
    return Request(milli_gpus, resources.gpu_type, milli_cpus, resources.memory)


def queued_for(spec: JobSpec, owner: str) -> Queued:
    return Queued(owner, tuple(slot.request for slot in slots_of(spec)), _PRIORITIES[spec.priority])


def handle_of(attempt: Attempt) -> Handle:
    return Handle(f"run-{attempt.run_id}-{attempt.number}", attempt.run.project.organization_id)


def workload_of(attempt: Attempt) -> Workload:
    """Without replicas whose agents have been heard: one that has gone since must not run twice."""
    run, handle, slots = attempt.run, handle_of(attempt), slots_of(attempt.run.spec)
    plans = (
        ReplicaPlan(
            replica.name,
            replica.rank,
            Placement(slots[replica.rank].request, replica.node, tuple(replica.cards)),
            token_for(replica),
        )
        for replica in attempt.replicas.filter(heard_at=None)
    )
    pool = run.group.autoscale
    return Workload(
        id=handle.id,
        organization_id=handle.organization_id,
        replicas=tuple(plans),
        environment=run.environment,
        server_url=settings.PUBLIC_URL,
        pip=run.spec.pip,
        logins=logins_for(run.project_id, run.environment.image),
        stop_grace=run.spec.stop_grace,
        open_choice=OpenChoice(run.group.node_selector, pool.gpu_resource) if pool else None,
    )


def run_id_of(workload_id: str) -> str:
    return workload_id.split("-")[1]

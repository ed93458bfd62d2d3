"""From a spec and an attempt to the plain values that `compute` takes."""

from collections.abc import Sequence
from typing import NamedTuple

from django.conf import settings

from compute.backends.base import ReplicaPlan, Workload
from compute.environments import find_environment
from compute.scheduler import Placement, Queued, Request
from compute.scheduler.values import WHOLE
from jobstore.spec import JobSpec, Resources
from runs.agent_api.tokens import token_for
from runs.models import Attempt, Replica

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


def workload_of(attempt: Attempt, replicas: Sequence[Replica]) -> Workload:
    run = attempt.run
    plans = (
        ReplicaPlan(
            replica.name, Placement(slot.request, replica.node, tuple(replica.cards)), token_for(replica)
        )
        for replica, slot in zip(replicas, slots_of(run.spec), strict=True)
    )
    return Workload(
        id=f"run-{run.pk}-{attempt.number}",
        organization_id=run.project.organization_id,
        replicas=tuple(plans),
        environment=find_environment(run.spec.environment_name or ""),
        pip=run.spec.pip,
        server_url=settings.PUBLIC_URL,
    )


def run_id_of(workload_id: str) -> str:
    return workload_id.split("-")[1]

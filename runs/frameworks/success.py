"""Which replicas a run's success depends on."""

from collections.abc import Collection
from dataclasses import dataclass

from jobstore.spec import JobSpec


@dataclass(frozen=True)
class Success:
    """By rank. The rest are helpers: one that fails first fails the run, and at the end they are stopped."""

    deciders: Collection[int]  # the run has succeeded when all of these have
    finishers: Collection[int] = ()  # helpers that then get the job's stop_grace to end by themselves


def ranks_of(spec: JobSpec, *roles: str) -> list[int]:
    """Of the replicas of these roles, or of all if none is named."""
    names = [name for name, role in spec.resolved_roles().items() for _ in range(role.replicas)]
    return [rank for rank, name in enumerate(names) if not roles or name in roles]


def every_replica(spec: JobSpec) -> Success:
    return Success(frozenset(ranks_of(spec)))

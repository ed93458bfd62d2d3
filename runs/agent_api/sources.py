"""What an agent needs to find numbers by itself: in event files, in the log and in the system."""

from typing import Any

from compute.models import Cluster
from runs.metrics.latest import summaries
from runs.models import Replica, Run
from runyard.records import LOG, PATTERN, qualified


def sources_of(replica: Replica) -> dict[str, Any]:
    run = replica.attempt.run
    patterns = run.spec.metric_patterns
    prefix = f"{replica.name}/" if replica.rank else ""
    return {
        "replica": replica.name,
        "prefix": prefix,
        "patterns": list(patterns or ()),
        "guesses": patterns is None and _may_print_news(replica),
        "next_steps": _next_steps(run, prefix) if replica.attempt.number > 1 else {},
        "gpus": len(replica.cards),
        "shares_machine": shares_machine(run),
    }


def shares_machine(run: Run) -> bool:
    """Whether its replicas have no cgroup and no network of their own."""
    return not run.is_external and run.launched_group.cluster.kind == Cluster.Kind.LOCAL


def _may_print_news(replica: Replica) -> bool:
    """A role's replicas run the same code, but a pipeline knows its loss only at its last stage."""
    replicas = sum(role.replicas for role in replica.attempt.run.spec.resolved_roles().values())
    return replica.index == 0 or replica.rank == replicas - 1


def _next_steps(run: Run, prefix: str) -> dict[str, int]:
    """Lines that name no step are counted, and counting from 0 again would hide the earlier attempt."""
    return {
        qualified(each.origin, each.key): each.last_step + 1
        for each in summaries(run.pk)
        if each.origin in (LOG, PATTERN) and each.key.startswith(prefix)
    }

"""A run's checkpoints, as the page and the API show them."""

from dataclasses import dataclass
from datetime import datetime

from runs.checkpoints.commits import checkpoints_in
from runs.checkpoints.rule import last_whole
from runs.lifecycle.workloads import slots_of
from runs.models import Run


@dataclass(frozen=True)
class Listed:
    name: str
    state: str  # latest, earlier or incomplete
    attempt: int
    count: int
    size: int
    replicas: list[str]
    awaited: list[str]
    committed_at: datetime


def listed_checkpoints(run: Run) -> list[Listed]:
    """Newest first. Of those before the latest, only the whole ones."""
    if not (checkpoints := checkpoints_in(run)):
        return []
    names, latest = [f"{slot.role}-{slot.number}" for slot in slots_of(run.spec)], last_whole(checkpoints)
    listed, state = [], "incomplete"
    for each in reversed(checkpoints):
        if each.is_whole:
            state = "latest" if each is latest else "earlier"
        elif state != "incomplete":
            continue
        first, size = each.parts[0], sum(part.size for part in each.parts)
        replicas, awaited = [names[part.rank] for part in each.parts], [names[rank] for rank in each.awaited]
        listed.append(
            Listed(each.name, state, first.attempt, first.count, size, replicas, awaited, each.committed_at)
        )
    return listed

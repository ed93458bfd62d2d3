"""What the lifecycle asks of a place where replicas execute."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from django.dispatch import Signal

from compute.environments import Environment
from compute.scheduler import Node, Placement

# Sent with `workload_id` when a backend notices a change by itself. Only speed depends on it.
workload_changed = Signal()


class Unreachable(Exception):
    """The backend cannot be seen. That says nothing of what runs there."""


class StartRefused(Exception):
    """The backend will never start this workload. The message is for its owner."""


@dataclass(frozen=True)
class ReplicaPlan:
    name: str
    placement: Placement
    token: str


@dataclass(frozen=True)
class Workload:
    """One attempt, in plain values. The agent fetches the rest with its token."""

    id: str
    organization_id: str
    replicas: tuple[ReplicaPlan, ...]
    environment: Environment
    pip: tuple[str, ...]
    server_url: str


@dataclass(frozen=True)
class Observation:
    ended: bool = False
    exit_code: int | None = None
    cause: str | None = None  # set when the backend knows better than the exit code does
    message: str | None = None  # why it ended, or why it has not begun


class Backend(Protocol):
    """Every call may be repeated, and any but `render` may raise Unreachable."""

    def render(self, workload: Workload) -> Sequence[Mapping[str, Any]]:
        """Exactly what `start` would create. The same workload gives the same names."""

    def start(self, workload: Workload) -> None:
        """Succeeds for replicas that already exist."""

    def observe(self, workload: Workload) -> Mapping[str, Observation]:
        """By replica name. A replica that does not exist is left out."""

    def stop(self, workload: Workload, *, force: bool) -> None:
        """Asks the agents to stop, or with `force` kills everything. Exit statuses are kept."""

    def remove(self, workload: Workload) -> bool:
        """Whether nothing is left of it."""

    def inventory(self, node_selector: Mapping[str, str]) -> Sequence[Node]: ...

    def restriction(self) -> str | None:
        """Why only instance admins may launch here, if that is so."""

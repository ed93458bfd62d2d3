"""The legal moves between states. Each writes an event."""

import re

from django.utils import timezone

from accounts.models import User
from runs.models import Event, Run, State
from runs.notifications import Topic, announce
from runs.prerequisites import wake_runs_waiting_for

_NUMBERS = re.compile(r"[\d.]+")
_AFTER_AN_ATTEMPT = {State.SUCCEEDED, State.FAILED, State.STOPPED, State.QUEUED}
MOVES = {
    State.QUEUED: {State.STARTING, State.STOPPED, State.FAILED},
    State.STARTING: {State.RUNNING, State.STOPPING, *_AFTER_AN_ATTEMPT},
    State.RUNNING: {State.STOPPING, *_AFTER_AN_ATTEMPT},
    State.STOPPING: _AFTER_AN_ATTEMPT,
}


class IllegalMove(Exception):
    pass


def locked_run(run_id: str) -> Run:
    # Without `no_key`, PostgreSQL would make every batch's foreign keys wait for this lock.
    run: Run = Run.objects.select_for_update(no_key=True).get(pk=run_id)
    return run


def move(run: Run, state: State, message: str, *, actor: User | None = None) -> None:
    """The run must be locked."""
    if state not in MOVES.get(State(run.state), ()):
        raise IllegalMove(f"{run.pk}: {run.state} to {state}")
    run.state, run.waiting = state, ""
    if state == State.RUNNING:
        run.started_at = run.started_at or timezone.now()
    if run.has_ended:
        run.ended_at = timezone.now()
    run.save(update_fields=["state", "waiting", "started_at", "ended_at"])
    record(run, Event.Kind.STATE, message, state=state, actor=actor)
    if run.has_ended:
        announce(run, Topic.ENDED, message)
        wake_runs_waiting_for(run.pk)


def record(run: Run, kind: Event.Kind, message: str, *, state: str = "", actor: User | None = None) -> None:
    run.events.create(kind=kind, state=state, attempt=run.attempt, message=message, actor=actor)


def explain_wait(run: Run, message: str) -> None:
    """The run must be locked. An empty message means that it waits no longer."""
    if run.waiting != message:
        if message and not _is_same_reason(run.waiting, message):
            record(run, Event.Kind.WAITING, message)
        run.waiting = message
        run.save(update_fields=["waiting"])


def _is_same_reason(one: str, other: str) -> bool:
    """A change in its figures alone is no event."""
    return _NUMBERS.sub("", one) == _NUMBERS.sub("", other)

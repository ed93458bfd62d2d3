"""Runs that may not join their group's queue yet: they wait for other runs, or pause before a restart."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from accounts.errors import Refused
from jobstore.spec import format_duration
from runs.lifecycle.admission import enqueue
from runs.lifecycle.states import explain_wait, move
from runs.lifecycle.time_limit import time_used
from runs.models import Attempt, Run, State
from runs.mounts.attempts import why_mounts_wait
from runs.nudges import wake
from runs.prerequisites import why_waiting
from runs.stages import stages_of

PREREQUISITE = "prerequisite"
EARLIER_STAGE = "earlier_stage"
ROUTINE_LOOK = timedelta(seconds=30)  # a run that ends wakes those that wait; this catches a lost call
MOUNT_LOOK = timedelta(seconds=1)
HEALTHY_STRETCH = timedelta(minutes=10)
_UNSUCCESSFUL = (State.FAILED, State.STOPPED)


def hold_for(run: Run, awaited: Sequence[Run]) -> None:
    run.awaited.set(awaited)
    _hold(run, timedelta(), why_waiting(awaited) or why_mounts_wait(run))


def requeue_after_failure(run: Run) -> None:
    """The pause doubles with each failure in a row. The first has none: most are not repeated."""
    streak = 0
    for attempt in run.attempts.order_by("number"):
        if attempt.running_at and attempt.decided_at:
            streak = 0 if attempt.decided_at - attempt.running_at >= HEALTHY_STRETCH else streak
        streak += attempt.outcome == Attempt.Outcome.FAILED
    if streak < 2:
        enqueue(run, time_used(run))
        return
    seconds = 2 ** (streak - 1)
    why = f"It has failed {streak} times in a row, so it pauses for {format_duration(seconds)}."
    _hold(run, timedelta(seconds=seconds), why)


def _hold(run: Run, pause: timedelta, why: str) -> None:
    run.held_until = timezone.now() + pause
    run.save(update_fields=["held_until"])
    explain_wait(run, why)
    wake(run.pk)


def _never_started(run: Run, lost: Run) -> str:
    """Of stages, it names the one with which the trouble began."""
    lost_stages = (each.run for each in stages_of(run) if each.run and each.run.state in _UNSUCCESSFUL)
    lost = next(lost_stages, lost)
    how = "failed" if lost.state == State.FAILED else "was stopped"
    return f"It never started: it was to run after {lost.label}, which {how}."


def review_hold(run: Run) -> datetime | None:
    """The run must be locked. Returns when to look again."""
    if run.state != State.QUEUED or run.held_until is None:
        return None
    if run.held_until > timezone.now():
        return run.held_until
    awaited = list(run.awaited.order_by("number"))
    if lost := next((each for each in awaited if each.state in _UNSUCCESSFUL), None):
        run.failure_cause = EARLIER_STAGE if lost.pk in dict(run.stage_ids).values() else PREREQUISITE
        run.failure_message = _never_started(run, lost)
        run.save(update_fields=["failure_cause", "failure_message"])
        move(run, State.FAILED, run.failure_message)
        return None
    run.awaited.remove(*(each for each in awaited if each.state == State.SUCCEEDED))
    try:
        explain_wait(run, (for_runs := why_waiting(awaited)) or why_mounts_wait(run))
    except Refused as refusal:
        run.failure_cause, run.failure_message = "start", f"It could not start. {refusal}"
        run.save(update_fields=["failure_cause", "failure_message"])
        move(run, State.FAILED, run.failure_message)
        return None
    if run.waiting:
        return timezone.now() + (ROUTINE_LOOK if for_runs else MOUNT_LOOK)
    run.held_until = None
    run.save(update_fields=["held_until"])
    enqueue(run, time_used(run))
    return None

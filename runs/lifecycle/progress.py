"""Applying what was observed of an attempt. All of it runs in one transaction, with the run locked."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from compute.backends.base import Observation
from compute.queue import release
from jobstore.spec import format_duration
from runs.lifecycle.admission import enqueue
from runs.lifecycle.endings import GONE, ending_of
from runs.lifecycle.states import explain_wait, move, record
from runs.models import Attempt, Cause, Event, Replica, Run, State
from runs.nudges import nudge

Outcome = Attempt.Outcome
_JOBS_OWN_PHASES = ("bootstrap", "command", "upload")


def apply_observations(run: Run, attempt: Attempt, seen: Mapping[str, Observation]) -> list[Replica]:
    # Read after observing: an agent reports before it exits, so the report of one that has ended is here.
    replicas = list(attempt.replicas.all())
    if attempt.running_at is None and any(replica.phase in _JOBS_OWN_PHASES for replica in replicas):
        attempt.running_at = timezone.now()
        attempt.save(update_fields=["running_at"])
        if run.state == State.STARTING:
            move(run, State.RUNNING, "The job's code is running.")
    for replica in replicas:
        if replica.ended_at is None and (observation := seen.get(replica.name, GONE)).ended:
            _record_ending(run, replica, observation, started=attempt.handed_over_at is not None)
    if not attempt.outcome:
        _judge(run, attempt, replicas)
    if attempt.outcome and run.state != State.STOPPING and not all(replica.ended_at for replica in replicas):
        move(run, State.STOPPING, attempt.message)
    explain_wait(run, "" if attempt.outcome else _delay(replicas, seen))
    return replicas


def _record_ending(run: Run, replica: Replica, seen: Observation, *, started: bool) -> None:
    ending = ending_of(replica, seen)
    replica.ended_at = timezone.now()
    replica.exit_code, replica.cause, replica.message = ending.exit_code, ending.cause, ending.message
    replica.save(update_fields=["ended_at", "exit_code", "cause", "message"])
    if started:
        record(run, Event.Kind.REPLICA, ending.message)


def _judge(run: Run, attempt: Attempt, replicas: Sequence[Replica]) -> None:
    failed = [replica for replica in replicas if replica.cause]
    if not failed and all(replica.ended_at for replica in replicas):
        decide(attempt, Outcome.SUCCEEDED, "Every replica finished." if len(replicas) > 1 else "It finished.")
    elif run.stop_requested_at:
        decide(attempt, Outcome.STOPPED, "It was stopped on request.")
    elif failed:
        first = min(failed, key=_failure_time)
        decide(attempt, Outcome.FAILED, first.message, first.cause)
    elif (deadline := deadline_of(run, attempt)) and deadline <= timezone.now():
        message = f"It reached its time limit of {format_duration(run.spec.time_limit or 0)}."
        decide(attempt, Outcome.FAILED, message, Cause.TIME_LIMIT)


def _failure_time(replica: Replica) -> int:
    """A replica that could not even report went down before the peers that noticed."""
    return int(replica.exit_report["time"]) if replica.exit_report else 0


def decide(attempt: Attempt, outcome: Outcome, message: str, cause: str = "") -> None:
    attempt.outcome, attempt.message, attempt.cause = outcome, message, cause
    attempt.decided_at = timezone.now()
    attempt.save(update_fields=["outcome", "message", "cause", "decided_at"])


def deadline_of(run: Run, attempt: Attempt) -> datetime | None:
    """The time limit covers all attempts, and neither the queue nor building the environment."""
    if run.spec.time_limit is None or attempt.running_at is None:
        return None
    earlier = run.attempts.filter(number__lt=attempt.number).values_list("running_at", "ended_at")
    used = sum((end - start for start, end in earlier if start and end), timedelta())
    return attempt.running_at + timedelta(seconds=run.spec.time_limit) - used


def _delay(replicas: Sequence[Replica], seen: Mapping[str, Observation]) -> str:
    for replica in (replica for replica in replicas if replica.ended_at is None):
        if message := seen[replica.name].message:
            return f"{replica.name}: {message}"
        if replica.phase == "setup" and replica.exit_report is None:
            return "Packages are being installed. The log shows how far that has got."
    return ""


def end_attempt(run: Run, attempt: Attempt) -> None:
    """Once the backend has confirmed that nothing is left."""
    attempt.ended_at = timezone.now()
    attempt.save(update_fields=["ended_at"])
    release(run.pk)
    nudge("admit", run.group_id)
    nudge("fold", run.pk)

    restarts = run.spec.max_restarts
    may_restart = attempt.cause != Cause.TIME_LIMIT and attempt.number <= restarts
    if attempt.outcome != Outcome.FAILED:
        move(run, State(attempt.outcome), attempt.message)
    elif may_restart and run.stop_requested_at:
        move(run, State.STOPPED, f"{attempt.message} It was stopped before it could restart.")
    elif may_restart:
        move(run, State.QUEUED, f"{attempt.message} Restart {attempt.number} of {restarts} follows.")
        enqueue(run)
    else:
        run.failure_cause, run.failure_message = attempt.cause, attempt.message
        run.save(update_fields=["failure_cause", "failure_message"])
        move(run, State.FAILED, attempt.message)

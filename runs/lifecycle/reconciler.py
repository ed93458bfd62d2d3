"""Closes the difference between what the database intends for a run and what its backend has."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from django.utils import timezone

from accounts.errors import Refused
from compute.backends import backend_for
from compute.backends.base import Backend, Mishap, StartRefused, Unreachable
from runs.imports.gathering import gather_import
from runs.lifecycle.external import watch_external_run
from runs.lifecycle.holds import review_hold
from runs.lifecycle.leases import Lease, LeaseLost, claim
from runs.lifecycle.progress import UP_SINCE, Outcome, apply_observations, decide, end_attempt
from runs.lifecycle.states import explain_wait
from runs.lifecycle.time_limit import deadline_of
from runs.lifecycle.workloads import handle_of, workload_of
from runs.models import Attempt, Replica

logger = logging.getLogger(__name__)

WHILE_RUNNING = timedelta(seconds=5)
ROUTINE_LOOKS_A_SECOND = 10  # at all running attempts together
WHILE_CHANGING = timedelta(seconds=0.5)
AFTER_A_FAULT = timedelta(seconds=2)
# The agent kills the job when the grace is over, and then uploads. These bound an agent that hangs.
AGENT_SILENCE = timedelta(minutes=10)  # long, since it may be the web that is away
FIRST_REPORT = timedelta(seconds=30)
LAST_UPLOAD = timedelta(hours=1)


def reconcile_run(run_id: str) -> None:
    with suppress(LeaseLost):
        while lease := claim(run_id):
            if not lease.release(_step(lease)):
                return


def _step(lease: Lease) -> datetime | None:
    """Returns when to look again."""
    try:
        return _advance(lease)
    except LeaseLost:
        raise
    except Unreachable as outage:
        explanation = str(outage)
    except Exception:
        logger.exception("Could not reconcile run %s", lease.run_id)
        explanation = "The server met a fault with this run and keeps trying. Its own log has the details."
    with lease.applying() as run:
        explain_wait(run, explanation)
    return timezone.now() + AFTER_A_FAULT


def _advance(lease: Lease) -> datetime | None:
    live = Attempt.objects.select_related("run__group__cluster", "run__project").filter(ended_at=None)
    attempt = live.filter(run_id=lease.run_id).first()
    if attempt is None:
        with lease.applying() as run:
            return review_hold(run)
    if attempt.run.is_external:
        with lease.applying() as run:
            return watch_external_run(run)
    backend = backend_for(attempt.run.launched_group.cluster)
    handle = handle_of(attempt)
    if not (attempt.handed_over_at or attempt.outcome or attempt.run.is_told_to_stop):
        _hand_over(lease, attempt, backend)

    seen = backend.observe(handle, [replica.name for replica in attempt.replicas.all()])
    with lease.applying() as run:
        replicas = apply_observations(run, attempt, seen)
    alive = [replica for replica in replicas if replica.ended_at is None]

    if not attempt.outcome:
        settled = attempt.running_at and not any(replica.exit_report for replica in alive)
        next_look = timezone.now() + (_routine_pause() if settled else WHILE_CHANGING)
        return min(next_look, deadline_of(run, attempt, replicas) or next_look)
    if alive:
        backend.stop(handle, force=_is_overdue(attempt, alive))
    elif backend.remove(handle) and gather_import(attempt):
        with lease.applying() as run:
            end_attempt(run, attempt, replicas)
        return None
    return timezone.now() + WHILE_CHANGING


def _routine_pause() -> timedelta:
    """Agents and backends announce changes. A routine look only catches an announcement that was lost."""
    watched = Attempt.objects.filter(ended_at=None, run__version__isnull=False).count()
    return max(WHILE_RUNNING, timedelta(seconds=watched / ROUTINE_LOOKS_A_SECOND))


def _hand_over(lease: Lease, attempt: Attempt, backend: Backend) -> None:
    try:
        backend.start(workload_of(attempt))
    except (StartRefused, Refused) as refusal:
        with lease.applying():
            decide(attempt, Outcome.FAILED, str(refusal), Mishap.START)
    else:
        with lease.applying():
            attempt.handed_over_at = timezone.now()
            attempt.save(update_fields=["handed_over_at"])


def _is_overdue(attempt: Attempt, alive: Sequence[Replica]) -> bool:
    assert attempt.decided_at
    grace_over = attempt.decided_at + timedelta(seconds=attempt.run.spec.stop_grace)
    now, heard = timezone.now(), [replica.heard_at for replica in alive if replica.heard_at]
    if not heard:  # it has nothing to upload, unless it began a moment ago
        return now > max(grace_over, UP_SINCE) + FIRST_REPORT
    is_silent = now > max(UP_SINCE, *heard) + AGENT_SILENCE
    return now > grace_over and (is_silent or now > max(grace_over, UP_SINCE) + LAST_UPLOAD)

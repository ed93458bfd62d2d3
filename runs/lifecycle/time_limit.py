"""The time limit covers all attempts, but not the queue, installing packages or the last upload."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Case, When

from runs.lifecycle.verdict import Verdict
from runs.models import Attempt, Replica, Run

TIME_LIMIT = "time_limit"


def deadline_of(run: Run, attempt: Attempt, replicas: Sequence[Replica]) -> datetime | None:
    if run.spec.time_limit is None or attempt.running_at is None or Verdict(run, replicas).work_has_ended:
        return None
    return attempt.running_at + timedelta(seconds=run.spec.time_limit) - time_used(run)


def time_used(run: Run) -> timedelta:
    """By the attempts that have ended, without the time that preempted ones took to make room."""
    ended = run.attempts.filter(running_at__isnull=False, ended_at__isnull=False)
    end = Case(When(outcome=Attempt.Outcome.PREEMPTED, then="decided_at"), default="ended_at")
    return sum(
        (until - since for since, until in ended.values_list("running_at", end) if since and until > since),
        timedelta(),
    )

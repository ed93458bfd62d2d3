"""Asking for background work now. What is due is in the database, so a lost nudge costs only time."""

from collections.abc import Collection

from celery import current_app
from django.db import transaction
from django.utils import timezone

from runs.models import Run

_NUDGED_AT_ONCE = 8


def nudge(task: str, subject_id: str) -> None:
    def send() -> None:
        current_app.send_task(f"runs.tasks.{task}", [subject_id], ignore_result=True, retry=False)

    transaction.on_commit(send, robust=True)


def wake(run_id: str) -> None:
    Run.objects.filter(pk=run_id).update(due_at=timezone.now())
    nudge("reconcile", run_id)


def wake_with_commit(run_ids: Collection[str]) -> None:
    """For a transaction that holds replicas. It waits for no run: the reconciler locks those first."""
    unlocked = Run.objects.filter(pk__in=run_ids).select_for_update(no_key=True, skip_locked=True)
    woken = list(unlocked.values_list("pk", flat=True))
    Run.objects.filter(pk__in=woken).update(due_at=timezone.now())
    for run_id in woken[:_NUDGED_AT_ONCE]:  # a crowd is left to the sweep, so that the caller goes on
        nudge("reconcile", run_id)

    def wake_the_rest() -> None:
        for run_id in set(run_ids).difference(woken):
            wake(run_id)

    transaction.on_commit(wake_the_rest, robust=True)

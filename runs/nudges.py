"""Asking for background work now. What is due is in the database, so a lost nudge costs only time."""

from celery import current_app
from django.db import transaction
from django.utils import timezone

from runs.models import Run


def nudge(task: str, subject_id: str) -> None:
    def send() -> None:
        current_app.send_task(f"runs.tasks.{task}", [subject_id], ignore_result=True, retry=False)

    transaction.on_commit(send, robust=True)


def wake(run_id: str) -> None:
    Run.objects.filter(pk=run_id).update(due_at=timezone.now())
    nudge("reconcile", run_id)

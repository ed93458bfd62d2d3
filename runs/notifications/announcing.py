"""Writing down what is to be sent. Nothing here touches the network."""

import json
from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db.models import Q
from django.utils import timezone

from accounts.access import role_in
from runs.models import Run, State
from runs.models.notifications import Delivery, Subscription, Topic
from runs.nudges import nudge

_HAPPENED = {Topic.STALLED: "stalled", Topic.NAN_LOSS: "logged a loss that is not finite"}
_ENDED = {State.SUCCEEDED: "succeeded", State.FAILED: "failed", State.STOPPED: "was stopped"}


def announce(run: Run, topic: Topic, message: str | None = None) -> None:
    """In the transaction of the cause. The message is by default that of the run's latest attempt."""
    if not (subscriptions := _subscriptions(run, topic)):
        return
    if message is None:
        message = run.attempts.filter(number=run.attempt).values_list("message", flat=True).first() or ""
    happened = _ENDED[State(run.state)] if topic == Topic.ENDED else _HAPPENED[topic]
    data = {"summary": f"{run.label} {happened}", "message": message, "run": _described(run)}
    enqueue(subscriptions, topic, f"run.{topic}", data)


def enqueue(
    subscriptions: Sequence[Subscription], topic: str, kind: str, data: dict[str, Any]
) -> list[Delivery]:
    body = json.dumps({"type": kind, "timestamp": timezone.now().isoformat(), "data": data})
    deliveries = [Delivery(subscription=each, topic=topic, body=body) for each in subscriptions]
    Delivery.objects.bulk_create(deliveries)
    nudge("notify", "all")
    return deliveries


def _subscriptions(run: Run, topic: Topic) -> list[Subscription]:
    near = Q(project=run.project_id)
    if run.created_by_id and settings.SENDS_MAIL:
        near |= Q(user=run.created_by_id, organization=run.project.organization_id)
    wanting = [each for each in Subscription.objects.filter(near) if topic in each.topics]
    # One who has left the project hears no more of it.
    return [
        each for each in wanting if not each.user or (each.user.is_active and role_in(each.user, run.project))
    ]


def _described(run: Run) -> dict[str, Any]:
    """By the names that the API uses."""
    return {
        "id": run.pk,
        "name": run.name,
        "number": run.number,
        "project": run.project.path,
        "state": run.state,
        "attempt": run.attempt,
        "failure": {"cause": run.failure_cause, "message": run.failure_message}
        if run.failure_cause
        else None,
        "tags": run.tags,
        "created_by": run.created_by and run.created_by.email,
        "started_at": run.started_at and run.started_at.isoformat(),
        "ended_at": run.ended_at and run.ended_at.isoformat(),
        "url": f"{settings.PUBLIC_URL}{run.get_absolute_url()}",
    }

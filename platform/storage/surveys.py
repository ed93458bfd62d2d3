"""When the collector goes through each organization. What is due is in the database."""

import logging
import time
import uuid
from datetime import datetime, timedelta

from celery import current_app
from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts.models import Organization
from storage.collector import Collector
from storage.errors import StoreUnavailable
from storage.models.blobs import Blob, Survey

logger = logging.getLogger(__name__)

SURVEY_EVERY = timedelta(minutes=5)
REST_FACTOR = 50  # so a large organization takes a fiftieth of one worker
TURN_SECONDS = 5
NUDGES_A_SWEEP = 2


def sweep_surveys() -> None:
    """For the periodic sweep."""
    now, own = timezone.now(), {"organization": OuterRef("pk")}
    is_new = ~Exists(Survey.objects.filter(**own))
    has_blobs = Exists(Blob.objects.filter(**own, created_at__lt=now - SURVEY_EVERY))
    due = Organization.objects.filter(
        Exists(Survey.objects.filter(**own, due_at__lte=now)) | is_new & has_blobs
    )
    for organization_id in due.order_by("?").values_list("pk", flat=True)[:NUDGES_A_SWEEP]:
        _nudge(organization_id)


def ask_for_survey(organization_id: str) -> None:
    """After a deletion, so that its bytes stop counting in a moment and not in minutes."""

    def ask() -> None:
        Survey.objects.get_or_create(organization_id=organization_id)
        survey = Survey.objects.filter(pk=organization_id)
        survey.update(is_asked_for=True)
        survey.filter(lease=None).update(due_at=timezone.now())
        _nudge(organization_id)

    transaction.on_commit(ask, robust=True)


def last_surveyed(organization_id: str) -> datetime | None:
    return Survey.objects.filter(pk=organization_id).values_list("finished_at", flat=True).first()


def take_turn(organization_id: str) -> None:
    """A few seconds of an organization's survey. The lease only spares double work."""
    Survey.objects.get_or_create(organization_id=organization_id)
    lease, row = uuid.uuid4(), Survey.objects.filter(pk=organization_id)
    until = timezone.now() + timedelta(seconds=settings.LEASE_SECONDS + TURN_SECONDS)
    row.filter(due_at__lte=timezone.now()).update(lease=lease, due_at=until)
    ours = row.filter(lease=lease)
    ours.filter(reached="").update(is_asked_for=False, seconds=0)
    if (survey := ours.first()) is None:
        return
    collector, began = Collector(organization_id, survey.reached), time.monotonic()
    try:
        is_unfinished = any(time.monotonic() - began > TURN_SECONDS for _ in collector.steps())
    except StoreUnavailable as fault:
        logger.warning("The collector waits for the file store: %s", fault.__cause__ or fault)
        is_unfinished = False
    now, seconds = timezone.now(), survey.seconds + time.monotonic() - began
    if is_unfinished:
        ours.update(lease=None, due_at=now, reached=collector.reached, seconds=seconds)
        return
    rest = max(SURVEY_EVERY, timedelta(seconds=REST_FACTOR * seconds))
    ours.update(lease=None, due_at=now + rest, reached="", finished_at=now)
    row.filter(lease=None, is_asked_for=True).update(due_at=now)


def _nudge(organization_id: str) -> None:
    def send() -> None:
        current_app.send_task("storage.tasks.survey", [organization_id], ignore_result=True, retry=False)

    transaction.on_commit(send, robust=True)

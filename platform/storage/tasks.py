"""Background work on files. The database holds what is due, so a task may be dropped or doubled."""

import hashlib
import logging
import threading
import time
import uuid
from datetime import datetime, timedelta

from celery import current_app, shared_task
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from storage.errors import StoreUnavailable, UploadGone
from storage.models import Blob, Upload, UploadState
from storage.stores import s3_store, uses_s3
from storage.surveys import take_turn

logger = logging.getLogger(__name__)

ABANDONED_AFTER = timedelta(days=1)
RETRY_SECONDS = 2
# Reading a large file back takes long, and runs must not wait for a worker meanwhile.
_slots = threading.BoundedSemaphore(2)


class _LeaseLost(Exception):
    pass


def sweep_uploads() -> None:
    """For the periodic sweep. It never waits for S3."""
    if not uses_s3():
        return
    discard(Upload.objects.filter(asked_at__lt=timezone.now() - ABANDONED_AFTER))
    for upload_id in Upload.objects.filter(due_at__lte=timezone.now()).values_list("pk", flat=True):
        nudge(upload_id)


def nudge(upload_id: str) -> None:
    def send() -> None:
        current_app.send_task("storage.tasks.tend", [upload_id], ignore_result=True, retry=False)

    transaction.on_commit(send, robust=True)


def discard(uploads: QuerySet[Upload]) -> bool:
    """Whether there were any. The sweep removes their bytes."""
    uploads = uploads.exclude(state=UploadState.DISCARDED)
    # Read first: on SQLite even an update of nothing takes the write lock.
    return uploads.exists() and bool(
        uploads.update(state=UploadState.DISCARDED, lease=None, due_at=timezone.now())
    )


@shared_task
def survey(organization_id: str) -> None:
    take_turn(organization_id)


@shared_task
def tend(upload_id: str) -> None:
    if _slots.acquire(blocking=False):
        try:
            _tend(upload_id)
        finally:
            _slots.release()


def _tend(upload_id: str) -> None:
    lease = uuid.uuid4()
    due = Upload.objects.filter(pk=upload_id, due_at__lte=timezone.now())
    due.update(lease=lease, due_at=_after(settings.LEASE_SECONDS))
    ours = Upload.objects.filter(pk=upload_id, lease=lease)
    if (upload := ours.first()) is None:
        return
    try:
        if upload.state == UploadState.DISCARDED:
            s3_store().abort_upload(upload.key, upload.s3_id)
            s3_store().delete(upload.key)
            ours.delete()
        elif _is_complete(upload) and _has_its_hash(upload, ours):
            _adopt(upload, ours)
        else:
            ours.update(state=UploadState.REJECTED, lease=None, due_at=None)
    except _LeaseLost:
        pass
    except StoreUnavailable as fault:
        if str(fault) != upload.fault:
            logger.warning("Upload %s waits for the file store: %s", upload.pk, fault.__cause__ or fault)
        ours.update(lease=None, due_at=_after(RETRY_SECONDS), fault=str(fault))


def _is_complete(upload: Upload) -> bool:
    """No address lets a client complete it, and once that is done no part changes the object."""
    store = s3_store()
    if store.has(upload.key):
        return True
    try:
        store.complete_upload(upload.key, upload.s3_id, store.stored_parts(upload.key, upload.s3_id))
    except UploadGone:
        return store.has(upload.key)
    return True


def _has_its_hash(upload: Upload, ours: QuerySet[Upload]) -> bool:
    digest, size, renew_at = hashlib.sha256(), 0, 0.0
    for chunk in s3_store().read(upload.key):
        digest.update(chunk)
        size += len(chunk)
        if time.monotonic() >= renew_at:
            if not ours.update(due_at=_after(settings.LEASE_SECONDS), fault=""):
                raise _LeaseLost
            renew_at = time.monotonic() + settings.LEASE_SECONDS / 4
    return (digest.hexdigest(), size) == (upload.sha256, upload.size)


@transaction.atomic
def _adopt(upload: Upload, ours: QuerySet[Upload]) -> None:
    """The object stays where it is, and passes from the upload to the blob."""
    if not ours.select_for_update().first():
        return
    _, is_first = Blob.objects.get_or_create(
        organization_id=upload.organization_id,
        sha256=upload.sha256,
        defaults={"size": upload.size, "key": upload.key},
    )
    if is_first:
        ours.delete()
    else:
        discard(ours)


def _after(seconds: float) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)

"""Large files that a client sends straight to S3, in parts. docs/storage.md has the whole path."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.utils import timezone

from accounts.errors import Conflict
from storage.blobs import missing_blobs, wrong_bytes
from storage.errors import StoreUnavailable, UploadGone
from storage.models import Upload, UploadState
from storage.parts import LARGE_BYTES, Part, parts_of
from storage.stores import s3_store, uses_s3
from storage.tasks import discard, nudge

PARTS_PER_ANSWER = 128
MAX_OPEN_PER_SENDER = 32
_NOTED_EVERY = timedelta(seconds=1)  # so that polling seldom writes


def answer_offer(organization_id: str, files: Iterable[Mapping[str, Any]]) -> dict[str, list[str]]:
    sizes = {file["sha256"]: file["size"] for file in files}
    missing = missing_blobs(organization_id, sizes)
    large = [sha256 for sha256 in missing if uses_s3() and sizes[sha256] > LARGE_BYTES]
    return {"missing": missing, "in_parts": large} if large else {"missing": missing}


def advance_upload(organization_id: str, sender: str, sha256: str, size: int) -> dict[str, Any]:
    """Begins, resumes or ends an upload. The sender repeats this until the file is stored."""
    own = Upload.objects.filter(organization_id=organization_id, sender=sender).exclude(
        state=UploadState.DISCARDED
    )
    # In this order, because an upload turns into a blob in one transaction.
    upload = own.filter(sha256=sha256, size=size).first()
    if not missing_blobs(organization_id, [sha256]):
        return _answer("stored")
    if not uses_s3() or size <= LARGE_BYTES:
        raise Conflict.because("This file is not taken in parts.", cure="Send it whole, by PUT.")
    parts = parts_of(size)
    if upload is None:
        latest_first = list(own.order_by("-asked_at").values_list("pk", flat=True))
        discard(own.filter(pk__in=latest_first[MAX_OPEN_PER_SENDER - 1 :]))
        return _sending(_begin(organization_id, sender, sha256, size), parts)
    row = own.filter(pk=upload.pk)
    if upload.state == UploadState.REJECTED:
        discard(row)
        raise wrong_bytes()
    if timezone.now() - upload.asked_at > _NOTED_EVERY:
        row.update(asked_at=timezone.now())
    if upload.state == UploadState.SENDING:
        try:
            if missing := _missing_parts(upload, parts):
                return _sending(upload, missing)
        except UploadGone:
            # Either another request has just had it completed, or the bucket's own rules removed it.
            if discard(row.filter(state=UploadState.SENDING)):
                return advance_upload(organization_id, sender, sha256, size)
        row.filter(state=UploadState.SENDING).update(state=UploadState.VERIFYING, due_at=timezone.now())
        nudge(upload.pk)
    elif upload.due_at and upload.due_at <= timezone.now():
        nudge(upload.pk)
    if upload.fault:
        raise StoreUnavailable.because(upload.fault)
    return _answer("verifying")


def _begin(organization_id: str, sender: str, sha256: str, size: int) -> Upload:
    key = f"{organization_id}/large/{secrets.token_hex(16)}"
    s3_id = s3_store().begin_upload(key)
    upload, is_ours = Upload.objects.exclude(state=UploadState.DISCARDED).get_or_create(
        organization_id=organization_id,
        sender=sender,
        sha256=sha256,
        size=size,
        defaults={"key": key, "s3_id": s3_id},
    )
    if not is_ours:
        s3_store().abort_upload(key, s3_id)
    return upload


def _missing_parts(upload: Upload, parts: list[Part]) -> list[Part]:
    stored = {part.number: part.size for part in s3_store().stored_parts(upload.key, upload.s3_id)}
    return [part for part in parts if stored.get(part.number) != part.size]


def _sending(upload: Upload, missing: list[Part]) -> dict[str, Any]:
    addressed = [
        {**asdict(part), "url": s3_store().part_address(upload.key, upload.s3_id, part.number, part.size)}
        for part in missing[:PARTS_PER_ANSWER]
    ]
    return {"state": "sending", "missing_bytes": sum(part.size for part in missing), "parts": addressed}


def _answer(state: str) -> dict[str, Any]:
    return {"state": state, "missing_bytes": 0, "parts": []}

from django.db import models
from django.utils import timezone

from accounts.models import Organization, Record
from storage.manifest import FileEntry


class Blob(models.Model):
    """Bytes in the file store, known by their hash. No two organizations share one."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    key = models.CharField(max_length=100, default="")  # where it was uploaded to; empty if under its hash
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "sha256"], name="blob_hash")]


class Snapshot(Record):
    """An immutable tree of blobs."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    manifest = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "digest"], name="snapshot_digest")]

    @property
    def files(self) -> list[FileEntry]:
        return [FileEntry(**entry) for entry in self.manifest]


class UploadState(models.TextChoices):
    SENDING = "sending"
    VERIFYING = "verifying"
    REJECTED = "rejected"  # until the sender has been told
    DISCARDED = "discarded"  # until its bytes are removed


class Upload(Record):
    """A large file on its way straight to S3. Only S3 knows which parts have arrived."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    sender = models.CharField(max_length=64)  # a user or a replica, so that nobody spoils another's parts
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    key = models.CharField(max_length=100)
    s3_id = models.TextField()
    state = models.CharField(max_length=10, choices=UploadState, default=UploadState.SENDING)
    asked_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True)  # for background work; while leased, the lease's end
    lease = models.UUIDField(null=True)
    fault = models.TextField(default="")  # why background work last failed

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["organization", "sender", "sha256", "size"],
                condition=~models.Q(state=UploadState.DISCARDED),
                name="one_open_upload",
            )
        ]

from django.db import models
from django.utils import timezone

from accounts.models import Organization, Record
from storage.manifest import FileEntry


class Blob(models.Model):
    """Bytes in the file store, known by their hash. No two organizations share one."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
    key = models.CharField(max_length=128, default="")  # where it was uploaded to; empty if under its hash
    created_at = models.DateTimeField(auto_now_add=True)
    kind = models.CharField(max_length=20, default="")  # of what referred to it at the last survey
    unreferenced_at = models.DateTimeField(null=True)  # the collector's mark; see storage.references

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "sha256"], name="blob_hash")]
        indexes = [models.Index(fields=["organization", "unreferenced_at", "size"], name="blob_usage")]


class Erasure(models.Model):
    """A collected blob's place. It outlasts the bytes, so that no upload goes where a slow worker erases."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+", db_index=False)
    sha256 = models.CharField(max_length=64)
    key = models.CharField(max_length=128)
    erased_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["organization", "sha256"], name="erasure_hash")]


class Survey(models.Model):
    """How far the collector has got through an organization's blobs, in the order of their hashes."""

    organization = models.OneToOneField(Organization, models.CASCADE, primary_key=True, related_name="+")
    reached = models.CharField(max_length=64, default="")
    seconds = models.FloatField(default=0)  # of work in this round
    due_at = models.DateTimeField(default=timezone.now)  # while leased, the lease's end
    lease = models.UUIDField(null=True)
    is_asked_for = models.BooleanField(default=False)  # something was deleted since this round began
    finished_at = models.DateTimeField(null=True)


class StorageQuota(models.Model):
    organization = models.OneToOneField(Organization, models.CASCADE, primary_key=True, related_name="+")
    bytes = models.BigIntegerField()


class Snapshot(Record):
    """An immutable tree of blobs."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    manifest = models.JSONField()
    unreferenced_at = models.DateTimeField(null=True)  # as a blob's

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

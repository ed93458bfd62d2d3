from django.db import models

from accounts.models import Organization, Record
from storage.manifest import FileEntry


class Blob(models.Model):
    """Bytes in the file store, known by their hash. No two organizations share one."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    sha256 = models.CharField(max_length=64)
    size = models.BigIntegerField()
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

"""A run's log, how long it is kept, and where it is shipped."""

from datetime import datetime

from django.db import models
from django.db.models import Q
from django.utils import timezone

from accounts.models import Organization, Project, ProjectOwnedQuerySet, Record
from runs.models import outbound as outbound
from runs.models.lifecycle import Run


class LogChunk(models.Model):
    """Consecutive lines of one attempt. It is loose as a batch left it, until it is packed with others."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    first_line = models.BigIntegerField()  # lines are numbered through the whole run, from 1
    last_line = models.BigIntegerField()
    attempt = models.PositiveSmallIntegerField()
    replicas = models.TextField()  # their names, with a line end on both sides of each, for SQL to find
    stored_at = models.DateTimeField()  # of its last line, by the server's clock
    size = models.IntegerField()  # of its text, uncompressed
    first_error = models.BigIntegerField(null=True)
    # The large ones come last, as SQLite reads a row from its beginning.
    trigrams = models.BinaryField(null=True)  # null while it is loose
    stamps = models.BinaryField()
    text = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "last_line"], name="log_chunk_lines")]
        indexes = [
            models.Index(
                fields=["run", "last_line"], condition=Q(first_error__isnull=False), name="log_chunk_errors"
            ),
            models.Index(
                fields=["run", "stored_at"], condition=Q(trigrams__isnull=True), name="log_chunk_loose"
            ),
        ]


class LogState(models.Model):
    """How far the background work has got with a log. Whoever changes its chunks updates this row first."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    packed_lines = models.BigIntegerField(default=0)
    expired_lines = models.BigIntegerField(default=0)
    expired_at = models.DateTimeField(null=True)  # when the last of those went
    oldest_at = models.DateTimeField(null=True, db_index=True)  # no packed chunk is older


class LogRetention(models.Model):
    organization = models.OneToOneField(Organization, models.CASCADE, primary_key=True, related_name="+")
    days = models.PositiveSmallIntegerField()


class LogDestination(Record):
    class Protocol(models.TextChoices):
        OTLP = "otlp", "OTLP/HTTP"
        S3 = "s3", "S3 archive"

    project = models.ForeignKey(Project, models.CASCADE, related_name="log_destinations")
    name = models.CharField(max_length=63)
    protocol = models.CharField(max_length=4, choices=Protocol)
    url = models.CharField(max_length=1000)
    region = models.CharField(max_length=63, blank=True)
    credentials_ciphertext = models.TextField(blank=True)  # of a JSON object
    all_runs = models.BooleanField()

    due_at = models.DateTimeField(default=timezone.now)  # the end of its lease, or of its pause
    lease = models.UUIDField(null=True)
    most_lines = models.IntegerField(null=True)  # in a request, once it has found one too large
    failures = models.IntegerField(default=0)  # in a row
    last_error = models.TextField(blank=True)
    failed_at = models.DateTimeField(null=True)
    shipped_at = models.DateTimeField(null=True)

    objects = ProjectOwnedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="log_destination_name")]

    @property
    def state(self) -> str:
        return "failing" if self.failures else "working" if self.shipped_at else "unused"

    @property
    def retry_at(self) -> datetime | None:
        return self.due_at if self.failures and not self.lease else None


class Shipment(models.Model):
    """One log on its way to one destination. Each line up to the cursor was shipped, expired or rejected."""

    destination = models.ForeignKey(LogDestination, models.CASCADE, related_name="shipments", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    cursor = models.BigIntegerField(default=0)
    expired = models.BigIntegerField(default=0)
    rejected = models.BigIntegerField(default=0)
    rejected_after = models.BigIntegerField(null=True)  # the cursor before the first rejection
    tried_at = models.DateTimeField(default=timezone.now)
    is_open = models.BooleanField(default=True)  # until its run has ended and nothing waits

    class Meta:
        constraints = [models.UniqueConstraint(fields=["destination", "run"], name="shipment_run")]
        indexes = [models.Index(fields=["destination"], condition=Q(is_open=True), name="shipment_open")]

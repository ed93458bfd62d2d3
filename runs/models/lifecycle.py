"""What was asked for, and how far it has got."""

import json
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, TypeVar

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from accounts.errors import Conflict
from accounts.models import Project, ProjectOwnedQuerySet, Record, User
from compute.environments import Environment
from compute.models import ResourceGroup
from jobstore.models import HasSpec, JobVersion, Template

T = TypeVar("T")


class State(models.TextChoices):
    QUEUED = "queued"
    STARTING = "starting"
    RUNNING = "running"
    STOPPING = "stopping"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    STOPPED = "stopped"


ENDED = (State.SUCCEEDED, State.FAILED, State.STOPPED)


class Run(HasSpec, Record):
    """Its spec is the version's with the values chosen at launch. An external run has no version or group."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    number = models.PositiveIntegerField()
    name = models.CharField(max_length=100)
    description = models.TextField(blank=True)
    tag_lines = models.TextField(blank=True)  # a line end on both sides of each, so that SQL can find one
    archived_at = models.DateTimeField(null=True)
    version = models.ForeignKey(JobVersion, models.PROTECT, null=True, related_name="runs")
    template = models.ForeignKey(Template, models.SET_NULL, null=True, related_name="runs")
    parameters_json = models.TextField()
    preset = models.CharField(max_length=30, blank=True)
    stage_ids = models.JSONField(default=list)  # [name, run id] of each stage of its launch, in order
    has_later_stage = models.BooleanField(default=False)
    environment_fields = models.JSONField(default=dict)  # as at the launch, for every attempt
    group = models.ForeignKey(ResourceGroup, models.PROTECT, null=True, related_name="+")
    price_per_hour = models.DecimalField(max_digits=14, decimal_places=4, null=True)  # as at the launch
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    idempotency_key = models.CharField(max_length=255, blank=True)
    request_digest = models.CharField(max_length=64, blank=True)

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    attempt = models.PositiveSmallIntegerField(default=0)  # the latest; 0 until the first is admitted
    waiting = models.TextField(blank=True)
    failure_cause = models.CharField(max_length=20, blank=True)
    failure_message = models.TextField(blank=True)
    stop_requested_at = models.DateTimeField(null=True)
    preemption = models.TextField(blank=True)  # why its live attempt must make room
    held_until = models.DateTimeField(null=True)  # while set, it has not joined its group's queue
    awaited = models.ManyToManyField("self", symmetrical=False, related_name="awaited_by")  # of its `after`
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    due_at = models.DateTimeField(null=True, db_index=True)  # when the reconciler should next look
    lease = models.UUIDField(null=True)
    leased_until = models.DateTimeField(null=True)

    objects = ProjectOwnedQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="run_number"),
            models.UniqueConstraint(
                fields=["project", "created_by", "idempotency_key"],
                condition=~Q(idempotency_key=""),
                name="one_run_per_idempotency_key",
            ),
        ]
        indexes = [models.Index(fields=["project", "-created_at"])]

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])

    @property
    def label(self) -> str:
        return f"{self.name} #{self.number}"

    @property
    def stage(self) -> str | None:
        return next((name for name, id in self.stage_ids if id == self.pk), None)

    @property
    def tags(self) -> list[str]:
        return self.tag_lines.split("\n")[1:-1]

    @tags.setter
    def tags(self, tags: Sequence[str]) -> None:
        self.tag_lines = self.lines_of(tags)

    @staticmethod
    def lines_of(tags: Sequence[str]) -> str:
        return "\n".join(["", *tags, ""]) if tags else ""

    @property
    def is_external(self) -> bool:
        """Runyard tracks it, but did not launch it."""
        return self.version_id is None

    @property
    def launched_version(self) -> JobVersion:
        return self._of_launch(self.version)

    @property
    def launched_group(self) -> ResourceGroup:
        return self._of_launch(self.group)

    @property
    def launched_group_id(self) -> str:
        return self._of_launch(self.group_id)

    def _of_launch(self, part: T | None) -> T:
        if part is None:
            raise Conflict.because(f"Runyard did not launch {self.label}, so it has no code or group here.")
        return part

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED

    @property
    def is_told_to_stop(self) -> bool:
        return bool(self.stop_requested_at or self.preemption)

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(json.loads(self.parameters_json))

    @property
    def environment(self) -> Environment:
        fields = self.environment_fields
        requirements = fields["requirements"]
        lists = {
            "requirements": None if requirements is None else tuple(requirements),
            "packages": tuple(fields.get("packages", ())),
        }
        return Environment(**{**fields, **lists})

    @property
    def pip(self) -> tuple[str, ...]:
        """What is installed above its environment."""
        return self.environment.packages_with(self.spec.pip)

    @property
    def duration(self) -> timedelta | None:
        return (self.ended_at or timezone.now()) - self.started_at if self.started_at else None


class DeletedNumber(models.Model):
    """The highest that a deleted run of the project had, so that no number is given twice."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    number = models.PositiveIntegerField(default=0)


class Attempt(Record):
    class Outcome(models.TextChoices):
        SUCCEEDED = State.SUCCEEDED.value
        FAILED = State.FAILED.value
        STOPPED = State.STOPPED.value
        PREEMPTED = "preempted"

    run = models.ForeignKey(Run, models.CASCADE, related_name="attempts")
    number = models.PositiveSmallIntegerField()
    port = models.IntegerField(default=0)  # the first of those on which its replicas meet
    port_count = models.IntegerField(default=1)
    handed_over_at = models.DateTimeField(null=True)  # the backend has it, and is not asked to start it again
    running_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True)  # kept only for an idle limit
    decided_at = models.DateTimeField(null=True)  # from then on the outcome stands, and replicas are stopped
    outcome = models.CharField(max_length=10, choices=Outcome, blank=True)
    cause = models.CharField(max_length=20, blank=True)
    message = models.TextField(blank=True)
    ended_at = models.DateTimeField(null=True)  # nothing is left of it in the backend

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["run", "number"], name="attempt_number"),
            models.UniqueConstraint(fields=["run"], condition=Q(ended_at=None), name="one_live_attempt"),
        ]


class Replica(Record):
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="replicas")
    role = models.CharField(max_length=63)
    index = models.PositiveSmallIntegerField()  # within its role
    rank = models.PositiveSmallIntegerField()  # within the attempt
    node = models.CharField(max_length=253)
    cards = models.JSONField()
    image_id = models.CharField(max_length=600, blank=True)  # with its digest, as its node resolved it
    checkpoint = models.TextField(blank=True, default="")  # the path in its output from which it resumes

    # From its agent.
    last_batch = models.BigIntegerField(default=0)
    heard_at = models.DateTimeField(null=True)
    advanced_at = models.DateTimeField(null=True)  # its job last began a phase, printed or logged a metric
    phase = models.CharField(max_length=10, blank=True)
    live_line = models.TextField(blank=True)
    channel_port = models.IntegerField(default=0)  # 0 until its agent listens
    finished_ms = models.BigIntegerField(null=True)  # when the job's own code ended, by the replica's clock
    exit_report = models.JSONField(null=True)

    # From the reconciler, before the backend forgets it. No cause means that it did not fail.
    ended_at = models.DateTimeField(null=True)
    exit_code = models.IntegerField(null=True)
    cause = models.CharField(max_length=20, blank=True)
    message = models.TextField(blank=True)

    class Meta:
        ordering = ["rank"]
        constraints = [models.UniqueConstraint(fields=["attempt", "rank"], name="replica_rank")]

    @property
    def name(self) -> str:
        return f"{self.role}-{self.index}"


class Event(models.Model):
    class Kind(models.TextChoices):
        STATE = "state"
        STOP_REQUESTED = "stop_requested"
        WAITING = "waiting"
        REPLICA = "replica"
        WARNING = "warning"
        CHECKPOINT = "checkpoint"
        EXEC = "exec"

    run = models.ForeignKey(Run, models.CASCADE, related_name="events")
    time = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=20, choices=Kind)
    state = models.CharField(max_length=10, choices=State, blank=True)  # the one entered
    attempt = models.PositiveSmallIntegerField()
    message = models.TextField()
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["pk"]

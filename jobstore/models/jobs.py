import json
from functools import cached_property

from django.db import models

from accounts.models import Project, ProjectOwnedQuerySet, Record, User
from jobstore.spec import JobSpec, spec_from_data
from storage.manifest import FileEntry
from storage.models import Snapshot


class HasSpec(models.Model):
    # Text, because PostgreSQL's JSON type reorders keys and writes 1e30 as a whole number.
    spec_json = models.TextField()

    class Meta:
        abstract = True

    @cached_property
    def spec(self) -> JobSpec:
        return spec_from_data(json.loads(self.spec_json))


def spec_json(spec: JobSpec) -> str:
    return json.dumps(spec.to_data(), ensure_ascii=False)


class Job(Record):
    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    name = models.CharField(max_length=100)

    objects = ProjectOwnedQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="job_name")]


class JobVersion(HasSpec, Record):
    """Immutable."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, related_name="+")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "number"], name="version_number")]

    @property
    def files(self) -> list[FileEntry]:
        return self.snapshot.files

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from django.db import models
from django.db.models import OuterRef, Q, Subquery
from django.urls import reverse

from accounts.models import Project, Record, User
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


@dataclass(frozen=True)
class Origin:
    slug: str
    version: int
    is_listed: bool
    has_update: bool


class JobQuerySet(models.QuerySet["Job"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(project__in=Project.objects.visible_to(user))

    def matching(self, *, search: str = "", tag: str = "", archived: bool = False) -> Self:
        found = self.filter(archived_at__isnull=not archived)
        for word in search.split()[:10]:
            found = found.filter(
                Q(name__icontains=word) | Q(description__icontains=word) | Q(tag_lines__icontains=word)
            )
        return found.filter(tag_lines__contains=f"\n{tag}\n") if tag else found

    def with_latest(self) -> Self:
        """Adds `version`, the latest one's number, and `changed_at`, when that was made."""
        latest = JobVersion.objects.filter(job=OuterRef("pk")).order_by("-number")[:1]
        return self.annotate(
            version=Subquery(latest.values("number")), changed_at=Subquery(latest.values("created_at"))
        )


class Job(Record):
    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    name = models.CharField(max_length=100)
    description = models.TextField(blank=True)
    tag_lines = models.TextField(blank=True)  # a line end on both sides of each, so that SQL can find one
    archived_at = models.DateTimeField(null=True)
    # Where it was imported from, and the version of that template which it took last.
    template = models.ForeignKey("Template", models.SET_NULL, null=True, related_name="imports")
    template_version = models.ForeignKey("JobVersion", models.SET_NULL, null=True, related_name="+")

    objects = JobQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="job_name")]

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.project.organization.slug, self.project.slug, self.pk])

    @property
    def origin(self) -> Origin | None:
        """A template that was withdrawn offers no update."""
        if not (self.template and self.template_version):
            return None
        is_listed = getattr(self, "template_is_listed", False)  # for the user who asks; see `visible_jobs`
        has_update = is_listed and self.template.version_id != self.template_version_id
        return Origin(self.template.slug, self.template_version.number, is_listed, has_update)

    @property
    def tags(self) -> list[str]:
        return self.tag_lines.split("\n")[1:-1]

    @tags.setter
    def tags(self, tags: Sequence[str]) -> None:
        self.tag_lines = "\n".join(["", *tags, ""]) if tags else ""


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

    @cached_property
    def named_spec(self) -> JobSpec:
        """To launch or edit: the spec under the name that the job has now."""
        return self.spec.model_copy(update={"name": self.job.name})

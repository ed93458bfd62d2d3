import json
from functools import cached_property
from typing import Self

from django.db import models
from django.db.models import Q

from accounts.models import Organization, Project, ProjectOwnedQuerySet, Record, User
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


class Tab(models.TextChoices):
    TRAIN = "train"
    FEDERATE = "federate"


class Category(models.TextChoices):
    GENERAL = "general"
    SINGLE_GPU = "single-gpu", "Single GPU"
    DISTRIBUTED = "distributed"
    CROSS_CLOUD = "cross-cloud", "Cross-cloud"
    CROSS_SILO = "cross-silo", "Cross-silo"
    WEB_BASED = "web-based", "Web-based"
    SMARTPHONE_BASED = "smartphone-based", "Smartphone-based"


CATEGORIES = {
    Tab.TRAIN: (Category.GENERAL, Category.SINGLE_GPU, Category.DISTRIBUTED, Category.CROSS_CLOUD),
    Tab.FEDERATE: (Category.CROSS_SILO, Category.WEB_BASED, Category.SMARTPHONE_BASED),
}


class TemplateQuerySet(models.QuerySet["Template"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(Q(audience=None) | Q(audience__in=Organization.objects.visible_to(user)))

    def search(self, words: str) -> Self:
        found = self
        for word in words.split()[:10]:
            fields = ("slug", "title", "summary", "framework", "hardware")
            found = found.filter(Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR))
        return found


class Template(Record):
    slug = models.SlugField(max_length=63, unique=True, allow_unicode=True)
    # Who sees it: one organization or, if empty, the whole installation.
    audience = models.ForeignKey(Organization, models.CASCADE, null=True, related_name="+")
    version = models.ForeignKey(JobVersion, models.PROTECT, related_name="+")
    versions = models.ManyToManyField(JobVersion, related_name="+")  # every one that it has listed
    title = models.CharField(max_length=100)
    summary = models.CharField(max_length=300)
    description = models.TextField()  # Markdown
    publisher = models.CharField(max_length=100)
    tab = models.CharField(max_length=20, choices=Tab)
    category = models.CharField(max_length=20, choices=Category)
    framework = models.CharField(max_length=50)
    hardware = models.CharField(max_length=50)

    objects = TemplateQuerySet.as_manager()

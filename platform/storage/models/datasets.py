from dataclasses import dataclass, field
from typing import Self

from django.db import models

from accounts.models import Project, ProjectOwnedQuerySet, Record, User
from storage.models.trees import Tree
from storage.models.versioned import MAX_NAME_LENGTH, Version, Versioned


class OriginKind(models.TextChoices):
    UPLOAD = "upload", "Upload"
    RUN = "run", "Run"
    GIT = "git", "Git"
    S3 = "s3", "S3"
    HDFS = "hdfs", "HDFS"


@dataclass(frozen=True)
class Origin:
    """Where a version came from. Every member of the project reads it, so it holds no credentials."""

    kind: str = OriginKind.UPLOAD.value
    label: str = ""  # such as a git address, or a run's name
    link: str = ""  # a path on this server
    run_id: str = ""  # the run that made or fetched the files
    details: dict[str, str] = field(default_factory=dict)  # such as {"commit": "9fceb02…"}


class Dataset(Versioned):
    objects = ProjectOwnedQuerySet.as_manager()


class DatasetVersionQuerySet(models.QuerySet["DatasetVersion"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(dataset__project__in=Project.objects.visible_to(user))


class DatasetVersion(Version):
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="versions")
    origin_kind = models.CharField(max_length=10, choices=OriginKind)
    origin_label = models.TextField(default="")
    origin_link = models.TextField(default="")
    origin_details = models.JSONField(default=dict)

    objects = DatasetVersionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "number"], name="dataset_version_number")]

    def __str__(self) -> str:
        return f"{self.dataset.name}@{self.number}"

    @property
    def parent(self) -> Dataset:
        return self.dataset

    @property
    def origin(self) -> Origin:
        return Origin(self.origin_kind, self.origin_label, self.origin_link, self.run_id, self.origin_details)


class DatasetDraft(Record):
    """A version whose list of files is arriving in batches."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    description = models.TextField(default="")
    tree = models.OneToOneField(Tree, models.CASCADE, related_name="+")
    created_by = models.ForeignKey(User, models.CASCADE, related_name="+")

    objects = ProjectOwnedQuerySet.as_manager()

"""What datasets and models have in common: a name in a project, and numbered trees."""

from typing import Any

from django.db import models

from accounts.ids import ID_LENGTH
from accounts.models import Project, Record, User
from storage.models.trees import Tree

MAX_NAME_LENGTH = 128


class Versioned(Record):
    project = models.ForeignKey(Project, models.CASCADE, related_name="%(class)ss")
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    description = models.TextField(default="")
    last_number = models.IntegerField(default=0)  # so that a deleted version's number is not given again

    class Meta:
        abstract = True
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="%(class)s_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def latest(self) -> Any:
        """For those that `Kind.listed` found."""
        return next(iter(vars(self)["newest"]), None)


class Version(Record):
    number = models.IntegerField()
    tree = models.OneToOneField(Tree, models.RESTRICT, related_name="%(class)s")
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    run_id = models.CharField(max_length=ID_LENGTH, default="", db_index=True)  # that made it; may be gone

    class Meta:
        abstract = True

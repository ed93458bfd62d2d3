import json
from typing import Any, Self

from django.db import models

from accounts.models import Project, ProjectOwnedQuerySet, User
from storage.models.blobs import Snapshot
from storage.models.versioned import Version, Versioned


class Model(Versioned):
    objects = ProjectOwnedQuerySet.as_manager()


class ModelVersionQuerySet(models.QuerySet["ModelVersion"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(model__project__in=Project.objects.visible_to(user))


class ModelVersion(Version):
    """What it says of its run is copied at the release, since it outlives the run."""

    model = models.ForeignKey(Model, models.CASCADE, related_name="versions")
    run_name = models.TextField(default="")
    replica = models.TextField(default="")  # whose files were chosen; empty for those of all
    job = models.JSONField(null=True)  # {id, name, version}
    code = models.ForeignKey(Snapshot, models.RESTRICT, null=True, related_name="+")
    parameters_json = models.TextField(default="{}")  # as text, which keeps their order and may hold NUL
    metrics = models.JSONField(default=dict)  # the last value of each
    data = models.JSONField(default=list)  # of {kind, name, version, path, version_id}

    objects = ModelVersionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["model", "number"], name="model_version_number")]

    def __str__(self) -> str:
        return f"{self.model.name}@{self.number}"

    @property
    def parent(self) -> Model:
        return self.model

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(json.loads(self.parameters_json))

"""Datasets and models share their routes and pages, which are told which of the two they serve."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, OuterRef, Prefetch, QuerySet, Subquery

from accounts.access import find
from accounts.models import Project
from storage import datasets, releases
from storage.models import Dataset, DatasetVersion, Model, ModelVersion
from storage.versions import AnyVersion

LATEST = "latest"


@dataclass(frozen=True)
class Kind:
    noun: str
    usual_path: str  # at which the pages suggest mounting it
    named: type[Any]
    numbered: type[Any]
    find_version: Callable[[Project, str], AnyVersion]

    def listed(self, project: Project) -> QuerySet[Any]:
        """Each with its `version_count` and its `latest` version."""
        siblings = self.numbered.objects.filter(**{self.noun: OuterRef(self.noun)}).order_by("-number")
        newest = self.numbered.objects.filter(pk=Subquery(siblings.values("pk")[:1]))
        counted = self.named.objects.filter(project=project).annotate(version_count=Count("versions"))
        rows: QuerySet[Any] = counted.prefetch_related(
            Prefetch("versions", newest.select_related("tree", "created_by"), to_attr="newest")
        )
        return rows

    def find(self, project: Project, name: str) -> Any:
        return find(self.listed(project), self.noun, name=name)

    def version(self, project: Project, name: str, number: str) -> AnyVersion:
        """By the two parts of an address."""
        return self.find_version(project, name if number == LATEST else f"{name}@{number}")


DATASETS = Kind("dataset", "/data", Dataset, DatasetVersion, datasets.find_version)
MODELS = Kind("model", "/model", Model, ModelVersion, releases.find_version)
KINDS = (DATASETS, MODELS)

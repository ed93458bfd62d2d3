"""A version of one of the project's models."""

from accounts.models import Project
from jobstore.spec import Mount
from runs.models import RunMount
from runs.mounts.versions import check, launched, order, page_of, references, source, version_named
from storage.models import ModelVersion

__all__ = ["check", "choices", "find", "launched", "order", "source", "url"]


def find(project: Project, mount: Mount, record: RunMount) -> None:
    version = version_named(ModelVersion.objects.all(), project, mount)
    record.model_version, record.name, record.version = version, version.model.name, version.number


def choices(project: Project) -> list[str]:
    versions = ModelVersion.objects.filter(model__project=project).order_by("model__name", "-number")
    return references(versions.values_list("model__name", "number"))


def url(record: RunMount) -> str | None:
    return page_of(record) if record.model_version_id else None

"""A version of one of the project's models."""

from accounts.models import Project
from jobstore.spec import Mount
from runs.models import RunMount
from runs.mounts.versions import check, order, source
from storage.models import Model, ModelVersion
from storage.versions import find_among

__all__ = ["check", "choices", "find", "order", "source", "url"]


def find(project: Project, mount: Mount, record: RunMount) -> None:
    version = find_among(ModelVersion.objects.all(), "model", project, mount.name)
    record.model_version, record.name, record.version = version, version.model.name, version.number


def choices(project: Project) -> list[str]:
    return list(Model.objects.filter(project=project).order_by("name").values_list("name", flat=True))


def url(record: RunMount) -> str | None:
    return record.model_version and record.model_version.get_absolute_url()

"""A version of one of the project's datasets."""

from accounts.models import Project
from jobstore.spec import Mount
from runs.models import RunMount
from runs.mounts.versions import check, launched, order, page_of, references, source, version_named
from storage.models import DatasetVersion

__all__ = ["check", "choices", "find", "launched", "order", "source", "url"]


def find(project: Project, mount: Mount, record: RunMount) -> None:
    version = version_named(DatasetVersion.objects.all(), project, mount)
    record.dataset_version, record.name, record.version = version, version.dataset.name, version.number


def choices(project: Project) -> list[str]:
    versions = DatasetVersion.objects.filter(dataset__project=project).order_by("dataset__name", "-number")
    return references(versions.values_list("dataset__name", "number"))


def url(record: RunMount) -> str | None:
    return page_of(record) if record.dataset_version_id else None

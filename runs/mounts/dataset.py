"""A version of one of the project's datasets."""

from accounts.models import Project
from jobstore.spec import Mount
from runs.models import RunMount
from runs.mounts.versions import check, order, source
from storage.models import Dataset, DatasetVersion
from storage.versions import find_among

__all__ = ["check", "choices", "find", "order", "source", "url"]


def find(project: Project, mount: Mount, record: RunMount) -> None:
    version = find_among(DatasetVersion.objects.all(), "dataset", project, mount.name)
    record.dataset_version, record.name, record.version = version, version.dataset.name, version.number


def choices(project: Project) -> list[str]:
    return list(Dataset.objects.filter(project=project).order_by("name").values_list("name", flat=True))


def url(record: RunMount) -> str | None:
    return record.dataset_version and record.dataset_version.get_absolute_url()

"""Making versions. Content that is unchanged makes none."""

from itertools import count

from django.db import transaction

from accounts.access import find
from accounts.errors import Conflict
from accounts.models import Project, User
from jobstore.models import Job, JobVersion, spec_json
from jobstore.spec import JobSpec
from storage.manifest import FileEntry
from storage.snapshots import save_snapshot

UNNAMED = "untitled"
_MAX_NAME_LENGTH = 100


@transaction.atomic
def save_version(project: Project, spec: JobSpec, files: list[FileEntry], author: User | None) -> JobVersion:
    """The job is found by the spec's name, or made."""
    job, _ = Job.objects.select_for_update().get_or_create(project=project, name=spec.name or UNNAMED)
    return add_version(job, spec, files, author)


def add_version(job: Job, spec: JobSpec, files: list[FileEntry], author: User | None) -> JobVersion:
    """The caller has locked the job. A name belongs to the job, and is no part of a version's content."""
    snapshot = save_snapshot(job.project.organization_id, files)
    latest = job.versions.order_by("number").last()
    if latest and latest.snapshot_id == snapshot.pk and _unnamed(latest.spec) == _unnamed(spec):
        return latest
    _follow_labels(job, latest.spec if latest else None, spec)
    job.archived_at = None
    job.save(update_fields=["description", "tag_lines", "archived_at"])
    number = latest.number + 1 if latest else 1
    return job.versions.create(number=number, spec_json=spec_json(spec), snapshot=snapshot, created_by=author)


def _unnamed(spec: JobSpec) -> str:
    return spec_json(spec.model_copy(update={"name": None}))


def _follow_labels(job: Job, before: JobSpec | None, after: JobSpec) -> None:
    """The job takes what the spec changes, and keeps what was set on its page."""
    description, tags = (before.description, before.tags) if before else ("", ())
    if after.description != description:
        job.description = after.description
    kept = [tag for tag in job.tags if tag in after.tags or tag not in tags]
    job.tags = [*kept, *(tag for tag in after.tags if tag not in tags and tag not in kept)]


def lock_names(project: Project) -> None:
    """As a launch does, so that a name that is free stays so until the transaction ends."""
    Project.objects.select_for_update(no_key=True).get(pk=project.pk)


def locked_job(job: Job) -> Job:
    lock_names(job.project)
    return find(Job.objects.select_for_update(), "job", pk=job.pk)


def require_free_name(project: Project, name: str) -> None:
    if holder := project.jobs.filter(name=name).first():
        kind = "an archived job" if holder.archived_at else "a job"
        raise Conflict.because(
            f"{project.name} already has {kind} named {name!r}.", field="name", cure="Choose another name."
        )


def free_name(project: Project, wanted: str) -> str:
    taken = set(project.jobs.values_list("name", flat=True))
    endings = ("" if number == 1 else f"-{number}" for number in count(1))
    names = (wanted[: _MAX_NAME_LENGTH - len(ending)] + ending for ending in endings)
    return next(name for name in names if name not in taken)

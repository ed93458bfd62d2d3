from django.db import transaction

from accounts.models import Project, User
from jobstore.models import Job, JobVersion, spec_json
from jobstore.spec import JobSpec
from storage.manifest import FileEntry
from storage.snapshots import save_snapshot

UNNAMED = "untitled"


@transaction.atomic
def save_version(project: Project, spec: JobSpec, files: list[FileEntry], author: User | None) -> JobVersion:
    """The job is found by the spec's name. Content that is unchanged makes no new version."""
    snapshot = save_snapshot(project.organization_id, files)
    job, _ = Job.objects.select_for_update().get_or_create(project=project, name=spec.name or UNNAMED)
    latest = JobVersion.objects.filter(job=job).order_by("number").last()
    if latest and (latest.spec_json, latest.snapshot_id) == (spec_json(spec), snapshot.pk):
        return latest
    number = latest.number + 1 if latest else 1
    return JobVersion.objects.create(
        job=job, number=number, spec_json=spec_json(spec), snapshot=snapshot, created_by=author
    )

"""A job as others may see it: without the names of its project's data, buckets and environments."""

from accounts.errors import Refused
from accounts.models import Project
from jobstore.jobs.contents import store_text
from jobstore.jobs.job_yaml import JOB_YAML
from jobstore.models import JobVersion
from jobstore.own_environment import with_environment_spelled_out
from jobstore.spec import JobFile, JobSpec, read_job_file
from storage.downloads import text_of
from storage.manifest import FileEntry
from storage.models import Snapshot
from storage.snapshots import save_snapshot

MAX_FILES_READ = 50
_JOB_FILE_ENDS = (".yaml", ".yml", ".json", ".sh", ".txt")


def spec_for_others(spec: JobSpec, project: Project) -> JobSpec:
    private = {"mounts": tuple(mount.as_slot() for mount in spec.mounts), "output_to": None}
    return with_environment_spelled_out(spec, project).model_copy(update=private)


def code_for_others(version: JobVersion) -> Snapshot:
    """A job's file mostly lies among its code. Ours is written afresh, and another platform's is left out."""
    snapshot, project = version.snapshot, version.job.project
    files = {file.path: file for file in snapshot.files}
    for entry in _candidates(version):
        if (file := _job_file(snapshot, entry)) is None:
            continue
        if (public := spec_for_others(file.spec, project)) == file.spec:
            continue
        if file.format == "runyard":
            files[entry.path] = store_text(snapshot.organization_id, entry.path, public.to_yaml())
        else:
            del files[entry.path]
    kept = list(files.values())
    return snapshot if kept == snapshot.files else save_snapshot(snapshot.organization_id, kept)


def _candidates(version: JobVersion) -> list[FileEntry]:
    if spec_for_others(version.spec, version.job.project) == version.spec:
        return [file for file in version.files if file.path == JOB_YAML]
    likely = (file for file in version.files if file.path.lower().endswith(_JOB_FILE_ENDS))
    return sorted(likely, key=lambda file: (file.path != JOB_YAML, file.path.count("/")))[:MAX_FILES_READ]


def _job_file(snapshot: Snapshot, entry: FileEntry) -> JobFile | None:
    try:
        return read_job_file(text_of(snapshot.organization_id, entry) or "", entry.path)
    except Refused:
        return None

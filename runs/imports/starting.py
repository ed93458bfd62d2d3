"""Launching the run that fetches a dataset's files."""

from pathlib import Path

from django.db import transaction

from accounts.access import require_role
from accounts.models import Project, Role, User
from jobstore.models import JobVersion
from jobstore.spec import spec_from_data
from jobstore.versions import add_version, free_name, lock_names
from runs.imports.sources import checked_source
from runs.launch import Idempotency, launch
from runs.models import Run
from runs.models.imports import MAX_IMPORTED_FILES, Importer
from storage.snapshots import store_files
from storage.versions import check_naming

JOB_NAME = "Dataset imports"
_HERE = Path(__file__).parent
_JOB = {
    "description": "Runyard's own job, whose runs fetch datasets. Start one under Data > Import.",
    "command": "python3 -X utf8 -m importer",
    "env": {"MAX_FILES": str(MAX_IMPORTED_FILES)},
    "metric_patterns": [],
    "tags": ["import"],
}


def start_import(
    project: Project,
    name: str,
    source: str,
    *,
    group: str = "",
    environment: str = "",
    actor: User,
    idempotency: Idempotency | None = None,
    **options: str,
) -> Run:
    """The run's parameters are the whole request, so launching it again makes the next version."""
    require_role(actor, project, Role.MEMBER)
    check_naming(name)
    checked = checked_source(project, source, options)
    values = {"dataset": name, "kind": checked.kind.value, "source": checked.address, **checked.options}
    own = {
        "name": f"Import {name}"[:100],
        "environment": environment or None,
        "secrets": list(checked.secrets.values()),
        "parameters": {key: {"default": value, "type": "str"} for key, value in values.items()},
    }
    spec = spec_from_data(_JOB | own)
    version = _importer_of(project)
    return launch(project, version, spec, actor=actor, group=group or None, idempotency=idempotency)


def _importer_of(project: Project) -> JobVersion:
    """Its job stays archived, and so out of My Jobs. An upgrade that changes the code adds a version."""
    files = store_files(project.organization_id, _HERE, sorted((_HERE / "importer").glob("*.py")))
    with transaction.atomic():
        lock_names(project)
        job = project.jobs.filter(versions__importer__isnull=False).first()
        job = job or project.jobs.create(name=free_name(project, JOB_NAME))
        archived_at = job.archived_at or job.created_at
        version = add_version(job, spec_from_data(_JOB), files, author=None)
        project.jobs.filter(pk=job.pk).update(archived_at=archived_at)
        Importer.objects.get_or_create(version=version)
    return version

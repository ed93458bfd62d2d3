"""Making a run. It exists whole, in its group's queue, or not at all."""

import json
from dataclasses import asdict, dataclass, field

from django.db import transaction
from django.db.models import Max

from accounts.errors import Conflict
from accounts.models import Project, User
from jobstore.inline_secrets import keep_inline_secrets
from jobstore.models import JobVersion, Template, spec_json
from jobstore.spec import JobFile, JobSpec
from jobstore.versions import save_version
from runs.lifecycle.admission import enqueue
from runs.lifecycle.holds import hold_for
from runs.lifecycle.states import record
from runs.models import DeletedNumber, Event, Run, State, Tracking
from runs.mounts.attempts import why_mounts_wait
from runs.mounts.launching import pinned, record_mounts, require_same_versions
from runs.parameters import record_parameters
from runs.prerequisites import find_prerequisites, why_waiting
from runs.preview import preview_launch
from storage.manifest import FileEntry


@dataclass(frozen=True)
class Draft:
    """A job that becomes a version if its launch is accepted."""

    spec: JobSpec
    files: list[FileEntry] = field(default_factory=list)


@dataclass(frozen=True)
class Idempotency:
    key: str = ""
    request_digest: str = ""


def launch(
    project: Project,
    source: Template | JobVersion | Draft,
    spec: JobSpec,
    *,
    actor: User,
    group: str | None = None,
    idempotency: Idempotency | None = None,
    file: JobFile | None = None,  # its inline secrets are stored if the launch is accepted
) -> Run:
    """`source` gives the code. `spec` is what runs: the source's own, or that with other values."""
    idempotency = idempotency or Idempotency()
    # A retry must get its run even if the launch would be refused by now.
    if earlier := launched_before(project, actor, idempotency):
        return earlier
    spec = spec.with_parameters({})
    preview = preview_launch(
        project, spec, group, actor=actor, with_offer=False, coming=file.secrets if file else ()
    )
    with transaction.atomic():
        # Gives runs their numbers in turn, and makes a retry that raced its original wait for it.
        Project.objects.select_for_update(no_key=True).get(pk=project.pk)
        if earlier := launched_before(project, actor, idempotency):
            return earlier
        if file:
            keep_inline_secrets(project, file, actor=actor)
        prerequisites = find_prerequisites(project, spec.after)  # none can be deleted under the lock
        version = _version_of(source, project, actor)
        run = Run.objects.create(
            project=project,
            number=next_number(project),
            tag_lines=Run.lines_of(spec.tags),
            name=spec.name or version.job.name,
            version=version,
            template=Template.objects.visible_to(actor).filter(versions=version).first(),
            spec_json=spec_json(pinned(preview.quote.spec, preview.mounts)),
            price_per_hour=preview.quote.price_per_hour,
            parameters_json=json.dumps(spec.parameter_values()),
            environment_fields=asdict(preview.environment),
            group=preview.group,
            created_by=actor,
            idempotency_key=idempotency.key,
            request_digest=idempotency.request_digest,
        )
        Tracking.objects.create(run=run)
        record_mounts(run, preview.mounts)
        record_parameters(run, run.parameters)
        message = f"{actor} launched it in the group {preview.group.name}."
        record(run, Event.Kind.STATE, message, state=State.QUEUED, actor=actor)
        if why_waiting(prerequisites) or why_mounts_wait(run):
            hold_for(run, prerequisites)
        else:
            enqueue(run)
    return run


def launch_again(run: Run, *, actor: User, idempotency: Idempotency | None = None) -> Run:
    """With the same code, values and group."""
    if run.is_external:
        raise Conflict.because(
            f"Runyard did not launch {run.label}, and does not have its code.",
            cure="Run it again where it ran, or launch its folder with `runyard launch`.",
        )
    require_same_versions(run)
    return launch(
        run.project,
        run.launched_version,
        run.spec,
        actor=actor,
        group=run.launched_group.name,
        idempotency=idempotency,
    )


def next_number(project: Project) -> int:
    numbered = project.runs, DeletedNumber.objects.filter(project=project)
    return 1 + int(max(each.aggregate(last=Max("number", default=0))["last"] for each in numbered))


def _version_of(source: Template | JobVersion | Draft, project: Project, actor: User) -> JobVersion:
    if isinstance(source, Draft):
        # What one launch waits for is no part of the job, and makes no new version.
        return save_version(project, source.spec.model_copy(update={"after": ()}), source.files, actor)
    return source.version if isinstance(source, Template) else source


def launched_before(project: Project, actor: User, idempotency: Idempotency) -> Run | None:
    if not idempotency.key:
        return None
    run = project.runs.filter(created_by=actor, idempotency_key=idempotency.key).first()
    if run and run.request_digest != idempotency.request_digest:
        raise Conflict.because(
            f"This key launched {run.label} from a different request.",
            field="Idempotency-Key",
            cure="Use a new key for each launch.",
        )
    return run

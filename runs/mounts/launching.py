"""A job's mounts at a preview and at its launch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from accounts.errors import Problem, Refused
from accounts.models import Project
from compute.backends.volumes import variable_for
from compute.models import ResourceGroup
from jobstore.spec import JobSpec, Mount
from jobstore.spec.mounts import NOUNS
from runs.models import Run, RunMount
from runs.mounts.kinds import kind_named
from runs.mounts.paths import path_problems, path_problems_in


def find_mounts(project: Project, spec: JobSpec) -> tuple[RunMount, ...]:
    """Unsaved, in the spec's order."""
    records, problems = [], list(path_problems(spec))
    for index, mount in enumerate(spec.mounts):
        record = RunMount(path=mount.path, kind=mount.kind, name=mount.name, read_only=mount.read_only)
        with _noting(problems, index):
            if mount.slot:
                raise _unfilled(mount)
            kind_named(mount.kind).find(project, mount, record)
        records.append(record)
    if problems:
        raise Refused(problems)
    return tuple(records)


def check_mounts(project: Project, spec: JobSpec, records: Sequence[RunMount], group: ResourceGroup) -> None:
    problems = list(path_problems_in(group, spec))
    for index, record in enumerate(records):
        with _noting(problems, index):
            kind_named(record.kind).check(project, record, group)
    if problems:
        raise Refused(problems)


def unsandboxed_warnings(spec: JobSpec) -> tuple[str, ...]:
    if not spec.mounts:
        return ()
    places = ", ".join(f"{mount.path} at ${variable_for(mount.path)}" for mount in spec.mounts)
    return (f"Without the sandbox nothing is mounted, and read-only is not enforced. It finds {places}.",)


def pinned(spec: JobSpec, records: Sequence[RunMount]) -> JobSpec:
    """With each version named, so that launching it again mounts the same."""
    mounts = tuple(
        mount.model_copy(update={mount.kind: record.reference}) if record.version else mount
        for mount, record in zip(spec.mounts, records, strict=True)
    )
    return spec.model_copy(update={"mounts": mounts})


def record_mounts(run: Run, records: Sequence[RunMount]) -> None:
    for record in records:
        record.run = run
        record.save()
        if launched := getattr(kind_named(record.kind), "launched", None):
            launched(record)


def require_same_versions(run: Run) -> None:
    """A deleted version's name and number may have come to mean other files."""
    if gone := run.mounts.filter(version__isnull=False, dataset_version=None, model_version=None).first():
        message = f"The {gone.kind} {gone.reference}, which {run.label} used, has been deleted."
        raise Refused.because(message, field="mounts", cure="Launch its job with other data.")


def _unfilled(slot: Mount) -> Refused:
    example = "s3://BUCKET/PREFIX,connection=NAME" if slot.wants == "s3" else f"{slot.wants}:NAME"
    hint = slot.help and f" ({slot.help.rstrip('.')})"
    return Refused.because(
        f'Nothing fills the slot "{slot.slot}" at {slot.path}{hint}.',
        cure=f"Choose its {NOUNS[slot.wants]} in the form, or add --mount {slot.path}={example}.",
    )


@contextmanager
def _noting(problems: list[Problem], index: int) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        problems += [replace(problem, field=f"mounts.{index}") for problem in refusal.problems]

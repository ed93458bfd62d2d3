"""Starting and ending MLflow runs: with a member's token external runs, and in a job parts of its own."""

import re
from typing import Any

from django.db import transaction
from django.utils import timezone

from accounts.errors import TooLarge
from runs.lifecycle.external import end_external_run, reopen_external_run, start_external_run
from runs.lifecycle.states import locked_run
from runs.mlflow.callers import Caller, Job, Member, Target
from runs.mlflow.experiments import DEFAULT_NAME, experiment_of
from runs.mlflow.reading import NAME_TAG, STATUSES, described, info_of
from runs.mlflow.recording import one_line, set_tags
from runs.mlflow.shapes import NewRun, RunChange, as_dict
from runs.models import State
from runs.models.external import MlflowRun

MAX_PARTS = 1000  # for each replica
PARENT_TAG = "mlflow.parentRunId"
_STATES = {status: state for state, status in STATUSES.items()}


def create(caller: Caller, asked: NewRun) -> dict[str, Any]:
    tags = as_dict(asked.tags)
    if name := asked.run_name or tags.get(NAME_TAG, ""):
        tags[NAME_TAG] = name
    with transaction.atomic():
        if isinstance(caller, Job):
            target = _start_in_job(caller, name, is_nested=PARENT_TAG in tags)
        else:
            target = _start_external(caller, asked.experiment_id, name)
        set_tags(target, target.locked(), tags)
    return described(caller, target)


def _start_external(member: Member, experiment_id: str, name: str) -> Target:
    experiment = experiment_of(member, experiment_id)
    title = "" if experiment.name == DEFAULT_NAME else experiment.name
    replica = start_external_run(
        experiment.project,
        one_line(name, 100) or one_line(title, 100) or "mlflow",
        actor=member.user,
        parameters={},
        tags=[tag] if (tag := one_line(title, 50)) else [],
    )
    MlflowRun.objects.create(run=replica.attempt.run, replica=replica, experiment=experiment)
    return Target(replica)


def _start_in_job(job: Job, name: str, *, is_nested: bool) -> Target:
    """Some loggers ignore MLFLOW_RUN_ID, so the first run that a replica creates is the run itself."""
    whole, own = Target(job.replica), MlflowRun.objects.filter(replica=job.replica)
    if own.get_or_create(replica=job.replica, label="", defaults={"run": whole.run})[1] and not is_nested:
        return whole
    whole.locked()  # so that parts take their labels in turn
    taken = set(own.values_list("label", flat=True))
    if len(taken) > MAX_PARTS:
        raise TooLarge.because(f"A replica may start at most {MAX_PARTS:,} further MLflow runs.")
    stem = re.sub(r"[^\w.=+-]+", "-", one_line(name, 50)).strip(".-")  # it names a folder too
    label, number = stem, len(taken)
    while label in taken:
        number += 1
        label = f"{stem or 'run'}-{number}"
    is_apart = True if stem or is_nested else None
    return Target(job.replica, own.create(run=whole.run, replica=job.replica, label=label, is_apart=is_apart))


@transaction.atomic
def update(caller: Caller, asked: RunChange) -> dict[str, Any]:
    """A launched run ends when its command does, whatever its MLflow runs say."""
    target = caller.target(asked.run_id, writing=True)
    row = target.locked()
    set_tags(target, row, {NAME_TAG: asked.run_name} if asked.run_name else {})
    if asked.status:
        state, now = _STATES.get(asked.status), timezone.now()
        row.status, row.ended_at, row.heard_at = asked.status, now if state else None, now
        row.save(update_fields=["status", "ended_at", "heard_at"])
        if row.experiment_id:
            _follow_status(target, asked.status, state)
    return {"run_info": info_of(caller, target, row)}


def _follow_status(target: Target, status: str, state: State | None) -> None:
    run = target.replica.attempt.run = locked_run(target.run.pk)
    if run.stop_requested_at or run.state == state:
        return
    if run.has_ended:
        reopen_external_run(run)
    if state:
        cause = "command" if state == State.FAILED else ""
        end_external_run(run, state, f"Its MLflow client ended it as {status}.", cause=cause)

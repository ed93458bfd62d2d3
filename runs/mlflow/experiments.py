"""Experiments. To a job they are all one, since the client refuses to start a run of another experiment."""

from typing import Any

from accounts.access import find
from runs.mlflow.callers import Caller, Job, Member
from runs.mlflow.shapes import ExperimentName, OfExperiment
from runs.models.external import MlflowExperiment

DEFAULT_ID, DEFAULT_NAME = "0", "Default"


def experiment_of(member: Member, experiment_id: str) -> MlflowExperiment:
    experiments = MlflowExperiment.objects.select_related("project")
    if experiment_id == DEFAULT_ID:
        return experiments.get_or_create(project=member.project(), name=DEFAULT_NAME)[0]
    return find(experiments.filter(project=member.project()), "experiment", pk=experiment_id)


def get(caller: Caller, asked: OfExperiment) -> dict[str, Any]:
    if isinstance(caller, Job):
        return _described(DEFAULT_ID, caller.replica.attempt.run.name)
    experiment = experiment_of(caller, asked.experiment_id)
    return _described(experiment.pk, experiment.name)


def get_by_name(caller: Caller, asked: ExperimentName) -> dict[str, Any]:
    if isinstance(caller, Job):
        return _described(DEFAULT_ID, asked.name)
    experiments = MlflowExperiment.objects.filter(project=caller.project())
    return _described(find(experiments, "experiment", name=asked.name).pk, asked.name)


def create(caller: Caller, asked: ExperimentName) -> dict[str, Any]:
    """Also one that exists: `set_experiment` sets none if it loses a race to create it."""
    if isinstance(caller, Job):
        return {"experiment_id": DEFAULT_ID}
    experiment = MlflowExperiment.objects.get_or_create(project=caller.project(), name=asked.name)[0]
    return {"experiment_id": experiment.pk}


def _described(experiment_id: str, name: str) -> dict[str, Any]:
    return {"experiment": {"experiment_id": experiment_id, "name": name, "lifecycle_stage": "active"}}

"""What `log_model` and `load_model` ask. A model is the folder models/NAME among its run's artifacts."""

import re
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from accounts.access import find
from accounts.errors import Refused, TooLarge
from runs.mlflow.callers import Caller, Job
from runs.mlflow.experiments import DEFAULT_ID
from runs.mlflow.reading import artifact_uri, milliseconds
from runs.mlflow.recording import heard_from, warn
from runs.mlflow.shapes import ModelChange, ModelSearch, NewModel, OfModel, Registration, as_dict, as_pairs
from runs.models.external import MlflowModel

MAX_MODELS = 1000  # for each run
MAX_FACTS = 3000  # a model's parameters, which include its run's, and its tags
_ID_PREFIX = "m-"
_BY_NAME = re.compile(r"name = '(.*)'")


def create(caller: Caller, asked: NewModel) -> dict[str, Any]:
    run_id = asked.source_run_id or (caller.replica.attempt.run_id if isinstance(caller, Job) else "")
    if not run_id:
        raise Refused.because("Runyard keeps a model with its run.", cure="Log it inside mlflow.start_run().")
    target, name = caller.target(run_id, writing=True), asked.name or "model"
    with transaction.atomic():
        (row := heard_from(target)).save(update_fields=["heard_at"])
        taken = list(
            MlflowModel.objects.filter(source__run=target.run).values_list("source__label", "folder")
        )
        if len(taken) >= MAX_MODELS:
            raise TooLarge.because(f"A run may log at most {MAX_MODELS:,} models.")
        stem = re.sub(r"[^\w=+-]+", "-", name)[:50]  # its address must need no quoting
        folder, number = f"models/{stem}", 1
        while (row.label, folder) in taken:
            number += 1
            folder = f"models/{stem}-{number}"
        facts = {"tags": as_dict(asked.tags), "params": as_dict(asked.params)}
        return {"model": _described(row.logged_models.create(name=name, folder=folder, **facts))}


def get(caller: Caller, asked: OfModel) -> dict[str, Any]:
    return {"model": _described(_find(_visible(caller), asked.model_id))}


@transaction.atomic
def change(caller: Caller, asked: ModelChange) -> dict[str, Any]:
    model = _find(_visible(caller).select_for_update(of=["self"]), asked.model_id)
    caller.target(model.source.mlflow_id, writing=True)
    model.status = asked.status or model.status
    model.tags |= as_dict(asked.tags)
    model.params |= as_dict(asked.params)
    if len(model.tags) + len(model.params) > MAX_FACTS:
        raise TooLarge.because(f"A model may have at most {MAX_FACTS:,} parameters and tags.")
    model.save()
    return {"model": _described(model)}


def search(caller: Caller, asked: ModelSearch) -> dict[str, Any]:
    """The client resolves runs:/RUN/NAME with this. The newest come first."""
    if not (named := _BY_NAME.fullmatch(asked.filter)):
        raise Refused.because("Runyard finds models only by the filter name = '…'.")
    models = _visible(caller).filter(name=named[1]).defer("tags", "params").order_by("-created_at")
    if DEFAULT_ID not in asked.experiment_ids:
        models = models.filter(source__experiment__in=asked.experiment_ids)
    return {"models": [{"info": _info(model)} for model in models[:MAX_MODELS]]}


def register(caller: Caller, asked: Registration) -> dict[str, Any]:
    """There is no registry, but `registered_model_name` must not fail a training that has just ended."""
    return {"registered_model": {"name": asked.name}}


def register_version(caller: Caller, asked: Registration) -> dict[str, Any]:
    run_id = asked.run_id or _find(_visible(caller), asked.model_id).source.mlflow_id
    message = f"The model is among the outputs, but was not registered as {asked.name}: there is no registry."
    warn(caller.target(run_id, writing=True).run, message)
    version = {"name": asked.name, "version": "0", "source": asked.source, "run_id": run_id}
    return {"model_version": {**version, "status": "READY", "status_message": message}}


def _visible(caller: Caller) -> QuerySet[MlflowModel]:
    return MlflowModel.objects.filter(source__run__in=caller.visible_runs()).select_related("source")


def _find(models: QuerySet[MlflowModel], model_id: str) -> MlflowModel:
    return find(models, "model", pk=model_id.removeprefix(_ID_PREFIX))


def _described(model: MlflowModel) -> dict[str, Any]:
    return {
        "info": {**_info(model), "tags": as_pairs(model.tags)},
        "data": {"params": as_pairs(model.params)},
    }


def _info(model: MlflowModel) -> dict[str, Any]:
    return {
        "model_id": _ID_PREFIX + model.pk,
        "experiment_id": model.source.experiment_id or DEFAULT_ID,
        "name": model.name,
        "creation_timestamp_ms": milliseconds(model.created_at),
        "artifact_uri": f"{artifact_uri(model.source)}/{model.folder}",
        "status": model.status,
        "source_run_id": model.source.mlflow_id,
    }

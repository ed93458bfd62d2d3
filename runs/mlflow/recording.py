"""Storing what a client logs: points, parameters and tags. A request is stored whole or not at all."""

import hashlib
import unicodedata
from typing import Any

import numpy as np
from django.db import transaction
from django.utils import timezone

from accounts.errors import Conflict, Refused, TooLarge
from compute.backends.base import Mishap
from runs.agent_api.batches import MAX_WARNINGS
from runs.lifecycle.external import reopen_external_run
from runs.lifecycle.stalls import note_advance
from runs.lifecycle.states import locked_run, record
from runs.logged_parameters import MAX_PARAMETERS
from runs.metrics.latest import summaries
from runs.metrics.points import Points
from runs.metrics.stored import stored_series
from runs.metrics.tail import store_points
from runs.mlflow.callers import Caller, Target
from runs.mlflow.reading import NAME_TAG
from runs.mlflow.shapes import KEY_RULE, Batch, Inputs, Metric, OfRun, OneMetric, OneParam, OneTag, as_dict
from runs.models import Event, Run
from runs.models.external import MlflowRun, MlflowTag
from runs.parameters import record_parameters
from runs.rows import update_rows
from runyard.records import MAX_KEY_CHARS, MLFLOW, is_valid_key, qualified

MAX_TAGS = 10_000  # for each run, with all its parts
DESCRIPTION_TAG = "mlflow.note.content"
REMEMBERED_REQUESTS = 256
_DIGEST_BYTES = 8


def log_batch(caller: Caller, asked: Batch) -> dict[str, Any]:
    return _log(caller, asked, asked.metrics, as_dict(asked.params), as_dict(asked.tags))


def log_metric(caller: Caller, asked: OneMetric) -> dict[str, Any]:
    metric = Metric(key=asked.key, value=asked.value, timestamp=asked.timestamp, step=asked.step)
    return _log(caller, asked, [metric], {}, {})


def log_parameter(caller: Caller, asked: OneParam) -> dict[str, Any]:
    return _log(caller, asked, [], {asked.key: asked.value}, {})


def set_tag(caller: Caller, asked: OneTag) -> dict[str, Any]:
    return _log(caller, asked, [], {}, {asked.key: asked.value})


def log_inputs(caller: Caller, asked: Inputs) -> dict[str, Any]:
    """Of a dataset, its name and digest are kept, as a tag."""
    datasets = (each.dataset for each in asked.datasets)
    tags = {one_line(f"dataset/{each.name}", MAX_KEY_CHARS): each.digest for each in datasets}
    return _log(caller, asked, [], {}, tags)


def link_model(caller: Caller, asked: OfRun) -> dict[str, Any]:
    """A model's files are among its run's outputs, so there is nothing more to store."""
    return _log(caller, asked, [], {}, {})


def delete_tag(caller: Caller, asked: OneTag) -> dict[str, Any]:
    target = caller.target(asked.run_id, writing=True)
    target.run.mlflow_tags.filter(label=target.read().label, key=asked.key).delete()
    return {}


def _log(
    caller: Caller, asked: OfRun, metrics: list[Metric], params: dict[str, str], tags: dict[str, str]
) -> dict[str, Any]:
    target = caller.target(asked.run_id, writing=True)
    with transaction.atomic():
        row = heard_from(target)
        if row.is_apart is None:
            row.is_apart = _starts_over(target.run, metrics, params)
        _record_params(target.run, {_prefixed(row, name): text for name, text in params.items()})
        set_tags(target, row, tags)
        _record_points(target, row, metrics)
        update_rows([row], ["heard_at", "is_apart", "digests"])
    return {}


def heard_from(target: Target) -> MlflowRun:
    """Locked, for the caller to save. As in MLflow, a run that has ended still takes what is logged."""
    run, row = target.run, target.locked()
    if run.is_external and run.stop_requested_at:
        raise Conflict.because(f"{run.label} was stopped in Runyard, which tracks it no longer.")
    if row.experiment_id and run.failure_cause == Mishap.LOST and (run := locked_run(run.pk)).has_ended:
        reopen_external_run(run)
    row.heard_at = timezone.now()
    return row


def _starts_over(run: Run, metrics: list[Metric], params: dict[str, str]) -> bool | None:
    """Of a further run without a name: is it another trial? None if that cannot be told yet.

    It may be the same training going on: the client starts one to log an evaluation after `Trainer.train`.
    """
    if _changed(run, params):
        return True
    if not metrics:
        return None
    reached = {each.key: max(1, each.last_step) for each in summaries(run.pk) if each.origin == MLFLOW}
    return any(each["key"] in reached and each.get("step", 0) < reached[each["key"]] for each in metrics)


def _prefixed(row: MlflowRun, key: str) -> str:
    if not key or not is_valid_key(whole := row.key_prefix + key):
        raise Refused.because(f"The key {row.key_prefix + key!r:.300} is not allowed. {KEY_RULE}")
    return whole


def _record_points(target: Target, row: MlflowRun, metrics: list[Metric]) -> None:
    metrics = _without_copies(target.run, row, metrics)
    if not metrics:
        return
    keys = [each["key"] for each in metrics]
    names = {key: qualified(MLFLOW, _prefixed(row, key)) for key in dict.fromkeys(keys)}
    points = Points(
        np.array([each.get("step", 0) for each in metrics], np.int64),
        np.array([each["timestamp"] for each in metrics], np.int64),
        np.array([each["value"] for each in metrics], np.float64),
    )
    # A retry carries no mark, but it repeats the very times of its points.
    columns = ("\n".join(keys).encode(), points.step.tobytes(), points.time.tobytes(), points.value.tobytes())
    digest = hashlib.blake2b(b"".join(columns), digest_size=_DIGEST_BYTES).digest()
    if digest not in (earlier := bytes(row.digests)):
        store_points(target.replica, [names[key] for key in keys], points)
        if not all(key.startswith("system/") for key in names):  # MLflow's own telemetry
            note_advance(target.replica)
        row.digests = (earlier + digest)[-REMEMBERED_REQUESTS * _DIGEST_BYTES :]


def _without_copies(run: Run, row: MlflowRun, metrics: list[Metric]) -> list[Metric]:
    """The client ties a point to a model by logging it again with the model's id, once for each model."""
    tied = [each for each in metrics if "model_id" in each]
    if not tied:
        return metrics
    steps = [each.get("step", 0) for each in tied]
    known = {
        (series.key, step, time, repr(value))
        for series in stored_series([run.pk], list({_prefixed(row, each["key"]) for each in tied}))
        for points in series.standing(min(steps), max(steps))
        for step, time, value in zip(
            points.step.tolist(), points.time.tolist(), points.value.tolist(), strict=True
        )
    }
    distinct = {
        (row.key_prefix + each["key"], each.get("step", 0), each["timestamp"], repr(each["value"])): each
        for each in metrics
    }
    return [each for point, each in distinct.items() if point not in known]


def _changed(run: Run, params: dict[str, str]) -> list[str]:
    logged = run.parameter_rows.filter(is_logged=True).values_list("name", "text") if params else ()
    return [name for name, text in logged if params.get(name, text) != text]


def _record_params(run: Run, params: dict[str, str]) -> None:
    if not params:
        return
    # MLflow refuses these, but a run that restarts would then fail for logging the time or a path.
    for name in _changed(run, params):
        warn(run, f"The parameter {name} was logged again with another value. The first one is kept.")
    record_parameters(run, params, logged=True)
    if run.parameter_rows.count() > MAX_PARAMETERS:
        raise TooLarge.because(f"A run may have at most {MAX_PARAMETERS:,} parameters.")


def set_tags(target: Target, row: MlflowRun, tags: dict[str, str]) -> None:
    if not tags:
        return
    run = target.run
    MlflowTag.objects.bulk_create(
        [MlflowTag(run=run, label=row.label, key=key, value=value) for key, value in tags.items()],
        update_conflicts=True,
        unique_fields=["run", "label", "key"],
        update_fields=["value"],
    )
    if run.mlflow_tags.count() > MAX_TAGS:
        raise TooLarge.because(f"A run may have at most {MAX_TAGS:,} MLflow tags.")
    if row.experiment_id and tags.keys() & {NAME_TAG, DESCRIPTION_TAG}:
        run.name = one_line(tags.get(NAME_TAG, ""), 100) or run.name
        lines = tags.get(DESCRIPTION_TAG, run.description).splitlines()
        run.description = "\n".join(one_line(line, len(line)) for line in lines)
        run.save(update_fields=["name", "description"])


def warn(run: Run, message: str) -> None:
    """Once."""
    warnings = run.events.filter(kind=Event.Kind.WARNING)
    if warnings.count() < MAX_WARNINGS and not warnings.filter(message=message).exists():
        record(run, Event.Kind.WARNING, message)


def one_line(text: str, limit: int) -> str:
    """Made to fit where Runyard's rules are stricter than MLflow's."""
    printable = "".join(each if each.isprintable() else " " for each in unicodedata.normalize("NFC", text))
    return printable.strip()[:limit].strip()

"""A run and its points, as MLflow's client expects to read them."""

import math
from datetime import datetime
from typing import Any

from runs.metrics.latest import summaries
from runs.metrics.points import joined
from runs.metrics.stored import stored_series
from runs.mlflow.callers import Caller, Job, Target
from runs.mlflow.experiments import DEFAULT_ID
from runs.mlflow.shapes import History, OfRun, as_pairs
from runs.models import State
from runs.models.external import MlflowRun
from runyard.records import MLFLOW

NAME_TAG = "mlflow.runName"
PAGE_POINTS = 25_000
STATUSES = {State.SUCCEEDED: "FINISHED", State.FAILED: "FAILED", State.STOPPED: "KILLED"}


def get(caller: Caller, asked: OfRun) -> dict[str, Any]:
    return described(caller, caller.target(asked.run_id, writing=False))


def described(caller: Caller, target: Target) -> dict[str, Any]:
    run, row = target.run, target.read()
    prefix = row.key_prefix
    # `log_model` reads the whole of each series that is listed, so a job is shown only MLflow's own.
    listed = [each for each in summaries(run.pk) if each.origin == MLFLOW or not isinstance(caller, Job)]
    metrics = [
        {"key": each.key.removeprefix(prefix), "value": _number(each.last_value), "step": each.last_step}
        for each in listed
        if each.key.startswith(prefix)
    ]
    rows = run.parameter_rows.order_by("pk").values_list("name", "text")
    params = {name.removeprefix(prefix): text for name, text in rows if name.startswith(prefix)}
    info = info_of(caller, target, row)
    tags = dict(run.mlflow_tags.filter(label=row.label).values_list("key", "value"))
    data = {"params": as_pairs(params), "tags": as_pairs(tags | {NAME_TAG: info["run_name"]})}
    return {"run": {"info": info, "data": {"metrics": metrics, **data}}}


def info_of(caller: Caller, target: Target, row: MlflowRun) -> dict[str, Any]:
    """A job sees the status that it has set. Others see the run's state."""
    run, is_job = target.run, isinstance(caller, Job)
    given = is_job and run.mlflow_tags.filter(label=row.label, key=NAME_TAG).first()
    ended_at = row.ended_at if is_job else run.ended_at
    return {
        "run_id": row.mlflow_id,
        "run_uuid": row.mlflow_id,
        "run_name": given.value if given else row.label or run.name,
        "experiment_id": row.experiment_id or DEFAULT_ID,
        "status": row.status if is_job else STATUSES.get(State(run.state), "RUNNING"),
        "start_time": milliseconds(row.created_at if row.label else run.started_at or run.created_at),
        **({"end_time": milliseconds(ended_at)} if ended_at else {}),
        "artifact_uri": artifact_uri(row),
        "lifecycle_stage": "active",
    }


def history(caller: Caller, asked: History) -> dict[str, Any]:
    target = caller.target(asked.run_id, writing=False)
    found = stored_series([target.run.pk], [target.read().key_prefix + asked.metric_key])
    points = joined([part for series in found for part in series.standing()])
    end = asked.page_token + min(asked.max_results or PAGE_POINTS, PAGE_POINTS)
    page = points[asked.page_token : end]
    metrics = [
        {"key": asked.metric_key, "value": _number(value), "timestamp": time, "step": step}
        for step, time, value in zip(page.step.tolist(), page.time.tolist(), page.value.tolist(), strict=True)
    ]
    return {"metrics": metrics, **({"next_page_token": str(end)} if end < len(points) else {})}


def artifact_uri(row: MlflowRun) -> str:
    return f"mlflow-artifacts:/{row.mlflow_id}"


def milliseconds(time: datetime) -> int:
    return int(time.timestamp() * 1000)


def _number(value: float | None) -> float | str:
    if value is None or math.isnan(value):
        return "NaN"
    return value if math.isfinite(value) else "Infinity" if value > 0 else "-Infinity"

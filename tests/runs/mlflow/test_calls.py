import random
import struct
from datetime import timedelta

import pytest
from django.utils import timezone

from runs.lifecycle.reconciler import reconcile_run
from runs.metrics.folding import fold_run
from runs.models import MetricBatch, Run
from runs.models.external import MlflowRun

NESTED = [{"key": "mlflow.parentRunId", "value": "parent"}]


def pairs(**values):
    return [{"key": key, "value": value} for key, value in values.items()]


def keys_of(run):
    return sorted(run.series.values_list("key", flat=True))


def test_values_come_back_bit_for_bit_in_pages(mlflow):
    run_id, draw = mlflow.create(), random.Random(6)
    values = [struct.unpack("<d", draw.randbytes(8))[0] for _ in range(300)]
    values = [*(value for value in values if value == value), -0.0, 5e-324, "NaN", "Infinity", "-Infinity"]
    mlflow.log(run_id, *(("loss", step, value) for step, value in enumerate(values)))
    fold_run(run_id)

    asked = {"run_id": run_id, "metric_key": "loss", "max_results": 200}
    first = mlflow.call("GET", "metrics/get-history", **asked)
    second = mlflow.call("GET", "metrics/get-history", **asked, page_token=first["next_page_token"])
    assert [repr(each["value"]) for each in first["metrics"] + second["metrics"]] == list(map(repr, values))
    assert "next_page_token" not in second


def test_a_retry_doubles_no_point_even_after_a_fold(mlflow):
    run_id = mlflow.create()
    mlflow.log(run_id, ("loss", 0, 0.5))
    mlflow.log(run_id, ("loss", 0, 0.5), time=2)
    fold_run(run_id)
    assert mlflow.log(run_id, ("loss", 0, 0.5)).status_code == 200
    assert mlflow.history(run_id, "loss") == [(0, 0.5), (0, 0.5)]


def test_a_point_that_is_tied_to_models_is_stored_once(job, run):
    job.log(run.pk, ("loss", 0, 0.5))
    tied = [
        {"key": key, "value": 0.5, "timestamp": 1, "model_id": model}
        for key in ("loss", "r2")
        for model in "ab"
    ]
    job.call("POST", "runs/log-batch", run_id=run.pk, metrics=tied)
    assert job.history(run.pk, "loss") == job.history(run.pk, "r2") == [(0, 0.5)]


def test_a_batch_costs_as_many_queries_whatever_its_size(mlflow, django_assert_max_num_queries):
    run_id = mlflow.create()
    mlflow.log(run_id, *((f"key{key}", 0, 0.5) for key in range(100)))
    with django_assert_max_num_queries(12):
        mlflow.log(run_id, *((f"key{key}", step, 0.5) for key in range(100) for step in range(10)))


@pytest.mark.parametrize(
    ("points", "more", "cause"),
    [
        ([("loss", 0, 0.5)] * 10_001, {}, "at most 10000 items"),
        ([("a\nb", 0, 0.5)], {}, "no control character"),
        ([("", 0, 0.5)], {}, "1 to 250 characters"),
        ([("loss", 2**63, 0.5)], {}, "metrics.1.step"),
        ([("loss", 0, "high")], {}, "metrics.1.value"),
        ([], {"params": pairs(a="x" * 6001)}, "params.0.value"),
        ([], {"tags": pairs(a="\0")}, "NUL"),
    ],
)
def test_a_bad_batch_is_refused_whole_in_mlflows_shape(mlflow, points, more, cause):
    run_id = mlflow.create()
    response = mlflow.log(run_id, ("good", 0, 1.0), *points, **{"params": pairs(lr="1"), **more})
    assert (response.status_code, response.json()["error_code"]) == (400, "INVALID_PARAMETER_VALUE")
    assert cause in response.json()["message"]
    assert not MetricBatch.objects.exists()
    assert mlflow.get(run_id)["data"]["params"] == []


def test_a_call_that_is_not_served_says_so(mlflow):
    response = mlflow.send("POST", "runs/search")
    assert (response.status_code, response.json()["error_code"]) == (404, "ENDPOINT_NOT_FOUND")


def test_a_members_run_is_named_after_itself_or_its_experiment(mlflow):
    missing = mlflow.send("GET", "experiments/get-by-name", experiment_name="/Users/ada/résumé")
    assert missing.json()["error_code"] == "RESOURCE_DOES_NOT_EXIST"
    experiment = mlflow.call("POST", "experiments/create", name="/Users/ada/résumé")["experiment_id"]
    made = [mlflow.create(experiment_id=experiment, run_name=name) for name in ("", "a\tb" + "c" * 200)]
    runs = [Run.objects.get(pk=run_id) for run_id in made]
    assert [run.name for run in runs] == ["/Users/ada/résumé", "a b" + "c" * 97]
    assert runs[1].tags == ["/Users/ada/résumé"]
    assert mlflow.get(made[0])["info"]["experiment_id"] == experiment


def test_a_members_run_follows_its_status_and_can_be_resumed(mlflow):
    run_id, states = mlflow.create(), []
    for status in ("FINISHED", "FINISHED", "RUNNING", "FAILED", "KILLED"):
        assert mlflow.update(run_id, status)["status"] == status
        run = Run.objects.get()
        states.append((run.state, run.failure_cause))
    assert states == [
        ("succeeded", ""),
        ("succeeded", ""),
        ("running", ""),
        ("failed", "command"),
        ("stopped", ""),
    ]


def test_a_quiet_client_has_a_day_and_is_taken_back_if_it_returns(mlflow, monkeypatch):
    run_id = mlflow.create()
    monkeypatch.setattr("runs.lifecycle.external.UP_SINCE", timezone.now() - timedelta(days=2))
    for hours, state in ((23, "running"), (25, "failed")):
        MlflowRun.objects.update(heard_at=timezone.now() - timedelta(hours=hours))
        reconcile_run(run_id)
        assert Run.objects.get().state == state
    mlflow.log(run_id, ("loss", 0, 0.5))
    assert (Run.objects.get().state, Run.objects.get().failure_cause) == ("running", "")


def test_a_run_that_was_stopped_takes_nothing_more(mlflow, api, member):
    api(member).post(f"/api/v1/runs/{(run_id := mlflow.create())}/stop")
    assert "was stopped in Runyard" in mlflow.log(run_id, ("loss", 0, 0.5)).json()["message"]
    assert mlflow.update(run_id, "RUNNING")["status"] == "KILLED"


def test_the_first_run_that_a_job_creates_is_its_own_and_ending_it_ends_nothing(job, run):
    assert job.create(run_name="lightning") == run.pk
    assert job.update(run.pk, "FAILED")["status"] == "FAILED"
    assert Run.objects.values_list("state", "name").get() == (run.state, run.name)


def test_further_runs_of_a_job_keep_their_curves_and_files_apart(job, run):
    job.update(run.pk, "RUNNING")
    for value, name in enumerate(("../trial", "../trial", "")):
        part = job.create(run_name=name, tags=NESTED)
        job.log(part, ("loss", 0, value), params=pairs(lr=str(value)))
        job.put(part, "notes.txt")
        assert job.history(part, "loss") == [(0, value)]
        assert job.get(part)["data"]["params"] == pairs(lr=str(value))
    assert keys_of(run) == ["run-4/loss", "trial-3/loss", "trial/loss"]
    assert {file.path for file in run.outputs.all()} == {
        f"artifacts/{label}/notes.txt" for label in ("run-4", "trial-3", "trial")
    }
    assert Run.objects.count() == 1


@pytest.mark.parametrize(
    ("step", "params", "keys"),
    [(9, {}, ["loss"]), (0, {}, ["loss", "run-2/loss"]), (9, {"fold": "2"}, ["loss", "run-2/loss"])],
)
def test_a_second_run_without_a_name_goes_on_unless_it_starts_over(job, run, step, params, keys):
    job.log(run.pk, ("loss", 9, 0.5), params=pairs(fold="1"))
    job.log(job.create(), ("loss", step, 0.4), params=pairs(**params))
    assert keys_of(run) == keys


def test_a_changed_parameter_keeps_its_first_value_with_a_warning(job, run):
    for value in "1122":
        assert job.log(run.pk, params=pairs(lr=value)).status_code == 200
    assert job.get(run.pk)["data"]["params"] == pairs(lr="1")
    assert ["parameter lr" in event.message for event in run.events.filter(kind="warning")] == [True]


def test_logged_parameters_are_in_the_runs_own_api(job, run, api, viewer):
    job.log(run.pk, params=pairs(lr="1e-3"))
    assert api(viewer).get(f"/api/v1/runs/{run.pk}").json()["logged_parameters"] == {"lr": "1e-3"}


def test_replicas_share_their_artifacts(admitted_run, job_of):
    run = admitted_run(nodes=2)
    job_of(run, 1).put(run.pk, "plots/a.txt", b"from 1")
    first = job_of(run, 0)
    assert first.call("GET", "artifacts/list", run_id=run.pk)["files"] == [{"path": "plots", "is_dir": True}]
    assert first.http.get(f"/api/2.0/mlflow-artifacts/artifacts/{run.pk}/plots/a.txt").getvalue() == b"from 1"


@pytest.mark.parametrize("path", ["../output/x", "a//b", "plots", "plots/a.txt/b"])
def test_an_artifact_that_could_not_be_unpacked_is_refused(job, run, path):
    job.put(run.pk, "plots/a.txt")
    assert job.put(run.pk, path).status_code == 400
    assert run.outputs.count() == 1


def test_images_of_one_step_are_samples_in_turn_and_a_retry_adds_none(job, run):
    for name, content in (("a.png", b"1"), ("a.png", b"1"), ("a+compressed.webp", b"t"), ("b.png", b"2")):
        assert job.put(run.pk, f"images/val~mask+step+3+timestamp+9+{name}", content).status_code == 200
    assert [file.path for file in run.outputs.all()] == [f"samples/val%2Fmask/3_{at}.png" for at in (0, 1)]


def test_points_keep_a_run_from_stalling_but_telemetry_does_not(job, run, django_capture_on_commit_callbacks):
    replicas = run.attempts.get().replicas
    replicas.update(advanced_at=run.created_at.replace(year=2001))
    for key, has_advanced in (("system/cpu_utilization_percentage", False), ("loss", True)):
        with django_capture_on_commit_callbacks(execute=True):
            job.log(run.pk, (key, 0, 1.0))
        assert (replicas.get().advanced_at > run.created_at) is has_advanced

"""MLflow's own client and Hugging Face's Trainer in launched runs, with no way out."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.no_way_out import no_way_out
from tests.support.server import Server

pytestmark = [pytest.mark.services, pytest.mark.full, pytest.mark.timeout(1500)]

CLIENT = Path(__file__).with_name("client")
PINS = [line for line in (CLIENT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
ENVIRONMENT = {"environment": "pytorch", "pip": PINS}
ARTIFACTS = ["checkpoints/weights.bin", "config.json", "empty.txt", "notes/read me.txt", "table.json"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, environment_cache):
    """It installs the jobs' packages, and then starts again in a network namespace, so on SQLite."""
    home = tmp_path_factory.mktemp("mlflow") / "home"
    options = {"cache": environment_cache, "env": {"RUNYARD_DATABASE_URL": ""}}
    with Server(home, **options).start() as online:
        online.wait(online.launch("true", **ENVIRONMENT), "succeeded", timeout=1400)
    with no_way_out(), Server(home, **options).start() as sealed:
        yield sealed


def run_script(server, script, **spec):
    spec["env"] = {"HF_HUB_OFFLINE": "1", "MLFLOW_DISABLE_TELEMETRY": "true", **spec.get("env", {})}
    run = server.launch(
        f"python {script}", files={script: (CLIENT / script).read_text()}, **ENVIRONMENT, **spec
    )
    assert server.wait(run, timeout=600)["state"] == "succeeded", "\n".join(server.log(run))
    return run


def keys_of(server, run):
    return {each["key"]: each["origin"] for each in server.get(f"/runs/{run}/metrics")["results"]}


def assert_has_the_main_runs_work(server, run):
    assert server.series(run, "loss")["value"] == [1, 1 / 2, 1 / 3]
    assert server.series(run, "queued")["value"] == list(range(50))
    outputs = server.outputs(run)
    assert sorted(outputs) == [*(f"artifacts/{path}" for path in ARTIFACTS), "samples/val%2Fmask/2_0.png"]
    assert outputs["artifacts/checkpoints/weights.bin"] == bytes(range(256)) * 12_000


def test_a_script_with_its_own_experiment_and_several_runs_reports_to_its_one_run(server):
    run = run_script(server, "by_hand.py")
    assert_has_the_main_runs_work(server, run)
    further = {"lr=0.1/loss", "lr=0.2/loss", "test/accuracy"}
    assert keys_of(server, run) == dict.fromkeys({"loss", "odd", "high", "queued", *further}, "mlflow")
    assert {"token ***", "refused RESOURCE_DOES_NOT_EXIST"} <= set(server.log(run))


def test_with_a_members_token_the_same_script_makes_external_runs(server):
    server.call("PUT", "/secrets/MLFLOW_TRACKING_TOKEN", json={"value": server.token})
    launched = run_script(
        server, "by_hand.py", env={"MLFLOW_TRACKING_URI": server.url}, secrets=["MLFLOW_TRACKING_TOKEN"]
    )
    made = {run["name"]: run for run in server.get("/runs", tag="My own experiment")["results"]}
    states = {name: run["state"] for name, run in made.items()}
    assert states == dict.fromkeys(("main", "lr=0.1", "lr=0.2", "test"), "succeeded")
    assert_has_the_main_runs_work(server, made["main"]["id"])
    assert server.series(made["lr=0.2"]["id"], "loss")["value"] == [0.2]
    assert "mlflow" not in keys_of(server, launched).values()


def test_autolog_and_log_model_leave_a_model_that_loads(server):
    run = run_script(server, "autolog.py")
    assert server.series(run, "training_accuracy_score")["value"] == [pytest.approx(0.97, abs=0.02)]
    assert "artifacts/models/iris/MLmodel" in server.outputs(run)
    assert any("not registered as flowers" in event["message"] for event in server.events(run))
    assert not [line for line in server.log(run) if "Encountered unexpected error" in line]


def test_trainer_reports_in_three_ways_and_each_series_shows_once(server):
    run = run_script(server, "trainer.py")
    assert any("tfevents" in path for path in server.outputs(run))
    keys = keys_of(server, run)
    with closing(sqlite3.connect(server.home / "runyard.sqlite3")) as database:
        stored = database.execute(
            "SELECT origin FROM runs_series WHERE run_id = ? AND key LIKE '%loss'", [run]
        )
        assert {origin for (origin,) in stored} == {"mlflow", "tensorboard", "log"}
    assert set(keys.values()) == {"mlflow"}
    assert {key for key in keys if "loss" in key} == {"loss", "train_loss", "eval_loss"}
    assert server.series(run, "loss")["step"] == [2, 4, 6]
    assert server.series(run, "eval_loss")["step"] == [6]

"""Real MLflow and Trackio servers, from the virtualenv of bench/tracking/requirements.txt."""

import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import orjson
import psutil

from bench.tracking.data import BEGINNING_MS, Table
from bench.tracking.database import Database
from tests.support.server import eventually

NO_CALLS_HOME = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
TRACKIO = """
import sys, uvicorn
from trackio.server import build_starlette_app_only
uvicorn.run(build_starlette_app_only()[0], port=int(sys.argv[-1]), log_level="error")
"""
JSON = {"Content-Type": "application/json"}


def seconds_to_post(http: httpx.Client, path: str, bodies: Sequence[bytes], **headers: str) -> float:
    began = time.perf_counter()
    for body in bodies:
        http.post(path, content=body, headers=JSON | headers).raise_for_status()
    return time.perf_counter() - began


@contextmanager
def _serving(command: list[object], folder: Path, **variables: str) -> Iterator[httpx.Client]:
    """The command's last argument is the port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    folder.mkdir()
    with (folder / "output").open("w") as output:
        process = psutil.Popen(
            [*map(str, command), str(port)],
            cwd=folder,
            env=os.environ | NO_CALLS_HOME | variables,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as http:

            def answers() -> bool:
                assert process.poll() is None, (folder / "output").read_text()
                with suppress(httpx.TransportError):
                    return http.get("/version").is_success
                return False

            eventually(answers, timeout=300)
            yield http
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()
        process.wait()


class MlflowClient:
    """The calls that MLflow and Runyard both take."""

    def __init__(self, http: httpx.Client, root: str, experiment: str) -> None:
        self.http, self.root = http, f"{root}/api/2.0/mlflow"
        self.experiment = self.post("experiments/create", name=experiment)["experiment_id"]

    def post(self, path: str, **body: object) -> dict:
        return self.http.post(f"{self.root}/{path}", json=body).raise_for_status().json()

    def new_run(self) -> str:
        run = self.post("runs/create", experiment_id=self.experiment, start_time=BEGINNING_MS)["run"]
        return run["info"]["run_id"]

    def seconds_to_ingest(self, data: Table) -> float:
        """In batches of 1,000 points, the most that MLflow takes."""
        run = self.new_run()
        names = "key", "step", "timestamp", "value"
        bodies = [
            orjson.dumps(
                {"run_id": run, "metrics": [dict(zip(names, p, strict=True)) for p in part.points()]}
            )
            for part in data.batches(1000)
        ]
        seconds = seconds_to_post(self.http, f"{self.root}/runs/log-batch", bodies)
        self.post("runs/update", run_id=run, status="FINISHED")
        return seconds


class Mlflow(MlflowClient):
    """Without authentication. What charts and tables read is put straight into its database."""

    def __init__(self, http: httpx.Client, database: Database) -> None:
        super().__init__(http, "", "charts")
        self.database = database

    def seed(self, data: Table) -> str:
        run = self.new_run()
        rows = ((*point, False, run) for point in data.points())
        self.database.insert("metrics", "key, step, timestamp, value, is_nan, run_uuid", rows)
        return run

    def chart(self, runs: Sequence[str], points: int) -> httpx.Response:
        """As its own page asks."""
        query = {"run_ids": list(runs), "metric_key": "loss", "max_results": points}
        return self.http.get("/ajax-api/2.0/mlflow/metrics/get-history-bulk-interval", params=query)

    @staticmethod
    def peaks(reply: httpx.Response) -> list[float]:
        highest: dict[str, float] = {}
        for point in reply.json()["metrics"]:
            highest[point["run_id"]] = max(point["value"], highest.get(point["run_id"], 0))
        return list(highest.values())

    def seed_runs(self, results: Iterable[tuple[dict[str, float], dict[str, float]]]) -> None:
        """Each with its parameters and last values."""
        self.experiment = self.post("experiments/create", name="table")["experiment_id"]
        runs = {uuid.uuid4().hex: each for each in results}
        self.database.insert(
            "runs",
            "run_uuid, user_id, name, source_type, status, start_time, "
            "lifecycle_stage, artifact_uri, experiment_id",
            (
                (run, "", "run", "UNKNOWN", "FINISHED", BEGINNING_MS, "active", "/tmp", self.experiment)
                for run in runs
            ),
        )
        parameters = ((run, name, str(value)) for run in runs for name, value in runs[run][0].items())
        self.database.insert("params", "run_uuid, key, value", parameters)
        values = ((run, *pair, 0, 0, False) for run in runs for pair in runs[run][1].items())
        self.database.insert("latest_metrics", "run_uuid, key, value, timestamp, step, is_nan", values)
        self.database.tune()

    def best_runs(self, count: int) -> httpx.Response:
        body = {"experiment_ids": [self.experiment], "order_by": ["metrics.loss ASC"], "max_results": count}
        return self.http.post(f"{self.root}/runs/search", json=body)

    @staticmethod
    def losses(reply: httpx.Response) -> list[float]:
        metrics = (metric for run in reply.json()["runs"] for metric in run["data"]["metrics"])
        return [metric["value"] for metric in metrics if metric["key"] == "loss"]


@contextmanager
def mlflow(peers: Path, folder: Path, postgres: str | None) -> Iterator[Mlflow]:
    url = postgres or f"sqlite:///{folder}/mlflow.db"
    store = url.replace("postgres://", "postgresql+psycopg2://")
    command = [peers / "bin/mlflow", "server", "--workers", 1, "--backend-store-uri", store, "--port"]
    with _serving(command, folder, PATH=f"{peers}/bin:{os.environ['PATH']}") as http:
        yield Mlflow(http, Database(url))


class Trackio:
    TOKEN = "bench"

    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    def seconds_to_ingest(self, data: Table) -> float:
        """In batches of 10,000 points, each step with an id as its client gives one."""
        run = {"project": "bench", "run": uuid.uuid4().hex, "run_id": uuid.uuid4().hex}

        def entry(step: int, row: list[float]) -> dict[str, object]:
            metrics = dict(zip(data.keys, row, strict=True))
            return {**run, "step": step, "metrics": metrics, "log_id": uuid.uuid4().hex}

        bodies = [
            orjson.dumps(
                {"logs": list(map(entry, part.steps.tolist(), part.values.tolist())), "hf_token": None}
            )
            for part in data.batches(10_000)
        ]
        seconds = seconds_to_post(self.http, "/api/bulk_log", bodies, **{"X-Trackio-Write-Token": self.TOKEN})
        summary = self.http.post("/api/get_run_summary", json=run).json()["data"]
        assert summary["num_logs"] == len(data.steps), summary
        return seconds


@contextmanager
def trackio(peers: Path, folder: Path) -> Iterator[Trackio]:
    """It has SQLite alone. By default it would not wait for the disk."""
    variables = {"DIR": str(folder), "WRITE_TOKEN": Trackio.TOKEN, "SQLITE_SYNCHRONOUS": "FULL"}
    variables = {f"TRACKIO_{name}": value for name, value in variables.items()}
    with _serving([peers / "bin/python", "-c", TRACKIO], folder, **variables) as http:
        yield Trackio(http)

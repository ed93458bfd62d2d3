"""A real Runyard server, driven as the peers are."""

import json
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from bench.tracking.data import Table
from bench.tracking.database import Database
from bench.tracking.peers import MlflowClient, seconds_to_post
from runyard.agent.wire import encode_batch
from tests.support.server import Server

EXITED = {"kind": "exited", "time": 0, "phase": "command", "exit_code": 0}


def batch(sequence: int, data: Table, *, is_last: bool = False, lines: Sequence[str] = ()) -> bytes:
    """As an agent packs it."""
    keys = len(data.keys)
    indexes = np.tile(np.arange(keys, dtype="<u4"), len(data.steps))
    columns = (indexes, data.steps.repeat(keys), data.times.repeat(keys), data.values)
    logs = [[int(data.times[0]), line] for line in lines]
    header = {"seq": sequence, "keys": data.keys, "points": data.size, "logs": logs, "live": ""}
    return encode_batch(header | {"events": [EXITED] * is_last}, b"".join(each.tobytes() for each in columns))


class Runyard:
    def __init__(self, server: Server, database: Database) -> None:
        self.server, self.database, self.http = server, database, server.http

    def new_run(self) -> dict:
        return self.server.post("/external-runs", name="bench", project=self.server.project)

    def backlog(self) -> int:
        return self.database.number("SELECT sum(unfolded_points) FROM runs_tracking")

    def seconds_to_fold(self) -> float:
        began = time.perf_counter()
        while self.backlog():
            time.sleep(0.01)
        return time.perf_counter() - began

    def seconds_to_ingest(self, data: Table, run: dict | None = None) -> float:
        """In batches of 10,000 points, until the last is folded."""
        run, parts = run or self.new_run(), list(data.batches(10_000))
        bodies = [batch(number, part, is_last=number == len(parts)) for number, part in enumerate(parts, 1)]
        address, token = f"{self.server.url}/agent/v1/batches", f"Bearer {run['token']}"
        seconds = seconds_to_post(self.http, address, bodies, Authorization=token) + self.seconds_to_fold()
        assert (
            sum(each["count"] for each in self.server.get(f"/runs/{run['id']}/metrics")["results"])
            == data.size
        )
        return seconds

    def seconds_to_ingest_as_mlflow(self, data: Table) -> float:
        stored = "SELECT sum(count) FROM runs_series"
        before, client = (
            self.database.number(stored),
            MlflowClient(self.http, self.server.url, f"{len(data.keys)}"),
        )
        seconds = client.seconds_to_ingest(data) + self.seconds_to_fold()
        assert self.database.number(stored) - before == data.size
        return seconds

    def seed(self, data: Table) -> str:
        self.seconds_to_ingest(data, run := self.new_run())
        return run["id"]

    def chart(self, runs: Sequence[str], points: int) -> httpx.Response:
        return self.http.get("/metrics/series", params={"run": list(runs), "key": "loss", "points": points})

    @staticmethod
    def peaks(reply: httpx.Response) -> list[float]:
        return [max(series["value"]) for series in reply.json()["results"]]

    def seed_runs(self, results: Iterable[tuple[dict[str, float], dict[str, float]]]) -> None:
        """Straight into the database, in a project of their own."""
        self.project = self.server.post("/projects", name="table")["path"]
        variables = {
            "RUNYARD_HOME": str(self.server.home),
            "DJANGO_SETTINGS_MODULE": "runyard_server.settings",
        }
        subprocess.run(
            [sys.executable, "-m", "bench.tracking.seed_runs", "table"],
            input=json.dumps(list(results)).encode(),
            env=self.server.env | variables,
            check=True,
        )

    def best_runs(self, count: int) -> httpx.Response:
        return self.http.get("/runs", params={"project": self.project, "sort": "metric:loss", "limit": count})

    @staticmethod
    def losses(reply: httpx.Response) -> list[float]:
        return [run["values"]["metric:loss"] for run in reply.json()["results"]]


@contextmanager
def runyard(folder: Path, postgres: str | None) -> Iterator[Runyard]:
    folder.mkdir()
    url = postgres or f"sqlite:///{folder}/runyard.sqlite3"
    server = Server(folder / "home", cache=folder / "cache", env={"RUNYARD_DATABASE_URL": url})
    with server.start():
        yield Runyard(server, Database(url))

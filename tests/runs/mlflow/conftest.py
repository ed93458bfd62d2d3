import json

import pytest
from django.test import Client

from accounts.actions.tokens import create_token
from runs.agent_api.assignment import assignment_of
from runs.models import Replica


class Mlflow:
    """The requests that MLflow's client sends."""

    def __init__(self, authorization):
        self.http = Client(headers={"Authorization": authorization}, enforce_csrf_checks=True)

    def send(self, method, call, **body):
        address = f"/api/2.0/mlflow/{call}"
        if method == "GET":
            return self.http.get(address, body)
        return self.http.generic(method, address, json.dumps(body), "application/json")

    def call(self, method, call, **body):
        response = self.send(method, call, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def create(self, **body):
        return self.call("POST", "runs/create", **body)["run"]["info"]["run_id"]

    def get(self, run_id):
        return self.call("GET", "runs/get", run_id=run_id)["run"]

    def update(self, run_id, status):
        return self.call("POST", "runs/update", run_id=run_id, status=status)["run_info"]

    def log(self, run_id, *points, time=1, **more):
        """`points` are (key, step, value)."""
        metrics = [
            {"key": key, "step": step, "value": value, "timestamp": time} for key, step, value in points
        ]
        return self.send("POST", "runs/log-batch", run_id=run_id, metrics=metrics, **more)

    def history(self, run_id, key):
        found = self.call("GET", "metrics/get-history", run_id=run_id, metric_key=key)["metrics"]
        return [(each["step"], each["value"]) for each in found]

    def put(self, run_id, path, content=b"content"):
        return self.http.put(f"/api/2.0/mlflow-artifacts/artifacts/{run_id}/{path}", content)


@pytest.fixture
def mlflow_with(db):
    return Mlflow


@pytest.fixture
def mlflow_of(db):
    def client_of(user):
        return Mlflow(f"Bearer {create_token(user, user.memberships.get().organization, 'mlflow')[1]}")

    return client_of


@pytest.fixture
def mlflow(mlflow_of, member):
    return mlflow_of(member)


@pytest.fixture
def job_of(db):
    def client_of(run, rank=0):
        assignment = assignment_of(Replica.objects.get(attempt__run=run, rank=rank))
        return Mlflow(f"Bearer {assignment['secrets']['MLFLOW_TRACKING_TOKEN']}")

    return client_of


@pytest.fixture
def run(admitted_run):
    return admitted_run()


@pytest.fixture
def job(job_of, run):
    return job_of(run)

import base64

import pytest
from django.test import Client
from django.utils import timezone

from accounts.actions.tokens import create_token
from accounts.models import Project
from runs.agent_api.assignment import assignment_of
from runs.agent_api.tokens import token_for
from runs.mlflow.variables import JOB_TOKEN_PREFIX, job_token_for
from runs.mlflow.views import _CALLS
from runs.models import Replica, Run
from tests.server.test_every_route import stored

ARTIFACTS = "/api/2.0/mlflow-artifacts/artifacts"
NOT_ABOUT_A_RUN = ("experiments/", "runs/create", "registered-models/", "logged-models/search")


def requests_about(run_id, model_id):
    """Each is whether it writes, and how a client sends it."""
    body = {"run_id": run_id, "source_run_id": run_id, "key": "k", "metric_key": "k", "name": "n"}
    body |= {"value": "1", "timestamp": 1}
    for known in (each for each in _CALLS if not any(word in each for word in NOT_ABOUT_A_RUN)):
        method, call = known.replace("ID", model_id).split()
        yield method != "GET", lambda client, m=method, c=call: client.send(m, c, **body)
    yield False, lambda client: client.http.get(ARTIFACTS, {"path": run_id})
    yield False, lambda client: client.http.get(f"{ARTIFACTS}/{run_id}/notes.txt")
    yield True, lambda client: client.put(run_id, "new.txt")


def test_every_call_serves_only_those_whom_it_should(mlflow, mlflow_of, mlflow_with, job, viewer, outsider):
    run_id = mlflow.create()
    mlflow.put(run_id, "notes.txt")
    model = mlflow.call("POST", "logged-models", source_run_id=run_id, name="n")["model"]["info"]
    requests = list(requests_about(run_id, model["model_id"]))
    nobody, stranger, reader = mlflow_with(""), mlflow_of(outsider), mlflow_of(viewer)
    nobody.http.force_login(viewer)

    before = stored()
    for writes, send in requests:
        statuses = [send(client).status_code for client in (nobody, stranger, job, reader)]
        assert statuses == [401, 404, 404, 403 if writes else 200]
    for client in (stranger, job):
        search = {"experiment_ids": ["0"], "filter": "name = 'n'"}
        assert client.call("POST", "logged-models/search", **search) == {"models": []}
    assert reader.send("POST", "runs/create").status_code == 403
    assert reader.send("POST", "experiments/create", name="n").status_code == 403
    assert stranger.send("POST", "runs/create", experiment_id=model["experiment_id"]).status_code == 404
    assert stored() == before
    assert {send(mlflow).status_code for _, send in requests} == {200}


def test_a_jobs_token_opens_nothing_else_and_ends_with_its_attempt(run, job, mlflow_with):
    replica = Replica.objects.get()
    elsewhere = Client(headers={"Authorization": f"Bearer {job_token_for(replica)}"})
    assert [elsewhere.get(path).status_code for path in ("/agent/v1/assignment", "/api/v1/runs")] == [
        401,
        401,
    ]
    bare = job_token_for(replica).removeprefix(JOB_TOKEN_PREFIX)
    assert Client().get("/agent/v1/code", headers={"Authorization": f"Bearer {bare}"}).status_code == 401
    assert mlflow_with(f"Bearer {token_for(replica)}").log(run.pk).status_code == 401

    assert job.log(run.pk).status_code == 200
    run.attempts.update(ended_at=timezone.now())
    assert job.log(run.pk).json()["error_code"] == "UNAUTHENTICATED"


def test_a_member_reads_a_launched_run_but_cannot_log_to_it(run, job, mlflow):
    job.log(run.pk, ("loss", 1, 0.5))
    assert mlflow.history(run.pk, "loss") == [(1, 0.5)]
    assert mlflow.log(run.pk, ("loss", 2, 0.1)).json()["error_code"] == "INVALID_STATE"


def test_of_several_projects_the_user_name_chooses_one(mlflow, mlflow_with, member, organization):
    Project.objects.create(organization=organization, name="Audio", slug="audio")
    assert "MLFLOW_TRACKING_USERNAME" in mlflow.send("POST", "runs/create").json()["message"]

    credentials = f"audio:{create_token(member, organization, 'basic')[1]}"
    run_id = mlflow_with(f"Basic {base64.b64encode(credentials.encode()).decode()}").create()
    assert Run.objects.get(pk=run_id).project.slug == "audio"


@pytest.mark.parametrize(
    "spec",
    [
        {"env": {"MLFLOW_TRACKING_URI": "http://mlflow.internal"}},
        {"command": "MLFLOW_TRACKING_URI=sqlite:///own.db python train.py"},
    ],
)
def test_a_job_with_its_own_server_gets_no_variable(admitted_run, spec):
    assignment = assignment_of(Replica.objects.get(attempt__run=admitted_run(**spec)))
    given = {name: value for name, value in assignment["env"].items() if name.startswith("MLFLOW")}
    assert (given, assignment["secrets"]) == (spec.get("env", {}), {})

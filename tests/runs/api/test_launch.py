import pytest
from cryptography.fernet import Fernet
from django.db import connection
from django.test.utils import CaptureQueriesContext

from compute.models import QueueEntry
from jobstore.models import Job
from runs.models import Run

pytestmark = pytest.mark.usefixtures("local_group", "sandbox_assumed")

JOB = {"name": "学習", "command": "true", "parameters": {"epochs": {"default": 3, "min": 1}, "tag": "a"}}


@pytest.fixture
def client(api, member):
    return api(member)


def launch(client, key=None, **body):
    return client.post("/api/v1/runs", body, headers={"Idempotency-Key": key} if key else {})


def test_launch_gives_a_queued_run_with_its_values(client):
    run = launch(client, job=JOB, parameters={"epochs": "7", "tag": "007"}).json()
    assert (run["state"], run["attempt"], run["failure"], run["waiting"]) == ("queued", 0, None, None)
    assert (run["name"], run["number"], run["group"], run["project"]) == ("学習", 1, "local", "acme/vision")
    assert run["parameters"] == {"epochs": 7, "tag": "007"}


def test_only_changed_content_makes_a_new_version(client):
    bodies = [{"job": JOB}, {"job": JOB, "parameters": {"epochs": 9}}, {"job": {**JOB, "command": "false"}}]
    runs = [launch(client, **body).json() for body in bodies]
    assert [(run["number"], run["version"]) for run in runs] == [(1, 1), (2, 1), (3, 2)]


def test_job_without_a_name_takes_the_runs(client):
    assert launch(client, job={"command": "true"}, settings={"name": "mine"}).json()["job"] == "mine"


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        ({"job": JOB, "parameters": {"epochs": 0}}, "parameters.epochs", "1"),
        ({"job": JOB, "parameters": {"epoch": 1}}, "parameters.epoch", "epochs"),
        ({"job": {**JOB, "resources": {"cpus": 1024}}}, "resources", "can never start in the group local"),
        ({"job": {**JOB, "resources": {"memory": "60Ti"}}}, "resources", "61440 GiB of memory"),
        ({"job": {**JOB, "resources": {"gpus": 1, "gpu_type": "Z9"}}}, "resources", "It needs a GPU"),
        ({"job": {**JOB, "environment": "torch"}}, "environment", "pytorch"),
        ({"job": {**JOB, "nodes": 1024}}, "resources", "a slot for 1024 replicas, and the group has 110"),
        ({"job": {**JOB, "image": "python:3.12"}}, "image", "not a container image"),
        ({"job": {**JOB, "secrets": ["HF_TOKEN"]}}, "secrets", "no secret HF_TOKEN"),
        ({"job": {**JOB, "mounts": [{"dataset": "d", "path": "/etc"}]}}, "mounts.0.path", "the system needs"),
        ({"job": JOB, "group": "cloud"}, "group", "Choose one of: local"),
        ({"job": JOB, "params": {}}, "params", "parameters"),
        ({"job": JOB, "job_file": "command: x"}, "job_file", "not both"),
        ({"job": JOB, "files": [{"path": "a", "sha256": "0" * 64, "size": 1}]}, "files", "Upload it first"),
        ({"template": "nothing"}, "template", "no template 'nothing'"),
        ({}, None, "nothing to launch"),
    ],
)
def test_bad_launch_names_its_cause_and_leaves_nothing(client, body, field, words):
    response = launch(client, **body)
    error = response.json()["error"]
    assert response.status_code in (400, 404)
    assert (error["problems"][0]["field"], words in error["message"]) == (field, True), error
    assert not (Run.objects.exists() or Job.objects.exists() or QueueEntry.objects.exists())


def test_broken_job_file_gives_file_line_key_and_cure(client):
    response = launch(client, job_file="command: x\nresources:\n  gpu: 1\n", filename="jobs/a.yaml")
    problem = response.json()["error"]["problems"][0]
    assert (problem["file"], problem["line"], problem["field"]) == ("jobs/a.yaml", 3, "resources.gpu")
    assert "gpus" in problem["cure"]


@pytest.mark.parametrize(
    "body", [[], "job", None, {"job": []}, {"project": 1.5, "job": JOB}, {"job": JOB, "files": 3}]
)
def test_body_of_the_wrong_shape_is_refused(client, body):
    assert client.post("/api/v1/runs", body).status_code in (400, 404)


def test_repeat_with_the_same_key_gives_the_same_run(api, client, admin):
    first, repeat = (launch(client, "key", job=JOB).json()["id"] for _ in range(2))
    assert first == repeat
    assert launch(client, "key", job={**JOB, "command": "false"}).status_code == 409
    assert launch(api(admin), "key", job=JOB).json()["id"] != first


def test_preview_says_whether_it_starts_now_and_stores_nothing(client):
    job = {**JOB, "nodes": 2, "resources": {"cpus": 0.25}}
    preview = client.post("/api/v1/runs/preview", {"job": job}).json()
    assert preview["roles"] == {"worker": {"replicas": 2, "command": "true", "resources": {"cpus": 0.25}}}
    assert (preview["group"], preview["waiting"], preview["code"]) == ("local", None, ".")
    assert not Job.objects.exists()


def test_stopping_a_queued_run_ends_it_at_once(client):
    run = launch(client, job=JOB).json()
    assert [client.post(f"/api/v1/runs/{run['id']}/stop").json()["state"] for _ in range(2)] == [
        "stopped"
    ] * 2
    assert not QueueEntry.objects.exists()


def test_runs_are_filtered_and_paged(client):
    first, second, third = (
        launch(client, job={**JOB, "name": name}).json()["id"] for name in ("a", "b", "ab")
    )
    client.post(f"/api/v1/runs/{second}/stop")

    def ids(**query):
        return [run["id"] for run in client.get("/api/v1/runs", query).json()["results"]]

    assert ids() == [third, second, first]
    assert ids(state="stopped") == ids(search="#2") == ids(search=second) == [second]
    assert ids(search="B", state=["queued", "running"]) == [third]
    page = client.get("/api/v1/runs", {"limit": 2}).json()
    assert [run["id"] for run in client.get(page["next"]).json()["results"]] == [first]


def test_listing_costs_the_same_queries_for_any_number_of_runs(client, store):
    counts = []
    for _ in range(2):
        launch(client, template="digits")
        with CaptureQueriesContext(connection) as queries:
            client.get("/api/v1/runs")
        counts.append(len(queries))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("cursor", ["cD1hYmM=", "not base64", "cD0AAA=="])
def test_cursor_that_no_list_gave_is_refused(client, cursor):
    run = launch(client, job=JOB).json()
    for path in ("/api/v1/runs", f"/api/v1/runs/{run['id']}/events"):
        assert client.get(path, {"cursor": cursor}).json()["error"]["problems"][0]["field"] == "cursor"


def test_secret_under_a_lost_key_is_named_at_the_launch(client, settings):
    client.put("/api/v1/secrets/KEY", {"value": "v"})
    settings.ENCRYPTION_KEY = Fernet.generate_key().decode()
    refusal = launch(client, job={**JOB, "secrets": ["KEY"]}).json()["error"]["message"]
    assert refusal.startswith("The secret KEY was stored under another encryption key")

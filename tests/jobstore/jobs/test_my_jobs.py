import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from runs.models import Run

PAGE = "/p/acme/vision/jobs"


@pytest.fixture
def launch(api, member, local_group, sandbox_assumed):
    return lambda **spec: api(member).post("/api/v1/runs", {"job": {"command": "true", **spec}}).json()


def names(client, query=""):
    return [job["name"] for job in client.get(f"/api/v1/jobs?{query}").json()["results"]]


def test_list_shows_each_jobs_last_run_in_a_constant_number_of_queries(
    launch, api, member, browser_of, store
):
    client, browser = api(member), browser_of(member)

    def queries():
        browser.get(PAGE), client.get("/api/v1/jobs")
        with CaptureQueriesContext(connection) as captured:
            browser.get(PAGE), client.get("/api/v1/jobs")
        return len(captured)

    launch(name="a")
    few = queries()
    last = launch(name="a", command="false")
    launch(name="b", tags=["vision"])
    client.post("/api/v1/templates/digits/import")

    assert queries() == few
    first, *_, imported = client.get("/api/v1/jobs").json()["results"]
    assert (first["version"], first["last_run"]["id"], imported["last_run"]) == (2, last["id"], None)
    assert names(client, "tag=vision&search=b") == ["b"]
    assert f"/runs/{last['id']}" in browser.get(PAGE).text


def test_viewer_is_offered_no_change(saved, browser_of, viewer):
    job = saved("command: x").job
    pages = [
        PAGE,
        *(f"{job.get_absolute_url()}?tab={tab}" for tab in ("configuration", "source", "versions")),
    ]
    for page in pages:
        text = browser_of(viewer).get(page).text
        assert "untitled" in text
        assert not [link for link in ("/launch", "/publish", "/edit", "/delete", "/new") if link in text]


def test_form_launches_the_chosen_version_under_the_jobs_present_name(saved, launch, api, member, browser_of):
    job = saved("name: old\ncommand: one\nparameters: {epochs: 3}").job
    saved("name: old\ncommand: two")
    api(member).patch(f"/api/v1/jobs/{job.pk}", {"name": "new"})

    browser_of(member).post(f"{job.get_absolute_url()}/launch?version=1")

    run = Run.objects.get()
    assert (run.name, run.version.number, run.spec.command, run.parameters) == (
        "new",
        1,
        "one",
        {"epochs": 3},
    )
    launch(name="old")
    assert names(api(member)) == ["new", "old"]
    assert api(member).patch(f"/api/v1/jobs/{job.pk}", {"name": "old"}).status_code == 409


def test_new_version_brings_an_archived_job_back_and_keeps_its_own_labels(saved, api, member):
    client, job = api(member), saved("name: net\ncommand: x\ntags: [a, b]").job
    client.patch(
        f"/api/v1/jobs/{job.pk}", {"archived": True, "tags": ["a", "b", "own"], "description": "Own"}
    )
    assert (names(client), names(client, "archived=true"), names(client, "name=net")) == (
        [],
        ["net"],
        ["net"],
    )

    saved("name: net\ncommand: x\ntags: [b, c]")

    (listed,) = client.get("/api/v1/jobs").json()["results"]
    assert (listed["tags"], listed["description"]) == (["b", "own", "c"], "Own")


def test_job_is_deleted_only_once_no_run_needs_its_code(launch, api, member):
    client, run = api(member), launch(name="net")
    route = f"/api/v1/jobs/{Run.objects.get().version.job_id}"
    refusal = client.delete(route)
    assert refusal.status_code == 409 and "Archive the job instead" in refusal.text

    Run.objects.update(state="stopped")
    client.delete(f"/api/v1/runs/{run['id']}")
    assert (client.delete(route).status_code, names(client)) == (204, [])

from datetime import timedelta
from unittest.mock import ANY

import pytest
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from runs.lifecycle.external import SILENCE_LIMIT
from runs.lifecycle.reconciler import reconcile_run
from runs.models import Replica, Run
from runs.parameters import record_parameters
from tests.server.routes import ROUTES
from tests.server.test_every_route import ARGUMENTS

ADDRESS = "/api/v1/external-runs"


@pytest.fixture
def client(api, member):
    return api(member)


@pytest.fixture
def created(client):
    response = client.post(ADDRESS, {"name": "laptop", "parameters": {"lr": 0.1}, "tags": ["home"]})
    assert response.status_code == 201, response.text
    return response.json()


@pytest.fixture
def run(created):
    return Run.objects.get(pk=created["id"])


def shown(client, run):
    return client.get(f"/api/v1/runs/{run.pk}").json()


def test_it_runs_at_once_with_one_replica_and_no_version_or_group(created):
    assert (created["state"], created["group"], created["version"]) == ("running", None, None)
    assert (created["parameters"], created["tags"]) == ({"lr": 0.1}, ["home"])
    assert [[each["name"] for each in attempt["replicas"]] for attempt in created["attempts"]] == [
        ["worker-0"]
    ]


def test_its_token_uploads_but_gets_no_assignment_or_code(created):
    agent = Client(headers={"Authorization": f"Bearer {created['token']}"})
    assert agent.post("/agent/v1/uploads", {"files": []}, "application/json").status_code == 200
    assert [agent.get(f"/agent/v1/{what}").status_code for what in ("assignment", "code")] == [409, 409]


@pytest.mark.parametrize(
    ("exit", "state", "failure"),
    [
        ({"exit_code": 0}, "succeeded", None),
        ({"exit_code": 130, "stopped": True}, "stopped", None),
        (
            {"exit_code": 1, "message": "KeyError"},
            "failed",
            {"cause": "command", "message": "KeyError", "diagnosis": ANY},
        ),
    ],
)
def test_an_exit_ends_it(client, run, report, exit, state, failure):
    report(run, points=[("loss", 1, 0.5)], events=[{"kind": "exited", "phase": "command", **exit}])
    reconcile_run(run.pk)
    ended = shown(client, run)
    assert (ended["state"], ended["failure"], ended["attempts"][0]["outcome"]) == (state, failure, state)


def test_stop_ends_it_at_once_and_closes_its_token(client, created):
    assert client.post(f"/api/v1/runs/{created['id']}/stop").json()["state"] == "stopped"
    agent = Client(headers={"Authorization": f"Bearer {created['token']}"})
    assert agent.post("/agent/v1/uploads", {"files": []}, "application/json").status_code == 401


def test_it_is_not_looked_at_again_before_it_could_be_lost(run, report):
    report(run, points=[("loss", 1, 0.5)])
    reconcile_run(run.pk)
    run.refresh_from_db()
    assert (run.state, run.due_at) == ("running", Replica.objects.get().heard_at + SILENCE_LIMIT)


def test_silence_loses_it_but_not_while_the_server_was_away(client, run, monkeypatch):
    long_ago = timezone.now() - SILENCE_LIMIT - timedelta(seconds=1)
    Replica.objects.update(heard_at=long_ago)
    monkeypatch.setattr("runs.lifecycle.external.UP_SINCE", timezone.now())
    reconcile_run(run.pk)
    assert shown(client, run)["state"] == "running"

    monkeypatch.setattr("runs.lifecycle.external.UP_SINCE", long_ago)
    reconcile_run(run.pk)
    failure = shown(client, run)["failure"]
    assert failure["cause"] == "lost"
    assert failure["message"].startswith("Nothing was heard from it for 30m.")


def test_launching_it_again_is_refused(client, run):
    response = client.post(f"/api/v1/runs/{run.pk}/launch-again")
    assert response.status_code == 409
    assert "does not have its code" in response.json()["error"]["message"]


def test_a_repeated_request_gives_the_same_run(client):
    first, second = (client.post(ADDRESS, {"name": "a"}, HTTP_IDEMPOTENCY_KEY="k").json() for _ in range(2))
    assert (first["id"], first["token"]) == (second["id"], second["token"])


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": " "}, "name"),
        ({"name": "x" * 101}, "name"),
        ({"parameters": {"": 1}}, "parameters"),
        ({"parameters": {"a": "\0"}}, "parameters.a"),
        ({"parameters": {"a": list(range(3000))}}, "parameters.a"),
        ({"parameters": dict.fromkeys(range(2001), 1)}, "parameters"),
    ],
)
def test_bad_input_names_its_field(client, body, field):
    response = client.post(ADDRESS, {"name": "a", **body})
    assert [problem["field"] for problem in response.json()["error"]["problems"]] == [field]
    assert not Run.objects.exists()


def test_no_page_or_route_of_a_run_fails_on_it(run, report, member, browser_of):
    report(run, points=[("loss", 1, 0.5)])
    browser, names = browser_of(member), [name for name, needs in ARGUMENTS.items() if needs == ("id",)]
    statuses = {
        name: browser.get(reverse(name, args=[run.pk]), {"key": "loss", "run": run.pk}).status_code
        for name in names
        if "GET" in ROUTES[name]
    }
    assert statuses["run-configuration"] == 200
    refused = {name: status for name, status in statuses.items() if status >= 400}
    absent = {"api-run-checkpoint-archive": 404, "api-run-fetched-code": 404}
    assert refused == {"api-run-code": 409, "api-run-diff": 409, **absent}


def test_configuration_shows_logged_parameters_as_text(run, admitted_run, member, browser_of):
    for each in (run, admitted_run()):
        record_parameters(each, {"optimizer": "<b>adam</b>"}, logged=True)
        for query in ({}, {"live": 1}):
            page = browser_of(member).get(reverse("run-configuration", args=[each.pk]), query).text
            assert "&lt;b&gt;adam" in page
            assert ("<h2>Replicas" in page) != each.is_external

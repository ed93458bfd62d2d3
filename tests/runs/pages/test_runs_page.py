"""The table of a project's runs."""

import json
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.timezone import now

from accounts.models import Project
from runs.models import Run

RUNS = "/p/acme/vision/runs"


@pytest.fixture
def launch(api, member, store, local_group, sandbox_assumed):
    client = api(member)

    def launched(name="digits", project="acme/vision", parameters=None, **fields):
        body = {"template": "digits", "settings": {"name": name}, "parameters": parameters or {}}
        Run.objects.filter(pk=client.post("/api/v1/runs", body | {"project": project}).json()["id"]).update(
            **{"waiting": "", **fields}
        )

    return launched


@pytest.fixture
def browser(browser_of, viewer):
    return browser_of(viewer)


def numbers(response):
    return [int(number) for number in re.findall(r'id="run-(\d+)"', response.text)]


def poll(page):
    headers = json.loads(re.search(r"hx-headers='(\{\"Runyard-Listing.*?)'", page.text)[1])
    return page.client.get(page.wsgi_request.get_full_path(), headers=headers)


def test_empty_page_leads_to_the_store_and_the_cli(browser):
    html = browser.get(RUNS).text
    assert "Pick a template" in html
    assert 'data-copy="runyard launch store:digits"' in html


def test_rows_are_newest_first_and_explain_themselves(browser, launch):
    ended = now()
    times = {"started_at": ended - timedelta(seconds=75), "ended_at": ended}
    launch("<i>one", state="failed", failure_message="worker-0 exited with <3>.", **times)
    launch(parameters={"seed": 7}, waiting="It needs 1 CPU.")
    page = browser.get(RUNS)
    assert numbers(page) == [2, 1]
    for text in ("&lt;i&gt;one", "exited with &lt;3&gt;.", "1m15s", "It needs 1 CPU."):
        assert text in page.text
    assert "<i>" not in page.text


def test_parameters_are_summed_up_until_some_differ(browser, launch):
    launch(parameters={"seed": 7})
    assert ">seed=7  epochs=50" in browser.get(RUNS).text
    launch(parameters={"seed": 8})
    page = browser.get(RUNS).text
    assert 'data-column="parameter:seed"' in page and "epochs" not in page


def test_address_holds_state_search_and_page(browser, launch, monkeypatch):
    launch("alpha", state="failed")
    launch("beta", state="failed")
    launch("alphabet")
    assert numbers(browser.get(RUNS, {"state": "failed"})) == [2, 1]
    assert numbers(browser.get(RUNS, {"state": "failed", "search": "ALPHA"})) == [1]
    assert numbers(browser.get(RUNS, {"search": "#2"})) == [2]
    assert "No stopped runs" in browser.get(RUNS, {"state": "stopped"}).text
    monkeypatch.setattr("runs.pages.runs.PAGE_SIZE", 1)
    assert 'href="?state=failed&amp;page=2"' in browser.get(RUNS, {"state": "failed"}).text
    assert numbers(browser.get(RUNS, {"state": "failed", "page": 2})) == [1]


def test_only_the_projects_own_runs_are_listed(browser, browser_of, outsider, organization, launch):
    Project.objects.create(organization=organization, name="Text", slug="text")
    launch(project="acme/text")
    assert numbers(browser.get(RUNS)) == []
    assert browser_of(outsider).get("/p/acme/text/runs").status_code == 404


def test_poll_sends_changed_cells_and_the_table_only_for_a_new_run(browser, launch):
    launch(state="succeeded")
    launch()
    page = browser.get(RUNS)
    Run.objects.filter(number=2).update(state="failed")
    update = poll(page)
    assert re.findall(r'id="state-(\d)".*?state-(\w+)', update.text) == [("2", "failed")]
    assert numbers(update) == []
    launch()
    assert numbers(poll(page)) == [3, 2, 1]


def test_more_runs_take_no_more_queries(browser, launch):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            browser.get(RUNS)
        return len(captured)

    launch()
    queries()  # the first visit saves the session
    for_one = queries()
    for _ in range(5):
        launch()
    assert queries() == for_one

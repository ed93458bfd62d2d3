"""Comparing runs, through the API and the page."""

import hashlib
import math

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

COMPARE = "/p/acme/vision/compare"


@pytest.fixture
def client(api, viewer):
    return api(viewer)


@pytest.fixture
def compared(client):
    def rows_of(*runs, **query):
        found = client.get("/api/v1/comparison", {"run": [run.pk for run in runs], **query}).json()
        parts = ("parameters", "settings", "metrics")
        return found | {part: {row["name"]: row["values"] for row in found[part]} for part in parts}

    return rows_of


@pytest.fixture
def with_code(admitted_run, api, member):
    def launch(text, **spec):
        sha256 = hashlib.sha256(text.encode()).hexdigest()
        api(member).put(f"/api/v1/uploads/{sha256}", text.encode(), content_type="application/octet-stream")
        return admitted_run([{"path": "train.py", "sha256": sha256, "size": len(text)}], name="net", **spec)

    return launch


def test_only_parameters_that_differ_are_given(tracked, compared):
    one = tracked(parameters={"lr": "1e-3", "amp": True, "same": "x", "seed": 2**53, "own": "", "opt": "a"})
    two = tracked(parameters={"lr": 0.001, "amp": "True", "same": "x", "seed": 2**53 + 1, "opt": "A"})
    found = compared(two, one, two)
    assert [run["id"] for run in found["runs"]] == [two.pk, one.pk]
    assert found["parameters"] == {
        "opt": ["A", "a"],
        "seed": ["9007199254740993", "9007199254740992"],
        "own": [None, ""],
    }


def test_settings_count_their_defaults_and_no_external_run(with_code, tracked, compared):
    one = with_code("a", env={"A": "1", "B": "2"}, description="first")
    two = with_code("a", env={"B": "2"}, max_restarts=2)
    assert compared(one, tracked(), two)["settings"] == {
        "version": ["1", None, "2"],
        "max_restarts": ["0", None, "2"],
        "env.A": ["1", None, None],
    }
    assert compared(one, tracked())["settings"] == {}
    assert "code" in compared(one, with_code("b"))["settings"]


def test_last_values_are_live_and_found_among_many(tracked, log, compared, client):
    one, two = tracked({"val/loss": 1, **{f"layer/{n}": n for n in range(40)}}), tracked({"val/loss": 2})
    log(one, {"val/loss": 0.1 + 0.2})
    log(two, {"val/loss": math.inf, "new": 1})
    found = compared(one, two, key=["layer/39", "absent"])
    assert next(iter(found["metrics"].items())) == ("val/loss", [0.1 + 0.2, "not finite"])
    assert (len(found["metrics"]), found["has_more_metrics"]) == (31, True)
    assert compared(one, two, search="LAYER 38")["metrics"] == {"layer/38": [38, None]}
    keys = client.get("/api/v1/comparison/keys", {"run": [one.pk, two.pk]}).json()["results"]
    assert sorted(keys) == sorted(["val/loss", "new", *(f"layer/{n}" for n in range(40))])


def test_diff_has_the_code_and_the_values_chosen_at_launch(
    with_code, client, browser_of, viewer, api, member
):
    old = with_code("x = 1\n", parameters={"lr": 0.1})
    new = with_code("x = '<b>'\n", parameters={"lr": 0.1})
    diff = client.get(f"/api/v1/runs/{new.pk}/diff", {"run": old.pk}).json()
    assert (diff["spec"], diff["files"][0]["lines"][1:]) == ([], ["-x = 1", "+x = '<b>'"])
    page = browser_of(viewer).get(COMPARE, {"run": [new.pk, old.pk], "tab": "code"})
    assert "+x = &#x27;&lt;b&gt;&#x27;" in page.text

    again = api(member).post("/api/v1/runs", {"job_name": "net", "parameters": {"lr": 0.2}}).json()
    assert again["version"] == new.version.number
    diff = client.get(f"/api/v1/runs/{again['id']}/diff", {"run": new.pk}).json()
    assert (diff["spec"][-2:], diff["files"]) == (["-  lr: 0.1", "+  lr: 0.2"], [])


def test_an_external_run_has_no_code(with_code, tracked, client, browser_of, viewer):
    launched, external = with_code("a"), tracked()
    refusal = client.get(f"/api/v1/runs/{launched.pk}/diff", {"run": external.pk})
    assert refusal.status_code == 409 and "did not launch" in refusal.text
    page = browser_of(viewer).get(COMPARE, {"run": [launched.pk, external.pk], "tab": "code"})
    assert "No code to compare" in page.text


def test_another_tenants_run_is_not_found_among_ones_own(with_code, tracked, other_project, client):
    own, foreign = with_code("a"), tracked({"loss": 1}, project=other_project)
    for route in ("comparison", "comparison/keys"):
        assert client.get(f"/api/v1/{route}", {"run": [own.pk, foreign.pk]}).status_code == 404
    assert client.get(f"/api/v1/runs/{own.pk}/diff", {"run": foreign.pk}).status_code == 404


def test_page_leaves_out_a_foreign_run_as_it_does_a_deleted_one(tracked, other_project, browser_of, viewer):
    own, foreign = tracked({"loss": 1}), tracked({"loss": 1}, project=other_project)
    page = browser_of(viewer).get(COMPARE, {"run": [own.pk, foreign.pk, "gone"]})
    assert page.context["runs"] == [own] and "2 of the chosen runs are left out" in page.text


def test_a_hundred_runs_take_the_queries_of_two_and_more_are_refused(
    tracked, with_code, compared, client, browser_of, viewer
):
    runs = [with_code("a"), tracked({"loss": 1}, {"x": 0}), with_code("b")]
    runs += [tracked(parameters={"x": index}) for index in range(98)]

    def queries(count):
        with CaptureQueriesContext(connection) as captured:
            assert len(compared(*runs[:count])["parameters"]["x"]) == count
        return len(captured)

    queries(2)  # the token's first use is recorded
    assert queries(100) == queries(2)
    too_many = {"run": [run.pk for run in runs]}
    for refusal in (client.get("/api/v1/comparison", too_many), browser_of(viewer).get(COMPARE, too_many)):
        assert refusal.status_code == 400
        assert "Up to 100 runs can be compared, and these are 101." in refusal.text


def test_the_page_without_runs_says_how_to_choose_them(browser_of, viewer):
    assert "No runs are chosen" in browser_of(viewer).get(COMPARE, {"tab": "code"}).text

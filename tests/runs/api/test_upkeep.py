from decimal import Decimal

import pytest

from compute.models import Usage
from runs import tasks
from runs.models import LogChunk, Run


@pytest.fixture
def ended_run(admitted_run, report):
    def launch(**spec):
        run = admitted_run(**spec)
        report(run, lines=["hello"], points=[("loss", 1, 0.5)])
        Run.objects.filter(pk=run.pk).update(state="succeeded")
        return run

    return launch


def listed(client, **filters):
    return [run["name"] for run in client.get("/api/v1/runs", filters).json()["results"]]


def test_run_is_renamed_and_tagged_without_changing_what_it_ran(api, member, ended_run):
    run, client = ended_run(name="first", tags=["old"]), api(member)
    ended_run(name="other", tags=["best, so far!"])
    changes = {"name": "基线", "description": "One.\nTwo.", "tags": ["best", "100%"]}
    seen = client.patch(f"/api/v1/runs/{run.pk}", changes).json()
    assert ({key: seen[key] for key in changes}, seen["spec"]["name"]) == (changes, "first")
    assert [listed(client, tag=tag) for tag in ("best", "old", "%", "100%")] == [["基线"], [], [], ["基线"]]
    assert Usage.objects.values_list("label", "tags").get(owner=run.pk) == ("基线 #1", ["best", "100%"])
    assert listed(client, job=run.version.job_id) == ["基线"]


@pytest.mark.parametrize("change", [{"name": " "}, {"name": "x" * 101}, {"tags": ["a\nb"]}, {"tags": "a"}])
def test_bad_change_is_refused_whole(api, member, ended_run, change):
    run = ended_run(name="kept")
    response = api(member).patch(f"/api/v1/runs/{run.pk}", {"description": "new", **change})
    assert (response.status_code, Run.objects.values_list("name", "description").get()) == (400, ("kept", ""))


def test_archived_run_leaves_the_lists_and_comes_back(api, member, ended_run, browser_of):
    run, client = ended_run(name="shelved"), api(member)
    client.patch(f"/api/v1/runs/{run.pk}", {"archived": True})
    assert (listed(client), listed(client, archived=True)) == ([], ["shelved"])
    pages = [browser_of(member).get(f"/p/acme/vision/runs{query}").text for query in ("", "?archived=1")]
    assert ["shelved" in page for page in pages] == [False, True]
    browser_of(member).post(f"/runs/{run.pk}/edit", {"name": "back", "tags": "a\r\n\r\n b "})
    assert listed(client, tag="b") == ["back"]


def test_live_run_is_neither_archived_nor_deleted(api, member, admitted_run):
    address, client = f"/api/v1/runs/{admitted_run().pk}", api(member)
    assert (client.patch(address, {"archived": True}).status_code, client.delete(address).status_code) == (
        409,
        409,
    )


def test_deleted_run_leaves_its_cost_and_never_its_number(
    api, member, instance_admin, ended_run, admitted_run
):
    run = ended_run()
    Usage.objects.update(price_per_hour=2)
    assert (
        api(instance_admin).delete(f"/api/v1/runs/{run.pk}").status_code == 403
    )  # a member, but not its user
    assert api(member).delete(f"/api/v1/runs/{run.pk}").status_code == 204
    tasks.fold(run.pk), tasks.reconcile(run.pk)
    assert (LogChunk.objects.count(), Usage.objects.get().price_per_hour) == (0, Decimal(2))
    assert admitted_run().number == 2

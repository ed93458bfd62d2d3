"""What the API, and the pages beside it, tell of a wait and a price."""

from datetime import datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from compute.models import ResourceGroup, Usage
from compute.scheduler import Node
from runs.lifecycle.admission import admit_from_queue


def job(cpus, **more):
    return {"job": {"command": "true", "resources": {"cpus": cpus}, "time_limit": "1h", **more}}


@pytest.fixture
def launch(api, local_group, sandbox_assumed, other_project, monkeypatch):
    nodes = [Node("here", 4000, 2**33)]
    monkeypatch.setattr("compute.backends.local.backend.LocalBackend.inventory", lambda *_: nodes)
    local_group.organizations.add(other_project.organization)

    def launch(user, cpus, **more):
        run = api(user).post("/api/v1/runs", job(cpus, **more)).json()["id"]
        admit_from_queue(local_group.pk)
        return run

    return launch


def test_wait_names_only_the_blockers_that_the_reader_can_see(launch, api, browser_of, member, outsider):
    own, hidden = launch(member, 1), launch(outsider, 2, name="classified")
    preview = api(member).post("/api/v1/runs/preview", job(4))
    run = launch(member, 4)
    detail, page = api(member).get(f"/api/v1/runs/{run}"), browser_of(member).get(f"/runs/{run}")
    for waiting in (preview.json()["waiting"], detail.json()["waiting"]):
        assert [owner["run"] for owner in waiting["blocked_by"]] == [own, None]
        assert waiting["position"] == 1
        assert datetime.fromisoformat(waiting["starts_at"]) > timezone.now() + timedelta(minutes=50)
        assert waiting["message"].startswith(f"{waiting['reason']} It is first in the queue, and should")
    assert preview.json()["offer"]["settings"] == {"resources": {"cpus": 1}}
    assert f'href="/runs/{own}"' in page.text and "1 run that you cannot see" in page.text
    for response in (preview, detail, page):
        assert hidden not in response.text and "classified" not in response.text


def test_only_its_user_moves_a_queued_run_to_the_front(launch, api, browser_of, member, admin, local_group):
    running, first, second = (launch(member, 4) for _ in range(3))
    offered = [
        "Move to front" in browser_of(user).get(f"/runs/{run}").text
        for user, run in ((member, first), (member, second), (admin, second))
    ]
    assert offered == [False, True, False]
    assert api(admin).post(f"/api/v1/runs/{second}/front").status_code == 403
    assert api(member).post(f"/api/v1/runs/{running}/front").status_code == 409
    for client, prefix, run in ((api(member), "/api/v1", second), (browser_of(member), "", first)):
        client.post(f"{prefix}/runs/{run}/front")
        admit_from_queue(local_group.pk)
        assert api(member).get(f"/api/v1/runs/{run}").json()["waiting"]["position"] == 1


def test_lists_give_places_without_a_query_for_each_run(launch, api, browser_of, member):
    lists, counts = {"/api/v1/runs": api(member), "/p/acme/vision/runs": browser_of(member)}, []
    for more in (2, 0, 3):
        for _ in range(more):
            launch(member, 4)
        with CaptureQueriesContext(connection) as queries:
            texts = [client.get(address).text for address, client in lists.items()]
        counts.append(len(queries))
    assert counts[1] == counts[2]
    assert all("It is number 4 in the queue, and should start within" in text for text in texts)


def test_prices_and_cost_are_decimal_strings(launch, api, member, local_group):
    ResourceGroup.objects.update(kind="pay_as_you_go")
    local_group.instance_types.create(name="two", milli_cpus=2000, price_per_hour="1.25")
    preview = api(member).post("/api/v1/runs/preview", job(1, nodes=2, time_limit="30m")).json()
    assert (preview["price_per_hour"], preview["price_at_time_limit"]) == ("2.5000", "1.2500")
    assert preview["roles"]["worker"]["resources"] == {"cpus": 2, "instance_type": "two"}
    run, now = launch(member, 1), timezone.now()
    Usage.objects.update(started_at=now - timedelta(hours=2), ended_at=now)
    shown = api(member).get(f"/api/v1/runs/{run}").json()
    assert (shown["price_per_hour"], shown["cost"], shown["currency"]) == ("1.2500", "2.5000", "USD")

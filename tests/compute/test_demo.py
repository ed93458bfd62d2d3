import io

import pytest
from django.core.management import CommandError, call_command
from prometheus_client import generate_latest

from compute.models import Allocation, Cluster, QueueEntry, ResourceGroup, SimulatedNode
from runs.lifecycle.admission import admit_from_queue
from runs.models import Run
from runs.tasks import sweep
from runyard_server.metrics import Installation

GROUP = "simulated-training"
CLASSES = ("full", "fragmented", "shared_free", "used", "unavailable")


def demo(*arguments):
    call_command("demo", *arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def rows():
    models = (Cluster, ResourceGroup, SimulatedNode, Allocation, QueueEntry)
    return [list(model.objects.order_by("pk").values()) for model in models]


@pytest.fixture
def fleet(organization, store):
    demo()


@pytest.mark.usefixtures("fleet")
def test_fleet_has_every_class_and_is_marked_everywhere(api, browser_of, instance_admin):
    client, browser, counts = api(instance_admin), browser_of(instance_admin), []
    for group in client.get("/api/v1/groups").json()["results"]:
        name = group["name"]
        gpus, nodes, holders, queue = (
            client.get(f"/api/v1/groups/{name}/{route}").json()
            for route in ("gpus", "nodes", "holders", "queue")
        )
        assert group["simulated"] and gpus["simulated"] and nodes["simulated"]
        owners = [each["owner"] for each in holders["results"] + queue["results"]]
        assert {owner["kind"] for owner in owners} - {"foreign"} == {"simulated"}
        assert not any(owner["run"] or owner["created_by"] for owner in owners)
        counts += gpus["results"]
        for page in (f"compute/{name}", f"compute/{name}/details", f"settings/compute/groups/{name}"):
            assert ">Simulated<" in browser.get(f"/p/acme/vision/{page}").text
    for page in ("", "/clusters", "/clusters/simulated"):
        assert "Simulated" in browser.get(f"/p/acme/vision/settings/compute{page}").text
    assert len(client.get("/api/v1/clusters/simulated").json()["nodes"]) == SimulatedNode.objects.count()
    assert all(sum(count[name] for name in CLASSES) == count["total"] for count in counts)
    assert all(any(count[name] for count in counts) for name in CLASSES)


@pytest.mark.usefixtures("fleet", "local_group", "sandbox_assumed")
def test_nothing_is_launched_on_it_by_name_or_by_default(api, browser_of, member):
    job = {"command": "true"}
    for body in ({"job": job, "group": GROUP}, {"job": {"roles": {"a": {**job, "group": GROUP}}, **job}}):
        refusal = api(member).post("/api/v1/runs", body)
        assert (refusal.status_code, "launched on the simulated fleet" in refusal.text) == (400, True)
    only_it_has = api(member).post(
        "/api/v1/runs", {"job": {**job, "resources": {"gpu_type": "H100", "gpus": 1}}}
    )
    assert (only_it_has.status_code, Run.objects.count()) == (400, 0)
    assert api(member).post("/api/v1/runs", {"job": job}).json()["group"] == "local"
    assert "simulated" not in browser_of(member).get("/p/acme/vision/store/digits/launch").text


@pytest.mark.usefixtures("fleet", "local_group")
def test_sweep_scheduler_and_prometheus_leave_it_alone(monkeypatch):
    nudged = []
    monkeypatch.setattr("runs.tasks.nudge", lambda *task: nudged.append(task))
    sweep()
    assert [each for each in nudged if each[0] not in ("keep_up_logs", "expire_deliveries")] == [
        ("tidy", Cluster.objects.get(name="local").pk)
    ]
    before = rows()
    admit_from_queue(ResourceGroup.objects.get(name=GROUP).pk)
    assert rows() == before

    monkeypatch.setattr("runyard_server.metrics.connection", io.StringIO())  # a scrape closes its own
    scrape = generate_latest(Installation()).decode()
    assert 'group="local"' in scrape and "simulated" not in scrape


@pytest.mark.usefixtures("fleet")
def test_admins_cannot_change_it_but_by_the_command(api, instance_admin):
    client, before = api(instance_admin), rows()
    for refusal in (
        client.post("/api/v1/groups", {"name": "real-looking", "cluster": "simulated"}),
        client.patch(f"/api/v1/groups/{GROUP}", {"node_selector": {"a": "b"}}),
        client.delete(f"/api/v1/groups/{GROUP}"),
        client.patch("/api/v1/clusters/simulated", {"in_cluster": True}),
        client.delete("/api/v1/clusters/simulated"),
    ):
        assert (refusal.status_code, "demo --remove" in refusal.text) == (409, True)
    assert rows() == before


@pytest.mark.usefixtures("store")
def test_adding_twice_makes_one_and_removing_leaves_what_was_there(admitted_run):
    admitted_run()
    before = rows()
    demo()
    once = list(map(len, rows()))
    demo()
    assert list(map(len, rows())) == once
    assert demo("--remove") == "Removed the simulated fleet.\n"
    assert rows() == before
    assert demo("--remove") == "There is no simulated fleet.\n"


@pytest.mark.usefixtures("store")
def test_real_group_of_the_same_name_is_kept(local_group):
    local_group.cluster.groups.create(name="simulated-cpu")
    before = rows()
    with pytest.raises(CommandError, match="named simulated-cpu already"):
        demo()
    assert rows() == before

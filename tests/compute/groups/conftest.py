from types import SimpleNamespace

import pytest

from compute.models import Cluster
from compute.scheduler import Card, Node
from runs.lifecycle.admission import admit_from_queue
from runs.models import Run


@pytest.fixture
def operator(api, instance_admin):
    return api(instance_admin)


@pytest.fixture
def console(browser_of, instance_admin):
    return browser_of(instance_admin)


@pytest.fixture
def launch(api, member):
    """Schedules at once, and gives the run."""

    def launched(group, *, nodes=1, preemptible=False, **resources):
        job = {"command": "true", "nodes": nodes, "preemptible": preemptible, "resources": resources}
        response = api(member).post("/api/v1/runs", {"job": job, "group": group})
        assert response.status_code == 201, response.text
        run = Run.objects.get(pk=response.json()["id"])
        admit_from_queue(run.group_id)
        run.refresh_from_db()
        return run

    return launched


@pytest.fixture
def lab(monkeypatch, operator):
    """A cluster of three nodes with 4 A100s each, and no group yet."""
    Cluster.objects.create(name="lab", kind="kubernetes")
    lab = SimpleNamespace(labels={"a": {"pool": "x", "disk": "ssd"}, "b": {"pool": "x"}, "c": {"pool": "y"}})
    cards = tuple(Card(index, "A100") for index in range(4))

    def inventory(selector):
        matching = (name for name, labels in lab.labels.items() if selector.items() <= labels.items())
        return [Node(name, 16_000, 64 * 2**30, cards, **lab.fields.get(name, {})) for name in matching]

    def group(name, selector, **fields):
        body = {"name": name, "cluster": "lab", "node_selector": selector, **fields}
        response = operator.post("/api/v1/groups", body)
        assert response.status_code == 201, response.text

    def nodes_in(name):
        return [node["name"] for node in operator.get(f"/api/v1/groups/{name}/nodes").json()["results"]]

    lab.inventory, lab.group, lab.nodes_in, lab.fields = inventory, group, nodes_in, {}
    lab.node_labels = lambda: lab.labels
    lab.objection = lab.restriction = lambda *_: None
    lab.free_port = lambda taken, count=1: 29500
    monkeypatch.setattr("compute.backends._connected", lambda *_: lab)
    return lab

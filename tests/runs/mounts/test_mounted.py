"""Real replicas with their mounts."""

import json
import uuid

import pytest

from tests.support.cluster import image
from tests.support.data import upload_dataset

SPOIL = """
for attack in 'echo x > /data/cat' 'touch /data/new' 'chmod 777 /data/cat' 'rm /data/cat' 'touch /ro/new' \\
              'ln /data/cat /tmp/link' 'touch /opt/runyard/staging/status' 'ls /opt/runyard/cache'; do
  sh -c "$attack" > /dev/null 2>&1 && echo "could $attack"
done
echo "read $(cat /data/cat $RUNYARD_MOUNT_DATA/deep/dog /ro/there) $(wc -c < /data/large) $(/data/run.sh)"
echo written > /rw/result
"""
FILES = {"cat": "meow", "deep/dog": "woof", "large": "x" * 2_000_000, "run.sh": "#!/bin/sh\necho ran"}


def registered(server, source, cluster, kind="host"):
    name = f"nas-{uuid.uuid4().hex[:8]}"
    server.post("/registered-storage", name=name, cluster=cluster, kind=kind, source=str(source))
    return server.call("PUT", f"/registered-storage/{name}/grants/{server.project}", json={"writable": True})


def check_mounts(server, storage, folder):
    name = f"pets-{uuid.uuid4().hex[:8]}"
    (folder / "there").write_text("!")
    upload_dataset(server, name, FILES | {"name": name})
    mounts = [
        {"dataset": name, "path": "/data"},
        {"storage": storage["name"], "path": "/ro", "read_only": True},
        {"storage": storage["name"], "path": "/rw"},
    ]
    log = server.succeed(SPOIL, mounts=mounts)
    assert log[0].startswith(f"Staging dataset {name}@1: 5 files to fetch")
    assert [line for line in log if not line.startswith("Stag")] == ["read meowwoof! 2000000 ran"]
    assert (folder / "result").read_text() == "written\n"
    return name


def check_cache(server, name):
    upload_dataset(server, name, FILES | {"name": name, "cat": "purr"})
    mounts = [{"dataset": f"{name}@1", "path": "/old"}, {"dataset": name, "path": "/new"}]
    log = server.succeed("cat /old/cat /new/cat; echo", mounts=mounts)
    assert log[:2] == [
        f"This node already has dataset {name}@1.",
        f"Staging dataset {name}@2: 1 file to fetch, 4 B.",
    ]
    assert log[-1] == "meowpurr"


@pytest.mark.services
def test_local_run_reads_its_dataset_and_cannot_change_it(server, tmp_path):
    check_cache(server, check_mounts(server, registered(server, tmp_path, "local"), tmp_path))


@pytest.fixture
def one_node(cluster_server):
    cluster_server.call("PATCH", "/clusters/test/nodes/node-2", json={"drained": True})
    yield cluster_server
    cluster_server.call("PATCH", "/clusters/test/nodes/node-2", json={"drained": False})
    cluster_server.call("PATCH", "/clusters/test/cache", json={"storage_class": ""})


@pytest.mark.stack
def test_pod_reads_its_dataset_and_cannot_change_it(one_node, cluster, static_volumes, tmp_path):
    static_volumes.add()
    one_node.call("PATCH", "/clusters/test/cache", json={"storage_class": static_volumes.storage_class})
    (folder := tmp_path / "nas").mkdir()
    storage = registered(one_node, folder, "test")
    cluster.kubectl("apply", "--validate=false", "-f", "-", text=storage["setup"]["manifest"])
    try:
        check_cache(one_node, check_mounts(one_node, storage, folder))
    finally:
        items = json.loads(storage["setup"]["manifest"])["items"]
        own = {
            "apiVersion": "v1",
            "kind": "List",
            "items": [each for each in items if each["kind"] != "Namespace"],
        }
        cluster.kubectl("delete", "--wait=false", "-f", "-", text=json.dumps(own))


@pytest.mark.stack
@pytest.mark.full
def test_pods_of_any_user_stage_for_themselves_where_nodes_keep_nothing(cluster_server):
    upload_dataset(cluster_server, "each", {"cat": "meow"})
    command, mounts = (
        "cat /data/cat; echo; ! touch /data/new 2> /dev/null",
        [{"dataset": "each", "path": "/data"}],
    )
    log = cluster_server.succeed(command, mounts=mounts, nodes=2, image=image("nobody"))
    assert sum("1 file to fetch" in line for line in log) == sum(line.endswith("meow") for line in log) == 2


@pytest.mark.stack
@pytest.mark.full
def test_missing_and_unbound_claims_fail_the_run_plainly(one_node, static_volumes):
    storage = registered(one_node, "absent", "test", "pvc")
    upload_dataset(one_node, "unbound", {"cat": "meow"})
    one_node.call("PATCH", "/clusters/test/cache", json={"storage_class": static_volumes.storage_class})
    missing = one_node.launch("true", mounts=[{"storage": storage["name"], "path": "/a"}])
    unbound = one_node.launch("true", mounts=[{"dataset": "unbound", "path": "/a"}])
    assert (
        "mounts the claim absent, which the namespace"
        in one_node.wait(missing, "failed")["failure"]["message"]
    )
    assert "is bound to no volume" in one_node.wait(unbound, "failed")["failure"]["message"]

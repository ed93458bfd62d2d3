"""The real commands, a real server and real runs."""

import os
import signal

import pytest

from tests.support.cluster import image
from tests.support.server import eventually

MOUNT = {"path": "/scratch"}
# Each replica adds a file, and then waits for one that is uploaded while it runs.
WRITE_AND_WAIT = """
cd /scratch; cat in/greeting > in/from-$RUNYARD_NODE_RANK; echo changed > in/mine
[ $RUNYARD_NODE_RANK = 1 ] || ln -s /etc/passwd link
echo written; until [ -e go ]; do sleep 0.1; done
"""


def texts_in(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def write_in_a_run_and_download(cli, server, name, **spec):
    """Returns what the workspace then holds."""
    uploaded = {"in/greeting": b"hello", "in/mine": b"old", ".big": os.urandom(9 * 2**20)}
    cli.write({f"up/{path}": content for path, content in uploaded.items()})
    cli("workspace", "create", name)
    assert "Uploaded 3 files" in cli("workspace", "upload", name, "up").stdout
    run = server.launch(WRITE_AND_WAIT, nodes=2, mounts=[{"workspace": name, **MOUNT}], **spec)
    server.wait(run, "running")
    eventually(lambda: sum(line.endswith("written") for line in server.log(run)) == 2)
    assert "Left out link" in cli("workspace", "download", name, "down").stderr
    expected = uploaded | {"in/from-0": b"hello", "in/from-1": b"hello", "in/mine": b"changed\n"}
    assert texts_in(cli.folder / "down") == expected
    assert "in use" in cli.refusal("workspace", "delete", name, "--yes")
    cli.write({"down/go": ""})
    assert "Uploaded 1 file, 0 B" in cli("workspace", "upload", name, "down").stdout
    server.wait(run, "succeeded")
    return expected | {"go": b""}


@pytest.mark.services
def test_a_workspace_on_this_machine(cli, server):
    write_in_a_run_and_download(cli, server, "Scratch-1")
    read_only = [{"workspace": "Scratch-1", "read_only": True, **MOUNT}]
    assert server.succeed("touch /scratch/x 2> /dev/null || cat /scratch/in/mine", mounts=read_only) == [
        "changed"
    ]
    assert "link -> /etc/passwd" in cli("workspace", "ls", "Scratch-1").stdout

    watch = cli.start("workspace", "sync", "Scratch-1", "down", "--watch")
    assert "in step" in watch.stdout.readline()
    cli("workspace", "rm", "Scratch-1", "go")
    eventually(lambda: not (cli.folder / "down" / "go").exists())
    watch.send_signal(signal.SIGINT)
    assert watch.wait() == 130

    [listed] = [each for each in cli.json("workspace", "list")["results"] if each["name"] == "Scratch-1"]
    eventually(lambda: server.get(f"/workspaces/{listed['id']}")["file_count"] == 5)
    cli("workspace", "delete", "Scratch-1", answer="y\n")
    assert "runyard workspace create Scratch-1" in cli.refusal("workspace", "ls", "Scratch-1")


@pytest.fixture
def storage(cluster_server, static_volumes):
    cluster_server.call("PATCH", "/clusters/test", json={"storage_class": static_volumes.storage_class})
    yield static_volumes
    cluster_server.call("PATCH", "/clusters/test", json={"storage_class": ""})


@pytest.mark.stack
def test_a_workspace_moves_to_kubernetes_and_back(stranger, cluster_server, cluster, storage):
    server, [volume] = cluster_server, storage.add()
    cli = stranger.use(server.url, server.token, server.project)
    expected = write_in_a_run_and_download(cli, server, "travelling", image=image("nobody"))
    assert (volume / "files" / "in" / "from-1").stat().st_uid != 0
    claims = cluster.find("pvc", "runyard.io/claim")
    [claim] = [
        each["metadata"]["name"]
        for each in claims
        if each["spec"].get("storageClassName") == storage.storage_class
    ]

    # A keeper that has gone is replaced when next needed.
    [keeper] = cluster.find("pods", f"runyard.io/claim={claim}")
    cluster.kubectl("delete", "pod", "-n", keeper["metadata"]["namespace"], keeper["metadata"]["name"])
    mounts = [{"workspace": "travelling", **MOUNT}]
    assert server.succeed("readlink /scratch/link", mounts=mounts, group="local") == ["/etc/passwd"]
    cli("workspace", "download", "travelling", "after")
    assert texts_in(cli.folder / "after") == expected
    eventually(lambda: not cluster.find("pods,pvc", f"runyard.io/claim={claim}"))


@pytest.mark.stack
@pytest.mark.full
def test_a_kubernetes_claim_that_does_not_bind_fails_the_run_with_the_cure(cluster_server, storage):
    server = cluster_server
    address = f"/workspaces/{server.post('/workspaces', name='unbound')['id']}/content?path=kept"
    server.call("PUT", address, content=b"kept")
    mounts = [{"workspace": "unbound", **MOUNT}]
    message = server.wait(server.launch("true", mounts=mounts), "failed")["failure"]["message"]
    assert f"not bound on the cluster test in the storage class {storage.storage_class}" in message
    assert "must name a storage class that gives ReadWriteMany" in message
    storage.add()
    assert server.succeed("cat /scratch/kept; echo", mounts=mounts) == ["kept"]
    server.call("DELETE", address.partition("/content")[0])

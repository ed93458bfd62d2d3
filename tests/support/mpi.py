from pathlib import Path

import pytest

from tests.support.stacks import STACKS, on_path

TRAIN = {"train.py": Path(__file__).with_name("mpi_train.py").read_text()}


def with_mpi():
    """What to put before a job's command. The library finds its own only from where it really lies."""
    return f"{on_path('mpi')}export MPI4PY_LIBMPI={STACKS}/mpi/openmpi/lib/libmpi.so.40; "


def assert_trained(server, run):
    """One model, by two ranks, each of which reported on its own worker."""
    server.wait(run, "succeeded", timeout=400)
    outputs = server.outputs(run)
    reports = [outputs[f"worker-{rank}/output/report"].decode().split(": ") for rank in (0, 1)]
    first = 1 if "launcher" in server.run(run)["spec"].get("roles", ()) else 0
    assert [place for place, _ in reports] == [f"rank {n} of 2 on node {first + n}" for n in (0, 1)]
    assert reports[0][1] == reports[1][1]
    losses = [server.series(run, f"loss/{rank}")["value"] for rank in (0, 1)]
    assert all(loss[-1] < loss[0] / 100 for loss in losses) and losses[0] != losses[1]


@pytest.fixture
def workspace(cluster_server, static_volumes):
    """`workspace(name, files)` makes one on the cluster, and returns what reads a file of it."""
    static_volumes.add()
    cluster_server.call("PATCH", "/clusters/test", json={"storage_class": static_volumes.storage_class})

    def make(name, files):
        content = f"/workspaces/{cluster_server.post('/workspaces', name=name)['id']}/content"
        for path, text in files.items():
            cluster_server.call("PUT", content, params={"path": path}, content=text)
        return lambda path: cluster_server.http.get(content, params={"path": path}).text

    yield make
    cluster_server.call("PATCH", "/clusters/test", json={"storage_class": ""})

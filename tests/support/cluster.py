"""A real cluster, named by RUNYARD_TEST_KUBECONFIG and never by the user's current context."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.server import Server
from tests.support.services import HOST

DEPLOY = Path(__file__).parents[2] / "deploy"
IMAGES = os.environ.get("RUNYARD_TEST_IMAGES", "localhost/{}:test")


def image(name):
    """tests/cluster/test-cluster says what each holds."""
    return IMAGES.format(name)


class Cluster:
    """Acts as the cluster's admin. `kubeconfig` is that of the least account, which Runyard gets."""

    def __init__(self):
        path = os.environ.get("RUNYARD_TEST_KUBECONFIG")
        assert path, "These tests need a cluster: see docs/development.md."
        self.env = {**os.environ, "KUBECONFIG": path}
        self.kubectl("apply", "-f", DEPLOY / "rbac.yaml")
        self.kubeconfig = self._run(DEPLOY / "kubeconfig.sh")

    def _run(self, *command, text=None):
        result = subprocess.run(command, env=self.env, input=text, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def kubectl(self, *arguments, text=None):
        return self._run("kubectl", *arguments, text=text)

    def create(self, manifest):
        self.kubectl("create", "--validate=false", "-f", "-", text=json.dumps(manifest))

    def find(self, kinds, selector):
        return json.loads(self.kubectl("get", kinds, "-A", "-l", selector, "-o", "json"))["items"]

    def objects_of(self, run, kinds="pods,services,secrets", attempt=1):
        return self.find(kinds, f"runyard.io/workload=run-{run}-{attempt}")

    def register(self, api, kubeconfig=None):
        """As the cluster and group "test", with the built-in environments on the test images."""
        api.post("/clusters", name="test", kubeconfig=kubeconfig or self.kubeconfig)
        api.post("/groups", name="test", cluster="test", node_selector={})
        for name in ("python", "pytorch"):
            api.call("PUT", f"/environments/{name}", json={"image": image(name)})
        api.group = "test"


@pytest.fixture(scope="session")
def cluster():
    return Cluster()


@pytest.fixture(scope="session")
def _shared_cluster_server(cluster, tmp_path_factory, environment_cache):
    home, env = tmp_path_factory.mktemp("cluster-server") / "home", {"RUNYARD_POD_PATIENCE_SECONDS": "8"}
    env["RUNYARD_PORTS_URL"] = "http://*.ports.test"  # tests lead these names to the server themselves
    with Server(home, cache=environment_cache, env=env, migrated=True).start("--host", HOST) as server:
        cluster.register(server)
        yield server


@pytest.fixture
def cluster_server(_shared_cluster_server):
    """A running server whose launches go to the cluster."""
    yield _shared_cluster_server
    _shared_cluster_server.stop_everything()


@pytest.fixture(
    params=["server", pytest.param("cluster_server", marks=pytest.mark.stack)], ids=["local", "kubernetes"]
)
def either_server(request):
    return request.getfixturevalue(request.param)

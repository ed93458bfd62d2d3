"""Kubernetes' own reasons, provoked for real, reach the run in plain words and outlast its pods."""

import base64
import json
from datetime import UTC, datetime

import pytest

from tests.support.cluster import image
from tests.support.relay import Relay
from tests.support.server import Server, eventually
from tests.support.services import HOST

pytestmark = pytest.mark.stack

# On each node's own loopback, where containerd takes plain HTTP.
REGISTRY = """
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Registry(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if "/slow/" in self.path:
            time.sleep(25)
        known = self.headers.get("Authorization") == "Basic %s"
        self.send_response(404 if known or "/private/" not in self.path else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="registry"')
        self.end_headers()
    do_GET = do_HEAD

server = ThreadingHTTPServer(("127.0.0.1", 5055), Registry)
print("listening", flush=True)
server.serve_forever()
""" % base64.b64encode("robot:pä:ss".encode()).decode()  # noqa: UP031


@pytest.fixture
def server(cluster_server):
    return cluster_server


@pytest.fixture(scope="module")
def registry(cluster):
    """It has no image, and asks for a login before it says so of private/."""
    container = {"name": "registry", "image": image("python"), "command": ["python", "-c", REGISTRY]}
    nodes = ("node-1", "node-2")
    for node in nodes:
        spec = {
            "nodeName": node,
            "hostNetwork": True,
            "terminationGracePeriodSeconds": 0,
            "containers": [container],
        }
        metadata = {"name": f"registry-{node}", "labels": {"app": "registry"}}
        cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    cluster.kubectl("wait", "pods", "-l", "app=registry", "--for=condition=Ready", "--timeout=120s")
    eventually(lambda: cluster.kubectl("logs", "-l", "app=registry").count("listening") == len(nodes))
    yield "localhost:5055"
    cluster.kubectl("delete", "pods", "-l", "app=registry")


@pytest.fixture
def spare_node(server, cluster, request):
    """A node that exists only in the API, alone in a group, so that a test can do anything to it."""
    name = f"spare-{abs(hash(request.node.name))}"
    size = {"cpu": "4", "memory": "4Gi", "pods": "10"}
    metadata = {"name": name, "labels": {"spare": name}}
    cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"capacity": size}})
    set_ready(cluster, name, "True")
    server.post("/groups", name=name, cluster="test", node_selector={"spare": name})
    eventually(
        lambda: [node["available"] for node in server.get(f"/groups/{name}/nodes")["results"]] == [True]
    )
    yield name
    cluster.kubectl("delete", "node", name, "--ignore-not-found")


def set_ready(cluster, node, status):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    ready = {"type": "Ready", "status": status, "lastHeartbeatTime": now, "lastTransitionTime": now}
    patch = json.dumps({"status": {"conditions": [ready]}})
    cluster.kubectl("patch", "node", node, "--subresource=status", "--type=merge", "-p", patch)


def assert_fails(server, cluster, run, cause, words):
    failure = server.wait(run, "failed")["failure"]
    assert (failure["cause"], words in failure["message"]) == (cause, True), failure
    assert server.events(run)[-1]["message"] == failure["message"]
    assert cluster.objects_of(run) == []


def wait_for_reason(server, run, words):
    def explained():
        found = server.run(run)
        assert found["state"] == "starting" or found["attempt"] == 0, found
        return words in (found["waiting"] or {}).get("message", "")

    eventually(explained)


def running_pod(server, cluster, rank=0, **spec):
    run = server.launch("echo up; sleep 600", **spec)
    eventually(lambda: len(server.log(run)) == spec.get("nodes", 1))
    return run, cluster.objects_of(run, "pods")[rank]["metadata"]


def test_image_that_the_registry_lacks(server, cluster, registry):
    run = server.launch("true", image=f"{registry}/absent:1")
    assert_fails(
        server, cluster, run, "image_pull", "absent:1 could not be pulled: the registry does not have it"
    )


def test_image_with_an_invalid_name(server, cluster):
    assert_fails(
        server, cluster, server.launch("true", image="localhost/UPPER"), "image_pull", "name is not valid"
    )


def test_registry_that_is_down_is_tried_for_a_while(server, cluster):
    run = server.launch("true", image="localhost:5056/any:1")
    wait_for_reason(server, run, "could not be pulled (connection refused)")
    assert_fails(server, cluster, run, "image_pull", "connection refused")


def test_private_registry_gets_the_projects_login(server, cluster, registry):
    private = f"{registry}/private/model:1"
    assert_fails(server, cluster, server.launch("true", image=private), "image_pull", "needs a login")
    server.post("/registries", registry=registry, username="robot", password="pä:ss")
    assert_fails(server, cluster, server.launch("true", image=private), "image_pull", "does not have it")


def test_slow_pull_stays_starting_and_says_so(server, cluster, registry):
    run = server.launch("true", image=f"{registry}/slow/model:1")
    wait_for_reason(server, run, "is being pulled")
    # It outlasts the server's patience, and ends only with the registry's answer.
    assert_fails(server, cluster, run, "image_pull", "does not have it")


def test_image_without_python(server, cluster):
    assert_fails(server, cluster, server.launch("true", image=image("pause")), "no_python", "has no Python")


@pytest.mark.parametrize("then", ["", "; sleep 1"], ids=["the command fails", "the command goes on"])
def test_out_of_memory(server, cluster, then):
    run = server.launch(f"python -c 'b\"x\" * 2**30'{then}", resources={"memory": "128Mi"})
    assert_fails(server, cluster, run, "out_of_memory", "needed more than its 128 MiB of memory")


def test_eviction_names_the_replica(server, cluster):
    run, pod = running_pod(server, cluster, rank=1, nodes=2)
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["name"]}}
    path = f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}/eviction"
    cluster.kubectl("create", "--raw", path, "-f", "-", text=json.dumps(eviction))
    assert_fails(server, cluster, run, "evicted", "worker-1 failed with exit code 143: its pod was evicted")


@pytest.mark.parametrize("how", [[], ["--force", "--grace-period=0"]], ids=["gracefully", "by force"])
def test_deleted_pod(server, cluster, how):
    run, pod = running_pod(server, cluster)
    cluster.kubectl("delete", "pod", pod["name"], "-n", pod["namespace"], *how)
    assert_fails(server, cluster, run, "interrupted", "its pod was deleted")


def test_unschedulable(server, cluster, request):
    # Something that Runyard cannot see keeps its pods off the node: here, a rule of the namespace.
    server.succeed("true")
    namespace = f"runyard-org-{server.get('/organizations')['results'][0]['id']}"
    limits = {"limits": [{"type": "Container", "defaultRequest": {"ephemeral-storage": "1Ei"}}]}
    metadata = {"name": "huge-disk", "namespace": namespace}
    cluster.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": limits})
    request.addfinalizer(lambda: cluster.kubectl("delete", "limitrange/huge-disk", "-n", namespace))
    run = server.launch("true")
    wait_for_reason(server, run, "Kubernetes cannot place it")
    assert_fails(server, cluster, run, "unschedulable", "Insufficient ephemeral-storage")


def test_refusal_by_the_cluster_is_quoted(server, cluster, request):
    server.succeed("true")
    namespace = f"runyard-org-{server.get('/organizations')['results'][0]['id']}"
    cluster.kubectl("create", "quota", "no-pods", "--hard=pods=0", "-n", namespace)
    request.addfinalizer(lambda: cluster.kubectl("delete", "quota/no-pods", "-n", namespace))
    cluster.kubectl("wait", "quota/no-pods", "-n", namespace, "--for=jsonpath={.status.hard.pods}=0")
    assert_fails(server, cluster, server.launch("true"), "start", "exceeded quota: no-pods")


@pytest.mark.parametrize("fate", ["stopped answering", "left the cluster"])
def test_node_lost(server, cluster, spare_node, fate):
    run = server.launch("true", group=spare_node)
    eventually(lambda: [pod for pod in cluster.objects_of(run, "pods") if "nodeName" in pod["spec"]])
    if fate == "left the cluster":
        cluster.kubectl("delete", "node", spare_node)
    else:
        set_ready(cluster, spare_node, "Unknown")
        wait_for_reason(server, run, fate)
    assert_fails(server, cluster, run, "node_lost", f"its node {spare_node} has {fate}")


@pytest.mark.parametrize(
    "silently", [False, pytest.param(True, marks=pytest.mark.full)], ids=["refused", "silent"]
)
def test_outage_of_the_api_deletes_and_restarts_nothing(cluster, tmp_path, environment_cache, silently):
    env = {"RUNYARD_POD_PATIENCE_SECONDS": "2"}
    with (
        Relay(cluster.kubeconfig) as relay,
        Server(tmp_path / "home", cache=environment_cache, env=env, migrated=True).start(
            "--host", HOST
        ) as server,
    ):
        cluster.register(server, relay.kubeconfig)
        steady = server.launch("while sleep 0.1; do echo alive; done", max_restarts=3)
        server.wait_for_line(steady, "alive")
        before = [each["metadata"]["uid"] for each in cluster.objects_of(steady)]

        relay.cut(silently=silently)
        try:
            eventually(
                lambda: "cannot be reached" in (server.run(steady)["waiting"] or {}).get("message", "")
            )
            queued, lines = server.launch("true"), len(server.log(steady))
            eventually(lambda: len(server.log(steady)) > lines + 40)  # twice the server's patience
            assert "cannot be reached" in server.run(queued)["waiting"]["message"]
        finally:
            relay.mend()

        server.wait(queued, "succeeded")
        eventually(lambda: server.run(steady)["waiting"] is None)
        assert (server.run(steady)["state"], server.run(steady)["attempt"]) == ("running", 1)
        assert [each["metadata"]["uid"] for each in cluster.objects_of(steady)] == before

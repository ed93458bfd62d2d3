"""What a replica's pod is given and denied, on a real cluster and with the least account."""

import json
import subprocess

import pytest

from tests.support.cluster import image
from tests.support.server import eventually

pytestmark = pytest.mark.stack

SURVEY = """
import json, os
status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
shm = os.statvfs("/dev/shm")
print(json.dumps({
    "token": os.path.exists("/var/run/secrets/kubernetes.io"),
    "shm_mib": shm.f_blocks * shm.f_frsize // 2**20,
    "cards": os.environ.get("NVIDIA_VISIBLE_DEVICES"),
    "status": [status[name] for name in ("NoNewPrivs", "Seccomp", "CapBnd")],
    "folder": os.getcwd(),
}))
"""


@pytest.fixture
def server(cluster_server):
    return cluster_server


def gpus(server):
    (model,) = server.get("/groups/test/gpus")["results"]
    return [model[name] for name in ("total", "full", "fragmented", "used", "unavailable")]


def test_pod_has_no_token_no_privilege_no_card_and_room_to_share_memory(server):
    (line,) = server.succeed("python survey.py", files={"survey.py": SURVEY}, resources={"memory": "512Mi"})
    status = ["1", "2", "00000000000000eb"]  # the six capabilities in the manifest
    assert json.loads(line) == {
        "token": False,
        "shm_mib": 512,
        "cards": "void",
        "status": status,
        "folder": "/opt/ml/code",
    }


def test_image_whose_user_is_not_root_can_run_and_leave_files(server):
    run = server.launch(
        "id -u > ~/user && cp ~/user $RUNYARD_MODEL_DIR", image=image("nobody"), files={"a/b.txt": "code"}
    )
    server.wait(run, "succeeded")
    assert server.outputs(run) == {"model/user": b"65534\n"}


def test_any_names_give_valid_objects_in_the_organizations_namespace_and_none_is_left(server, cluster):
    run = server.launch("sleep 600", name="学習 / Run_#1 🚀 " + "x" * 80, roles={"r" * 63: {"replicas": 2}})
    server.wait(run, "running")
    objects = cluster.objects_of(run)
    assert sorted(each["kind"] for each in objects) == ["Pod", "Pod", "Secret", "Service"]
    (namespace,) = {each["metadata"]["namespace"] for each in objects}
    assert namespace == f"runyard-org-{server.get('/organizations')['results'][0]['id']}"
    policy = json.loads(cluster.kubectl("get", "networkpolicy/runyard", "-n", namespace, "-o", "json"))[
        "spec"
    ]
    assert policy["ingress"] == [{"from": [{"podSelector": {}}]}]
    server.stop(run)
    server.wait(run, "stopped")
    assert cluster.objects_of(run) == []


def test_cards_are_requested_and_counted_with_those_of_other_pods(server, cluster, request):
    assert gpus(server) == [8, 8, 0, 0, 0]
    run = server.launch(
        "echo cards: ${NVIDIA_VISIBLE_DEVICES-not hidden}; sleep 600",
        resources={"gpus": 3, "gpu_type": "H100"},
    )
    server.wait_for_line(run, "cards: not hidden")
    (pod,) = cluster.objects_of(run, "pods")
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "3"}
    assert pod["spec"]["nodeName"] == server.run(run)["attempts"][0]["replicas"][0]["node"]
    assert gpus(server) == [8, 4, 1, 3, 0]

    container = {"name": "other", "image": image("pause"), "resources": {"limits": {"nvidia.com/gpu": 2}}}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "foreign"}, "spec": spec})
    request.addfinalizer(lambda: cluster.kubectl("delete", "pod/foreign", "--ignore-not-found"))
    eventually(lambda: gpus(server) == [8, 0, 3, 5, 0])
    waiting = server.launch("true", resources={"gpus": 3})
    reason = "It needs 3 GPUs on one node. 3 GPUs are free, but at most 2 on one node."
    eventually(lambda: (server.run(waiting)["waiting"] or {}).get("message", "").startswith(reason))
    cluster.kubectl("delete", "pod/foreign")
    server.wait(waiting, "succeeded")


def test_cordoned_node_gets_no_run(server, cluster, request):
    cluster.kubectl("cordon", "node-1")
    request.addfinalizer(lambda: cluster.kubectl("uncordon", "node-1"))
    eventually(lambda: gpus(server) == [8, 4, 0, 0, 4])
    run = server.wait(server.launch("true", nodes=2), "succeeded")
    assert [replica["node"] for replica in run["attempts"][0]["replicas"]] == ["node-2"] * 2


def test_agent_installs_the_jobs_packages(server):
    run = server.launch("true", pip=["no-such-package"], env={"PIP_NO_INDEX": "1"})
    assert server.wait(run, "failed")["failure"]["cause"] == "setup"
    assert any("No matching distribution found for no-such-package" in line for line in server.log(run))


def test_objects_of_an_attempt_that_is_over_are_removed(server, cluster):
    run = server.launch("sleep 600")
    server.wait(run, "running")
    copies = cluster.objects_of(run, "pods,services")
    server.stop(run)
    server.wait(run)
    # As a worker that had lost its lease would make them, late.
    for copy in copies:
        kept = {key: copy["metadata"][key] for key in ("name", "namespace", "labels")}
        cluster.create({**copy, "metadata": kept, "status": {}})
    eventually(lambda: cluster.objects_of(run) == [])


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        ("get secrets -A", "cannot list"),
        ("get secret/runyard-token -n runyard-access", "cannot get"),
        ("run intruder --image=x -n kube-system --dry-run=server", "writes only in namespaces named"),
        ("delete secret/runyard-token -n runyard-access --dry-run=server", "writes only in namespaces named"),
        ("create namespace runyard-org-lax --dry-run=server", "must enforce the baseline"),
    ],
)
def test_least_account_can_do_nothing_beyond_its_own_namespaces(cluster, tmp_path, arguments, refusal):
    (tmp_path / "config").write_text(cluster.kubeconfig)
    command = ["kubectl", "--kubeconfig", tmp_path / "config", *arguments.split()]
    eventually(lambda: refusal in subprocess.run(command, capture_output=True, text=True).stderr, timeout=20)

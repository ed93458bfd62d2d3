"""What each framework tells its replicas, without the framework itself."""

import json
import os
import subprocess
from urllib.parse import urlsplit

import pytest

from jobstore.spec import spec_from_data
from runs.agent_api.tokens import token_for
from runs.platforms import success_of


@pytest.fixture
def assignments(admitted_run, client):
    def of(**spec):
        tokens = map(token_for, admitted_run(**spec).attempts.get().replicas.all())
        headers = ({"Authorization": f"Bearer {token}"} for token in tokens)
        return [client.get("/agent/v1/assignment", headers=each).json() for each in headers]

    return of


def printed(assignment, **variables):
    command = ["bash", "-c", assignment["command"]]
    return subprocess.check_output(command, env={"PATH": os.defpath, **variables}, text=True).strip()


@pytest.mark.parametrize(
    ("framework", "roles", "field", "message"),
    [
        ("tensorflow", {"learner": {}, "worker": {}}, "roles.learner", "has no role learner"),
        ("tensorflow", {"chief": {"replicas": 2}}, "roles.chief.replicas", "one chief, not 2"),
        ("tensorflow", {"chief": {}, "master": {}}, "roles.master", "not both"),
        ("tensorflow", {"ps": {}}, "roles", "No replica would train"),
        ("ray", {"head": {"replicas": 2}, "gpu": {}}, "roles.head.replicas", "one head, not 2"),
    ],
)
def test_roles_that_a_framework_cannot_use_are_refused(
    api, member, local_group, framework, roles, field, message
):
    job = {"command": "true", "framework": framework, "roles": roles}
    response = api(member).post("/api/v1/runs", {"job": job})
    assert response.status_code == 400
    assert message in response.text and f'"{field}"' in response.text


@pytest.mark.parametrize(
    ("job", "roles", "deciders", "finishers"),
    [
        ({"framework": "tensorflow"}, "ps worker chief evaluator", {2}, {3}),
        ({"framework": "tensorflow"}, "chief worker", {0}, {1}),
        ({"framework": "tensorflow"}, "ps worker", {1}, {1}),
        ({"framework": "ray"}, "gpu head", {1}, set()),
        ({"framework": "pytorch"}, "master worker", {0, 1}, set()),
        ({"framework": "pytorch", "platform": "pytorchjob"}, "master worker", {0}, {1}),
    ],
)
def test_who_decides_success(job, roles, deciders, finishers):
    rule = success_of(spec_from_data({"command": "true", "roles": dict.fromkeys(roles.split()), **job}))
    assert ({*rule.deciders}, {*rule.finishers}) == (deciders, finishers)


def test_live_attempts_never_share_a_port(admitted_run, monkeypatch):
    monkeypatch.setattr("compute.backends.local.backend.PORTS", range(18_000, 19_100))
    attempts = [admitted_run(framework="ray", nodes=12).attempts.get() for _ in range(7)]
    ports = [port for each in attempts for port in range(each.port, each.port + each.port_count)]
    assert len(set(ports)) == len(ports) == 7 * 78


def test_tf_config_keeps_the_evaluator_out_of_the_training_cluster(assignments):
    roles = {"chief": {}, "worker": {"replicas": 2}, "evaluator": {}}
    given = assignments(framework="tensorflow", roles=roles, command="echo $no_grpc_proxy")
    worker, evaluator = (json.loads(each["env"]["TF_CONFIG"]) for each in given[2:])
    assert (worker["task"], list(worker["cluster"])) == ({"type": "worker", "index": 1}, ["chief", "worker"])
    assert len({address for role in evaluator["cluster"].values() for address in role}) == 4
    assert printed(given[0]) == "localhost,127.0.0.1"
    assert printed(given[0], no_proxy="lab.example") == "localhost,127.0.0.1,lab.example"


def test_ray_nodes_have_their_own_resources_and_their_attempts_token(assignments):
    roles = {"head": {}, "worker": {"resources": {"cpus": 0.5, "memory": "1Gi"}}}
    (head, worker), (other,) = assignments(framework="ray", roles=roles), assignments(framework="ray")
    assert len({each["secrets"]["RAY_AUTH_TOKEN"] for each in (head, worker)}) == 1
    assert head["secrets"]["RAY_AUTH_TOKEN"] != other["secrets"]["RAY_AUTH_TOKEN"]
    flags = json.loads(worker["files"]["/opt/ml/input/ray/plan.json"])["flags"]
    assert (flags["num-cpus"], flags["num-gpus"], flags["object-store-memory"] >> 20) == (1, 0, 307)


def test_ray_has_no_address_for_the_report_that_it_sends_with_statistics_off(assignments):
    (head,) = assignments(framework="ray")
    assert urlsplit(head["env"]["RAY_USAGE_STATS_REPORT_URL"])[:2] == ("", "")


def test_tione_ray_task_is_told_where_its_head_is_and_has_its_data_folder_on_each_node(assignments):
    worker, head = assignments(framework="ray", platform="tione", roles={"worker": {}, "head": {}})
    for env in (worker["env"], head["env"]):
        assert f"{env['HEAD_ADDR']}:{env['HEAD_PORT']}" == head["env"]["RAY_ADDRESS"]
    assert "$RUNYARD_OUTPUT_DIR/data" in worker["bootstrap"]

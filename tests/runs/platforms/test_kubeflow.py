import json
import subprocess

import pytest

from jobstore.spec import read_job_file
from runs.frameworks.gang import Gang, Member
from runs.frameworks.scene import Scene
from runs.platforms import setup_for, success_of


def manifest(kind, roles, script="true", **spec):
    pod = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    container = {"name": "main", "image": "lab/fox:1", "command": ["sh", "-c", script], "env": [pod]}
    template = {"spec": {"containers": [container]}}
    spec[f"{kind[:-3].lower()}ReplicaSpecs"] = {
        role: {"replicas": count, "template": template, "restartPolicy": "Never"}
        for role, count in roles.items()
    }
    return json.dumps(
        {"apiVersion": "kubeflow.org/v1", "kind": kind, "metadata": {"name": "fox"}, "spec": spec}
    )


def setup_of(text, rank):
    spec = read_job_file(text).spec
    roles = [name for name, role in spec.resolved_roles().items() for _ in range(role.replicas)]
    gang = Gang(tuple(Member(role, f"host{n}", 0) for n, role in enumerate(roles)), rank, 4000)
    setup = setup_for(Scene(spec, "id", 1, roles[rank], "true", gang, lambda path: None))
    return {**setup.env, **spec.env}, setup


@pytest.mark.parametrize(
    ("kind", "role", "script", "printed"),
    [
        ("TFJob", "Worker", "echo $POD ${TF_CONFIG-unset}", "fox-worker-0 unset"),
        (
            "PyTorchJob",
            "Master",
            "echo $RANK $WORLD_SIZE $PET_NNODES $PET_NPROC_PER_NODE ${MASTER_PORT:+port} ${LOCAL_RANK-unset}",
            "0 1 1 auto port unset",
        ),
        (
            "MPIJob",
            "Launcher",
            "echo $K_MPI_JOB_ROLE $(cat $OMPI_MCA_orte_default_hostfile)",
            "launcher localhost slots=1",
        ),
    ],
    ids=["TFJob", "PyTorchJob", "MPIJob"],
)
def test_a_job_of_one_replica_runs_with_the_operators_variables(server, kind, role, script, printed):
    text = manifest(kind, {role: 1}, script)
    run = server.post("/runs", job_file=text, settings={"environment": "python"})["id"]
    server.wait(run, "succeeded")
    assert server.log(run) == [printed]


def test_tf_config_lists_every_role_and_counts_within_each():
    env, _ = setup_of(manifest("TFJob", {"PS": 1, "Worker": 2, "Chief": 1}), rank=3)
    task = {"type": "worker", "index": 1}
    cluster = {"chief": ["host0:2222"], "ps": ["host1:2222"], "worker": ["host2:2222", "host3:2222"]}
    assert json.loads(env["TF_CONFIG"]) == {
        "cluster": cluster,
        "task": task,
        "job": task,
        "environment": "cloud",
    }


@pytest.mark.parametrize(("policy", "deciders"), [("", [1]), ("AllWorkers", [1, 2])])
def test_a_tfjob_without_a_chief_ends_with_the_workers_that_its_policy_names(policy, deciders):
    spec = read_job_file(manifest("TFJob", {"PS": 1, "Worker": 2}, successPolicy=policy)).spec
    assert list(success_of(spec).deciders) == deciders


def test_a_pytorch_rank_counts_pods_and_the_world_counts_processes():
    env, _ = setup_of(manifest("PyTorchJob", {"Worker": 2, "Master": 1}, nprocPerNode="4"), rank=2)
    names = "RANK", "PET_NODE_RANK", "WORLD_SIZE", "PET_NNODES", "MASTER_ADDR", "PET_MASTER_PORT"
    assert [env[name] for name in names] == ["2", "2", "12", "3", "host0", "4000"]


def test_an_elastic_job_without_a_master_has_a_rendezvous_and_no_rank():
    policy = {"minReplicas": 2, "maxRestarts": 6, "rdzvConf": [{"key": "timeout", "value": "9"}]}
    env, setup = setup_of(manifest("PyTorchJob", {"Worker": 2}, elasticPolicy=policy), rank=1)
    assert {name: value for name, value in env.items() if name.startswith("PET_")} == {
        "PET_NNODES": "2:2",
        "PET_NPROC_PER_NODE": "auto",
        "PET_RDZV_BACKEND": "c10d",
        "PET_RDZV_ENDPOINT": "host0:4000",
        "PET_RDZV_CONF": "timeout=9",
        "PET_MAX_RESTARTS": "6",
    }
    assert {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= set(setup.command.replace(";", " ").split())


def test_a_variable_can_take_the_jobs_name_from_its_label():
    label = "metadata.labels['training.kubeflow.org/job-name']"
    text = manifest("PyTorchJob", {"Master": 1}, "echo $POD").replace("metadata.name", label)
    spec, (env, _) = read_job_file(text).spec, setup_of(text, 0)
    ran = subprocess.run(["sh", "-c", spec.command], env=env, capture_output=True, text=True)
    assert (ran.stdout, spec.unfinished) == ("fox\n", ())

import json

import pytest

from tests.runs.platforms.test_kubeflow import manifest, setup_of
from tests.support.data import upload_dataset
from tests.support.mpi import TRAIN, assert_trained, with_mpi, workspace  # noqa: F401


def role(replicas, *command):
    variables = {"SLOPE_FILE": "/data/slope", "SHARED_FOLDER": "/flock"}
    claims = {"/flock": "flock", "/data": "wind-claim"}
    container = {
        "name": "main",
        "image": "lab/flock:1",
        "command": command,
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        "volumeMounts": [{"name": claim, "mountPath": path} for path, claim in claims.items()],
    }
    volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims.values()]
    return {"replicas": replicas, "template": {"spec": {"containers": [container], "volumes": volumes}}}


@pytest.mark.stack
@pytest.mark.timeout(900)
def test_a_job_with_sshd_workers_trains_on_them_with_its_mounts(cluster_server, workspace):  # noqa: F811
    server, read = cluster_server, workspace("flock", TRAIN)
    upload_dataset(server, "wind", {"slope": "2"})
    roles = {
        "Launcher": role(1, "sh", "-c", f"{with_mpi()}mpirun -np 2 python /flock/train.py"),
        "Worker": role(2, "/usr/sbin/sshd", "-De"),
    }
    spec = {"runPolicy": {"backoffLimit": 0}, "mpiReplicaSpecs": roles}
    job = {
        "apiVersion": "kubeflow.org/v2beta1",
        "kind": "MPIJob",
        "metadata": {"name": "f"},
        "spec": spec,
    }
    run = server.post(
        "/runs",
        job_file=json.dumps(job),
        settings={"environment": "python"},
        mounts={"/data": "dataset:wind"},  # a manifest knows only claims
        group=server.group,
    )["id"]
    assert_trained(server, run)
    assert [read(f"rank-{rank}") for rank in (0, 1)] == ["2.0", "2.0"]


def test_a_launcher_alone_gets_its_host_file_and_no_other_setting_of_mpi():
    _, setup = setup_of(
        manifest("MPIJob", {"Launcher": 1}, mpiImplementation="MPICH", slotsPerWorker=4), rank=0
    )
    assert {name for name in setup.env if "POD" not in name} == {"K_MPI_JOB_ROLE", "HYDRA_HOST_FILE"}
    for path in (setup.env["HYDRA_HOST_FILE"], "/opt/ml/input/config/mpi/hostfile"):
        assert setup.files[path] == "localhost:4\n"

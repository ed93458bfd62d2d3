import json
import subprocess

import pytest

from accounts.errors import Refused
from jobstore.spec import read_job_file
from jobstore.spec.foreign.reading import Supplied

SPECS = {"TFJob": "tfReplicaSpecs", "PyTorchJob": "pytorchReplicaSpecs", "MPIJob": "mpiReplicaSpecs"}


def role(replicas=1, pod=None, **container):
    containers = [{"name": "main", "image": "lab/fox:1", "command": ["go"], **container}]
    return {"replicas": replicas, "template": {"spec": {"containers": containers, **(pod or {})}}}


def job(kind="PyTorchJob", spec=None, version="v1", **roles):
    spec = {SPECS[kind]: roles, **(spec or {})}
    return {"apiVersion": f"kubeflow.org/{version}", "kind": kind, "metadata": {"name": "fox"}, "spec": spec}


def read(*objects, **supplied):
    return read_job_file("\n---\n".join(map(json.dumps, objects)), "job.yaml", Supplied(**supplied))


def replicas(spec):
    return [(name, each.replicas) for name, each in spec.resolved_roles().items()]


def test_each_argument_reaches_the_program_as_kubernetes_would_pass_it(tmp_path):
    same = ["two words", "", "it's", "'\"", "$HOME", "`id`", "a\nb", "*", "\\", "$(UNSET)", "a;b", "é!"]
    env = [{"name": "A", "value": "x y"}, {"name": "B", "value": "$(A)/$(C)"}, {"name": "C", "value": "c"}]
    args = [*same, "-$(B)-", "$$(A)", "$$", "$(RANK)"]
    master = role(command=["printf", "%s\\0"], args=args, env=env, workingDir=f"{tmp_path}/a b")
    spec = read(job(Master=master)).spec
    ran = subprocess.run(
        ["bash", "-c", f"{spec.command}; pwd"], env={"RANK": "0 *"}, capture_output=True, text=True
    )
    assert ran.stdout.split("\0") == [*same, "-x y/$(C)-", "$(A)", "$", "0 *", f"{tmp_path}/a b\n"]


def test_the_leader_comes_first_and_each_role_keeps_its_own_command_and_variables():
    shared, own = {"name": "A", "value": "1"}, {"name": "B", "value": "2"}
    worker = role(3, env=[shared])
    worker["template"]["spec"]["containers"][0]["name"] = "tensorflow"
    worker["template"]["spec"]["containers"].insert(0, {"name": "shipper", "image": "other"})
    file = read(
        job(
            "TFJob", ps=role(2, command=["serve"], env=[shared, own]), CHIEF=role(env=[shared]), Worker=worker
        )
    )
    assert replicas(file.spec) == [("chief", 1), ("ps", 2), ("worker", 3)]
    assert [each.command for each in file.spec.resolved_roles().values()] == ["go", "export B=2\nserve", "go"]
    assert (file.spec.env, file.spec.framework, file.spec.unfinished) == ({"A": "1"}, "tensorflow", ())
    assert "Worker.template.spec.containers.0: A replica is one container" in file.warnings[0]


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({"requests": {"cpu": "500m", "memory": "1.5Gi"}}, {"cpus": 0.5, "memory": "1536Mi"}),
        (
            {"limits": {"cpu": 2, "memory": 129e6, "amd.com/gpu": "2"}},
            {"gpus": 2, "cpus": 2, "memory": "129M"},
        ),
        (
            {"requests": {"cpu": 1, "memory": "1G"}, "limits": {"cpu": 4, "memory": "2G"}},
            {"cpus": 1, "memory": "2G"},
        ),
    ],
)
def test_quantities_are_read_as_kubernetes_reads_them(resources, expected):
    assert read(job(Worker=role(resources=resources))).spec.resources.to_data() == expected


def test_the_gpu_model_comes_from_a_selector_or_from_affinity():
    rule = {"key": "nvidia.com/gpu.product", "operator": "In", "values": ["A10", "T4"]}
    required = {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [rule]}]
        }
    }
    for pod, model in (
        ({"affinity": {"nodeAffinity": required}}, "A10|T4"),
        ({"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-l4"}}, "nvidia-l4"),
    ):
        file = read(job(Worker=role(pod=pod, resources={"limits": {"nvidia.com/gpu": 1}})))
        assert (file.spec.resources.gpu_type, file.warnings) == (model, ())


def test_variables_come_from_the_objects_beside_the_job_and_secrets_stay_out_of_the_spec():
    env = [
        {"name": "WIND", "valueFrom": {"configMapKeyRef": {"name": "c", "key": "wind"}}},
        {"name": "LOGIN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "login"}}},
        {"name": "OTHER", "valueFrom": {"secretKeyRef": {"name": "absent", "key": "k"}}},
        {"name": "DB_PASSWORD", "value": "pw!"},
    ]
    master = role(args=["$(WIND)", "$(LOGIN)", "$(DB_PASSWORD)"], env=env)
    items = [
        {"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"wind": "west"}},
        {"kind": "Secret", "metadata": {"name": "s"}, "data": {"login": "b3BlbiB1cA=="}},
        {"kind": "Service", "metadata": {"name": "web"}},
        job(Master=master, Worker=role(env=env[:1])),
    ]
    file = read({"kind": "List", "items": items})
    assert file.spec.command == 'go west "${LOGIN}" "${DB_PASSWORD}"'
    assert file.secrets == {"LOGIN": "open up", "DB_PASSWORD": "pw!"}
    assert set(file.spec.secrets) == {"LOGIN", "OTHER", "DB_PASSWORD"}
    assert any("The Service web is not created" in warning for warning in file.warnings)


def test_envsubsts_variables_wait_for_var_but_a_scripts_own_do_not():
    manifest = job(Worker=role("$WORKERS", image="${IMAGE}", command=["sh", "-c", "go $RANK"]))
    assert len(read(manifest).spec.unfinished) == 2
    spec = read(manifest, variables={"WORKERS": "4", "IMAGE": "lab/fox:2"}).spec
    assert (spec.nodes, spec.image, spec.command, spec.unfinished) == (4, "lab/fox:2", "sh -c 'go $RANK'", ())


def test_a_supplied_command_stands_for_the_entrypoint_and_keeps_the_working_directory():
    manifest = job(Master=role(command=None, args=["--fast"], workingDir="/w"))
    assert "entrypoint" in read(manifest).spec.unfinished[0]
    spec = read(manifest, command="python fox.py").spec
    assert (spec.command, spec.unfinished) == ("mkdir -p /w && cd /w || exit\npython fox.py", ())


def test_daoclouds_bash_gets_its_missing_flag():
    assert (
        read(job(Master=role(command=["bash"], args=["python a.py"]))).spec.command == "bash -c 'python a.py'"
    )


@pytest.mark.parametrize(
    ("worker", "key"),
    [
        (role(image="lab/other:1"), "image"),
        (role(command=None), "command"),
        (role(pod={"initContainers": [{"name": "clone"}]}), "initContainers"),
        (role(envFrom=[{"configMapRef": {"name": "absent"}}]), "configMapRef"),
        (role(resources={"limits": {"google.com/tpu": 4}}), "google.com/tpu"),
    ],
)
def test_what_would_run_with_another_meaning_converts_but_cannot_launch(worker, key):
    (lack,) = read(job(Master=role(), Worker=worker)).spec.unfinished
    assert key in lack.split(": ")[0]


def test_claims_become_workspaces():
    volumes = [{"name": "d", "persistentVolumeClaim": {"claimName": "den"}}, {"name": "shm", "emptyDir": {}}]
    mounts = [{"name": "d", "mountPath": "/den", "readOnly": True}, {"name": "shm", "mountPath": "/dev/shm"}]
    both = role(pod={"volumes": volumes}, volumeMounts=mounts)
    file = read(job(Master=both, Worker=both))
    assert file.spec.to_data()["mounts"] == [{"workspace": "den", "path": "/den", "read_only": True}]
    assert not file.warnings


@pytest.mark.parametrize(
    ("kind", "policy", "limit", "restarts"),
    [
        ("TFJob", None, 5, 0),
        ("TFJob", "ExitCode", 5, 5),
        ("PyTorchJob", None, None, 3),
        ("PyTorchJob", "OnFailure", 100, 10),
        ("PyTorchJob", "Never", 5, 0),
    ],
)
def test_restarts_follow_the_policy_and_its_limit(kind, policy, limit, restarts):
    run_policy = {"runPolicy": {"backoffLimit": limit, "activeDeadlineSeconds": 90}}
    spec = read(job(kind, run_policy, Worker=role() | {"restartPolicy": policy})).spec
    assert (spec.max_restarts, spec.time_limit) == (restarts, 90)


def test_older_and_newer_versions_give_their_replicas():
    listed = [
        role(2) | {"tfReplicaType": "WORKER"},
        role() | {"tfReplicaType": "MASTER"},
        {"tfReplicaType": "PS"},
    ]
    assert replicas(read(job("TFJob", {"replicaSpecs": listed})).spec) == [
        ("master", 1),
        ("worker", 2),
        ("ps", 1),
    ]
    first = read(job("MPIJob", {"gpus": 16, "template": role()["template"]}, "v1alpha1")).spec
    assert [(each.replicas, each.resources.gpus) for each in first.resolved_roles().values()] == [
        (1, 0),
        (2, 8),
    ]
    for version, expected in ("v1", [("launcher", 1), ("worker", 1)]), ("v2beta1", [("launcher", 1)]):
        assert (
            replicas(read(job("MPIJob", None, version, Worker=role(None), Launcher=role())).spec) == expected
        )


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"Boss": role()}, "cannot have this role"),
        ({"Master": role(2)}, "one master at most"),
        ({"Worker": role(resources={"limits": {"memory": "16GB"}})}, "not a quantity"),
        ({"Worker": {"replicas": 1}}, "no container"),
        (
            {
                "Worker": role(
                    env=[{"name": "A", "value": "x" * 99}] + [{"name": "A", "value": "$(A)$(A)"}] * 99
                )
            },
            "too long",
        ),
    ],
)
def test_an_invalid_job_is_refused_with_its_cause(roles, cause):
    with pytest.raises(Refused) as caught:
        read(job(**roles))
    assert cause in caught.value.problems[0].message


def test_launch_waits_for_what_envsubst_would_put_in_arguments_and_variables():
    env = [{"name": "DATA", "value": "/data/${SET}"}, {"name": "PATH", "value": "/opt/bin:$PATH"}]
    manifest = job(Worker=role(args=["--rate=$RATE", "$DATA", "$x"], env=env))
    file = read(manifest)
    assert [entry.split(": ")[1].split()[0] for entry in file.spec.unfinished] == ["${SET}", "$RATE"]
    assert sum("No shell expands" in warning for warning in file.warnings) == 2
    spec = read(manifest, variables={"SET": "dens", "RATE": "$RATE"}).spec
    assert (spec.env["DATA"], spec.unfinished) == ("/data/dens", ())
    assert spec.command == "go '--rate=$RATE' '$DATA' '$x'"


def test_a_credential_left_for_envsubst_is_the_projects_secret():
    manifest = job(Worker=role(env=[{"name": "HF_TOKEN", "value": "${MY_TOKEN}"}]))
    file = read(manifest)
    assert (file.spec.secrets, file.spec.env, file.secrets) == (("HF_TOKEN",), {}, {})
    assert read(manifest, variables={"MY_TOKEN": "open-sesame"}).secrets == {"HF_TOKEN": "open-sesame"}


@pytest.mark.parametrize("opener", ["kubectl apply -f - <<EOF", "$ cat << 'EOF' | kubectl create -f -"])
def test_a_manifest_pasted_with_its_command_is_refused_by_that_cause(opener):
    with pytest.raises(Refused) as caught:
        read_job_file(f"# Train\n{opener}\napiVersion: kubeflow.org/v1\nkind: TFJob\nEOF\n")
    (problem,) = caught.value.problems
    assert (problem.line, problem.message) == (2, "This is a shell command, not a job file.")

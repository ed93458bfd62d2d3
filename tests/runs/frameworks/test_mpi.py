from contextlib import nullcontext

import pytest

from runs.agent_api.tokens import token_for
from tests.support.mpi import TRAIN, assert_trained, with_mpi
from tests.support.server import processes_of
from tests.support.stacks import stacks_shown_to


def as_agent(client, replica, route):
    return client.get(f"/agent/v1/{route}", headers={"Authorization": f"Bearer {token_for(replica)}"}).json()


@pytest.fixture(
    params=["server", pytest.param("cluster_server", marks=pytest.mark.full)], ids=["local", "kubernetes"]
)
def runner(request):
    server = request.getfixturevalue(request.param)
    with stacks_shown_to(server) if request.param == "server" else nullcontext():
        yield server


@pytest.mark.stack
@pytest.mark.timeout(900)
def test_two_runs_at_once_each_train_one_model_on_two_replicas(runner):
    # The second forwards the launcher's variables, as horovodrun does.
    launchers = ("mpirun", "mpirun -x RUNYARD_NODE_RANK -x RUNYARD_OUTPUT_DIR")
    runs = [
        runner.launch(f"{with_mpi()}{launcher} python train.py", framework="mpi", nodes=2, files=TRAIN)
        for launcher in launchers
    ]
    for run in runs:
        assert_trained(runner, run)


@pytest.mark.slow
def test_the_launcher_waits_for_bootstraps_and_a_dead_worker_is_named(server):
    command = """
    export CHANGED=here
    echo 'echo from stdin' | ssh worker-1
    script='echo $(cat made) $CHANGED $RUNYARD_NODE_RANK; exit 7'
    ssh -o BatchMode=yes $(sed -n '2s/ .*//p' $RUNYARD_HOSTFILE) -p 22 \
        "HOROVOD_RANK=1 RUNYARD_NODE_RANK=0 sh -c '$script'"
    echo exit $?
    ssh worker-1 'echo waiting; sleep 600'
    """
    bootstrap = "sleep $RUNYARD_NODE_RANK; echo bootstrapped > made"
    run = server.launch(command, bootstrap=bootstrap, framework="mpi", nodes=2)
    server.wait_for_line(run, "waiting")
    said = [line.removeprefix("[worker-0] ") for line in server.log(run) if "Waiting for" not in line]
    assert said == ["from stdin", "bootstrapped here 1", "exit 7", "waiting"]
    on_worker = next(each for each in processes_of(run) if each.info["environ"]["RUNYARD_NODE_RANK"] == "1")
    next(each for each in on_worker.parents() if each.cmdline()[-1].endswith("agent.pyz")).kill()
    assert "worker-1" in server.wait(run, "failed")["failure"]["message"]


def test_a_launcher_of_its_own_gets_a_slot_for_each_card_of_the_workers(admitted_run, client):
    run = admitted_run(framework="mpi", roles={"worker": {"replicas": 2}, "launcher": {}})
    replicas = run.attempts.get().replicas
    replicas.filter(role="worker").update(cards=[0, 1])
    launcher, worker = replicas.get(role="launcher"), replicas.get(role="worker", index=0)
    own, workers = (as_agent(client, each, "assignment") for each in (launcher, worker))
    assert own["files"][own["env"]["RUNYARD_HOSTFILE"]] == "127.0.0.2 slots=2\n127.0.0.3 slots=2\n"
    assert own["files"][own["env"]["HYDRA_HOST_FILE"]] == "127.0.0.2:2\n127.0.0.3:2\n"
    assert [(each["channel"]["launches"], each["channel"]["idles"]) for each in (own, workers)] == [
        (True, False),
        (False, True),
    ]
    other = as_agent(client, admitted_run().attempts.get().replicas.get(), "assignment")
    assert own["channel"]["key"] == workers["channel"]["key"] != other["channel"]["key"]
    replicas.filter(pk=worker.pk).update(phase="command")
    assert as_agent(client, launcher, "peers")["awaited"] == ["worker-1"]


def test_only_replicas_that_share_a_machine_are_held_to_tcp(admitted_run, client):
    for nodes, transports in ((1, None), (2, "tcp,self")):
        replica = admitted_run(framework="mpi", nodes=nodes).attempts.get().replicas.first()
        assert as_agent(client, replica, "assignment")["env"].get("OMPI_MCA_btl") == transports


def test_without_the_sandbox_a_launch_of_several_replicas_is_warned(
    api, instance_admin, project, local_group, monkeypatch
):
    monkeypatch.setattr("compute.backends.local.backend.LocalBackend.restriction", lambda self: "No sandbox.")
    for framework, nodes, is_warned in (("mpi", 2, True), ("mpi", 1, False), ("pytorch", 2, False)):
        body = {"job": {"command": "true", "framework": framework, "nodes": nodes}}
        warnings = api(instance_admin).post("/api/v1/runs/preview", body).json()["warnings"]
        assert any("Open MPI 5 hangs" in each for each in warnings) == is_warned

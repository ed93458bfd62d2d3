import re
from pathlib import Path

import pytest

from runs.agent_api.tokens import token_for

SUPPORT = Path(__file__).parents[2] / "support"
TRAIN = {"train.py": (SUPPORT / "ddp_train.py").read_text()}
JOB = {
    "framework": "pytorch",
    "environment": "pytorch",
    "nodes": 2,
    "files": TRAIN,
    "env": {"OMP_NUM_THREADS": 1},
}


@pytest.fixture(
    params=[
        pytest.param("server", marks=[pytest.mark.services, pytest.mark.full]),
        pytest.param("cluster_server", marks=[pytest.mark.stack, pytest.mark.full]),
    ],
    ids=["local", "kubernetes"],
)
def runner(request):
    return request.getfixturevalue(request.param)


@pytest.mark.timeout(900)
def test_two_runs_at_once_each_train_one_model_on_two_replicas(runner):
    runs = [
        runner.launch(f"{launcher} train.py", parameters={"steps": 100}, **JOB)
        for launcher in ("torchrun", "python")
    ]
    for run in runs:
        runner.wait(run, "succeeded", timeout=800)
        ends = sorted(
            re.findall(r"\[worker-(\d)\] rank (\d) of (\d), weights (\S+)", "\n".join(runner.log(run)))
        )
        assert [end[:3] for end in ends] == [("0", "0", "2"), ("1", "1", "2")]
        assert ends[0][3] == ends[1][3]
        loss = runner.series(run, "train/loss")["value"]
        assert loss[-1] < loss[0] / 10
        assert list(runner.outputs(run)) == ["worker-0/model/model.pt"]


@pytest.mark.timeout(900)
def test_run_names_the_rank_that_failed_and_not_the_one_that_lost_its_peer(runner):
    run = runner.launch("python train.py", parameters={"steps": 10**9, "failing_rank": 1}, **JOB)
    failure = runner.wait(run, "failed", timeout=800)["failure"]
    assert failure["message"] == "The command of worker-1 failed with exit code 7."


def test_torchrun_starts_a_process_for_each_card(admitted_run, client):
    replicas = admitted_run(framework="pytorch", nodes=2).attempts.get().replicas
    replicas.update(cards=[0, 1, 2, 3])
    headers = {"Authorization": f"Bearer {token_for(replicas.get(rank=1))}"}
    env = client.get("/agent/v1/assignment", headers=headers).json()["env"]
    assert [env[f"PET_{name}"] for name in ("NNODES", "NPROC_PER_NODE", "NODE_RANK")] == ["2", "4", "1"]
    assert "WORLD_SIZE" not in env  # only torchrun can give each process its own


@pytest.mark.timeout(900)
def test_run_with_a_killed_or_frozen_rank_ends_as_an_undisturbed_one(runner):
    # Loading torch is silent, and on a busy machine takes longer than this stall limit.
    command = "until [ -e ready ]; do echo loading; sleep 1; done & torchrun train.py"
    job = JOB | {"files": {"train.py": (SUPPORT / "ddp_resume.py").read_text()}, "max_restarts": 1}
    calm, killed, frozen = (
        runner.launch(command, parameters={"signal": signal}, stall_limit=limit, **job)
        for signal, limit in (("", None), ("SIGKILL", None), ("SIGSTOP", "15s"))
    )
    assert runner.wait(calm, "succeeded", timeout=800)["attempt"] == 1
    curve = runner.series(calm, "loss")
    assert curve["step"] == list(range(60)) and curve["value"][-1] < curve["value"][0] / 10
    for run, cause in ((killed, "command"), (frozen, "stalled")):
        attempts = runner.wait(run, "succeeded", timeout=800)["attempts"]
        assert [each["cause"] for each in attempts] == [cause, ""]
        assert "[worker-1] rank 1 of 2 begins at 30" in runner.log(run)
        resumed = runner.series(run, "loss")
        assert (resumed["step"], resumed["value"]) == (curve["step"], curve["value"])
    assert re.search(r'\[worker-1\] +File ".*train.py", line \d+ in <module>', "\n".join(runner.log(frozen)))

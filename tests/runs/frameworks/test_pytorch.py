import re
from pathlib import Path

import pytest

from runs.agent_api.tokens import token_for

TRAIN = {"train.py": (Path(__file__).parents[2] / "support/ddp_train.py").read_text()}
JOB = {
    "framework": "pytorch",
    "environment": "pytorch",
    "nodes": 2,
    "files": TRAIN,
    "env": {"OMP_NUM_THREADS": 1},
}


@pytest.fixture(
    params=[
        pytest.param("server", marks=pytest.mark.services),
        pytest.param("cluster_server", marks=pytest.mark.stack),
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

from pathlib import Path

import pytest

DCP = (Path(__file__).parents[2] / "support/dcp_resume.py").read_text()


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
def test_dcp_resumes_from_all_shards_after_a_kill_between_the_replicas_commits(runner):
    job = {"framework": "pytorch", "environment": "pytorch", "nodes": 2, "env": {"OMP_NUM_THREADS": 1}}
    run = runner.launch("torchrun train.py", files={"train.py": DCP}, max_restarts=1, **job)
    assert runner.wait(run, "succeeded", timeout=800)["attempt"] == 2
    log = runner.log(run)
    for replica in ("worker-0", "worker-1"):
        assert f"[{replica}] has ['step-1'] with ['.metadata', '__0_0.distcp', '__1_0.distcp']" in log
        assert f"[{replica}] ends with {[0.875 * n for n in range(8)]}" in log
    [told] = [event["message"] for event in runner.events(run) if event["kind"] == "checkpoint"]
    assert told.startswith("Attempt 2 gets the checkpoint step-1 ")
    assert told.endswith("The newer step-2 is left out: the part of worker-1 was never stored.")
    latest = runner.get(f"/runs/{run}/checkpoints")["results"][0]
    assert (latest["name"], latest["state"], latest["attempt"]) == ("step-3", "latest", 2)

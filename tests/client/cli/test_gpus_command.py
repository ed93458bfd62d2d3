import subprocess

import pytest

from tests.support.server import BIN


def demo(home, env=None):
    return subprocess.run(
        [BIN / "runyard-server", "demo", "--home", home], env=env, capture_output=True, text=True
    )


@pytest.mark.slow
def test_gpus_prints_the_fleet_that_demo_adds(stranger, new_server):
    server = new_server()
    cli = stranger.use(server.url, server.token, server.project)
    assert demo(server.home, server.env).returncode == 0

    lines = [" ".join(line.split()) for line in cli("gpus").stdout.splitlines()]
    assert "Resource group local" in lines
    assert "Resource group simulated-training (simulated: nothing can be launched on it)" in lines
    assert "NVIDIA-H100-80GB-HBM3 64 16 9 0 31 8" in lines
    assert "2 nodes of 8 NVIDIA-H100-80GB-HBM3, 192 CPUs, 2.0 TiB" in lines
    assert "move 1 run off sim-h100-05, for 8 NVIDIA-H100-80GB-HBM3" in lines

    one = cli.json("gpus", "simulated-training")
    assert one == server.get("/groups/simulated-training/gpus")
    assert one in cli.json("gpus")["results"]
    assert "no such resource group" in cli.refusal("gpus", "absent")
    assert "not the name of a resource group" in cli.refusal("gpus", "../runs?")


def test_unreachable_cluster_does_not_hide_the_next_group(stranger, stand_in):
    problem = {"message": "The cluster lab does not answer.", "cure": None, "field": None, "file": None}
    idle = {"group": "up", "results": [], "largest_fits": [], "fewest_moves": [], "queued": 2}
    down, up = ({"name": name, "kind": "reserved", "autoscale": None} for name in ("down", "up"))
    replies = {
        "/api/v1/groups/down": (200, down),
        "/api/v1/groups": (200, {"results": [down, up], "next": None}),
        "/api/v1/groups/down/gpus": (503, {"error": {"problems": [problem]}}),
        "/api/v1/groups/up/gpus": (200, idle),
    }
    cli = stranger.use(stand_in(lambda request: replies[request.path.partition("?")[0]]).url)
    printed = cli("gpus").stdout
    assert printed.index("The cluster lab does not answer.") < printed.index("2 runs waiting")
    assert "does not answer" in cli.refusal("gpus", "down")


def test_demo_without_an_installation_says_what_to_do(stranger, tmp_path):
    refusal = demo(tmp_path / "empty", stranger.env)
    assert (refusal.returncode, "Run `up` first" in refusal.stderr) == (1, True), refusal.stderr

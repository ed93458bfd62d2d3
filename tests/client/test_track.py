"""`runyard.track` in real scripts, against a real server."""

import json
import signal
import subprocess
import sys
import textwrap

import pytest

from tests.support.server import eventually, inherited_variables


@pytest.fixture
def script(tmp_path):
    def run(code, **variables):
        (tmp_path / "spools").mkdir(exist_ok=True)
        env = {**inherited_variables(), "XDG_CONFIG_HOME": str(tmp_path), "TMPDIR": str(tmp_path / "spools")}
        program = f"import os, sys, time, runyard\n{textwrap.dedent(code)}"
        command = [sys.executable, "-c", program]
        return subprocess.run(command, env=env | variables, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def tracked(script, server, request):
    """`tracked(code)` gives the process and its run, which the code must name NAME."""

    def run(code):
        name = request.node.name[-100:]
        done = script(
            textwrap.dedent(code).replace("NAME", repr(name)),
            RUNYARD_URL=server.url,
            RUNYARD_TOKEN=server.token,
        )
        (made,) = eventually(lambda: server.get("/runs", search=name)["results"])
        return done, server.wait(made["id"])

    return run


def test_points_parameters_and_samples_reach_the_run_from_children_too(tracked, server, tmp_path):
    done, run = tracked("""
        import argparse, pathlib, subprocess
        given = argparse.Namespace(lr=0.1, data=pathlib.Path("/d"), model={"depth": 2}, clip=float("inf"))
        runyard.track(NAME, parameters=given, tags=["home"])
        for step in range(1000):
            runyard.log({"loss": runyard.params.lr * step})
        runyard.log({"said": runyard.Text("hello")}, step=3)
        if not os.fork():
            sys.exit(runyard.log({"forked": 1}))
        os.wait()
        child = "import runyard as r; r.track('x'); r.log({'child': r.params.lr})"
        subprocess.run([sys.executable, "-c", child])
    """)
    assert (done.returncode, done.stderr) == (0, f"runyard: tracking this run at {run['url']}\n")
    assert (run["state"], run["tags"]) == ("succeeded", ["home"])
    assert run["parameters"] == {"lr": 0.1, "data": "/d", "model/depth": 2, "clip": "inf"}
    assert server.series(run["id"], "loss")["value"] == [0.1 * step for step in range(1000)]
    assert [server.series(run["id"], key)["value"] for key in ("forked", "child")] == [[1], [0.1]]
    assert server.outputs(run["id"]) == {"samples/said/3_0.txt": b"hello"}
    assert list((tmp_path / "spools").iterdir()) == []


ENDINGS = {
    "raised in the block": ("with runyard.track(NAME): LOG; {}['x']", 1, "It raised KeyError: 'x'"),
    "raised without one": ("runyard.track(NAME); LOG; {}['x']", 1, "It raised KeyError: 'x'"),
    "exit code": ("with runyard.track(NAME): LOG; sys.exit(3)", 3, "It failed with exit code 3."),
    "killed": ("runyard.track(NAME); LOG; os.kill(os.getpid(), 9)", -signal.SIGKILL, "it was killed"),
    "interrupted": ("runyard.track(NAME); LOG; raise KeyboardInterrupt", -signal.SIGINT, None),
}


@pytest.mark.parametrize(("code", "status", "message"), ENDINGS.values(), ids=ENDINGS)
def test_its_end_is_recorded(tracked, server, code, status, message):
    done, run = tracked(code.replace("LOG", "runyard.log({'loss': 0.5})"))
    assert (done.returncode, run["state"]) == (status, "failed" if message else "stopped")
    assert message is None or message in run["failure"]["message"]
    assert server.series(run["id"], "loss")["value"] == [0.5]
    assert ("KeyError: 'x'" in server.log(run["id"])) == ("{}" in code)


def test_a_stop_ends_the_tracking_and_not_the_script(tracked):
    done, run = tracked("""
        import httpx
        run = runyard.track(NAME)
        while not run.id:
            time.sleep(0.01)
        address = f"{os.environ['RUNYARD_URL']}/api/v1/runs/{run.id}/stop"
        headers = {"Authorization": f"Bearer {os.environ['RUNYARD_TOKEN']}"}
        httpx.post(address, headers=headers, trust_env=False)
        while runyard.sdk.segments:
            runyard.log({"loss": 0.5})
            time.sleep(0.01)
    """)
    assert (done.returncode, run["state"]) == (0, "stopped")
    assert "tracked no longer" in done.stderr


def test_the_login_file_serves_and_a_second_run_ends_the_first(script, server, tmp_path):
    (tmp_path / "runyard").mkdir()
    (tmp_path / "runyard/credentials.json").write_text(json.dumps({"url": server.url, "token": server.token}))
    script("for value in (1, 2): runyard.track(f'cell {value}'); runyard.log({'loss': value})")
    runs = [server.wait(run["id"], "succeeded") for run in server.get("/runs", search="cell ")["results"]]
    assert [server.series(run["id"], "loss")["value"] for run in runs] == [[2], [1]]


@pytest.mark.parametrize(("token", "cause"), [("", "runyard login"), ("ry_wrong", "unknown or revoked")])
def test_without_a_good_token_it_says_why_and_trains_on(script, server, token, cause):
    code = "runyard.track('a', {'lr': 3}); runyard.log({'loss': 1}); print(runyard.params.lr)"
    done = script(code, RUNYARD_URL=server.url, RUNYARD_TOKEN=token)
    assert (done.returncode, done.stdout) == (0, "3\n")
    assert "this run is not tracked" in done.stderr and cause in done.stderr


@pytest.mark.services
def test_a_dead_server_holds_up_nothing_and_gets_the_run_when_it_returns(script, new_server):
    server = new_server()
    port = int(server.url.rpartition(":")[2])
    server.kill()
    code = """
        import runyard.external
        runyard.external.EXIT_WAIT = 0.2
        with runyard.track("offline"):
            runyard.log({"loss": 0.5})
    """
    done = script(code, RUNYARD_URL=server.url, RUNYARD_TOKEN=server.token)
    assert done.returncode == 0 and "sent in the background" in done.stderr
    server.start(port=port)
    (run,) = eventually(lambda: server.get("/runs")["results"])
    server.wait(run["id"], "succeeded")
    assert server.series(run["id"], "loss")["value"] == [0.5]


def test_inside_a_launched_run_it_does_nothing(server):
    code = "with runyard.track('inner', {'lr': 1}): runyard.log({'loss': len(runyard.params)})"
    run = server.launch(
        "python inner.py", files={"inner.py": f"import runyard\n{code}\nrunyard.log({{'loss': 7}})"}
    )
    server.wait(run, "succeeded")
    assert server.series(run, "loss")["value"] == [0, 7]
    assert server.get("/runs", search="inner")["results"] == []

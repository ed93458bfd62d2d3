"""Whole runs on a real server, with real processes."""

import io
import json
import os
import tarfile

import psutil
import pytest

from tests.support.server import eventually, processes_of

ALL_CPUS = {"cpus": len(os.sched_getaffinity(0))}


def states(server, run):
    return [event["state"] for event in server.events(run) if event["kind"] == "state"]


def test_run_goes_through_its_states_and_leaves_its_files(server):
    files = {
        "tools/写.sh": '#!/bin/sh\necho "$1" > "$RUNYARD_OUTPUT_DIR/.hidden"; echo m > "$RUNYARD_MODEL_DIR/m"'
    }
    run = server.launch(
        "tools/写.sh $GREETING; echo done", bootstrap="echo first", env={"GREETING": "hi"}, files=files
    )
    server.wait(run, "succeeded")
    assert states(server, run) == ["queued", "starting", "running", "succeeded"]
    assert server.log(run) == ["first", "done"]
    assert server.outputs(run) == {"model/m": b"m\n", "output/.hidden": b"hi\n"}
    archive = server.http.get(f"/runs/{run}/outputs.tar", params={"folder": "model"}).content
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert {member.name: tar.extractfile(member).read() for member in tar} == {"model/m": b"m\n"}
    assert list(server.home.glob(f"replicas/*{run}*")) == []


def test_parameters_reach_the_job_with_their_types(server):
    values = {
        "rate": 1e-30,
        "huge": 1e30,
        "whole": 1.0,
        "count": 2**60,
        "tag": "007",
        "on": False,
        "名前": [1, "a"],
    }
    command = "python -c 'import json, runyard; print(json.dumps(dict(runyard.params)))'"
    assert server.succeed(command, parameters=values) == [json.dumps(values)]


def test_secret_reaches_the_job_and_nothing_else(server):
    server.call("PUT", "/secrets/HUB_TOKEN", json={"value": "hunter2-hunter2"})
    run = server.launch('echo "$HUB_TOKEN is ${#HUB_TOKEN} long"', secrets=["HUB_TOKEN"])
    assert "hunter2" not in json.dumps(server.wait(run, "succeeded"))
    assert server.log(run) == ["*** is 15 long"]
    assert not [file for file in server.home.glob("runyard.sqlite3*") if b"hunter2" in file.read_bytes()]


@pytest.mark.parametrize(
    ("spec", "cause", "message"),
    [
        ({"command": "exit 3"}, "command", "The command of worker-0 failed with exit code 3."),
        (
            {"command": "echo unreached", "bootstrap": "no-such-tool 2> /dev/null"},
            "bootstrap",
            "The bootstrap of worker-0 failed with exit code 127 (a command was not found).",
        ),
    ],
)
def test_failure_names_the_replica_and_its_exit_code(server, spec, cause, message):
    run = server.wait(server.launch(**spec), "failed")
    assert (run["failure"], run["attempt"]) == ({"cause": cause, "message": message}, 1)
    assert server.log(run["id"]) == []


def test_stop_sends_term_then_kill_to_every_descendant(server):
    polite = "trap 'echo saved > $RUNYARD_OUTPUT_DIR/checkpoint; exit 0' TERM; echo polite; sleep 600 & wait"
    stubborn = "trap '' TERM; echo stubborn; sleep 600"
    files = {"polite.sh": polite, "stubborn.sh": stubborn}
    run = server.launch(
        "(setsid sh polite.sh &); setsid sh stubborn.sh & sh stubborn.sh", files=files, stop_grace="1s"
    )
    eventually(lambda: len(server.log(run)) == 3)
    assert len(processes_of(run)) >= 5

    assert server.stop(run)["state"] == "stopping"
    assert server.wait(run, "stopped")["failure"] is None
    assert processes_of(run) == []
    assert server.outputs(run) == {"output/checkpoint": b"saved\n"}


def test_run_can_be_stopped_the_moment_it_is_launched(server):
    runs = []
    for _ in range(4):
        runs.append(server.launch("sleep 600"))
        server.wait(runs[-1], "starting", "running")
        server.stop(runs[-1])
    assert [server.wait(run)["state"] for run in runs] == ["stopped"] * 4


def test_time_limit_fails_the_run_and_does_not_restart_it(server):
    run = server.wait(server.launch("sleep 600", time_limit="1s", max_restarts=2), "failed")
    assert run["failure"] == {"cause": "time_limit", "message": "It reached its time limit of 1s."}
    assert run["attempt"] == 1


def test_restart_gets_its_output_back_and_an_empty_model_folder(server):
    command = """
        cd $RUNYARD_OUTPUT_DIR; echo $RUNYARD_ATTEMPT >> attempts; touch $RUNYARD_MODEL_DIR/$RUNYARD_ATTEMPT
        echo so far: $(cat attempts); test $RUNYARD_ATTEMPT = 3
    """
    run = server.launch(command, max_restarts=5)
    assert server.wait(run, "succeeded")["attempt"] == 3
    assert server.log(run) == ["so far: 1", "so far: 1 2", "so far: 1 2 3"]
    assert server.log(run, attempt=2) == ["so far: 1 2"]
    assert server.outputs(run) == {"model/3": b"", "output/attempts": b"1\n2\n3\n"}


def test_restarts_run_out(server):
    assert server.wait(server.launch("exit 1", max_restarts=1), "failed")["attempt"] == 2


def test_queue_holds_what_does_not_fit_and_keeps_its_order(server):
    holder = server.launch("sleep 600", resources=ALL_CPUS)
    server.wait(holder, "running")
    first, second = (server.launch("true", resources=ALL_CPUS) for _ in range(2))
    urgent = server.launch("true", resources=ALL_CPUS, priority="high")
    eventually(lambda: server.run(second)["waiting"] == {"message": "2 runs are ahead of it in the queue."})
    assert server.run(urgent)["waiting"]["message"].endswith("and the group has 0 CPUs free.")

    server.stop(holder)
    runs = [server.wait(run, "succeeded") for run in (urgent, first, second)]
    times = [time for run in runs for time in (run["started_at"], run["ended_at"])]
    assert times == sorted(times)


def test_replicas_know_their_place_and_keep_their_own_files(server):
    command = "echo $RUNYARD_ROLE $RUNYARD_NODE_RANK/$RUNYARD_NODES | tee $RUNYARD_OUTPUT_DIR/me"
    run = server.launch(command, roles={"chief": {}, "worker": {"replicas": 2}})
    server.wait(run, "succeeded")
    assert sorted(server.log(run)) == [
        "[chief-0] chief 0/3",
        "[worker-0] worker 1/3",
        "[worker-1] worker 2/3",
    ]
    assert server.log(run, replica="worker-1") == ["worker 2/3"]
    assert server.outputs(run)["worker-0/output/me"] == b"worker 1/3\n"


def test_when_one_replica_fails_all_stop(server):
    run = server.wait(server.launch("test $RUNYARD_NODE_RANK = 1 && exit 9; sleep 600", nodes=2), "failed")
    assert run["failure"]["message"] == "The command of worker-1 failed with exit code 9."
    assert processes_of(run["id"]) == []


def test_replica_whose_supervisor_is_killed_is_lost_and_nothing_of_it_stays(server):
    run = server.launch("echo up; sleep 600")
    server.wait_for_line(run, "up")
    (pid_file,) = server.home.glob(f"replicas/*{run}*/worker-0/pid")
    psutil.Process(int(pid_file.read_text())).kill()
    assert server.wait(run, "failed")["failure"]["cause"] == "lost"
    eventually(lambda: processes_of(run) == [])


def test_any_bytes_are_safe_and_a_progress_bar_is_one_line(server):
    script = r"""
import os, time
os.write(1, b"\xff\x00\x1b]0;title\x07\x1b[31mred\x1b[0m\n")
for percent in range(5001):
    os.write(1, b"\r%d of 5000" % percent)
time.sleep(600)
"""
    run = server.launch("python bar.py", files={"bar.py": script})
    eventually(
        lambda: server.get(f"/runs/{run}/logs")["live"] == [{"replica": "worker-0", "text": "5000 of 5000"}]
    )
    server.stop(run)
    server.wait(run)
    page = server.get(f"/runs/{run}/logs", tail=2)
    assert [line["text"] for line in page["results"]] == ["\ufffd\x1b[31mred\x1b[0m", "5000 of 5000"]
    assert (page["live"], page["ended"]) == ([], True)

"""What a run can count on, whichever backend it is on: whole runs on a real server."""

import io
import json
import tarfile
from unittest.mock import ANY

import pytest

from tests.support.server import eventually, processes_of


@pytest.fixture
def runner(either_server):
    return either_server


def states(runner, run):
    return [event["state"] for event in runner.events(run) if event["kind"] == "state"]


def test_run_goes_through_its_states_and_leaves_its_files(runner):
    files = {
        "tools/写.sh": '#!/bin/sh\necho "$1" > "$RUNYARD_OUTPUT_DIR/.hidden"; echo m > "$RUNYARD_MODEL_DIR/m"'
    }
    run = runner.launch(
        "tools/写.sh $GREETING; echo done", bootstrap="echo first", env={"GREETING": "hi"}, files=files
    )
    runner.wait(run, "succeeded")
    assert states(runner, run) == ["queued", "starting", "running", "succeeded"]
    assert runner.log(run) == ["first", "done"]
    assert runner.outputs(run) == {"model/m": b"m\n", "output/.hidden": b"hi\n"}
    archive = runner.http.get(f"/runs/{run}/outputs.tar", params={"folder": "model"}).content
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        assert {member.name: tar.extractfile(member).read() for member in tar} == {"model/m": b"m\n"}


def test_parameters_reach_the_job_with_their_types(runner):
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
    assert runner.succeed(command, parameters=values) == [json.dumps(values)]


def test_secret_reaches_the_job_and_nothing_else(runner):
    runner.call("PUT", "/secrets/HUB_TOKEN", json={"value": "hunter2-hunter2"})
    run = runner.launch('echo "$HUB_TOKEN is ${#HUB_TOKEN} long"', secrets=["HUB_TOKEN"])
    assert "hunter2" not in json.dumps(runner.wait(run, "succeeded"))
    assert runner.log(run) == ["*** is 15 long"]
    assert not [file for file in runner.home.glob("runyard.sqlite3*") if b"hunter2" in file.read_bytes()]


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
def test_failure_names_the_replica_and_its_exit_code(runner, spec, cause, message):
    run = runner.wait(runner.launch(**spec), "failed")
    assert (run["failure"], run["attempt"]) == ({"cause": cause, "message": message, "diagnosis": ANY}, 1)
    assert runner.log(run["id"]) == []


def test_stop_sends_term_then_kill_to_every_descendant(runner):
    polite = "trap 'echo saved > $RUNYARD_OUTPUT_DIR/checkpoint; exit 0' TERM; echo polite; sleep 600 & wait"
    stubborn = "trap '' TERM; echo stubborn; sleep 600"
    files = {"polite.sh": polite, "stubborn.sh": stubborn}
    run = runner.launch(
        "(setsid sh polite.sh &); setsid sh stubborn.sh & sh stubborn.sh", files=files, stop_grace="1s"
    )
    eventually(lambda: len(runner.log(run)) == 3)
    assert len(processes_of(run)) >= 5

    assert runner.stop(run)["state"] == "stopping"
    assert runner.wait(run, "stopped")["failure"] is None
    assert processes_of(run) == []
    assert runner.outputs(run) == {"output/checkpoint": b"saved\n"}


def test_run_can_be_stopped_the_moment_it_is_launched(runner):
    runs = []
    for _ in range(4):
        runs.append(runner.launch("sleep 600"))
        runner.wait(runs[-1], "starting", "running")
        runner.stop(runs[-1])
    assert [runner.wait(run)["state"] for run in runs] == ["stopped"] * 4


def test_time_limit_fails_the_run_and_does_not_restart_it(runner):
    run = runner.wait(runner.launch("sleep 600", time_limit="1s", max_restarts=2), "failed")
    assert run["failure"] == {
        "cause": "time_limit",
        "message": "It reached its time limit of 1s.",
        "diagnosis": ANY,
    }
    assert run["attempt"] == 1


def test_a_job_knows_its_time_left_over_all_attempts(runner):
    script = "import runyard; print(runyard.time_left())"
    command = f"python -c '{script}'; test $RUNYARD_ATTEMPT = 2 || {{ sleep 2; exit 1; }}"
    runner.wait(run := runner.launch(command, time_limit="1h", max_restarts=1), "succeeded")
    first, second = (float(runner.log(run, attempt=number)[-1]) for number in (1, 2))
    assert 3500 < first < 3601 and 3500 < second < 3599


def test_restart_gets_its_output_back_and_an_empty_model_folder(runner):
    command = """
        cd $RUNYARD_OUTPUT_DIR; echo $RUNYARD_ATTEMPT >> attempts; touch $RUNYARD_MODEL_DIR/$RUNYARD_ATTEMPT
        echo so far: $(cat attempts); test $RUNYARD_ATTEMPT = 3
    """
    run = runner.launch(command, max_restarts=5)
    assert runner.wait(run, "succeeded")["attempt"] == 3
    assert runner.log(run) == ["so far: 1", "so far: 1 2", "so far: 1 2 3"]
    assert runner.log(run, attempt=2) == ["so far: 1 2"]
    assert runner.outputs(run) == {"model/3": b"", "output/attempts": b"1\n2\n3\n"}


def test_restarts_run_out(runner):
    assert runner.wait(runner.launch("exit 1", max_restarts=1), "failed")["attempt"] == 2


def test_replicas_know_their_place_and_keep_their_own_files(runner):
    command = "echo $RUNYARD_ROLE $RUNYARD_NODE_RANK/$RUNYARD_NODES | tee $RUNYARD_OUTPUT_DIR/me"
    run = runner.launch(command, roles={"chief": {}, "worker": {"replicas": 2}})
    runner.wait(run, "succeeded")
    assert sorted(runner.log(run)) == [
        "[chief-0] chief 0/3",
        "[worker-0] worker 1/3",
        "[worker-1] worker 2/3",
    ]
    assert runner.log(run, replica="worker-1") == ["worker 2/3"]
    assert runner.outputs(run)["worker-0/output/me"] == b"worker 1/3\n"


def test_when_one_replica_fails_all_stop(runner):
    run = runner.wait(runner.launch("test $RUNYARD_NODE_RANK = 1 && exit 9; sleep 600", nodes=2), "failed")
    assert run["failure"]["message"] == "The command of worker-1 failed with exit code 9."
    assert processes_of(run["id"]) == []


def test_any_bytes_are_safe_and_a_progress_bar_is_one_line(runner):
    script = r"""
import os, time
os.write(1, b"\xff\x00\x1b]0;title\x07\x1b[31mred\x1b[0m\n")
for percent in range(5001):
    os.write(1, b"\r%d of 5000" % percent)
time.sleep(600)
"""
    run = runner.launch("python bar.py", files={"bar.py": script})
    eventually(
        lambda: runner.get(f"/runs/{run}/logs")["live"] == [{"replica": "worker-0", "text": "5000 of 5000"}]
    )
    runner.stop(run)
    runner.wait(run)
    page = runner.get(f"/runs/{run}/logs", tail=2)
    assert [line["text"] for line in page["results"]] == ["\ufffd\x1b[31mred\x1b[0m", "5000 of 5000"]
    assert (page["live"], page["ended"]) == ([], True)


def test_preempted_run_checkpoints_and_resumes_after_the_newcomer(runner):
    largest = runner.call("GET", f"/groups/{runner.group or 'local'}/gpus")["largest_fits"][-1]
    everything = {"nodes": largest["nodes"], "resources": {"cpus": largest["cpus"]}}
    command = """
        cat $RUNYARD_OUTPUT_DIR/checkpoint 2> /dev/null && exit
        trap 'echo resumed > $RUNYARD_OUTPUT_DIR/checkpoint; exit' TERM
        echo training; sleep 600 & wait
    """
    soft = runner.launch(command, preemptible=True, min_slice="0s", **everything)

    def replicas_that_said(word):
        return sum(line.endswith(word) for line in runner.log(soft))

    eventually(lambda: replicas_that_said("training") == largest["nodes"])
    urgent = runner.wait(runner.launch("true", priority="high", **everything), "succeeded")
    resumed = runner.wait(soft, "succeeded")
    assert [attempt["outcome"] for attempt in resumed["attempts"]] == ["preempted", "succeeded"]
    assert resumed["attempts"][1]["created_at"] >= urgent["attempts"][0]["ended_at"]
    assert replicas_that_said("resumed") == largest["nodes"]


def test_run_records_its_packages_and_on_a_cluster_its_images_digest(runner):
    install = (
        "mkdir -p $(python -c 'import site; print(site.getsitepackages()[0])')/Late_Comer-1.0.post2.dist-info"
    )
    (attempt,) = runner.wait(runner.launch("true", bootstrap=install), "succeeded")["attempts"]
    assert "late-comer==1.0.post2" in attempt["packages"]
    assert ("sha256:" in attempt["replicas"][0]["image_id"]) == bool(runner.group)


@pytest.mark.services
def test_output_folder_is_seen_at_the_jobs_own_path_too(runner):
    run = runner.launch("echo kept > /results/deep/file", output_path="/results/deep")
    runner.wait(run, "succeeded")
    assert runner.outputs(run) == {"output/file": b"kept\n"}


def test_job_that_polls_should_stop_saves_before_any_signal(runner):
    script = (
        "import os, time, runyard\n"
        "while not runyard.should_stop():\n"
        "    print('training'); time.sleep(0.1)\n"
        "time.sleep(0.5)\n"
        "open(os.environ['RUNYARD_OUTPUT_DIR'] + '/saved', 'w').write('whole')"
    )
    run = runner.launch("sleep 600 & python train.py", files={"train.py": script}, stop_grace="1h")
    runner.wait_for_line(run, "training")
    runner.stop(run)
    runner.wait(run, "stopped")
    assert runner.outputs(run) == {"output/saved": b"whole"}


def test_runs_follow_one_another(runner):
    first = runner.launch("sleep 600")
    doomed = runner.launch("true", after=[first])
    runner.stop(first)
    assert runner.wait(doomed, "failed")["failure"]["message"].endswith("which was stopped.")
    first = runner.launch("sleep 0.5")
    second = runner.wait(runner.launch("true", after=[first]), "succeeded")
    assert second["started_at"] > runner.run(first)["ended_at"]

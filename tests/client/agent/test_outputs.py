import json
import os
import sys
import threading

import pytest

from tests.client.agent.fake_server import refusal


def restorable(server, path, content, executable=False):
    return {"path": path, "sha256": server.add_blob(content), "size": len(content), "executable": executable}


def test_outputs_are_stored_whatever_the_exit_code(agent, server):
    command = """
        cd $RUNYARD_OUTPUT_DIR; mkdir -p a/b; printf same > a/b/结果; printf same > .hidden; : > empty
        printf run > tool; chmod +x tool; printf weights > $RUNYARD_MODEL_DIR/w; exit 3
    """
    assert agent.run(command) == 3
    assert server.files == {
        "output/a/b/结果": b"same",
        "output/.hidden": b"same",
        "output/empty": b"",
        "output/tool": b"run",
        "model/w": b"weights",
    }
    assert [path for path, entry in server.outputs.items() if entry["executable"]] == ["output/tool"]
    assert server.bodies("uploads/").count(b"same") == 1
    assert server.requests[-1][0] == "batches"


def test_links_special_files_and_broken_names_are_skipped_with_a_warning(agent, server):
    agent.run(
        "touch secret; cd ../output; ln -s ../code folder; ln -s ../code/secret s; mkfifo p; : > $'\\xff'"
    )
    assert server.files == {}
    assert sorted(server.warnings) == [
        "output/\\xff was not stored: its name is not valid UTF-8.",
        "output/folder was not stored: it is a link.",
        "output/p was not stored: it is not a regular file.",
        "output/s was not stored: it is a link.",
    ]


def test_warnings_are_bounded(agent, server):
    agent.run(agent.python("for n in range(300): os.symlink('x', f'../output/{n}')"))
    assert len(server.warnings) == 101
    assert "the rest are not shown" in server.warnings[-1]


def test_many_files_go_in_several_calls(agent, server):
    agent.run(agent.python("for n in range(2100): open(f'../output/{n}', 'w')"))
    assert len(server.outputs) == 2100
    assert server.warnings == []


def test_outputs_are_stored_as_they_change_but_never_half_written(agent, server):
    command = agent.python("""
        checkpoint = open("../output/checkpoint", "wb", buffering=0)
        checkpoint.write(b"new, ")
        log = open("../output/log", "ab", buffering=0)
        log.write(b"line")
        open("../output/scratch", "w").close()
        wait_for("go")
        checkpoint.write(b"and whole")
        os.remove("../output/scratch")
    """)
    agent.start(command, restore=[restorable(server, "output/checkpoint", b"old")])
    server.wait_for(lambda: "output/scratch" in server.outputs)
    assert server.files == {"output/log": b"line", "output/scratch": b""}
    agent.release("go")
    agent.wait()
    assert server.files == {"output/log": b"line", "output/checkpoint": b"new, and whole"}


def test_slow_upload_does_not_hold_up_the_log(agent, server):
    uploading, finish = threading.Event(), threading.Event()

    def stall(route, body):
        if route.startswith("uploads/"):
            uploading.set()
            finish.wait(60)

    server.intercept = stall
    agent.start("echo x > ../output/x; until [ -e go ]; do sleep 0.01; done; echo meanwhile")
    assert uploading.wait(30)
    agent.release("go")
    server.wait_for(lambda: server.lines == ["meanwhile"])
    assert all(event["kind"] == "phase" for event in server.events)
    finish.set()
    agent.wait()
    assert server.files == {"output/x": b"x\n"}


@pytest.mark.parametrize("replacement", [b"other", b"", b"longer than before"])
def test_file_that_changes_after_hashing_is_sent_again(agent, server, replacement):
    def rewrite(route, body):
        if route == "uploads" and not server.bodies("uploads"):
            (agent.output / "file").write_bytes(replacement)

    server.intercept = rewrite
    agent.run("printf first > ../output/file")
    assert server.files == {"output/file": replacement}
    assert server.warnings == []


@pytest.mark.parametrize(("route", "status"), [("uploads/", 413), ("uploads/", 400), ("outputs", 400)])
def test_refused_file_is_named_and_the_others_are_stored(agent, server, route, status):
    server.intercept = lambda at, body: refusal(status, "No.") if route in at and b"bad" in body else None
    assert agent.run("for name in a bad c; do printf $name > ../output/$name; done") == 0
    assert server.files == {"output/a": b"a", "output/c": b"c"}
    assert server.warnings == ["output/bad was not stored: No."]


def test_earlier_outputs_are_restored_and_not_sent_again(agent, server):
    restore = [
        restorable(server, "output/deep/resume", b"#!/bin/sh\necho resumed\n", executable=True),
        restorable(server, "output/stale", b"stale"),
    ]
    assert agent.run("../output/deep/resume; rm ../output/stale", restore=restore) == 0
    assert server.lines == ["resumed"]
    assert server.bodies("uploads/") == []
    assert list(server.outputs.values()) == restore[:1]
    assert json.loads(server.bodies("outputs")[-1])["removed"] == ["output/stale"]


def test_corrupt_restore_fails_the_setup_and_leaves_the_stored_outputs_alone(agent, server):
    checkpoint = restorable(server, "output/checkpoint", b"good")
    server.blobs[checkpoint["sha256"]] = b"evil"
    assert agent.run("echo never", restore=[checkpoint]) == 1
    message = "output/checkpoint could not be restored: its bytes do not match their hash"
    assert server.exited["message"] == message
    assert os.listdir(agent.output) == []
    assert server.bodies("outputs") == []


def test_restore_cannot_leave_the_output_folder(agent, server):
    assert agent.run("echo never", restore=[restorable(server, "output/../escaped", b"x")]) == 1
    assert not (agent.root / "escaped").exists()


def test_new_file_that_stays_open_is_stored_as_a_log_but_a_rewritten_one_is_not(agent, server):
    impatient = (
        "from runyard.agent import outputs, replica; outputs.STREAM_AGE = outputs.SCAN_INTERVAL = 0.05"
    )
    agent.arguments = [sys.executable, "-c", impatient + "; replica.main()"]
    command = "exec 3> ../output/checkpoint 4> ../output/log; echo half >&3; echo line >&4; sleep 120"
    agent.start(command, restore=[restorable(server, "output/checkpoint", b"old")])
    server.wait_for(lambda: server.files.get("output/log") == b"line\n")
    assert b"half\n" not in server.blobs.values()
    agent.process.terminate()
    agent.wait()
    assert server.files["output/checkpoint"] == b"half\n"

import json
import os

import pytest

from runyard.cli import api as api_module
from runyard.cli.api import Api
from runyard.cli.credentials import Credentials
from runyard.cli.errors import Unreachable
from tests.support.server import eventually

pytestmark = pytest.mark.slow


def finished(server, command, **spec):
    return server.wait(server.launch(command, **spec))


def test_a_run_is_found_by_id_address_or_number(cli, server):
    run = finished(server, "exit 3", name="[bold]試験")
    finished(server, "true", name=f"after #{run['number']}")
    for reference in (run["id"], f"{run['url']}/logs?x=1", str(run["number"]), f"#{run['number']}"):
        assert cli.json("show", reference) == run
    shown = cli("show", run["id"]).stdout
    assert "[bold]試験" in shown and run["failure"]["message"] in shown
    assert run["failure"]["message"] in cli.refusal("wait", run["id"])
    assert "no run #999999" in cli.refusal("show", "999999")
    assert "no such run" in cli.refusal("show", "z" * 12)
    assert "not the id" in cli.refusal("show", "../me")


def test_runs_are_listed_by_state_up_to_a_limit(cli, server):
    failed, newest = finished(server, "false"), finished(server, "true")
    page = cli.json("runs", "--limit", "1")
    assert [run["id"] for run in page["results"]] == [newest["id"]] and page["next"]
    table = cli("runs", "--state", "failed").stdout
    assert failed["id"] in table and newest["id"] not in table
    assert "queued" in cli("runs", "--state", "done", status=2).stderr


def test_runs_are_sorted_and_filtered_by_their_values(cli, server):
    script = "python -c \"import runyard; runyard.log({'fit': runyard.params['width'] / 3})\""
    narrow, wide = (finished(server, script, parameters={"width": width}) for width in (1, 10))
    table = cli("runs", "--sort", "-metric:fit", "--where", "metric:fit>0", "--column", "parameter:width")
    heading, *rows = (line.split() for line in table.stdout.splitlines())
    assert heading[-3:] == ["width", "fit", "NAME"]
    assert [[row[1], *row[-3:-1]] for row in rows] == [
        [wide["id"], "10", "3.33333"],
        [narrow["id"], "1", "0.333333"],
    ]
    assert "No run has metric:fit>9" in cli("runs", "--where", "metric:fit>9").stderr
    assert "metric:KEY" in cli.refusal("runs", "--sort", "fit")


def test_a_long_list_is_joined_from_its_pages(server, monkeypatch):
    monkeypatch.setattr(api_module, "PAGE_SIZE", 1)
    assert Api(Credentials(server.url, server.token)).listing("/templates") == server.get("/templates")


def test_wait_says_why_a_run_waits_and_exits_0_only_for_success(cli, server):
    whole = {"cpus": len(os.sched_getaffinity(0))}
    blocker = server.wait(server.launch("sleep 600", resources=whole), "running")["id"]
    queued = server.run(server.launch("true", resources=whole))
    eventually(lambda: server.run(queued["id"])["waiting"])
    said = cli.refusal("wait", queued["id"], "--timeout", "0.2")
    assert server.run(queued["id"])["waiting"]["reason"] in said and "still queued" in said
    assert blocker in cli("show", queued["id"]).stdout
    assert "now goes before" in cli("front", queued["id"]).stdout
    assert cli.json("stop", queued["id"])["state"] == "stopped"
    cli("stop", blocker)
    assert cli.json("wait", blocker, status=1)["state"] == "stopped"
    assert "succeeded" in cli("wait", server.launch("true")).stderr
    assert "--timeout takes" in cli.refusal("wait", blocker, "--timeout", "soon")


def test_a_long_log_comes_whole_or_by_its_tail(cli, server):
    run_id, numbers = finished(server, "seq 25000")["id"], [str(n) for n in range(1, 25_001)]
    assert [line for line in cli("logs", run_id).stdout.splitlines() if line.isdigit()] == numbers
    assert cli("logs", run_id, "--tail", "12000").stdout.splitlines() == numbers[-12_000:]
    assert [line["text"] for line in cli.json("logs", run_id, "--tail", "2")["results"]] == numbers[-2:]
    assert json.loads(cli("logs", run_id, "-f", "--tail", "1", "--json").stdout)["text"] == "25000"

    reader = cli.start("logs", run_id)
    reader.stdout.close()
    assert (reader.stderr.read(), reader.wait()) == ("", 1)
    with open("/dev/full", "w") as full:
        assert cli.refusal("logs", run_id, stdout=full) == "No space left on device.\n"


def test_a_log_is_chosen_by_replica_and_attempt(cli, server):
    pair = finished(server, "echo rank $RUNYARD_NODE_RANK", nodes=2)["id"]
    retried = finished(server, "echo try $RUNYARD_ATTEMPT; [ $RUNYARD_ATTEMPT = 2 ]", max_restarts=1)["id"]
    assert {"[worker-0] rank 0", "[worker-1] rank 1"} <= set(cli("logs", pair).stdout.splitlines())
    assert cli("logs", pair, "--replica", "worker-1", "--tail", "1").stdout == "rank 1\n"
    assert "It has worker-0, worker-1" in cli.refusal("logs", pair, "--replica", "chief")
    assert cli("logs", retried, "--attempt", "1", "--tail", "1").stdout == "try 1\n"
    assert "It has had 2 attempts" in cli.refusal("logs", retried, "--attempt", "3")


def test_colours_and_the_live_line_are_for_terminals_only(cli, server):
    run_id = server.launch(r"printf '\033[32mgreen\033[0m\n\rbar %080d' 0; sleep 600")
    piped = cli.start("logs", "-f", run_id)
    assert "green\n" in iter(piped.stdout.readline, "")
    screen = cli.at_terminal("logs", "-f", run_id, on=[("bar 0", lambda: server.stop(run_id))])
    assert "\x1b[32mgreen" in screen
    assert f"\r\x1b[Kbar {'0' * 35}\r\x1b[K" in screen  # cut to the 40 columns, and then erased
    rest = piped.stdout.read()
    assert rest.count("bar") == 1 and "\x1b" not in rest  # as a finished line, at the end


def test_control_codes_from_the_server_are_shown_as_text(stranger, stand_in):
    hostile = "\x1b]0;title\x07\x9b2J\u202e"
    run = {"id": "a" * 12, "state": "failed", "name": hostile, "number": 1, "attempt": 1, "spec": {}}
    run |= {"failure": {"message": hostile}, "waiting": None}
    line = {"text": hostile, "attempt": 1, "replica": "worker-0"}
    page = {"results": [line], "next": None, "ended": True}
    stranger.use(stand_in(lambda request: (200, page if "/logs" in request.path else run)).url)
    screen = stranger.at_terminal("logs", "-f", run["id"])
    assert screen.count("\\x1b]0;title\\x07\\x9b2J\\u202e") == 3


def test_logs_and_wait_ride_out_a_restart_of_the_server(stranger, new_server):
    server = new_server()
    cli = stranger.use(server.url, server.token, server.project)
    run_id = server.launch("for n in $(seq 100); do echo line $n; sleep 0.03; done; sleep 600")
    follower, waiter = cli.start("logs", "-f", run_id), cli.start("wait", run_id)
    lines = list(iter(follower.stdout.readline, "line 1\n"))
    assert waiter.stderr.readline()

    server.kill()
    for process in (follower, waiter):
        assert any("does not answer" in line for line in process.stderr)
    server.start(port=server.url.rpartition(":")[2])
    server.wait_for_line(run_id, "line 100")
    server.stop(run_id)

    lines += follower.stdout
    assert [line for line in lines if line.startswith("line")] == [f"line {n}\n" for n in range(2, 101)]
    for process, status in ((follower, 0), (waiter, 1)):
        said = process.stderr.read()
        assert "stopped" in said and "does not answer" not in said
        assert process.wait() == status


def test_patience_with_a_server_that_stays_away_ends(dead_url):
    api = Api(Credentials(dead_url, "token"))
    with pytest.raises(Unreachable, match="Gave up after 1s"):
        api.patiently(lambda: api.get("/me"), 0.6)

"""A job can read its agent's token, so these routes must hold against whatever it sends."""

import json

import pytest

from runs.agent_api.tokens import token_for
from runyard.agent.wire import REPLICA_HEADER
from tests.support.reports import batch_body
from tests.support.server import Api

SHOW_TOKEN = (
    "tr '\\0' '\\n' < /proc/$PPID/environ | grep ^RUNYARD_AGENT_TOKEN= | cut -d= -f2; echo shown; sleep 600"
)


@pytest.fixture
def agent(client, admitted_run):
    """Calls the agent's routes in this process, as the first replica of a run."""
    token = token_for(admitted_run().attempts.get().replicas.get())

    def call(method, route, body=None):
        headers = {"Authorization": f"Bearer {token}"}
        return client.generic(
            method, f"/agent/v1/{route}", json.dumps(body), "application/json", headers=headers
        )

    return call


@pytest.mark.parametrize("path", ["../x", "output/../../x", "code/x", "/output/x", "worker-1/output/x"])
def test_output_outside_its_two_folders_is_refused(agent, path):
    assert (
        agent(
            "POST", "outputs", {"files": [{"path": path, "sha256": "0" * 64, "size": 0}], "removed": []}
        ).status_code
        == 400
    )


def test_agent_cannot_fetch_a_file_that_is_not_its_runs_output(agent, api, member):
    sha256 = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"
    assert api(member).put(f"/api/v1/uploads/{sha256}", b"x", content_type="text/plain").status_code == 204
    assert agent("GET", f"files/{sha256}").status_code == 404


def test_secret_deleted_since_the_launch_is_named(api, member, client, admitted_run):
    api(member).put("/api/v1/secrets/KEY", {"value": "v"})
    token = token_for(admitted_run(secrets=["KEY"]).attempts.get().replicas.get())
    api(member).delete("/api/v1/secrets/KEY")
    response = client.get("/agent/v1/assignment", headers={"Authorization": f"Bearer {token}"})
    assert response.json()["error"]["message"] == "The secret KEY has been deleted since the launch."


def test_every_answer_names_the_replica_if_this_installation_signed_the_token(server):
    run = server.launch(SHOW_TOKEN)
    server.wait_for_line(run, "shown")
    token = server.log(run)[0]
    replica = token.partition(".")[0]

    def named(token):
        calls = [("GET", "assignment"), ("GET", "code"), ("POST", "batches"), ("GET", "nowhere")]
        http = Api(server.url, token).http
        answers = [http.request(method, f"{server.url}/agent/v1/{route}") for method, route in calls]
        return {answer.headers.get(REPLICA_HEADER) for answer in answers}

    assert (named(token), named(f"{replica}.signed-elsewhere")) == ({replica}, {None})
    server.stop(run)
    server.wait(run)
    assert named(token) == {replica}


def test_token_opens_its_own_attempt_and_nothing_else(server):
    run = server.launch(SHOW_TOKEN)
    server.wait_for_line(run, "shown")
    token = server.log(run)[0]
    as_agent, routes = Api(server.url, token).http, f"{server.url}/agent/v1"

    def status(body, client=as_agent):
        return client.post(f"{routes}/batches", content=body).status_code

    assert as_agent.get(f"{routes}/assignment").json()["env"]["RUNYARD_RUN_ID"] == run
    assert as_agent.get(f"/runs/{run}").status_code == 401
    assert status(batch_body(1)) == 200
    assert (
        status(batch_body(1), server.http)
        == status(batch_body(1), Api(server.url, f"x{token[1:]}y").http)
        == 401
    )

    valid = batch_body(1, [("loss", 1, 1.0)])
    stray_key = valid[:-28] + b"\x07" + valid[-27:]
    bad_event = batch_body(1, events=[{"kind": "exited", "phase": "command", "exit_code": 2**40}])
    assert [status(body) for body in (b"", valid[:-1], stray_key, bad_event)] == [400] * 4
    assert status(bytes(9 * 2**20)) == 413

    server.stop(run)
    server.wait(run)
    assert status(batch_body(1)) == as_agent.get(f"{routes}/assignment").status_code == 401

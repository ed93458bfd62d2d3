"""Who gets in. tests/client/cli/test_exec.py has the sessions themselves."""

import asyncio
import json
import socket

import pytest

from accounts.actions.secrets import set_secret
from accounts.actions.tokens import create_token
from runs.api import exec_socket
from runs.models import Event
from runyard.agent.channel import protocol
from tests.support.server import eventually

pytestmark = pytest.mark.django_db(transaction=True)


def token_of(user):
    return create_token(user, user.memberships.get().organization, "tests")[1]


def converse(run, token, opening="{}", *later):
    """All that the route sends."""
    headers = [(b"authorization", f"Bearer {token}".encode())]
    scope = {"type": "websocket", "path": f"/api/v1/runs/{run.pk}/exec", "headers": headers}
    sent = []

    async def session():
        incoming = asyncio.Queue()
        incoming.put_nowait({"type": "websocket.connect"})
        incoming.put_nowait({"type": "websocket.receive", "text": opening})
        for message in later:
            incoming.put_nowait(message)

        async def send(message):
            sent.append(message)

        await exec_socket.serve_exec(scope, incoming.get, send)

    asyncio.run(session())
    return sent


def refusal_in(sent):
    assert [message["type"] for message in sent] == ["websocket.accept", "websocket.send", "websocket.close"]
    return json.loads(sent[1]["text"])["error"]["message"]


def test_only_members_who_could_launch_there_get_in(admitted_run, member, viewer, outsider, monkeypatch):
    run = admitted_run()
    statuses = [converse(run, token)[0]["status"] for token in ("", token_of(viewer), token_of(outsider))]
    assert statuses == [401, 403, 404]
    token = token_of(member)
    assert refusal_in(converse(run, token)) == "worker-0 cannot run it: the replica is still starting."
    assert refusal_in(converse(run, token, '{"command": "ls"}')).startswith("command: ")
    assert "at most 65,536 bytes" in refusal_in(converse(run, token, json.dumps({"command": ["x" * 70_000]})))
    monkeypatch.setattr("compute.backends.local.backend.LocalBackend.restriction", lambda self: "No sandbox.")
    assert converse(run, token)[0]["status"] == 403
    assert not run.events.filter(kind=Event.Kind.EXEC).exists()


def test_a_session_is_recorded_without_secrets_and_ends_with_its_token(
    admitted_run, admin, member, monkeypatch
):
    set_secret(admin.memberships.get().organization.projects.get(), "HF_TOKEN", "hf_private", actor=admin)
    run, token = admitted_run(secrets=["HF_TOKEN"]), token_of(member)
    ours, agents = socket.socketpair()

    def open_and_revoke(replica, request):
        member.tokens.all().delete()
        return ours

    monkeypatch.setattr("runs.exec_sessions.open_channel", open_and_revoke)
    monkeypatch.setattr(exec_socket, "RECHECK_SECONDS", 0)
    assert "revoked" in refusal_in(converse(run, token, '{"command": ["login", "hf_private"]}'))
    with agents:
        assert agents.recv(1) == b""
    event = run.events.get(kind=Event.Kind.EXEC)
    assert (event.actor, event.message) == (member, f"{member} ran a command in worker-0: login '***'")


def test_typing_counts_as_use(admitted_run, member, monkeypatch):
    run, (ours, agents) = admitted_run(idle_limit="1h", ports=[8888]), socket.socketpair()
    run.attempts.update(used_at=None)
    monkeypatch.setattr("runs.exec_sessions.open_channel", lambda replica, request: ours)
    typed = {"type": "websocket.receive", "bytes": bytes([protocol.STDIN]) + b"ls"}
    with agents:
        converse(run, token_of(member), "{}", typed, {"type": "websocket.disconnect"})
        assert protocol.receive_frame(agents) == (protocol.STDIN, b"ls")
    eventually(lambda: run.attempts.get().used_at)

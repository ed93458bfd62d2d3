"""A real server, real jobs, and a client that behaves as a browser does."""

import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.client.cli.conftest import Cli
from tests.support import port_app
from tests.support.server import Api, eventually

pytestmark = pytest.mark.slow

APP = {"app.py": Path(port_app.__file__).read_text()}
PAGE = {"Accept": "text/html", "Sec-Fetch-Dest": "document"}


class Visitor:
    """Sends each request to the server's own address, as a wildcard name would."""

    def __init__(self, server, link):
        self.server, self.link = urlsplit(server.url), urlsplit(link)
        self.origin = f"http://{self.link.netloc}"
        self.http = httpx.Client(base_url=server.url, headers={"Host": self.link.netloc}, trust_env=False)
        self.http.timeout = 120
        self.entry = self.enter()
        self.cookie = self.entry.headers["Set-Cookie"].partition(";")[0]
        self.http.headers["Cookie"] = self.cookie

    def enter(self):
        return self.http.get(f"{self.link.path}?{self.link.query}")

    def seen(self, path="/", **headers):
        """What the job received, once it listens."""
        return eventually(lambda: (reply := self.http.get(path, headers=headers)).is_success and reply.json())

    def socket(self, origin=None, **options):
        return connect(
            f"ws://{self.link.netloc}/socket",
            sock=socket.create_connection((self.server.hostname, self.server.port)),
            origin=origin or self.origin,
            additional_headers={"Cookie": self.cookie},
            open_timeout=120,
            **options,
        )


def visit(server, run, port, api=None):
    return Visitor(server, (api or server).post(f"/runs/{run}/ports/{port}/open")["url"])


@pytest.mark.parametrize(
    "fixture",
    ["server", pytest.param("cluster_server", marks=[pytest.mark.stack, pytest.mark.full])],
    ids=["local", "kubernetes"],
)
def test_two_runs_serve_the_same_port_each_to_its_own_visitors(fixture, request, tmp_path):
    server = request.getfixturevalue(fixture)
    command = 'echo "token: $RUNYARD_PORT_TOKEN"; exec python app.py $RUNYARD_PORT_8888 '
    first, second = (server.launch(command + name, files=APP, ports=[8888, 6006]) for name in ("a", "b"))
    cli = Cli(tmp_path).use(server.url, server.token, server.project)
    assert "Name one: 8888, 6006" in cli.refusal("open", first)
    one = Visitor(server, cli("open", first, "8888", "--print").stdout.strip())
    token = server.post("/tokens", name="short-lived")
    two = visit(server, second, 8888, Api(server.url, token["token"]))
    assert (one.seen()["name"], two.seen()["name"]) == ("a", "b")
    assert f"{server.url}/runs/{first}/ports/8888" in cli("show", first).stdout

    # Entering
    assert one.entry.headers["Set-Cookie"] == f"{one.cookie}; Path=/; HttpOnly; SameSite=Lax"
    assert one.enter().status_code == 401, "a ticket works once"
    assert one.http.get("/", headers={"Cookie": two.cookie}).status_code == 401
    unknown = one.http.get("/lab?a=1", headers={**PAGE, "Cookie": ""})
    assert unknown.headers["Location"] == f"{server.url}/runs/{first}/ports/8888?next=%2Flab%3Fa%3D1"
    with_token = {"Cookie": "", "Authorization": f"Bearer {server.token}"}
    for path in ("/api/v1/me", "/healthz", "/static/js/app.js", "/agent/v1/assignment"):
        assert one.http.get(path, headers=with_token).status_code == 401
        assert one.seen(path)["path"] == path

    # Requests
    seen = one.seen("/a%2Fb?c=%20", Cookie=f"mine=1; {one.cookie}", Authorization=with_token["Authorization"])
    secret = seen["headers"]["x-runyard-token"]
    assert (seen["path"], seen["headers"]["cookie"]) == ("/a%2Fb?c=%20", "mine=1")
    assert seen["headers"]["authorization"] == f"token {secret}" != two.seen()["headers"]["authorization"]
    server.wait_for_line(first, "token: ***")
    assert one.http.get("/").headers.get_list("Set-Cookie") == ["theme=dark; Path=/"]
    assert one.seen()["peer"] == one.seen()["peer"], "the connection to the job is kept"
    pieces = [os.urandom(100_000) for _ in range(3)]
    assert one.http.post("/", content=iter(pieces), headers={"Origin": one.origin}).content == b"".join(
        pieces
    )
    assert one.http.post("/", content=iter(pieces), headers={"Origin": two.origin}).status_code == 403
    assert_streams_both_ways(one)
    assert_keeps_requests_apart(one)
    waiting = visit(server, first, 6006).http.get("/", headers=PAGE)
    assert (waiting.status_code, "$RUNYARD_PORT_6006" in waiting.text) == (503, True)

    # WebSockets
    with one.socket(subprotocols=["v2", "v1"]) as talk:
        assert talk.subprotocol == "v1"
        for message in ("héllo", b"", pieces[0]):
            talk.send(message)
            assert talk.recv() == message
        talk.send("leave")
        with pytest.raises(ConnectionClosed, match=r"4001.*as asked"):
            talk.recv()
    with pytest.raises(InvalidStatus, match="403"), one.socket(origin=two.origin):
        pass

    # Ends
    server.stop(first)
    with two.socket() as talk:
        server.call("DELETE", f"/tokens/{token['id']}")
        with pytest.raises(ConnectionClosed):
            talk.recv(timeout=120)
    assert two.http.get("/").status_code == 401
    eventually(lambda: one.http.get("/").status_code == 410)
    assert "The run has ended" in one.http.get("/", headers=PAGE).text
    assert "has ended" in cli.refusal("open", first, "8888")


def test_a_run_that_nobody_uses_is_stopped(server):
    run = server.launch("sleep 600", ports=[8888], idle_limit="2s")
    server.wait(run, "stopped")
    assert "nobody used it for 2s" in server.events(run)[-1]["message"]


def assert_keeps_requests_apart(visitor):
    """The app does not read a GET's body, so it takes that for the start of another request."""
    assert visitor.http.request("GET", "/", content=b"GET /smuggled HTTP/1.1\r\nRest: ").is_success
    assert visitor.seen("/next")["path"] == "/next"
    head = f"POST / HTTP/1.1\r\nHost: {visitor.link.netloc}\r\nCookie: {visitor.cookie}\r\n"
    for unclear in (
        "Content-Length: 5\r\nTransfer-Encoding: chunked",
        "Content-Length: 5\r\nContent-Length: 0",
    ):
        with socket.create_connection((visitor.server.hostname, visitor.server.port), 120) as link:
            link.sendall(f"{head}{unclear}\r\n\r\n0\r\n\r\n".encode())
            assert link.recv(4096).startswith(b"HTTP/1.1 400")


def assert_streams_both_ways(visitor):
    """The answer to a part of a request comes before the rest is sent."""
    head = f"POST / HTTP/1.1\r\nHost: {visitor.link.netloc}\r\nCookie: {visitor.cookie}\r\n"
    with socket.create_connection((visitor.server.hostname, visitor.server.port), 120) as link:
        link.sendall(f"{head}Transfer-Encoding: chunked\r\n\r\n5\r\nearly\r\n".encode())
        assert b"early\r\n" in iter(link.makefile("rb").readline, b"")

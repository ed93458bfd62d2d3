import json
import os
import pty
import socket
import subprocess
import termios
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.server import BIN


class Cli:
    """The real executable, in a folder and with a config home of its own."""

    def __init__(self, folder):
        self.folder = folder / "work"
        self.folder.mkdir()
        self.saved = folder / "config" / "runyard" / "credentials.json"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("RUNYARD_", "NO_COLOR"))}
        self.env |= {"XDG_CONFIG_HOME": str(folder / "config"), "TERM": "xterm"}
        self.processes = []

    def use(self, url, token="token", project="main/default"):
        self.env |= {"RUNYARD_URL": url, "RUNYARD_TOKEN": token, "RUNYARD_PROJECT": project}
        return self

    def write(self, files):
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def start(self, *arguments, env=None, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        command = [BIN / "runyard", *arguments]
        process = subprocess.Popen(command, cwd=self.folder, env=self.env | (env or {}), text=True, **streams)
        self.processes.append(process)
        return process

    def __call__(self, *arguments, answer="", status=0, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(answer)
        assert process.returncode == status, err
        assert "Traceback" not in err and "Unexpected" not in err, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refusal(self, *arguments, **options):
        result = self(*arguments, status=1, **options)
        assert not result.stdout
        return result.stderr

    def at_terminal(self, *arguments, on=()):
        """All that the terminal received. `on` holds pairs: text to wait for, and keys or an action."""
        ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 40))
        process = self.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)
        screen, pending = b"", list(on)
        with suppress(OSError):  # how Linux tells that the other side has closed
            while chunk := os.read(ours, 4096):
                screen += chunk
                if pending and pending[0][0].encode() in screen:
                    reaction = pending.pop(0)[1]
                    reaction() if callable(reaction) else os.write(ours, reaction.encode())
        os.close(ours)
        assert process.wait() == 0, screen
        return screen.decode()


@pytest.fixture
def stranger(tmp_path):
    """Has no credentials."""
    cli = Cli(tmp_path)
    yield cli
    for process in cli.processes:
        with process:
            process.kill()


@pytest.fixture
def cli(stranger, server):
    return stranger.use(server.url, server.token, server.project)


@pytest.fixture
def dead_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def stand_in():
    """`stand_in(reply)` serves `reply(request)`: a status and a body, or None to drop the connection."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.requests.append(self)
            if answer := self.server.reply(self):
                status, body = answer
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_PUT = do_GET

        def log_message(self, *arguments):
            pass

    with ExitStack() as cleanup:

        def serve(reply):
            http = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            http.reply, http.requests, http.url = reply, [], f"http://127.0.0.1:{http.server_port}"
            threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
            cleanup.callback(http.shutdown)
            return http

        yield serve


@pytest.fixture
def relay(cli, server, stand_in):
    """Stands between the command and the server. `relay.drop(request)` loses the server's answer."""

    def forward(request):
        headers = {k: v for k, v in request.headers.items() if k != "Host"}
        url = server.url + request.path
        response = server.http.request(request.command, url, headers=headers, content=request.body)
        return None if http.drop(request) else (response.status_code, response.content)

    http = stand_in(forward)
    http.drop = lambda request: False
    cli.env["RUNYARD_URL"] = http.url
    return http

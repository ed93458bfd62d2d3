"""The server's side of the agent's protocol, in memory."""

import hashlib
import io
import json
import socket
import struct
import tarfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from runyard.agent.wire import REPLICA_HEADER, split_batch

TOKEN = "replica.signature"
HANG_UP = "hang up"


def refusal(status, message):
    return status, {"error": {"message": message}}


def tar_of(files):
    """`files` maps a name to its bytes, or to its bytes and mode."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            content, member.mode = content if isinstance(content, tuple) else (content, 0o644)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


class FakeServer:
    def __init__(self):
        self.assignment = {}
        self.code = b""
        self.blobs = {}
        self.outputs = {}
        self.commits = {}  # by ordinal; one that is stored has `files`
        self.requests = []
        self.batches = []
        self.points = []
        # Called with the route and the body before each request; an answer from it replaces the usual one.
        self.intercept = lambda route, body: None
        # Called with the route: the replica that the answer names, if any.
        self.vouch = lambda route: "replica"
        self.changed = threading.Condition()
        self._sockets = []

    def start(self, tls=None):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._http.fake = self
        self._http.handle_error = lambda *_: None
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
        for connection in self._sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def wait_for(self, condition):
        with self.changed:
            assert self.changed.wait_for(condition, timeout=30), f"Still waiting; the log: {self.lines[-20:]}"

    @property
    def lines(self):
        return [text for batch in self.batches for _, text in batch["logs"]]

    @property
    def events(self):
        return [event for batch in self.batches for event in batch["events"]]

    @property
    def phases(self):
        return [event["phase"] for event in self.events if event["kind"] == "phase"]

    @property
    def warnings(self):
        return [event["message"] for event in self.events if event["kind"] == "warning"]

    @property
    def exited(self):
        *earlier, last = self.events
        assert last["kind"] == "exited"
        assert last in self.batches[-1]["events"]
        assert all(event["kind"] != "exited" for event in earlier)
        return {name: value for name, value in last.items() if name not in ("kind", "time")}

    @property
    def files(self):
        return {path: self.blobs[entry["sha256"]] for path, entry in self.outputs.items()}

    def bodies(self, route):
        return [body for requested, body in self.requests if requested.startswith(route)]

    def add_blob(self, content):
        sha256 = hashlib.sha256(content).hexdigest()
        self.blobs[sha256] = content
        return sha256

    def answer(self, route, body):
        name, _, sha256 = route.partition("/")
        if name == "assignment":
            return 200, self.assignment
        if name == "code":
            return 200, self.code
        if name == "files":
            return (200, self.blobs[sha256]) if sha256 in self.blobs else refusal(404, "No such file.")
        if name == "batches":
            return self._apply_batch(body)
        if name == "commits":
            return self._apply_commits(sha256, json.loads(body))
        if sha256:
            if hashlib.sha256(body).hexdigest() != sha256:
                return refusal(400, "The bytes do not match their hash.")
            self.add_blob(body)
            return 204, b""
        request = json.loads(body)
        if any(len(entries) > 1000 for entries in request.values()):
            return refusal(400, "Too many files.")
        if name == "uploads":
            return 200, {"missing": [f["sha256"] for f in request["files"] if f["sha256"] not in self.blobs]}
        self.outputs.update({entry["path"]: entry for entry in request["files"]})
        for path in request["removed"]:
            self.outputs.pop(path, None)
        return 200, {}

    def _apply_commits(self, ordinal, request):
        if not ordinal:
            self.commits.update({commit["ordinal"]: commit for commit in request["commits"]})
            return 200, {}
        commit = self.commits[int(ordinal)]
        arrived = commit.setdefault("arrived", {})
        arrived.update({file["path"]: self.blobs[file["sha256"]] for file in request["files"]})
        if request["is_last"]:
            commit["files"] = arrived
        return 200, {}

    def _apply_batch(self, body):
        try:
            header, columns = split_batch(body)
        except ValueError as error:
            return refusal(400, str(error))
        if header["seq"] > len(self.batches) + 1:
            return refusal(409, "A batch is missing.")
        if header["seq"] == len(self.batches) + 1:
            n = header["points"]
            flat = struct.unpack(f"<{n}I{n}q{n}q{n}d", columns)
            keys = [header["keys"][index] for index in flat[:n]]
            self.points += zip(keys, flat[n : 2 * n], flat[3 * n :], strict=True)
            self.batches.append(header)
        return 200, {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.server.fake._sockets.append(self.connection)

    def respond(self):
        fake = self.server.fake
        route = self.path.removeprefix("/agent/v1/")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        authorized = self.headers["Authorization"] == f"Bearer {TOKEN}"
        replica = fake.vouch(route) if authorized else None
        answer = fake.intercept(route, body) if authorized else refusal(401, "Unknown token.")
        with fake.changed:
            fake.requests.append((route, body))
            answer = answer or fake.answer(route, body)
            fake.changed.notify_all()
        if answer == HANG_UP:
            self.close_connection = True
            return
        status, content, *cut_at = answer
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if replica:
            self.send_header(REPLICA_HEADER, replica)
        self.end_headers()
        self.wfile.write(content[: cut_at[0]] if cut_at else content)
        self.close_connection = bool(cut_at)

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass

"""Serves a claim's files from a pod of its own, until nobody has asked for a while.

It listens on loopback, where only the API server's port-forward reaches it, and knows only its token's hash.
"""

from __future__ import annotations

import hashlib
import hmac
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from runyard.agent.workspace import calls
from runyard.agent.workspace.files import Fault
from runyard.agent.workspace.folder import Folder

PORT = 8600
FILES, DRAFTS = "files", "drafts"  # a volume's two folders. Runs mount the first alone.
GREETING = "hello"  # the call that only shows that the keeper is there


def folder_in(volume: str) -> Folder:
    return Folder(os.path.join(volume, FILES), os.path.join(volume, DRAFTS))


class Keeper(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, folder: Folder, token_hash: str) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.folder, self.token_hash = folder, token_hash
        self._lock, self._calls, self._asked_at = threading.Lock(), 0, time.monotonic()

    def serve_until_idle(self, seconds: float) -> None:
        self.timeout = min(1.0, seconds)
        while self._calls or time.monotonic() - self._asked_at < seconds:
            self.handle_request()

    @contextmanager
    def busy(self) -> Iterator[None]:
        with self._lock:
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._asked_at = time.monotonic()
                self._calls -= 1


class _Handler(BaseHTTPRequestHandler):
    server: Keeper
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 300

    def do_POST(self) -> None:
        name, length = self.path[1:], self.headers.get("Content-Length", "")
        offered = hashlib.sha256(self.headers.get("Authorization", "").encode()).hexdigest()
        if not hmac.compare_digest(offered, self.server.token_hash):
            self.send_error(401)
        elif name not in (GREETING, *calls.ITEMS):
            self.send_error(404)
        elif not length.isdecimal() or int(length) > calls.MAX_MESSAGE_BYTES:
            self.send_error(413)
        else:
            with self.server.busy():
                self._answer(name, self.rfile.read(int(length)))

    def _answer(self, name: str, message: bytes) -> None:
        try:
            status, reply = 200, b"" if name == GREETING else calls.answer(self.server.folder, name, message)
        except Fault as fault:
            status, reply = 400, str(fault).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    volume = os.environ["RUNYARD_KEEPER_VOLUME"]
    os.umask(0)  # runs have any user, and each must be able to change what was uploaded
    try:
        os.makedirs(os.path.join(volume, DRAFTS), 0o700, exist_ok=True)
        os.makedirs(os.path.join(volume, FILES), exist_ok=True)
        if os.stat(os.path.join(volume, FILES)).st_mode & 0o777 != 0o777:  # as under a default ACL
            os.chmod(os.path.join(volume, FILES), 0o777)
    except OSError as error:
        raise SystemExit(f"It cannot write to the claim: {error.strerror}.") from None
    folder = folder_in(volume)
    folder.drop_old_drafts()
    keeper = Keeper(PORT, folder, os.environ["RUNYARD_KEEPER_TOKEN_HASH"])
    keeper.serve_until_idle(float(os.environ["RUNYARD_KEEPER_IDLE_SECONDS"]))

"""An HTTP server on loopback that stands for a destination."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        if answer := self.server.reply(self):
            self.status, body, headers = answer
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(self.status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_PUT = do_POST

    @property
    def document(self):
        return json.loads(gzip.decompress(self.body))

    @property
    def texts(self):
        scopes = [scope for resource in self.document["resourceLogs"] for scope in resource["scopeLogs"]]
        return [record["body"]["stringValue"] for scope in scopes for record in scope["logRecords"]]

    def log_message(self, *arguments):
        pass


class Receiver(ThreadingHTTPServer):
    """`reply(request)` gives a status, a body and headers, or None to hang up."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.requests, self.url = [], f"http://127.0.0.1:{self.server_port}"
        self.answer(200)
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def answer(self, status, body=b"{}", headers=None):
        self.reply = lambda request: (status, body, headers or {})

    @property
    def taken(self):
        return [text for each in self.requests if getattr(each, "status", 0) == 200 for text in each.texts]

    def handle_error(self, request, client_address):
        """A client may hang up."""

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server

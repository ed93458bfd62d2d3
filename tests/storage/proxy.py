"""Stands before S3, counts what passes, and breaks on request."""

import http.client
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

CUT = "cut"  # half of the body passes, and then the connection is dropped


@dataclass
class Exchange:
    method: str
    path: str
    headers: dict
    sent: int = 0  # bytes that S3 accepted
    received: int = 0  # bytes that the client got

    @property
    def part(self):
        return int(parse_qs(urlsplit(self.path).query).get("partNumber", [0])[0])

    @property
    def reads_large_file(self):
        return self.method == "GET" and "/large/" in self.path and "uploadId" not in self.path


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        proxy, exchange = self.server, Exchange(self.command, self.path, dict(self.headers))
        with proxy.lock:
            proxy.exchanges.append(exchange)
            fault = proxy.fault(exchange)
        length = int(self.headers.get("Content-Length", 0))
        self.close_connection = True
        if fault == CUT and length:
            self.rfile.read(length // 2)
            return
        if len(body := self.rfile.read(length)) < length:
            return
        if fault and fault != CUT:
            self.send_error(fault)
            return
        with closing(http.client.HTTPConnection(proxy.target, timeout=60)) as s3, suppress(ConnectionError):
            s3.request(self.command, self.path, body or None, exchange.headers)  # Host is signed, and stays
            response = s3.getresponse()
            content = response.read()
            passed = content[: len(content) // 2] if fault == CUT else content
            if response.status < 300:
                exchange.sent, exchange.received = length, len(passed)
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(passed)

    do_PUT = do_POST = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass


class Proxy(ThreadingHTTPServer):
    """`fault(exchange)` gives CUT, a status to answer with, or nothing to let it pass."""

    def __init__(self, url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.url = urlsplit(url).netloc, f"http://127.0.0.1:{self.server_port}"
        self.exchanges, self.lock = [], threading.Lock()
        self.mend()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def mend(self):
        self.fault = lambda exchange: None

    def fail_first(self, method, *faults):
        pending = list(faults)
        self.fault = lambda exchange: exchange.method == method and pending and pending.pop(0)

    @property
    def sent(self):
        return sum(exchange.sent for exchange in self.exchanges)

    @property
    def received(self):
        return sum(exchange.received for exchange in self.exchanges if exchange.method == "GET")

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

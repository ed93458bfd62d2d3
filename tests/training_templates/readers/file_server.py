"""A web server with one file at every path, which honours ranges and can break off."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.ranges.append(asked := self.headers["Range"])
        fault = site.faults.pop(0) if site.faults else None
        if fault in (404, 503):
            self.send_error(fault)
            return
        tag = f'"{hashlib.sha256(site.content).hexdigest()}"'
        partly = asked and fault != "no ranges" and self.headers.get("If-Range", tag) == tag
        body = site.content[int(asked.removeprefix("bytes=").rstrip("-")) if partly else 0 :]
        self.send_response(206 if partly else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(content, faults=()):
    """Each request takes the next of `faults`: 404, 503, "cut" or "no ranges"."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as site:
        site.content, site.faults, site.ranges = content, list(faults), []
        site.url = f"http://127.0.0.1:{site.server_port}/"
        threading.Thread(target=site.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()

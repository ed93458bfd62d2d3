"""A job's web app, in the standard library alone: `python port_app.py PORT NAME`."""

import base64
import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CLOSE = 8


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.headers["Upgrade"] == "websocket":
            self.echo_messages()
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        seen = {"name": sys.argv[2], "path": self.path, "headers": headers, "peer": self.client_address[1]}
        body = json.dumps(seen).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Set-Cookie", "theme=dark; Domain=localhost; Path=/")
        self.send_header("Set-Cookie", "runyard_port=planted; Path=/")
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self):
        """Sends each chunk back as it comes."""
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while size := int(line := self.rfile.readline(), 16):
            self.wfile.write(line + self.rfile.read(size + 2))
        self.wfile.write(line + self.rfile.readline())

    def echo_messages(self):
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header(
            "Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        )
        if offered := self.headers["Sec-WebSocket-Protocol"]:
            self.send_header("Sec-WebSocket-Protocol", offered.split(",")[-1].strip())
        self.end_headers()
        self.close_connection = True
        while head := self.rfile.read(2):
            kind, size = head[0] & 15, head[1] & 127
            size = size if size < 126 else int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
            mask = self.rfile.read(4)
            data = bytes(byte ^ mask[index % 4] for index, byte in enumerate(self.rfile.read(size)))
            if data == b"leave":
                kind, data = CLOSE, (4001).to_bytes(2, "big") + b"as asked"
            length = bytes([len(data)]) if len(data) < 126 else b"\x7f" + len(data).to_bytes(8, "big")
            self.wfile.write(bytes([128 | kind]) + length + data)
            if kind == CLOSE:
                return

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()

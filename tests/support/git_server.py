"""Real `git http-backend` behind a small web server."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.services import HOST

_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


class Repository:
    def __init__(self, folder, url):
        self.folder, self.url = folder, url
        folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.folder, env=_ENV, text=True).strip()

    def commit(self, files):
        for path, content in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content)
        self.git("add", "--all")
        self.git("commit", "--message=data")
        return self.git("rev-parse", "HEAD")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        server.logins.append(login)
        if server.moved_to:
            return self._reply(301, [("Location", server.moved_to + self.path)])
        if server.token and login.partition(":")[2] != server.token:
            return self._reply(401, [("WWW-Authenticate", 'Basic realm="git"')])
        cgi = {
            "GIT_PROJECT_ROOT": str(server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": address.path,
            "QUERY_STRING": address.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=_ENV | cgi, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        cut = len(content) // 2 if server.cuts_packs and body else None
        return self._reply(int(headers.pop("Status", "200")[:3]), headers.items(), content[:cut])

    do_POST = do_GET

    def _reply(self, status, headers, content=b""):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class GitServer(ThreadingHTTPServer):
    token = moved_to = None
    cuts_packs = False

    def __init__(self, folder):
        super().__init__((HOST, 0), _Handler)
        self.folder, self.url, self.logins = folder, f"http://{HOST}:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def repository(self, name="data"):
        return Repository(self.folder / name, f"{self.url}/{name}")

    def __exit__(self, *failure):
        self.shutdown()
        self.server_close()

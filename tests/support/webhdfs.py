"""A stand-in for a NameNode and a DataNode, written from Hadoop's description of WebHDFS. It is not HDFS."""

import base64
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hdfs, address = self.server.hdfs, urlsplit(self.path)
        path, query = unquote(address.path).removeprefix("/webhdfs/v1"), dict(parse_qsl(address.query))
        if hdfs.accepts and query["op"] == "GETDELEGATIONTOKEN":
            ticket = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Negotiate "))
            if ticket and hdfs.accepts(ticket):
                return self._json(200, {"Token": {"urlString": hdfs.token}})
        if hdfs.accepts and query.get("delegation") != hdfs.token:
            return self._reply(401, {"WWW-Authenticate": "Negotiate"})
        if not hdfs.accepts and (user := query.get("user.name", "dr.who")) != hdfs.owner:
            return self._fault(403, "AccessControlException", f"Permission denied: user={user}, access=READ")
        if query["op"] == "LISTSTATUS":
            return self._list(hdfs.files, path)
        if self.server is hdfs.name_node:
            return self._reply(307, {"Location": f"http://127.0.0.1:{hdfs.data_node.server_port}{self.path}"})
        hdfs.offsets.setdefault(path, []).append(offset := int(query.get("offset", 0)))
        content = hdfs.files[path][offset:][: int(query.get("length", 2**62))]
        return self._reply(200, {"Content-Length": len(content)}, content[: hdfs.breaks_after])

    def _list(self, files, path):
        folder = path.rstrip("/") + "/"
        names = {each.removeprefix(folder).partition("/")[0] for each in files if each.startswith(folder)}
        paths = {"": path} if path in files else {name: folder + name for name in sorted(names)}
        if not paths:
            return self._fault(404, "FileNotFoundException", f"File {path} does not exist.")
        statuses = [
            {
                "pathSuffix": name,
                "type": "FILE" if at in files else "DIRECTORY",
                "length": len(files.get(at, "")),
            }
            for name, at in paths.items()
        ]
        return self._json(200, {"FileStatuses": {"FileStatus": statuses}})

    def _fault(self, status, exception, message):
        self._json(status, {"RemoteException": {"exception": exception, "message": message}})

    def _json(self, status, document):
        self._reply(status, {"Content-Type": "application/json"}, json.dumps(document).encode())

    def _reply(self, status, headers, content=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class WebHdfs:
    owner = "etl-robot"
    accepts = None  # with Kerberos: whether a SPNEGO token is good
    breaks_after = None  # so many bytes of each read

    def __init__(self, files):
        self.files, self.offsets, self.token = files, {}, secrets.token_urlsafe()
        self.name_node, self.data_node = (ThreadingHTTPServer(("127.0.0.1", 0), _Handler) for _ in range(2))
        self.url = f"webhdfs://localhost:{self.name_node.server_port}"
        for node in (self.name_node, self.data_node):
            node.hdfs = self
            threading.Thread(target=node.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for node in (self.name_node, self.data_node):
            node.shutdown()
            node.server_close()

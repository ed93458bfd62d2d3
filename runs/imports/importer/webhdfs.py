"""A file or a folder of HDFS, through its REST interface."""

from __future__ import annotations

import http.client
import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urlsplit

from .common import CHUNK_BYTES, TIMEOUT, Failed, Progress, cause_of, check_count, check_name, some_of
from .kerberos import delegation_token

THREADS = 4
FILES_AT_A_TIME = 64
PAUSES = (0.2, 1, 3)  # before each repeat of a request that got nowhere


class File(NamedTuple):
    remote: str
    path: str
    size: int


class _Interrupted(Failed):
    """Another try may do better."""


class NameNode:
    def __init__(self, source: str) -> None:
        scheme, _, rest = source.partition("://")
        self.host, _, path = rest.partition("/")
        self.root = f"/{path.strip('/')}"
        self.login: dict[str, str] = {}
        self._base = f"{'https' if scheme == 'swebhdfs' else 'http'}://{self.host}/webhdfs/v1"

    def url(self, path: str, op: str, **more: object) -> str:
        return f"{self._base}{quote(path)}?{urlencode({'op': op, **self.login, **more})}"

    def listing(self, path: str) -> list[dict[str, Any]]:
        for pause in (*PAUSES, None):
            try:
                return list(json.loads(b"".join(self.read(path, "LISTSTATUS")))["FileStatuses"]["FileStatus"])
            except (ValueError, KeyError, TypeError):
                break
            except _Interrupted:
                if pause is None:
                    raise
                time.sleep(pause)
        raise Failed(f"{self.host} does not answer as WebHDFS does. Its port is most often 9870.")

    def read(self, path: str, op: str, **more: object) -> Iterator[bytes]:
        """OPEN is redirected to a DataNode, and urllib follows."""
        try:
            with urllib.request.urlopen(self.url(path, op, **more), timeout=TIMEOUT) as reply:
                yield from iter(lambda: reply.read(CHUNK_BYTES), b"")
        except urllib.error.HTTPError as error:
            kind = _Interrupted if error.code >= 500 else Failed
            raise kind(f"{urlsplit(error.filename).netloc} refused {path}: {_said(error)}") from None
        except (OSError, http.client.HTTPException) as error:
            who = f"{self.host}, or the DataNode that has {path}," if op == "OPEN" else self.host
            raise _Interrupted(f"{who} cannot be reached from the replica: {cause_of(error)}.") from None


def fetch(values: dict[str, str], folder: Path) -> dict[str, str]:
    node = NameNode(values["source"])
    user = os.environ[values["user_secret"]].strip() if "user_secret" in values else ""
    if "keytab_secret" in values:
        url, keytab = node.url("/", "GETDELEGATIONTOKEN"), os.environ[values["keytab_secret"]]
        node.login = {"delegation": delegation_token(url, user, keytab, values.get("kdc", ""))}
    elif user:
        node.login = {"user.name": user}
    files, links = _list(node)
    print(f"Fetching {len(files):,} files from {values['source']}")
    progress = Progress(sum(file.size for file in files))
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(files), FILES_AT_A_TIME):
            batch = files[start : start + FILES_AT_A_TIME]
            list(pool.map(lambda file: _download(node, file, folder, progress), batch))
    return {"left_out": some_of(links)} if links else {}


def _list(node: NameNode) -> tuple[list[File], list[str]]:
    files, links, pending = [], [], [(node.root, "")]
    while pending:
        parent, prefix = pending.pop()
        for status in node.listing(parent):
            suffix = status["pathSuffix"]  # empty where the path itself is a file
            name = suffix or parent.rpartition("/")[2]
            check_name(name)
            remote = f"{parent.rstrip('/')}/{suffix}" if suffix else parent
            if status["type"] == "DIRECTORY":
                pending.append((remote, f"{prefix}{name}/"))
            elif status["type"] == "FILE":
                files.append(File(remote, prefix + name, status["length"]))
            else:
                links.append(f"{prefix}{name} (a link)")
        check_count(len(files))
    return files, links


def _download(node: NameNode, file: File, folder: Path, progress: Progress) -> None:
    """As long as it was when listed, since a file in HDFS may grow."""
    path = folder / file.path
    path.parent.mkdir(parents=True, exist_ok=True)
    fruitless = 0
    with path.open("xb") as target:
        while (offset := target.tell()) < file.size:
            failure = Failed(f"{file.remote} ended before the {file.size:,} bytes that were listed.")
            try:
                for chunk in node.read(file.remote, "OPEN", offset=offset, length=file.size - offset):
                    progress.advance(target.write(chunk))
            except _Interrupted as interruption:
                failure = interruption
            if target.tell() > offset:
                fruitless = 0
            elif fruitless == len(PAUSES):
                raise failure
            else:
                time.sleep(PAUSES[fruitless])
                fruitless += 1
        if target.tell() > file.size:
            raise Failed(f"{file.remote} came with more than the {file.size:,} bytes that were listed.")


def _said(error: urllib.error.HTTPError) -> str:
    try:
        remote = json.loads(error.read(65_536))["RemoteException"]
        return f"{remote['exception']}: {str(remote['message']).splitlines()[0][:500]}"
    except (OSError, ValueError, LookupError, TypeError):
        if "Negotiate" in error.headers.get("WWW-Authenticate", ""):
            return "it asks for Kerberos. Give a principal and its keytab."
        cure = "Give a user name." if error.code == 401 else "Check that this is the port of WebHDFS."
        return f"status {error.code}. {cure}"

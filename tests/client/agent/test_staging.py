"""The real stager, against a server that holds a few trees and can misbehave."""

import fcntl
import hashlib
import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from runyard.agent.bundle import build_zipapp
from runyard.agent.inputs import SetupFailed
from runyard.agent.staging.following import follow_staging
from runyard.agent.wire import REPLICA_HEADER
from tests.support.server import eventually

MIB = 2**20


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """A token is the name of the tree that its run mounts."""

    def do_GET(self):
        node, address = self.server.node, urlsplit(self.path)
        key = self.headers["Authorization"].removeprefix("Bearer ").partition(".")[0]
        if self.headers["Transfer-Encoding"]:
            self.rfile.read(len(b"0\r\n\r\n"))  # left unread, it would reset the connection
        tree = node.trees[key]
        blobs = {sha256(content): content for content in tree.values()}
        if address.path.endswith("/mounts"):
            order = {"id": 1, "stager": "tree", "label": f"dataset {key}", "folder": key, "cached": True}
            body = sent = json.dumps({"results": [order]}).encode()
        elif address.path.endswith("/files"):
            files = [
                {"path": p, "sha256": sha256(c), "size": len(c), "executable": False} for p, c in tree.items()
            ]
            body = sent = json.dumps({"results": files, "next": None}).encode()
        else:
            if self.command == "POST":
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["hashes"]
                body = b"".join(blobs[each] for each in asked)
            else:
                body = blobs[address.path[-64:]][int(parse_qs(address.query)["start"][0]) :]
            node.sent.append(len(sent := node.spoil(body)))
        self.send_response(200)
        self.send_header(REPLICA_HEADER, key)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(sent)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Replica:
    def __init__(self, node, key):
        self.folder = node.folder / f"replica-{len(node.replicas)}"
        self.folder.mkdir()
        self.tree = node.folder / "cache" / "trees" / key
        self.agent = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self.agent, fcntl.LOCK_SH)
        variables = {"URL": node.url, "TOKEN": f"{key}.signed", "CACHE_BYTES": node.limit}
        variables |= {
            "STAGING_DIR": self.folder,
            "STAGED_DIR": self.folder,
            "CACHE_DIR": node.folder / "cache",
        }
        env = {f"RUNYARD_AGENT_{name}": str(value) for name, value in variables.items()}
        self.stager = subprocess.Popen(
            [sys.executable, "-I", "-S", node.folder / "agent.pyz", "stage"], env=env
        )

    def outcome(self):
        eventually((self.folder / "status").exists)
        return json.loads((self.folder / "status").read_text())

    def files(self):
        assert self.outcome() == {"ok": True}
        return self.present()

    def present(self):
        return {str(f.relative_to(self.tree)): f.read_bytes() for f in self.tree.rglob("*") if f.is_file()}

    def end(self):
        fcntl.flock(self.agent, fcntl.LOCK_UN)
        assert self.stager.wait() == 0
        return self


class Node:
    def __init__(self, folder, url):
        self.folder, self.url, self.limit = folder, url, 100 * MIB
        self.trees, self.sent, self.replicas, self.spoil = {}, [], [], lambda body: body
        (folder / "agent.pyz").write_bytes(build_zipapp())

    def stage(self, key, files=None):
        self.trees[key] = files or self.trees[key]
        self.replicas.append(Replica(self, key))
        return self.replicas[-1]


@pytest.fixture
def node(tmp_path):
    with ExitStack() as cleanup:
        http = cleanup.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        cleanup.callback(http.shutdown)
        http.node = Node(tmp_path, f"http://127.0.0.1:{http.server_port}")
        yield http.node
        for replica in http.node.replicas:
            replica.stager.kill()
            replica.stager.wait()
            os.close(replica.agent)


def test_two_at_once_fetch_once_and_a_new_version_only_what_changed(node):
    first = {"a/b/small": b"one", "empty": b"", "large": os.urandom(2 * MIB)}
    together = node.stage("v1", first), node.stage("v1")
    assert [each.files() for each in together] == [first, first]
    assert sum(node.sent) == 2 * MIB + 3

    node.sent.clear()
    second = {"a/b/small": b"changed", "moved": first["large"]}
    assert node.stage("v2", second).files() == second
    assert (node.sent, together[0].files()) == ([7], first)


def test_transfer_resumes_after_a_broken_connection_and_after_a_killed_stager(node):
    files, is_held, go_on = {"large": os.urandom(3 * MIB)}, threading.Event(), threading.Event()

    def break_then_hang(body):
        if len(body) == 3 * MIB:
            return body[:MIB]
        is_held.set()
        go_on.wait()
        return b""

    node.spoil = break_then_hang
    killed = node.stage("v1", files)
    assert is_held.wait(120)
    killed.stager.kill()
    killed.stager.wait()
    go_on.set()
    with pytest.raises(SetupFailed, match="broke off"):
        follow_staging(str(killed.folder), lambda text: None, threading.Event())

    node.spoil = lambda body: body
    assert node.stage("v1").files() == files
    assert sum(node.sent) == 3 * MIB


def test_wrong_bytes_and_wrong_paths_fail_with_their_cause(node):
    node.spoil = bytes.upper
    spoilt = node.stage("v1", {"label": b"cat"})
    message = "The dataset v1 could not be staged: the bytes of label do not match their hash."
    assert (spoilt.outcome()["message"], spoilt.present()) == (message, {})
    assert "cannot be the name of a file" in node.stage("v2", {"../out": b"X"}).outcome()["message"]


def test_full_cache_evicts_the_longest_unused_and_nothing_in_use(node):
    node.limit = 300
    live, old, recent = (node.stage(key, {"file": key.encode() * 100}) for key in "abc")
    assert all(each.files() for each in (live, old, recent))
    assert "beside what live runs use" in node.stage("d", {"file": b"d" * 100}).outcome()["message"]

    os.utime(node.folder / "cache" / "entries" / "a", (0, 0))
    os.utime(node.folder / "cache" / "entries" / "b", (1, 1))
    old.end(), recent.end()
    assert node.stage("d").files()
    assert [bool(each.present()) for each in (live, old, recent)] == [True, False, True]
    assert sum(each.is_file() for each in (node.folder / "cache" / "blobs").rglob("*")) == 3
    assert node.stage("b").files() == {"file": b"b" * 100}


def test_evicting_a_tree_frees_a_file_that_it_holds_twice(node):
    node.limit = 5 * MIB
    twice = node.stage("a", dict.fromkeys(("one", "two"), os.urandom(2 * MIB)))
    assert twice.files() and twice.end()
    assert node.stage("b", {"file": os.urandom(4 * MIB)}).files()


def test_links_of_a_version_that_did_not_fit_are_evicted_too(node):
    node.limit, shared = 300, {"shared": b"a" * 200}
    first = node.stage("v1", shared)
    assert first.files()
    refused = node.stage("v2", shared | {"new": b"b" * 200})
    assert not refused.outcome()["ok"]
    first.end(), refused.end()
    assert node.stage("other", {"file": b"c" * 250}).files()
    assert first.present() == refused.present() == {}

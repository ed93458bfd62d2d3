"""The agent's transfers against real SeaweedFS, with addresses that the server's own code signs."""

import json
import random
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote_plus

import pytest

from accounts.encryption import encrypt
from runs.models.connections import Connection
from runs.s3.folders import order_for
from runs.s3.signing import Folder
from runyard.agent.inputs import SetupFailed
from runyard.agent.s3 import sending
from runyard.agent.staging.s3 import stage
from runyard.agent.staging.target import Target
from tests.support.server import eventually
from tests.support.services import reserve_port

NOISE = random.Random(1).randbytes(11 << 20)


class Signer:
    """In place of the agent's connection to the server."""

    def __init__(self, endpoint, address, access_key="a", secret_key="b", *, is_output=False):
        self.order = order_for("any", address)
        self.use(endpoint, access_key, secret_key, is_output=is_output)

    def use(self, endpoint, access_key, secret_key, *, is_output):
        keys = encrypt(json.dumps({"access_key": access_key, "secret_key": secret_key}))
        connection = Connection(name="c", endpoint=endpoint, region="us-east-1", keys_ciphertext=keys)
        self.folder = Folder(connection, self.order["bucket"], self.order["prefix"], is_output)

    def post_json(self, route, asked, consume):
        details = asked.get("token", ""), asked.get("number", 0)
        return {"addresses": [self.folder.signed(asked["action"], path, *details) for path in asked["paths"]]}


@pytest.fixture
def staged(tmp_path_factory):
    def run(*details):
        signer, folder = Signer(*details), tmp_path_factory.mktemp("staged")
        stage(signer.order, Target("it", str(folder), str(folder), signer, print, print, ""))
        found = {str(path.relative_to(folder)): path for path in folder.rglob("*")}
        return {name: path.read_bytes() if path.is_file() else None for name, path in found.items()}

    return run


@contextmanager
def serving(answer):
    """`answer(handler)` serves each request."""
    methods = dict.fromkeys(("do_GET", "do_PUT", "do_DELETE"), answer)
    handler = type("Handler", (BaseHTTPRequestHandler,), {**methods, "log_message": print})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.stack
def test_a_folder_arrives_whole_and_without_its_neighbours(s3, bucket, staged, monkeypatch):
    monkeypatch.setattr("runs.s3.signing.KEYS_PER_PAGE", 2)
    monkeypatch.setattr("runyard.agent.s3.fetching.OBJECTS_PER_CALL", 3)
    odd = {name: name.encode() for name in ("a b", "a+b", "100%25", "q?#&=", "..a", "画/é🚀", " x ", "<&>")}
    bucket.put({f"my data/{name}": content for name, content in odd.items()})
    bucket.put({"my data/": b"", "my data/画/": b"", "my data2/other": b"2", "my data.txt": b"3"})
    files = staged(s3.url, f"s3://{bucket.name}/my data", s3.access_key, s3.secret_key)
    assert files == odd | {"画": None}


@pytest.mark.stack
def test_what_cannot_be_fetched_is_named(s3, bucket, staged, monkeypatch):
    bucket.put({"data/a": b"a"})
    data, keys = f"s3://{bucket.name}/data", (s3.access_key, s3.secret_key)
    monkeypatch.setattr("runyard.agent.s3.bucket.FIRST_CONTACT_SECONDS", 0)
    with closing(reserve_port("127.0.0.1")) as closed:
        for details, cause in [
            ((s3.url, f"s3://{bucket.name}/dat", *keys), "holds no files"),
            ((s3.url, f"{data}/a", *keys), "a folder, not a file"),
            ((s3.url, "s3://no-such-bucket/data", *keys), "NoSuchBucket"),
            ((s3.url, data, s3.access_key, "wrong"), "SignatureDoesNotMatch.*Check the connection's keys"),
            ((s3.url, data, "wrong", s3.secret_key), "InvalidAccessKeyId"),
            (
                (f"http://127.0.0.1:{closed.getsockname()[1]}", data),
                r"cannot be reached .*Connection refused",
            ),
        ]:
            with pytest.raises(SetupFailed, match=cause):
                staged(*details)


@pytest.mark.stack
@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_broken_download_resumes_unless_the_object_has_changed(s3, bucket, staged, is_replaced):
    bucket.put({"data/big": NOISE})
    ranges = []

    def cut_short(handler):
        if "/big" in handler.path:
            ranges.append(handler.headers["Range"])
            if is_replaced and len(ranges) == 2:
                bucket.put({"data/big": NOISE[::-1]})
        head = "".join(f"{name}: {value}\r\n" for name, value in handler.headers.items())
        with socket.create_connection((s3.host, s3.ports["s3.port"])) as real, suppress(ConnectionError):
            real.sendall(f"GET {handler.path} HTTP/1.0\r\n{head}\r\n".encode())
            handler.wfile.write(real.makefile("rb").read(5 << 20))

    with serving(cut_short) as url:
        details = url, f"s3://{bucket.name}/data", s3.access_key, s3.secret_key
        if is_replaced:
            with pytest.raises(SetupFailed, match="'big': it changed while it was fetched"):
                staged(*details)
        else:
            assert staged(*details) == {"big": NOISE}
            assert [each and each[:7] for each in ranges] == [None, "bytes=5", "bytes=1"]


@pytest.mark.parametrize(
    ("sizes", "outcome"),
    [
        ({"p/../up": 1}, r"'p/\.\./up' cannot be a file's path"),
        ({"p/a//b": 1}, "cannot be a file's path"),
        ({"p/" + "n" * 256: 1}, "over 255 bytes"),
        ({"p/a": 1, "p/a/b": 1}, "both a file and a folder"),
        ({"p/": 0, "p/a/": 0}, "holds no files"),
        ({"p/a": 0, "p/a/b c+": 0, "p/empty/": 0}, {"a": None, "a/b c+": b"", "empty": None}),
    ],
)
def test_keys_that_aws_allows_and_seaweedfs_does_not(staged, sizes, outcome):
    def listing(handler):
        keys = (
            f"<Contents><Key>{quote_plus(key)}</Key><Size>{n}</Size></Contents>" for key, n in sizes.items()
        )
        page = f"<ListBucketResult><EncodingType>url</EncodingType>{''.join(keys)}</ListBucketResult>"
        handler.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{page}".encode())

    with serving(listing) as url:
        if isinstance(outcome, dict):
            assert staged(url, "s3://bucket/p") == outcome
        else:
            with pytest.raises(SetupFailed, match=outcome):
                staged(url, "s3://bucket/p")


def test_an_old_checkpoint_stays_in_the_bucket_while_no_successor_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "FILES_PER_CALL", 1)
    in_bucket = {"1-a", "1-b"}

    def answer(handler):
        name = handler.path.partition("?")[0].rpartition("/")[2]
        (in_bucket.add if handler.command == "PUT" else in_bucket.remove)(name)
        if name.startswith("2-"):  # The job is faster than the network.
            for shard in list(tmp_path.glob("2-*")):
                shard.rename(tmp_path / shard.name.replace("2", "3"))
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nETag: 1\r\n\r\n")

    for name in ("2-a", "2-b"):
        (tmp_path / name).touch()
    paths = {"RUNYARD_OUTPUT_DIR": str(tmp_path), "RUNYARD_MODEL_DIR": str(tmp_path / "none")}
    with serving(answer) as url:
        signer = Signer(url, "s3://bucket/out", is_output=True)
        delivery = sending.Delivery(signer, signer.order, paths, print, print, ["output/1-a", "output/1-b"])
        delivery._sync(["output"])
        assert len(in_bucket) == 3 and in_bucket > {"1-a", "1-b"}
        delivery._sync(["output"])
    assert in_bucket == {"3-a", "3-b"}


@pytest.mark.stack
def test_output_follows_its_folder_and_a_failure_to_deliver_is_told(s3, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(sending, "PART_BYTES", 5 << 20)
    monkeypatch.setattr(sending, "MIN_REST", 0.05)
    signer = Signer(s3.url, f"s3://{bucket.name}/out", s3.access_key, "wrong", is_output=True)
    paths = {"RUNYARD_OUTPUT_DIR": str(tmp_path), "RUNYARD_MODEL_DIR": str(tmp_path / "none")}
    warnings = []
    delivery = sending.Delivery(signer, signer.order, paths, print, warnings.append, [])
    with pytest.raises(SetupFailed, match=r"Output cannot be sent to .*SignatureDoesNotMatch"):
        delivery.start()
    signer.use(s3.url, s3.access_key, s3.secret_key, is_output=True)
    delivery.start()
    try:
        (tmp_path / "big.tmp").write_bytes(NOISE)
        (tmp_path / ".a b+画").write_bytes(b"")
        eventually(lambda: bucket.under("out/output/") == {"big.tmp": NOISE, ".a b+画": b""})
        assert bucket.client.head_object(Bucket=bucket.name, Key="out/output/big.tmp")["ETag"].endswith('-3"')
        (tmp_path / "big.tmp").rename(tmp_path / "big")
        eventually(
            lambda: (
                bucket.client.list_objects_v2(Bucket=bucket.name)["Contents"][-1]["Key"] == "out/output/big"
            )
        )
        assert bucket.under("out/output/") == {"big": NOISE, ".a b+画": b""}
        assert not warnings and not bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads")

        signer.use(s3.url, "revoked", s3.secret_key, is_output=True)
        (tmp_path / "added").write_bytes(b"1")
        assert "will be repeated: InvalidAccessKeyId" in eventually(lambda: warnings)[0]
    finally:
        delivery.finish()
    assert f"did not reach s3://{bucket.name}/out/, such as output/added: InvalidAccessKeyId" in warnings[-1]

"""One contract for both stores, and what is particular to S3's."""

import io
import os
import tarfile
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from django.core.exceptions import ImproperlyConfigured
from hypothesis import example, given, settings, strategies

from accounts.errors import TooLarge
from storage.errors import StoreUnavailable
from storage.parts import LARGE_BYTES, MAX_FILE_BYTES, parts_of
from storage.stores import FolderStore, file_store
from tests.storage.bucket import LARGE, LARGE_SHA256, MIB, Bucket

BOTH = ["folder", pytest.param("s3", marks=pytest.mark.stack)]


@pytest.fixture
def any_store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "files")
    request.getfixturevalue("bucket")
    return file_store()


@pytest.mark.parametrize("any_store", BOTH, indirect=True)
@pytest.mark.parametrize("size", [0, 1, 8 * MIB, 8 * MIB + 1, 24 * MIB])
def test_what_is_written_is_read_back(any_store, size):
    any_store.check()
    content = LARGE[:size]
    any_store.write("a/b", (content[start : start + MIB] for start in range(0, size, MIB)))
    assert b"".join(any_store.read("a/b")) == content


@pytest.mark.parametrize("any_store", BOTH, indirect=True)
@pytest.mark.parametrize("mebibytes", [1, 8, 17])
def test_a_write_that_fails_leaves_what_was_there(any_store, mebibytes):
    def failing():
        yield from [bytes(MIB)] * mebibytes
        raise ValueError

    any_store.write("a/b", [b"before"])
    with pytest.raises(ValueError):
        any_store.write("a/b", failing())
    assert b"".join(any_store.read("a/b")) == b"before"


@pytest.mark.parametrize("kind", BOTH)
@pytest.mark.slow
def test_a_plain_put_of_a_large_file_reaches_the_job_and_comes_back(request, new_server, kind):
    env = request.getfixturevalue("s3").new_bucket() if kind == "s3" else {}
    server = new_server(env=env)
    assert server.http.put(f"/uploads/{'0' * 64}", content=LARGE).status_code == 400
    server.call("PUT", f"/uploads/{LARGE_SHA256}", content=LARGE)
    files = [{"path": "data", "sha256": LARGE_SHA256, "size": len(LARGE)}]
    job = {"command": "cp data $RUNYARD_OUTPUT_DIR; echo small > $RUNYARD_OUTPUT_DIR/note"}
    run = server.wait(server.post("/runs", job=job, files=files)["id"], "succeeded")["id"]
    assert server.http.get(f"/runs/{run}/outputs/output/note").content == b"small\n"
    assert server.http.get(f"/runs/{run}/outputs/output/data", follow_redirects=True).content == LARGE
    with tarfile.open(fileobj=io.BytesIO(server.http.get(f"/runs/{run}/outputs.tar").content)) as archive:
        assert archive.extractfile("output/data").read() == LARGE
    if env:
        assert Bucket(request.getfixturevalue("s3"), env).open_uploads() == []


def test_a_folder_that_cannot_be_made_fails_the_check(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreUnavailable, match="Not a directory"):
        FolderStore(tmp_path / "file" / "files").check()


@pytest.mark.parametrize("url", ["s3://", "s3:/bucket", "gs://bucket", "s3://key:secret@bucket", "/a/folder"])
def test_a_storage_url_of_another_shape_is_explained(settings, url):
    settings.STORAGE_URL, settings.STORAGE_FOLDER = url, None
    with pytest.raises(ImproperlyConfigured, match="s3://bucket/prefix"):
        file_store()


@pytest.mark.stack
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        ({"RUNYARD_STORAGE_URL": "s3://no-such-bucket"}, "NoSuchBucket"),
    ],
)
def test_the_check_names_what_is_wrong_with_s3(s3, configure, change, cause):
    configure(s3.new_bucket() | change)
    with pytest.raises(StoreUnavailable, match=cause):
        file_store().check()


@pytest.mark.stack
def test_no_metadata_service_is_asked_unless_the_operator_says_so(s3, configure, monkeypatch):
    env = s3.new_bucket()
    configure(env | {"AWS_EC2_METADATA_SERVICE_ENDPOINT": s3.url})
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    file_store().check()
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"


@pytest.mark.stack
def test_the_test_server_refuses_requests_without_a_signature(s3, bucket):
    file_store().write("a", [b"private"])
    address = file_store().download_address("a", "attachment")
    assert httpx.get(address, trust_env=False).content == b"private"
    assert httpx.get(address.partition("?")[0], trust_env=False).status_code == 403
    assert httpx.get(address.replace("attachment", "inline"), trust_env=False).status_code == 403


@pytest.mark.stack
def test_addresses_for_aws_are_regional_and_sign_the_length_and_no_checksum(s3, configure, monkeypatch):
    configure(s3.new_bucket() | {"RUNYARD_STORAGE_URL": "s3://models", "AWS_DEFAULT_REGION": "eu-west-1"})
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    address = urlsplit(file_store().part_address("key", "upload", 1, 5))  # presigning sends nothing
    query = parse_qs(address.query)
    assert (address.netloc, address.path) == ("models.s3.eu-west-1.amazonaws.com", "/key")
    assert query["X-Amz-Algorithm"] == ["AWS4-HMAC-SHA256"]
    assert query["X-Amz-SignedHeaders"] == ["content-length;host"]
    assert "checksum" not in address.query.lower()


@settings(derandomize=True, max_examples=25, deadline=None)
@given(strategies.integers(LARGE_BYTES + 1, MAX_FILE_BYTES))
@example(MAX_FILE_BYTES)
@example(80_000 * MIB + 1)
def test_parts_cover_a_file_within_the_limits_of_s3(size):
    from s3transfer.utils import MAX_PARTS, MAX_SINGLE_UPLOAD_SIZE, MIN_UPLOAD_CHUNKSIZE

    parts = parts_of(size)
    assert [part.offset for part in parts] + [size] == [0] + [part.offset + part.size for part in parts]
    assert (parts[0].number, parts[-1].number) == (1, len(parts)) and len(parts) <= MAX_PARTS
    assert all(MIN_UPLOAD_CHUNKSIZE <= part.size <= MAX_SINGLE_UPLOAD_SIZE for part in parts[:-1])


def test_a_file_that_s3_cannot_hold_is_refused():
    with pytest.raises(TooLarge, match="50 TB"):
        parts_of(MAX_FILE_BYTES + 1)

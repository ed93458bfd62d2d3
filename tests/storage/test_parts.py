"""The API of uploads in parts, on real S3. Background work runs only when a test says so."""

import http.client
from datetime import timedelta
from urllib.parse import urlsplit

import httpx
import pytest
from django.utils import timezone

from storage import tasks
from storage.models import Upload
from storage.uploads import MAX_OPEN_PER_SENDER
from tests.storage.bucket import LARGE, LARGE_SHA256

pytestmark = [pytest.mark.stack, pytest.mark.usefixtures("bucket", "local_group", "sandbox_assumed")]

FILE = {"path": "weights.html", "sha256": LARGE_SHA256, "size": len(LARGE)}
OTHER = bytes(len(LARGE))


@pytest.fixture
def work(monkeypatch):
    """One sweep, and the tasks that it asks for."""

    def sweep():
        with monkeypatch.context() as patch:
            patch.setattr(tasks, "nudge", tasks.tend)
            tasks.sweep_uploads()

    return sweep


def ask(client, sha256=LARGE_SHA256, size=FILE["size"]):
    return client.post(f"/api/v1/uploads/{sha256}/parts", {"size": size})


def bytes_of(part, content):
    return content[part["offset"] : part["offset"] + part["size"]]


def send(parts, content=LARGE):
    with httpx.Client(trust_env=False, timeout=60) as http:
        return {http.put(part["url"], content=bytes_of(part, content)).status_code for part in parts}


def send_all(client, content=LARGE):
    parts = ask(client).json()["parts"]
    assert send(parts, content) == {200}
    assert ask(client).json()["state"] == "verifying"
    return parts


def offer(client):
    return client.post("/api/v1/uploads", {"files": [FILE]}).json()


def launch(client):
    return client.post("/api/v1/runs", {"job": {"command": "true"}, "files": [FILE]})


def download(client):
    redirect = client.get(f"/api/v1/runs/{launch(client).json()['id']}/code/weights.html")
    assert redirect.status_code == 302
    return httpx.get(redirect["Location"], trust_env=False, timeout=60)


def test_a_file_is_stored_only_once_it_is_verified(api, member, work):
    client = api(member)
    assert offer(client) == {"missing": [LARGE_SHA256], "in_parts": [LARGE_SHA256]}
    send_all(client)
    assert "Upload it first" in launch(client).text
    work()
    assert (ask(client).json()["state"], offer(client)) == ("stored", {"missing": []})
    response = download(client)
    assert response.content == LARGE
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["Content-Disposition"] == 'attachment; filename="weights.html"'


def test_only_missing_parts_are_asked_for(api, member):
    parts = ask(api(member)).json()["parts"]
    send([parts[1], parts[5]])
    answer = ask(api(member)).json()
    assert [part["number"] for part in answer["parts"]] == [1, 3, 4, 5]
    assert answer["missing_bytes"] == 4 * parts[0]["size"]


def test_a_part_of_another_length_is_refused(api, member):
    assert send([ask(api(member)).json()["parts"][-1] | {"size": 7}]) == {403}


def test_wrong_bytes_are_refused_and_removed_and_the_right_ones_can_follow(api, member, work, bucket):
    client = api(member)
    send_all(client, OTHER)
    work()
    refusal = ask(client)
    assert (refusal.status_code, "do not have the hash" in refusal.text) == (400, True)
    assert offer(client)["missing"] == [LARGE_SHA256]
    work()
    assert (bucket.large_files(), bucket.open_uploads(), Upload.objects.count()) == ([], [], 0)
    send_all(client)
    work()
    assert download(client).content == LARGE


def test_an_address_that_is_still_valid_cannot_alter_a_stored_file(api, member, work):
    client = api(member)
    parts = send_all(client)
    address, late = urlsplit(parts[0]["url"]), bytes_of(parts[0], OTHER)
    under_way = http.client.HTTPConnection(address.netloc, timeout=60)
    under_way.request("PUT", f"{address.path}?{address.query}", late[:-1], {"Content-Length": len(late)})
    work()
    assert send(parts[-1:], OTHER) == {404}
    under_way.send(late[-1:])
    under_way.getresponse().read()
    under_way.close()
    send(parts, OTHER)  # SeaweedFS takes parts again after a late one
    work()
    assert download(client).content == LARGE


def test_nobody_spoils_anothers_upload_and_a_file_is_kept_once(
    api, member, admin, instance_admin, work, bucket
):
    send_all(api(instance_admin), OTHER)
    send_all(api(member))
    send_all(api(admin))
    work()
    assert download(api(member)).content == LARGE
    Upload.objects.update(asked_at=timezone.now() - timedelta(days=2))
    work()
    assert len(bucket.large_files()) == 1 and download(api(member)).content == LARGE


def test_another_tenant_gains_nothing_by_knowing_the_hash(api, member, outsider, work):
    send_all(api(member))
    assert ask(api(outsider)).json()["missing_bytes"] == len(LARGE)
    work()
    assert ask(api(outsider)).json()["missing_bytes"] == len(LARGE)
    assert offer(api(outsider))["missing"] == [LARGE_SHA256]


def test_an_upload_is_removed_a_day_after_it_was_last_asked_about(api, member, work, bucket):
    send(ask(api(member)).json()["parts"][:1])
    Upload.objects.update(asked_at=timezone.now() - timedelta(hours=23))
    work()
    assert len(bucket.open_uploads()) == 1
    Upload.objects.update(asked_at=timezone.now() - timedelta(hours=25))
    work()
    assert (bucket.open_uploads(), Upload.objects.count()) == ([], 0)


def test_a_sender_has_only_so_many_uploads_open(api, member, work, bucket):
    client = api(member)
    for number in range(MAX_OPEN_PER_SENDER + 3):
        ask(client, f"{number:064x}")
    work()
    assert len(bucket.open_uploads()) == MAX_OPEN_PER_SENDER


def test_an_upload_that_the_bucket_dropped_begins_again(api, member, work, bucket):
    send(ask(api(member)).json()["parts"][:1])
    [upload] = bucket.open_uploads()
    bucket.client.abort_multipart_upload(Bucket=bucket.name, Key=upload["Key"], UploadId=upload["UploadId"])
    send_all(api(member))
    work()
    assert download(api(member)).content == LARGE


@pytest.mark.parametrize(("size", "status"), [(-1, 400), (5, 409), (50 * 10**12 + 1, 413)])
def test_a_size_that_is_not_taken_in_parts_begins_nothing(api, member, bucket, size, status):
    assert (ask(api(member), size=size).status_code, bucket.open_uploads()) == (status, [])

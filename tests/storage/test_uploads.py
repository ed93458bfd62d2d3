import hashlib

import pytest
from django.conf import settings

from runs.models import Run

pytestmark = pytest.mark.usefixtures("local_group", "sandbox_assumed")


def described(content, path="train.py"):
    return {"path": path, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


def put(client, content, sha256=None):
    address = f"/api/v1/uploads/{sha256 or described(content)['sha256']}"
    return client.put(address, content, content_type="application/octet-stream")


def missing(client, *contents):
    return client.post("/api/v1/uploads", {"files": [described(each) for each in contents]}).json()["missing"]


def launch(client, files):
    return client.post("/api/v1/runs", {"job": {"command": "true"}, "files": files})


def test_only_what_the_organization_lacks_is_missing(api, member, admin, outsider):
    assert put(api(member), b"one").status_code == put(api(member), b"").status_code == 204
    assert missing(api(admin), b"one", b"", b"two") == [described(b"two")["sha256"]]
    assert missing(api(outsider), b"one") == [described(b"one")["sha256"]]


def test_bytes_that_do_not_match_their_hash_are_not_kept(api, member):
    assert put(api(member), b"other", described(b"claimed")["sha256"]).status_code == 400
    assert len(missing(api(member), b"claimed", b"other")) == 2
    assert not list(settings.STORAGE_FOLDER.glob("incoming-*"))


def test_knowing_another_tenants_hash_does_not_give_its_file(api, member, outsider):
    put(api(outsider), b"theirs")
    assert "Upload it first" in launch(api(member), [described(b"theirs")]).text


def test_code_can_be_read_back_but_never_rendered(api, member, viewer):
    page = b"<script>alert(1)</script>"
    put(api(member), page)
    run = launch(api(member), [described(page, 'docs/页"\n.html')]).json()
    response = api(viewer).get(f"/api/v1/runs/{run['id']}/code/docs/页%22%0A.html")
    assert response.getvalue() == page
    assert response["Content-Type"] == "application/octet-stream"
    assert response["Content-Disposition"] == "attachment; filename*=utf-8''%E9%A1%B5%22_.html"


@pytest.mark.parametrize(
    "paths",
    [
        ["../up"],
        ["/etc/passwd"],
        ["a//b"],
        ["a/./b"],
        ["a/"],
        ["a", "a"],
        ["a", "a/b/c"],
        ["é" * 128],
        ["a\0"],
    ],
)
def test_unsafe_manifest_makes_no_run(api, member, paths):
    put(api(member), b"x")
    assert launch(api(member), [described(b"x", path) for path in paths]).status_code == 400
    assert not Run.objects.exists()


@pytest.mark.parametrize(
    "files", [[{}] * 20_001, [{**described(b"x"), "size": 2**31 + 1}]], ids=["too many", "too large"]
)
def test_code_past_a_limit_is_refused_before_any_file_is_looked_at(api, member, files):
    refusal = launch(api(member), files)
    assert (refusal.status_code, ".runyardignore" in refusal.text) == (413, True)


def test_thousands_of_files_can_be_offered_at_once(api, member):
    assert len(missing(api(member), *(b"%d" % number for number in range(2500)))) == 2500

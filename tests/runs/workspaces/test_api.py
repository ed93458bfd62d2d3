"""Workspaces by the API and the pages, and their moves, with the background work done by hand."""

import io
import os
import tarfile
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest
from django.utils import timezone

from accounts.errors import Conflict
from compute.backends.kubernetes.keepers import Keepers
from compute.models import Cluster
from runs.lifecycle.reconciler import reconcile_run
from runs.models import Run, Workspace
from runs.models.workspaces import WorkspaceFile, WorkspaceVolume
from runs.workspaces import contents, upkeep, volumes
from runs.workspaces.access import WorkspaceUnavailable, find_workspace, open_files
from runyard.agent.workspace.files import Entry, Piece
from runyard.agent.workspace.folder import Folder
from runyard.agent.workspace.keeper import folder_in
from storage.models.blobs import StorageQuota, Survey
from storage.quotas import usage_of

ODD = "odd%20%FF"


class Space:
    def __init__(self, client, name="scratch", **fields):
        created = client.post("/api/v1/workspaces", {"name": name, **fields})
        assert created.status_code == 201, created.text
        self.client, self.name, self.id = client, name, created.json()["id"]
        self.url = f"/api/v1/workspaces/{self.id}"

    def put(self, query, data):
        return self.client.put(
            f"{self.url}/content?path={query}", data, content_type="application/octet-stream"
        )

    def read(self, path):
        return self.client.get(f"{self.url}/content?path={path}").getvalue()

    def shown(self):
        return self.client.get(self.url).json()

    def launch(self, group):
        job = {"command": "true", "mounts": [{"workspace": self.name, "path": "/scratch"}]}
        return self.client.post("/api/v1/runs", {"job": job, "group": group})

    def tend(self):
        Workspace.objects.update(due_at=timezone.now(), changed_at=timezone.now() - timedelta(minutes=1))
        upkeep.tend(self.id)

    @property
    def top(self):
        return Path(volumes.source_of(Workspace.objects.get(pk=self.id).home).path)


@pytest.fixture
def client(api, member, sandbox_assumed):
    return api(member)


@pytest.fixture
def space(client, local_group):
    return Space(client)


@pytest.fixture
def far_group(organization):
    """On a second cluster, whose volumes are folders too."""
    cluster = Cluster.objects.create(name="far", kind=Cluster.Kind.LOCAL)
    return organization.resource_groups.create(name="far", cluster=cluster)


def message_of(response, status):
    assert response.status_code == status, response.text
    return " ".join(f"{each['message']} {each['cure']}" for each in response.json()["error"]["problems"])


def test_names_are_those_that_other_platforms_give(client, local_group):
    for name in ("42", "-x_9QhTTSg2", "7C9E6679-7425-40DE-944B-E07FC1F90AE7", "数据 1"):
        assert (
            client.get("/api/v1/workspaces", {"name": Space(client, name).name}).json()["results"][0]["name"]
            == name
        )
    assert "already" in message_of(client.post("/api/v1/workspaces", {"name": "42"}), 409)
    for field, value in (
        ("name", "a\nb"),
        ("name", "x" * 201),
        ("size", "12"),
        ("size", "1b"),
        ("group", "none"),
    ):
        refusal = client.post("/api/v1/workspaces", {"name": "new", field: value})
        assert refusal.json()["error"]["problems"][0]["field"] == field


def test_a_missing_workspace_is_refused_with_the_command_that_creates_it(space):
    space.name = "-a b"
    assert "runyard workspace create -- '-a b'" in message_of(space.launch("local"), 400)


@pytest.mark.parametrize("is_placed", [True, False])
def test_files_go_up_in_parts_and_come_down_as_attachments(client, request, is_placed):
    if is_placed:
        request.getfixturevalue("local_group")
    space = Space(client)
    assert space.shown()["cluster"] == ("local" if is_placed else None)
    part = "d/page.html&size=6&modified=1000"
    assert space.put(part, b"<b>").json() == {"received": 3, "file": None}
    assert space.put(part, b"").json()["received"] == 3
    assert space.put(f"{part}&offset=3", b"hi!").json()["file"]["modified_at"] == "1970-01-01T00:00:01Z"
    odd = space.put(f"d/e/{ODD}", b"odd").json()["file"]
    assert (odd["path"], client.get(odd["url"]).getvalue()) == ("d/e/odd \\xff", b"odd")

    rest = client.get(f"{space.url}/content?path=d/page.html", headers={"Range": "bytes=3-"})
    assert (rest.status_code, rest.getvalue(), rest["Content-Type"]) == (
        206,
        b"hi!",
        "application/octet-stream",
    )
    assert rest["Content-Disposition"] == 'attachment; filename="page.html"'
    with tarfile.open(fileobj=io.BytesIO(space.read("d/e"))) as tar:
        assert {each.name: tar.extractfile(each).read() for each in tar} == {
            os.fsdecode(b"e/odd \xff"): b"odd"
        }
    first = client.get(f"{space.url}/files?recursive=true&limit=3").json()
    assert [each["path"] for each in client.get(first["next"]).json()["results"]] == ["d/page.html"]

    space.tend()
    assert (space.shown()["used_bytes"], space.shown()["file_count"]) == (9, 2)
    assert "not empty" in message_of(client.delete(f"{space.url}/content?path=d"), 400)
    assert client.delete(f"{space.url}/content?path=d&recursive=true").status_code == 204
    assert client.get(f"{space.url}/content?path=d").status_code == 404
    assert "plain" in message_of(space.put("../x", b"x"), 400)


def test_a_viewer_cannot_write_by_a_call(space, api, viewer):
    space.put("kept", b"1")
    calls = {"write": b'[[["new","file",1,0,false,"",""],0,"*",1]]\nx', "delete": b'[["kept","*",false]]\n'}
    for who, status, left in ((api(viewer), 403, ["kept"]), (space.client, 200, ["new"])):
        for call, message in calls.items():
            assert who.generic("POST", f"{space.url}/calls/{call}", message).status_code == status
        assert os.listdir(space.top) == left


def test_workspaces_count_towards_the_quota(space, organization):
    space.put("first", b"x" * 80)
    StorageQuota.objects.create(organization=organization, bytes=100)
    assert "quota" in message_of(space.put("second", b"x" * 30), 413)
    assert usage_of(organization.pk).kinds == {"workspaces": 80}
    space.client.delete(f"{space.url}/content?path=first")
    space.tend()
    assert space.put("second", b"x" * 30).status_code == 200


def test_one_in_use_neither_moves_nor_is_deleted(space, far_group, local_group):
    space.put("file", b"1")
    top, run = space.top, space.launch("local").json()
    assert f"in use by {run['name']} #1 on the cluster local" in message_of(space.launch("far"), 400)
    assert "in use" in message_of(space.client.delete(space.url), 409)
    assert [each["id"] for each in space.client.get(f"{space.url}/runs").json()["results"]] == [run["id"]]
    space.client.post(f"/api/v1/runs/{run['id']}/stop")
    assert space.client.delete(space.url).status_code == 204
    volumes.tidy_volumes(local_group.cluster_id)
    assert not top.parent.exists()


def test_a_move_that_is_cut_short_loses_nothing_and_goes_on(space, far_group, local_group, monkeypatch):
    monkeypatch.setattr("runyard.agent.workspace.files.MAX_ITEMS", 2)
    for name in "abcd":
        space.put(f"{name}&executable=true", name.encode())
    old = space.top
    (old / "empty").mkdir()
    (old / "link").symlink_to("/etc")
    os.mkfifo(old / "pipe")
    run = space.launch("far").json()
    assert "waits for the workspace scratch to move to the cluster far" in run["waiting"]["message"]
    assert "moving" in message_of(space.put("late", b"x"), 503)

    written, write = [], Folder.write

    def write_once(folder, pieces):
        if len(written) == 2 and not recovered:
            raise SystemExit
        written.extend(piece.entry.path for piece in pieces)
        return write(folder, pieces)

    monkeypatch.setattr(Folder, "write", write_once)
    recovered = False
    with pytest.raises(SystemExit):
        space.tend()
    for group in (local_group, far_group):
        volumes.tidy_volumes(group.cluster_id)
    assert (space.shown()["cluster"], space.read("d")) == ("local", b"d")
    recovered = True
    space.tend()
    assert written == ["a", "b", "c", "d", "empty", "link"]
    assert (space.shown()["cluster"], space.read("d"), os.readlink(space.top / "link")) == (
        "far",
        b"d",
        "/etc",
    )
    assert os.access(space.top / "a", os.X_OK)
    volumes.tidy_volumes(local_group.cluster_id)
    assert not old.exists()
    reconcile_run(run["id"])
    assert Run.objects.get().held_until is None


def test_the_first_run_takes_it_from_the_blobs(client, request):
    space = Space(client)
    space.put("d/file", b"content")
    request.getfixturevalue("local_group")
    space.launch("local")
    space.tend()
    assert (space.top / "d" / "file").read_bytes() == b"content"
    assert not WorkspaceFile.objects.exists()


def test_a_move_that_cannot_succeed_fails_the_run_and_changes_nothing(
    space, far_group, monkeypatch, tmp_path
):
    space.put("file", b"1")

    @contextmanager
    def unusable(volume, wait):
        yield folder_in(str(tmp_path / "none"))

    monkeypatch.setattr(upkeep, "opened", unusable)
    run = space.launch("far").json()
    space.tend()
    failure = space.client.get(f"/api/v1/runs/{run['id']}").json()["failure"]
    assert "The workspace scratch could not move to the cluster far." in failure["message"]
    volumes.tidy_volumes(far_group.cluster_id)
    assert (space.shown()["cluster"], space.read("file"), WorkspaceVolume.objects.count()) == (
        "local",
        b"1",
        1,
    )
    assert space.put("more", b"2").status_code == 200


def test_a_write_that_a_move_overtook_is_not_acknowledged(space, far_group, member, monkeypatch):
    space.put("file", b"1")
    write = Folder.write

    def overtaken(folder, pieces):
        monkeypatch.setattr(Folder, "write", write)
        space.launch("far")
        space.tend()
        return write(folder, pieces)

    monkeypatch.setattr(Folder, "write", overtaken)
    with (
        pytest.raises(WorkspaceUnavailable),
        open_files(find_workspace(member, space.id), actor=member) as tree,
    ):
        tree.write([Piece(Entry("late", "file", 1), data=b"x")])


def test_a_launch_with_no_group_goes_to_the_files(client, local_group, far_group):
    space = Space(client, group="far")
    space.put("file", b"1")
    assert space.launch(None).json()["group"] == "far"


def test_the_page_shows_odd_names_as_text_and_deletes_them(space, browser_of, member):
    space.put(f"<i>/{ODD}", b"<script>")
    (space.top / "<i>" / "link").symlink_to("/etc/passwd")
    browser, page = browser_of(member), Workspace.objects.get().get_absolute_url()
    listing = browser.get(page, {"folder": "<i>"}, headers={"HX-Request": "true"}).text
    assert "odd \\xff" in listing and "link → /etc/passwd" in listing and "<i>" not in listing
    assert "file=%3Ci%3E%2Fodd+%25FF" in listing
    assert "&lt;script&gt;" in browser.get(page, {"file": "<i>/odd %FF"}, headers={"HX-Request": "true"}).text
    browser.post(f"{page}/delete-file", {"path": "<i>/odd %FF"})
    assert os.listdir(space.top / "<i>") == ["link"]


@pytest.mark.parametrize("path", ["file", ""], ids=["file", "tar"])
def test_a_download_outlasts_an_append_but_never_mixes_two_versions(space, member, monkeypatch, path):
    monkeypatch.setattr(contents, "PIECE_BYTES", 4)

    def download_while_it_becomes(data):
        space.put("file", b"0123456789")
        response = contents.download(find_workspace(member, space.id), path, {}, actor=member)
        (space.top / "file").write_bytes(data)
        return response.getvalue()

    sent = download_while_it_becomes(b"0123456789+")
    assert b"0123456789" in sent and b"9+" not in sent
    with pytest.raises(Conflict, match="changed meanwhile"):
        download_while_it_becomes(b"another and longer")


@pytest.mark.parametrize("ending", ["moved", "deleted"])
def test_blobs_that_it_no_longer_needs_are_surveyed_at_once(
    client, request, monkeypatch, django_capture_on_commit_callbacks, ending
):
    monkeypatch.setattr("celery.Celery.send_task", lambda *arguments, **options: None)
    space = Space(client)
    space.put("file", b"content")
    request.getfixturevalue("local_group")
    with django_capture_on_commit_callbacks(execute=True):
        if ending == "moved":
            space.launch("local")
            space.tend()
        else:
            client.delete(space.url)
    assert Survey.objects.get().is_asked_for


def test_a_file_store_that_cannot_be_written_is_named(client, settings, tmp_path):
    settings.STORAGE_FOLDER = tmp_path / "no folder"
    settings.STORAGE_FOLDER.touch()
    assert "file store cannot be used" in message_of(Space(client).put("file", b"1"), 503)


@pytest.mark.services
def test_one_with_no_place_lives_in_a_bucket_and_moves_out_of_it(client, request, s3, settings, monkeypatch):
    env = s3.new_bucket()
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    settings.STORAGE_FOLDER, settings.STORAGE_URL = None, env["RUNYARD_STORAGE_URL"]
    space, sent = Space(client), {"d/large": os.urandom(9 * 2**20), "small": b"1"}
    for path, data in sent.items():
        assert space.put(path, data).json()["file"]["size"] == len(data)
    assert s3.client().list_objects_v2(Bucket=settings.STORAGE_URL.split("/")[2])["KeyCount"] == 3
    assert {path: space.read(path) for path in sent} == sent
    request.getfixturevalue("local_group")
    space.launch("local")
    space.tend()
    assert {path: (space.top / path).read_bytes() for path in sent} == sent


def test_ended_keepers_are_deleted_even_after_the_last_volume(db, monkeypatch):
    def pod(phase):
        metadata = {"name": phase, "namespace": "n", "uid": "1", "creationTimestamp": str(timezone.now())}
        return {"metadata": metadata, "status": {"phase": phase}}

    cluster, api = Cluster.objects.create(name="pods", kind=Cluster.Kind.KUBERNETES), Mock()
    api.list.return_value = [pod("Pending"), pod("Running"), pod("Succeeded")]
    monkeypatch.setattr(volumes, "kubernetes_backend", lambda _: Mock(keepers=Keepers("1", api, None, None)))
    volumes.tidy_volumes(cluster.pk)
    assert [call.args[:2] for call in api.call.mock_calls] == [
        ("DELETE", "/api/v1/namespaces/n/pods/Succeeded")
    ]

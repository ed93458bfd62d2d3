import hashlib
import io
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.management import call_command
from django.utils import timezone

from accounts.errors import Refused
from runs.models.workspaces import Workspace, WorkspaceFile
from runs.outputs import record_artifact, record_outputs
from runs.upkeep import delete_run
from storage import collector, surveys
from storage.blobs import blob_keys, missing_blobs, require_blobs, store_blob
from storage.manifest import FileEntry
from storage.models import Blob, Snapshot
from storage.models.blobs import Erasure, Survey
from storage.quotas import usage_of
from storage.references import REFERRERS
from storage.snapshots import save_snapshot
from storage.stores import file_store
from storage.trees import new_tree

# Fields that look as if they held a blob's hash, and keep none.
KEEP_NOTHING = {"Blob.sha256", "Erasure.sha256", "Upload.sha256", "Snapshot.digest", "Tree.digest"}
KEEP_NOTHING |= {"ApiToken.digest", "Invitation.digest", "SignInLink.digest"}


class Files:
    def __init__(self, organization):
        self.id = organization.pk

    def put(self, text, path="output/file"):
        sha256 = hashlib.sha256(text.encode()).hexdigest()
        store_blob(self.id, sha256, io.BytesIO(text.encode()))
        return FileEntry(path, sha256, len(text))

    def texts(self):
        keys = blob_keys(self.id, Blob.objects.filter(organization=self.id).values_list("sha256", flat=True))
        return {b"".join(file_store().read(key)).decode() for key in keys.values()}

    def survey(self):
        for _ in collector.Collector(self.id).steps():
            pass

    def outlast_grace(self):
        self.survey()
        for model in (Blob, Snapshot):
            long_ago = timezone.now() - collector.grace() - timedelta(seconds=1)
            model.objects.exclude(unreferenced_at=None).update(unreferenced_at=long_ago)

    def collect(self):
        self.outlast_grace()
        self.survey()


@pytest.fixture
def files(organization, settings, tmp_path):
    settings.STORAGE_FOLDER = tmp_path / "files"
    return Files(organization)


def test_every_field_that_may_hold_a_blobs_hash_is_registered():
    registered = {f"{each.model.__name__}.{each.field}" for each in REFERRERS}
    suspects = {
        f"{model.__name__}.{field.name}"
        for model in apps.get_models()
        for field in model._meta.concrete_fields
        if any(word in field.name for word in ("sha256", "blob", "manifest", "hash"))
        or field.name == "digest"
        or getattr(field.related_model, "__name__", "") == "Blob"
    }
    assert suspects - KEEP_NOTHING == registered, (
        "Register it in runs/referrers.py, or its files are removed."
    )


def test_what_anything_refers_to_stays_and_the_rest_goes(files, admitted_run, project, admin, settings):
    run = admitted_run(files=[vars(files.put("code", "train.py"))])
    replica = run.attempts.get().replicas.get()
    record_outputs(replica, [files.put("replaced"), files.put("sample", "samples/a")], [])
    record_outputs(replica, [files.put("output")], [])
    record_artifact(run, files.put("artifact", "artifacts/a"))
    for ordinal, text in enumerate(("earlier commit", "latest commit")):
        fields = {"attempt": 1, "rank": 0, "count": 1, "is_folder": False, "size": 0}
        commit = run.commits.create(ordinal=ordinal, is_latest=bool(ordinal), **fields)
        commit.files.create(**vars(files.put(text)))
    with new_tree(files.id, [files.put("in a tree")]) as tree:
        pass
    row = WorkspaceFile.objects.create(
        workspace=Workspace.objects.create(project=project), key=b"a", parent=b""
    )
    row.pieces.create(offset=0, length=1, start=0, sha256=files.put("piece").sha256)
    save_snapshot(files.id, [files.put("code of no job")])
    files.put("never used")

    everything = files.texts()
    files.survey()
    files.survey()
    assert files.texts() == everything
    usage = usage_of(files.id)
    assert usage.kinds == {"checkpoints": 27, "outputs": 20, "datasets": 9, "workspaces": 5, "code": 4}
    assert usage.unreferenced_bytes == len("replaced" + "code of no job" + "never used")

    files.collect()
    assert files.texts() == everything - {"replaced", "code of no job", "never used"}
    assert list(Snapshot.objects.all()) == [run.version.snapshot]
    type(run).objects.update(state="stopped", ended_at=timezone.now())
    files.collect()
    assert {"earlier commit", "latest commit"} & files.texts() == {"latest commit"}
    delete_run(run, actor=admin)
    tree.delete()
    files.collect()
    assert files.texts() == {"code", "piece"}
    assert {
        path.read_text() for path in settings.STORAGE_FOLDER.rglob("*") if path.is_file()
    } == files.texts()


def test_code_stays_for_another_organizations_job_and_equal_files_are_not_shared(
    files, admitted_run, other_project
):
    run = admitted_run(files=[vars(files.put("code", "train.py"))])
    type(run.version.job).objects.update(project=other_project)
    others = Files(other_project.organization)
    others.put("code")
    files.collect()
    others.collect()
    assert (files.texts(), others.texts()) == ({"code"}, set())


@pytest.mark.parametrize(
    "want",
    [
        lambda files, file: missing_blobs(files.id, [file.sha256]),
        lambda files, file: require_blobs(files.id, [file]),
        lambda files, file: files.put("wanted"),
    ],
    ids=["offer", "reference", "upload"],
)
def test_file_that_is_wanted_between_the_search_and_the_removal_stays(files, monkeypatch, want):
    file = files.put("wanted")
    files.put("unwanted")
    files.outlast_grace()
    search = collector.Collector._kinds_of
    monkeypatch.setattr(
        collector.Collector, "_kinds_of", lambda *given: (search(*given), want(files, file))[0]
    )
    files.survey()
    assert files.texts() == {"wanted"}


@pytest.mark.parametrize("store", ["folder", pytest.param("bucket", marks=pytest.mark.services)])
def test_upload_between_a_removal_and_the_erasing_of_its_bytes_is_kept(files, request, monkeypatch, store):
    if store == "bucket":
        request.getfixturevalue("bucket")
    file, erase = files.put("again"), type(file_store()).delete
    old_key = blob_keys(files.id, [file.sha256])[file.sha256]

    def upload_then_erase(store, key):
        with pytest.raises(Refused, match="Upload it first"):
            require_blobs(files.id, [file])
        files.put("again")
        erase(store, key)

    monkeypatch.setattr(type(file_store()), "delete", upload_then_erase)
    files.collect()
    erase(file_store(), old_key)  # as a second, slower worker would
    assert files.texts() == {"again"}
    assert Erasure.objects.get().erased_at
    with pytest.raises((FileNotFoundError, Refused)):
        list(file_store().read(old_key))


def test_sweep_surveys_in_turns_and_again_after_a_deletion(
    files, monkeypatch, django_capture_on_commit_callbacks
):
    nudged = []
    monkeypatch.setattr(surveys, "_nudge", nudged.append)
    monkeypatch.setattr(surveys, "TURN_SECONDS", -1)
    monkeypatch.setattr(collector, "HASHES_PER_QUERY", 2)
    for text in "abcde":
        files.put(text)
    Blob.objects.update(created_at=timezone.now() - surveys.SURVEY_EVERY)

    def sweep():
        surveys.sweep_surveys()
        while nudged:
            surveys.take_turn(nudged.pop())
        return Blob.objects.filter(unreferenced_at=None).count()

    assert [sweep() for _ in range(5)] == [3, 1, 0, 0, 0]
    assert Survey.objects.get().due_at > timezone.now()
    files.put("f")
    assert sweep() == 1
    with django_capture_on_commit_callbacks(execute=True):
        surveys.ask_for_survey(files.id)
    assert [sweep() for _ in range(3)][-1] == 0


def test_command_tells_what_it_would_remove_and_then_does(files):
    files.put("unused")
    files.outlast_grace()
    files.put("new")

    def collect(*arguments):
        call_command("collect", *arguments, stdout=(output := io.StringIO()))
        return output.getvalue()

    assert "acme: would remove 1 file (6 bytes); 0 files (0 bytes) in use; 1 file (3" in collect("--dry-run")
    assert (files.texts(), usage_of(files.id).used_bytes) == ({"unused", "new"}, 3)
    assert "acme: removed 1 file (6 bytes)" in collect()
    assert files.texts() == {"new"}

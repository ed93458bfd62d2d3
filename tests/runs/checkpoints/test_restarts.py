"""What each replica gets back, after reports that the tests make in the agents' place."""

import hashlib
import io
import tarfile
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.errors import NotFound, Refused
from runs.checkpoints.commits import KEPT_LARGEST, KEPT_NEWEST, announce_commits, store_commit
from runs.checkpoints.restarts import roll_back
from runs.models import Replica
from runs.outputs import outputs_to_restore, record_outputs
from storage.blobs import store_blob
from storage.manifest import FileEntry


class Job:
    def __init__(self, run):
        self.run, self.texts, self.counts = run, {}, Counter()

    def replica(self, rank):
        return Replica.objects.get(attempt__run=self.run, attempt__ended_at=None, rank=rank)

    def entries(self, files):
        entries = []
        for path, text in files.items():
            if (sha256 := hashlib.sha256(text.encode()).hexdigest()) not in self.texts:
                store_blob(self.run.project.organization_id, sha256, io.BytesIO(text.encode()))
            self.texts[sha256] = text
            entries.append(FileEntry(f"output/{path}", sha256, len(text)))
        return entries

    def write(self, rank, files, removed=()):
        record_outputs(self.replica(rank), self.entries(files), [f"output/{path}" for path in removed])

    def commit(self, rank, name, content, *, how="renamed", stored=True):
        """`content` is a file's text, or a folder's texts by name."""
        is_folder = isinstance(content, dict)
        files = {f"{name}/{path}": text for path, text in content.items()} if is_folder else {name: content}
        self.counts.update([rank, (rank, name)])
        fields = {"name": name, "count": self.counts[rank, name], "how": how, "is_folder": is_folder}
        size = sum(map(len, files.values()))
        announce_commits(self.replica(rank), [{"ordinal": self.counts[rank], "size": size, **fields}])
        store_commit(self.replica(rank), self.counts[rank], self.entries(files), is_last=stored)
        self.write(rank, files)

    def restart(self):
        """For each replica, the checkpoint that it is told of and the files that it gets."""
        old = self.run.attempts.get(ended_at=None)
        self.run.attempts.update(ended_at=timezone.now())
        self.run.attempt, self.counts = old.number + 1, Counter()
        attempt = self.run.attempts.create(number=self.run.attempt)
        for each in old.replicas.all():
            attempt.replicas.create(role=each.role, index=each.index, rank=each.rank, cards=[])
        roll_back(self.run, attempt)
        return [
            (each.checkpoint, {file.path[7:]: self.texts[file.sha256] for file in outputs_to_restore(each)})
            for each in attempt.replicas.all()
        ]

    @property
    def set_aside(self):
        files = self.run.outputs.filter(path__contains="undone/")
        return {file.path: self.texts[file.sha256] for file in files}

    @property
    def told(self):
        return self.run.events.filter(kind="checkpoint").last().message


@pytest.fixture
def job(admitted_run):
    return Job(admitted_run(nodes=2))


def test_every_replica_gets_all_shards_of_the_last_that_all_committed(job, api, viewer):
    for rank in (0, 1):
        job.commit(rank, "step-1", {f"shard-{rank}": f"1 of {rank}", "rng": f"rng {rank}"})
    job.commit(0, "step-2", {"shard-0": "2 of 0", ".metadata": "2"})
    job.write(0, {"log": "to step 2"}, removed=["step-1/shard-0", "step-1/rng"])
    job.write(1, {"step-2.tmp/shard-1": "half", "note.tmp": "half", ".hidden": "kept"})

    address = f"/api/v1/runs/{job.run.pk}"
    listed = api(viewer).get(f"{address}/checkpoints").json()["results"]
    assert [(each["name"], each["state"], each["awaited"]) for each in listed] == [
        ("step-2", "incomplete", ["worker-1"]),
        ("step-1", "latest", []),
    ]
    with tarfile.open(fileobj=io.BytesIO(api(viewer).get(f"{address}/checkpoint.tar").getvalue())) as archive:
        assert archive.extractfile("worker-0/output/step-1/shard-0").read() == b"1 of 0"

    shards = {"step-1/shard-0": "1 of 0", "step-1/shard-1": "1 of 1"}
    expected = [
        ("step-1", {**shards, "step-1/rng": "rng 0", "log": "to step 2"}),
        ("step-1", {**shards, "step-1/rng": "rng 1", ".hidden": "kept"}),
    ]
    assert job.restart() == expected
    assert job.told == (
        "Attempt 2 gets the checkpoint step-1 (22 bytes), which 2 replicas committed in attempt 1. "
        "The newer step-2 is left out: the part of worker-1 was never stored."
    )
    job.commit(1, "step-2", {"shard-1": "2 of 1, in another attempt"})
    assert job.restart() == expected


@pytest.mark.parametrize("second", [None, False], ids=["one commit behind", "upload cut short"])
def test_name_that_is_committed_again_and_again_is_never_a_mix(job, second):
    for step in "12":
        for rank in (0, 1):
            job.commit(rank, "last", {f"shard-{rank}": step})
    job.commit(0, "last", {"shard-0": "3", "only-in-3": "3"})
    if second is not None:
        job.commit(1, "last", {"shard-1": "3"}, stored=second)
    assert job.restart() == [("last", {"last/shard-0": "2", "last/shard-1": "2"})] * 2
    assert "commit 2 of that name" in job.told
    assert not job.set_aside


def test_pointer_that_rank_0_alone_renames_goes_back_with_what_it_names(job):
    for rank in (0, 1):
        job.commit(rank, "step-1.pt", f"1 of {rank}")
    job.commit(0, "latest", "step-1.pt")
    job.commit(0, "step-2.pt", "2 of 0")
    job.commit(0, "latest", "step-2.pt")
    assert job.restart() == [
        ("step-1.pt", {"step-1.pt": "1 of 0", "latest": "step-1.pt"}),
        ("step-1.pt", {"step-1.pt": "1 of 1"}),
    ]


@pytest.mark.parametrize("is_ahead", [False, True])
def test_rank_0_keeps_its_only_checkpoint_though_every_replica_renames_a_status(job, is_ahead):
    job.commit(0, "step-1.pt", "1" * 1000)
    for rank in (0, 1):
        job.commit(rank, "status.json", "1")
    if is_ahead:
        job.commit(0, "status.json", "2")
    job.commit(0, "step-2.pt", "2" * 1000)
    job.write(0, {}, removed=["step-1.pt"])
    assert job.restart()[0][1] == {"status.json": "1", "step-2.pt": "2" * 1000}


def test_whole_checkpoint_stays_on_all_replicas_though_one_renames_its_status_less_often(job):
    job.commit(0, "status.json", "early")
    for rank in (0, 1):
        job.commit(rank, "state.pt", f"of {rank}")
    job.commit(1, "status.json", "late")
    assert [files.get("state.pt") for _, files in job.restart()] == ["of 0", "of 1"]


def test_file_whose_commits_were_never_stored_is_restored_as_last_seen(admitted_run):
    """As when a job renames it before closing it."""
    job = Job(admitted_run())
    for step in "12":
        job.commit(0, "state.pt", step, stored=False)
    assert job.restart() == [("", {"state.pt": "2"})]


def test_what_a_job_adds_to_a_folder_that_it_renamed_is_restored(admitted_run):
    job = Job(admitted_run())
    job.write(0, {"work/stale": "from before the rename"})
    job.commit(0, "work", {"config": "1"})
    job.write(0, {"work/state.pt": "a week of training"})
    assert job.restart() == [("work", {"work/config": "1", "work/state.pt": "a week of training"})]
    assert not job.set_aside


def test_only_copy_of_what_a_restart_takes_away_stays_in_the_outputs(job):
    job.commit(0, "step-1", {"all": "1"})
    assert job.restart() == [("", {})] * 2
    assert job.set_aside == {"worker-0/undone/step-1/all": "1"}
    assert job.told.endswith("is kept in the outputs under undone/.")

    job.write(1, {"model.pt": "its own"})
    job.commit(0, "model.pt", "committed")
    job.write(0, {"model.pt": "written over"})
    assert job.restart() == [("model.pt", {"model.pt": "committed"})] * 2
    job.commit(0, "model.pt", "newer")
    assert job.restart() == [("model.pt", {"model.pt": "newer"})] * 2
    assert job.set_aside == {
        "worker-0/undone/step-1/all": "1",
        "worker-0/undone/model.pt": "written over",
        "worker-1/undone/model.pt": "its own",
    }


def test_rank_0_keeps_its_progress_though_all_replicas_once_renamed_another_file(job):
    for rank in (0, 1):
        job.commit(rank, "config.json", "settings")
    for step in "123":
        job.commit(0, "model.pt", step)
    job.commit(0, "model.pt", "4", stored=False)
    assert job.restart()[0][1] == {"config.json": "settings", "model.pt": "3"}
    job.commit(0, "model.pt", "4")
    assert job.restart()[0][1] == {"config.json": "settings", "model.pt": "4"}


def test_rank_0_keeps_its_progress_though_another_replica_leaves_a_draft_of_that_name(job):
    job.write(1, {"model.tmp": "never renamed"})
    for step in "123":
        job.commit(0, "model.pt", step)
    assert job.restart()[0][1] == {"model.pt": "3"}


def test_names_may_differ_in_the_rank(job):
    for rank, step in ((0, 0), (1, 0), (0, 1), (1, 1), (0, 2)):
        job.commit(rank, f"step{step}-rank{rank}.pt", f"{step}")
    (first, files), (second, _) = job.restart()
    assert (first, second) == ("step1-rank0.pt", "step1-rank1.pt")
    assert files == {"step0-rank0.pt": "0", "step1-rank0.pt": "1", "step1-rank1.pt": "1"}


@pytest.mark.parametrize(
    ("commits", "draft", "resumed"),
    [
        ([(0, "model.pt", "1")], None, "model.pt"),
        ([(0, "step-1", {"a": "1"}), (0, "step-2", {"a": "2"})], None, "step-2"),
        ([(0, "step-1", {"a": "1"})], None, ""),
        ([(0, "step-1", {"a": "1"}), (0, "latest", "step-1")], None, ""),
        ([(0, "shard-0.pt", "1")], None, ""),
        ([(1, "model.pt", "1")], None, ""),
        ([(0, "model.pt", "1")], "model.tmp", ""),
    ],
)
def test_one_replicas_renames_are_whole_unless_they_may_be_a_first_shard(job, commits, draft, resumed):
    for commit in commits:
        job.commit(*commit)
    job.write(1, {draft: "half"} if draft else {})
    (first, own), (second, others) = job.restart()
    assert first == second == resumed
    assert others == {path: text for path, text in own.items() if path.startswith(resumed)}
    assert bool(own) == bool(resumed)


def test_the_sdk_says_whether_others_must_commit_and_other_renames_are_then_ordinary(job):
    for step in "123":
        job.commit(0, f"step-{step}", step, how="sharded")
    assert job.restart() == [("", {})] * 2
    job.commit(0, "step-1", {"all": "1"}, how="alone")
    job.commit(0, "status.json", "step 2")
    job.write(0, {"step-2/all": "half, and never committed"})
    assert job.restart() == [
        ("step-1", {"step-1/all": "1", "status.json": "step 2"}),
        ("step-1", {"step-1/all": "1"}),
    ]


def test_parameter_servers_are_not_waited_for_and_get_no_checkpoint(admitted_run):
    job = Job(admitted_run(roles={"ps": {"replicas": 1}, "worker": {"replicas": 2}}))
    for rank in (1, 2):
        job.commit(rank, "last", {f"shard-{rank}": "1"})
    assert job.restart() == [("", {}), *[("last", {"last/shard-1": "1", "last/shard-2": "1"})] * 2]


def test_superseded_commits_are_forgotten(job, monkeypatch):
    monkeypatch.setattr("runs.checkpoints.commits.LISTED_WITHIN", timedelta())
    for step in range(5):
        for rank in (0, 1):
            job.commit(rank, f"step-{step}", str(step))
            job.write(rank, {}, removed=[f"step-{step - 1}"])
    assert {commit.name for commit in job.run.commits.all()} <= {"step-3", "step-4"}
    many = [{"ordinal": 10 + n, "name": "x", "count": n + 1, "size": 0} for n in range(200)]
    announce_commits(job.replica(0), [each | {"how": "renamed", "is_folder": False} for each in many])
    assert job.run.commits.filter(name="x").count() <= KEPT_NEWEST + KEPT_LARGEST
    assert job.restart()[1] == ("step-4", {"step-4": "4"})


def test_a_commit_holds_only_files_of_its_own(job):
    job.commit(0, "last", {"a": "1"}, stored=False)
    with pytest.raises(Refused, match="is not in last"):
        store_commit(job.replica(0), 1, job.entries({"lasting": "1"}), is_last=True)
    with pytest.raises(NotFound):
        store_commit(job.replica(1), 1, [], is_last=True)
    escape = {"ordinal": 2, "name": "../x", "count": 1, "how": "alone", "is_folder": True, "size": 0}
    announce_commits(job.replica(0), [escape])
    assert job.run.commits.count() == 1

import os
import random

import pytest

from runyard.agent import outputs
from runyard.agent.connection import Connection
from tests.client.agent.fake_server import TOKEN


class Job:
    """An output folder, mirrored to the server on a clock that only scans move."""

    def __init__(self, folder):
        self.folder, self.now = folder, 0
        self.mirror = outputs.Mirror(Connection(pytest.fail), str(folder), "output", pytest.fail)

    def write(self, name, content, mode="wb"):
        with open(self.folder / name, mode) as file:
            file.write(content)

    def scan(self, after=2):
        self.now += after
        self.mirror._sync(paced=True)


@pytest.fixture
def job(server, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNYARD_AGENT_URL", server.url)
    monkeypatch.setenv("RUNYARD_AGENT_TOKEN", TOKEN)
    job = Job(tmp_path)
    monkeypatch.setattr(
        outputs, "time", type("Clock", (), {**vars(outputs.time), "monotonic": lambda: job.now})
    )
    monkeypatch.setattr(outputs, "open_for_writing", lambda folder: {})
    yield job
    job.mirror._connection._disconnect()


@pytest.mark.parametrize(("scans_per_row", "multiple"), [(1, 6), (5, 9)])
def test_growing_file_costs_a_small_multiple_of_its_size(job, server, scans_per_row, multiple):
    dice = random.Random(1)
    for _ in range(500):
        job.write("log", dice.randbytes(2000), "ab")
        for _ in range(scans_per_row):
            job.scan(after=30)
        assert len(server.files["output/log"]) >= 0.8 * (job.folder / "log").stat().st_size
    job.mirror.finish()
    assert server.files["output/log"] == (job.folder / "log").read_bytes()
    assert sum(map(len, server.blobs.values())) <= multiple * 500 * 2000


def test_log_that_falls_still_is_stored_to_its_end(job, server):
    for row in (b"x" * 100, b"last"):
        job.write("log", row, "ab")
        job.scan()
    assert not server.files["output/log"].endswith(b"last")
    job.scan(after=60)
    assert server.files["output/log"].endswith(b"last")


def test_small_file_that_is_always_rewritten_is_stored_once_a_minute(job, server):
    for n in range(900):
        job.write("status", b"%04d" % n)
        job.scan()
    assert 30 <= len(server.blobs) <= 30 + 21
    job.mirror.finish()
    assert server.files == {"output/status": b"0899"}


@pytest.mark.parametrize(("size", "seconds"), [(2**20, 2), (100, 60)])
def test_checkpoint_is_stored_at_once_though_each_is_a_little_larger(job, server, size, seconds):
    for n in range(30):
        content = random.Random(n).randbytes(size + n)
        job.write("checkpoint", content)
        job.write("latest", b"%02d" % n)
        job.scan(after=seconds)
        assert server.files == {"output/checkpoint": content, "output/latest": b"%02d" % n}


def test_small_file_never_names_a_checkpoint_that_was_deleted(job, server):
    for n in range(10, 50):
        job.write(str(n), b"weights")
        job.write("latest", b"%d" % n)
        (job.folder / str(n - 1)).unlink(missing_ok=True)
        job.scan()
        assert f"output/{server.files['output/latest'].decode()}" in server.files


def test_checkpoint_so_slow_that_it_passed_for_a_log_is_stored_once_closed(job, server, monkeypatch):
    writers = {os.path.realpath(job.folder / "checkpoint"): False}
    monkeypatch.setattr(outputs, "open_for_writing", lambda folder: writers)
    job.write("checkpoint", b"x" * 100)
    job.scan()
    job.scan(after=30)
    assert len(server.files["output/checkpoint"]) == 100
    job.write("checkpoint", b"end", "ab")
    writers.clear()
    job.scan()
    assert server.files["output/checkpoint"].endswith(b"end")

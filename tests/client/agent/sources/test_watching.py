"""The sources in a real agent."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from runyard.agent.sources import watcher
from runyard.records import LOG, PATTERN, TENSORBOARD
from tests.client.agent.fake_server import tar_of
from tests.client.agent.sources.conftest import SOURCES, series_in
from tests.client.agent.sources.events import PNG, event, field, header, scalar

NAME = "events.out.tfevents.1"


def reader_of(agent):
    def readers():
        return [
            each for each in psutil.Process(agent.process.pid).children() if watcher._START in each.cmdline()
        ]

    agent.wait_until(readers)
    return readers()[0]


def test_only_what_the_command_writes_is_reported_and_to_its_end(agent, server):
    files = {name: header() + scalar(name, 1, 1) for name in ("code", "restored", "bootstrap", "new")}
    files["new"] += event("picture", field(4, field(4, PNG)), 2)
    server.code = tar_of({f"runs/{NAME}": files.pop("code"), **files})
    restored = {"path": f"output/{NAME}", "sha256": server.add_blob(files["restored"]), "executable": False}
    command = f"echo loss=2 $KEY=1; cp new ../output/{NAME}.new; printf 'loss=3'"
    agent.run(
        command,
        bootstrap=f"echo loss=1; cp bootstrap {NAME}",
        restore=[restored],
        secrets={"KEY": "hunter2"},
        sources=SOURCES,
    )
    assert series_in(server.points, LOG) == {"loss": [(0, 2), (1, 3)]}
    assert series_in(server.points, TENSORBOARD) == {"new": [(1, 1)]}
    assert server.files["samples/picture/2_0.png"] == PNG
    assert (server.warnings, server.exited["exit_code"]) == ([], 0)


def test_files_that_came_with_the_code_are_known_without_a_bootstrap(agent, server):
    server.code = tar_of({NAME: header() + scalar("old", 1, 1)})
    agent.run("echo loss=1", sources={**SOURCES, "guesses": False})
    assert not series_in(server.points, TENSORBOARD) | series_in(server.points, LOG)


def test_points_arrive_while_the_job_runs_and_while_it_stops(agent, server):
    job = f"""
        import signal
        def save(*_):
            time.sleep(0.1)
            print("loss=2")
            file.write({scalar("acc", 2, 2)})
            sys.exit()
        signal.signal(signal.SIGTERM, save)
        file = open("{NAME}", "wb", 0)
        file.write({header() + scalar("acc", 1, 1)})
        print("loss=1")
        wait_for("never")
    """
    agent.start(agent.python(job) + "; true", sources=SOURCES)
    server.wait_for(lambda: series_in(server.points, LOG) and series_in(server.points, TENSORBOARD))
    agent.process.send_signal(signal.SIGTERM)
    agent.wait()
    assert series_in(server.points, LOG) == {"loss": [(0, 1), (1, 2)]}
    assert series_in(server.points, TENSORBOARD) == {"acc": [(1, 1), (2, 2)]}
    assert server.warnings == []


def test_job_goes_on_while_the_reader_hangs_and_when_it_is_gone(agent, server):
    job = "wait_for('go'); print(('loss=1 ' * 1000 + '\\n') * 50 + 'done'); wait_for('end')"
    agent.start(agent.python(job), sources={**SOURCES, "patterns": [r"=(?P<loss>\d)"]})
    reader = reader_of(agent)
    reader.suspend()
    agent.release("go")
    server.wait_for(lambda: "done" in server.lines)
    reader.kill()
    server.wait_for(lambda: server.warnings)
    agent.release("end")
    assert agent.wait() == 0
    assert "no longer read" in server.warnings[0]
    assert series_in(server.points, PATTERN) == {}


def test_reader_does_not_outlive_an_attempt_that_is_over(agent, server):
    agent.start("while true; do echo a; sleep 0.05; done", sources=SOURCES)
    reader = reader_of(agent)
    server.intercept = lambda route, body: (401, {})
    assert agent.wait() == 1
    agent.wait_until(lambda: not reader.is_running() or reader.status() == psutil.STATUS_ZOMBIE)


def test_backlog_is_bounded_and_the_end_does_not_wait_for_ever(monkeypatch):
    class Stuck:
        def start_companion(self, arguments):
            self.process = subprocess.Popen(["sleep", "60"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            with self.process.stdin as feed, self.process.stdout as warnings:
                return os.dup(feed.fileno()), os.dup(warnings.fileno())

        def kill_companion(self):
            self.process.kill()
            self.process.wait()

    monkeypatch.setattr(watcher, "MAX_BACKLOG_CHARS", 1 << 20)
    monkeypatch.setattr(watcher, "END_PATIENCE", 0.5)
    warnings = []
    watching = watcher.Watcher(Stuck(), "", {}, warnings.append)
    for _ in range(30):
        watching.add_text("x" * 100_000)
    assert set(warnings) == {watcher.TOO_FAST}
    assert len(watching._pieces) < 12
    watching.begin_to_end()
    watching.finish()
    assert any("the rest is left out" in warning for warning in warnings)


def test_agent_does_not_import_the_readers():
    show = "import sys, runyard.agent.replica; print(*(m for m in sys.modules if '.sources.' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", show], text=True).split()
    assert sorted(name.rpartition(".")[2] for name in loaded) == ["finder", "watcher"]


@pytest.mark.services
def test_real_writer(agent, server, tmp_path):
    packages = tmp_path / "packages"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", packages]
    subprocess.run([*install, "tensorboardX==2.6.5", "pillow"], check=True)
    job = """
        import numpy, tensorboardX
        with tensorboardX.SummaryWriter() as writer:
            for step in range(3):
                writer.add_scalar("loss", step / 4, step)
                writer.add_scalars("accuracy", {"train": step, "val": -step}, step)
            writer.add_histogram("weights", numpy.arange(9), 1)
            writer.add_image("picture", numpy.zeros((3, 4, 4)), 2)
            writer.add_text("note", "hello", 2)
    """
    assert agent.run(agent.python(job), env={"PYTHONPATH": str(packages)}, sources=SOURCES) == 0
    assert series_in(server.points, TENSORBOARD) == {
        "loss": [(0, 0), (1, 0.25), (2, 0.5)],
        "accuracy/train": [(0, 0), (1, 1), (2, 2)],
        "accuracy/val": [(0, 0), (1, -1), (2, -2)],
    }
    assert server.files["samples/note/2_0.txt"] == b"hello"
    assert server.files["samples/picture/2_0.png"].startswith(b"\x89PNG")

import json
import os
import subprocess
import sys
import textwrap
import threading
import time

import pytest

import runyard
from runyard.agent.commits import MAX_REPLACED_SMALL, Commits
from runyard.agent.files import read_chunks

SAVE = """
    import runyard, shutil
    os.chdir("../output")
    def save(name, text):
        os.mkdir(name + ".tmp")
        for file in ("shard", ".metadata.tmp"):
            with open(f"{name}.tmp/{file}", "w") as opened: opened.write(text)
        os.rename(f"{name}.tmp/.metadata.tmp", f"{name}.tmp/.metadata")
        shutil.rmtree(name, ignore_errors=True)
        os.rename(name + ".tmp", name)
"""


def saved(name, text):
    return {f"output/{name}/shard": text, f"output/{name}/.metadata": text}


def test_commits_are_stored_as_made_though_the_job_replaces_them_before_any_upload(agent, server):
    uploading, go = threading.Event(), threading.Event()

    def hold_up(route, body):
        if route == "uploads":
            uploading.set()
            go.wait(60)

    server.intercept = hold_up
    job = """
    save("last", "1")
    wait_for("../code/held")
    for text in "23":
        with runyard.checkpoint("by/sdk") as folder:
            (folder / "shard").write_text(text)
    save("last", "4")
    os.mkdir("unfinished.tmp")
    open(".hidden.tmp", "w").close(); os.rename(".hidden.tmp", ".hidden")
    print(runyard.last_checkpoint())
    """
    agent.start(agent.python(SAVE + job), checkpoint="earlier")
    assert uploading.wait(60)
    agent.release("held")
    server.wait_for(lambda: server.lines)
    go.set()
    assert agent.wait() == 0
    assert [
        (each["name"], each["how"], each["count"], each["files"]) for each in server.commits.values()
    ] == [
        ("last", "renamed", 1, saved("last", b"1")),
        ("by/sdk", "sharded", 1, {"output/by/sdk/shard": b"2"}),
        ("by/sdk", "sharded", 2, {"output/by/sdk/shard": b"3"}),
        ("last", "renamed", 2, saved("last", b"4")),
    ]
    assert server.files == {**saved("last", b"4"), "output/by/sdk/shard": b"3", "output/.hidden": b""}
    assert (server.lines, server.warnings) == ([str(agent.output / "earlier")], [])


def test_however_fast_a_job_commits_each_is_counted_and_none_is_stored_mixed(agent, server):
    assert agent.run(agent.python(SAVE + '\n    for n in range(1, 201): save("last", str(n))')) == 0
    assert [each["count"] for each in server.commits.values()] == list(range(1, 201))
    stored = {each["count"]: each["files"] for each in server.commits.values() if "files" in each}
    assert 200 in stored
    assert stored == {count: saved("last", str(count).encode()) for count in stored}
    first_listing = next(at for at, (route, _) in enumerate(server.requests) if route == "outputs")
    assert any(route == "commits" for route, _ in server.requests[:first_listing])


class Watched:
    """While `paused` is held, the job runs ahead of the agent."""

    def __init__(self, root):
        self.output = root / "output"
        self.output.mkdir()
        self.commits = Commits(str(self.output), str(root / "requests"), pytest.fail, lambda: None)
        self.paused = self.commits._lock

    def save(self, name, text="x"):
        (draft := self.output / f"{name}.tmp").write_text(text)
        draft.rename(self.output / name)

    def held(self):
        self.commits.news()
        found = []
        while commit := self.commits.take_oldest(10**6):
            contents = [b"".join(read_chunks(file, file.status.st_size)) for file in commit.files.values()]
            found.append((commit.name, commit.count, contents))
            commit.release()
        return found


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path)


def test_commit_that_was_replaced_before_it_was_noticed_is_not_taken_for_the_newer(watched):
    with watched.paused:
        watched.save("last", "1")
        watched.save("last", "2")
    assert watched.held() == [("last", 2, [b"2"])]


def test_folder_that_is_half_deleted_before_it_was_noticed_is_not_held(watched):
    with watched.paused:
        (draft := watched.output / "last.tmp").mkdir()
        for name in "ab":
            (draft / name).write_text(name)
        draft.rename(watched.output / "last")
        time.sleep(0.02)  # past the file system's tick
        draft.mkdir()
        (watched.output / "last/a").unlink()
    assert watched.held() == []


def test_count_is_right_after_a_rename_in_a_folder_too_new_to_be_watched(watched):
    with watched.paused:
        (watched.output / "new/deep").mkdir(parents=True)
        watched.save("new/deep/last", "1")
    watched.commits.news()
    watched.save("new/deep/last", "2")
    assert watched.held() == [("new/deep/last", 2, [b"2"])]


def test_next_of_a_series_is_noticed_even_in_a_folder_too_new_to_be_watched(watched):
    (watched.output / "step-1").mkdir()
    watched.commits.news()
    watched.save("step-1/shard", "1")
    with watched.paused:
        (watched.output / "step-2").mkdir()
        watched.save("step-2/shard", "2")
    assert watched.held() == [("step-1/shard", 1, [b"1"]), ("step-2/shard", 1, [b"2"])]


def test_only_a_few_deleted_commits_wait_and_the_one_before_the_last_is_among_them(watched):
    for number in range(1, 41):
        watched.save("last", str(number))
        watched.commits.news()
    held = watched.held()
    assert len(held) == MAX_REPLACED_SMALL + 1
    assert held[-2:] == [("last", 39, [b"39"]), ("last", 40, [b"40"])]


def test_a_replicas_ranks_commit_once_when_the_last_has_finished(agent, server):
    rank = agent.python("""
        import runyard
        me = sys.argv[1]
        for step in "12":
            with runyard.checkpoint("last") as folder:
                (folder / me).write_text(step)
            open(me + step, "w").close()
            wait_for("a" + step), wait_for("b" + step)
    """)
    assert agent.run(f"{rank} a & {rank} b; wait", env={"LOCAL_WORLD_SIZE": "2"}) == 0
    assert [each["files"] for each in server.commits.values()] == [
        {"output/last/a": step, "output/last/b": step} for step in (b"1", b"2")
    ]
    assert os.listdir(agent.output) == ["last"]


def test_outside_a_run_the_sdk_saves_to_a_local_folder_and_a_failed_block_keeps_the_old_one(tmp_path):
    script = """
        import contextlib, json, runyard
        for text in ("old", "new", "broken"):
            with contextlib.suppress(KeyError), runyard.checkpoint("last") as folder:
                (folder / text).write_text(text)
                {"old": 1, "new": 1}[text]
        runyard.commit_checkpoint("anywhere")
        print(json.dumps(runyard.last_checkpoint()))
    """
    env = {"PYTHONPATH": os.path.dirname(runyard.__path__[0])}
    command = [sys.executable, "-S", "-c", textwrap.dedent(script)]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path, env=env)) is None
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["output", "last", "new"]


@pytest.mark.parametrize("name", ["../code", "/etc", "", ".", "last.tmp", "a.tmp/b"])
def test_name_that_could_not_be_restored_is_refused(monkeypatch, tmp_path, name):
    monkeypatch.setenv("RUNYARD_OUTPUT_DIR", str(tmp_path))
    with pytest.raises(ValueError, match="a checkpoint"), runyard.checkpoint(name):
        pass
    assert list(tmp_path.iterdir()) == []

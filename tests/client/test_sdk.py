import json
import math
import struct
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import runyard
from runyard.agent.points import PointReader


class Job:
    """Runs a script as in a replica, and reads its points as the agent does."""

    def __init__(self, root):
        self.root = root
        self.spool = root / "spool"
        self.reader = PointReader(str(self.spool), warn=pytest.fail)
        self.environment = {"RUNYARD_SPOOL_DIR": str(self.spool)}

    def run(self, source, exit_code=0):
        arguments = [sys.executable, "-c", "import os, sys, runyard\n" + textwrap.dedent(source)]
        done = subprocess.run(arguments, env=self.environment, cwd=self.root, capture_output=True, text=True)
        assert done.returncode == exit_code, done.stderr
        self.printed, self.warnings = done.stdout.splitlines(), done.stderr.splitlines()
        return self.take_points()

    def take_points(self):
        columns = self.reader.take(room=4 << 20)
        n, keys = columns.count, list(columns.keys)
        flat = struct.unpack(f"<{n}I{n}q{n}q{n}d", columns.pack())
        return list(zip([keys[index] for index in flat[:n]], flat[n : 2 * n], flat[3 * n :], strict=True))

    def set_parameters(self, text):
        (self.root / "parameters.json").write_text(text)
        self.environment["RUNYARD_PARAMS_FILE"] = str(self.root / "parameters.json")


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_step_follows_the_last_one(job):
    points = job.run("for step in (None, None, 10, None, 2.0): runyard.log({'a': 1, 'b': 2}, step=step)")
    assert points == [(key, step, value) for step in (0, 1, 10, 11, 2) for key, value in (("a", 1), ("b", 2))]


def test_numbers_of_every_kind_are_kept(job):
    points = job.run("""
        import decimal, numpy as np
        values = [3, True, np.float32(0.5), np.array([[4]]), decimal.Decimal("1.5"), -np.inf, np.nan]
        for value in values: runyard.log({"v": value}, step=np.int64(9))
    """)
    *values, last = [value for _, _, value in points]
    assert values == [3, 1, 0.5, 4, 1.5, -math.inf]
    assert math.isnan(last)
    assert {step for _, step, _ in points} == {9}
    assert job.warnings == []


def test_nested_mappings_flatten_and_keys_may_be_in_any_script(job):
    points = job.run("runyard.log({'验证': {'top': {'1': 0.5}}, 'می\\u200cخواهم': 1, 'k' * 250: 2})")
    assert [key for key, _, _ in points] == ["验证/top/1", "می\u200cخواهم", "k" * 250]


def test_what_is_not_a_number_is_skipped_with_one_warning_per_key(job):
    points = job.run("""
        import numpy as np
        bad = ["0.5", b"1", None, [1], 1j, np.complex64(1j), np.ones(2), np.array("1"), 10**400]
        values = {f"bad{n}": value for n, value in enumerate(bad)}
        values.update(loop=values, good=1)
        runyard.log(values)
        runyard.log(values)
    """)
    assert points == [("good", 0, 1), ("good", 1, 1)]
    assert len(job.warnings) == 10
    assert job.warnings[0] == "runyard: skipped 'bad0': this str is not one number"


def test_bad_keys_are_skipped(job):
    points = job.run("""
        values = dict.fromkeys(["", "k" * 251, "a\\n", "\\x85", "\\ud800", 3, None, "good"], 1)
        for _ in range(2): runyard.log({**values, "p" * 249: {"q": 1}})
    """)
    assert points == [("good", 0, 1), ("good", 1, 1)]
    assert len(job.warnings) == 8


def test_bad_calls_are_skipped(job):
    points = job.run("""
        for step in ("3", 1.5, float("nan"), 2**63, [1]): runyard.log({"a": 1}, step=step)
        runyard.log(0.3)
        runyard.log({"a": 2})
    """)
    assert points == [("a", 0, 2)]
    assert len(job.warnings) == 2


def test_threads_and_forks_lose_nothing(job):
    points = job.run("""
        import threading
        def work(name):
            for n in range(2000): runyard.log({name: n})
        threads = [threading.Thread(target=work, args=(f"thread{n}",)) for n in range(3)]
        for thread in threads: thread.start()
        for n in range(3):
            if not os.fork():
                work(f"child{n}")
                os._exit(0)
        for thread in threads: thread.join()
        for _ in range(3): os.wait()
    """)
    for name in [f"{kind}{n}" for kind in ("thread", "child") for n in range(3)]:
        assert [value for key, _, value in points if key == name] == list(range(2000))
    assert sorted(step for key, step, _ in points if key.startswith("thread")) == list(range(6000))


def test_point_survives_a_kill_right_after_the_call(job):
    assert job.run("runyard.log({'a': 1}); os.kill(os.getpid(), 9)", exit_code=-9) == [("a", 0, 1)]


def test_record_torn_by_a_full_disk_loses_only_itself(job):
    points = job.run("""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (80, 80))  # Room for two records and a half.
        for n in range(5): runyard.log({"a": n})
    """)
    assert [value for _, _, value in points] == [0, 1, 3, 4]
    assert len(job.warnings) == 1
    assert list(job.spool.iterdir()) == []


def test_missing_spool_and_closed_stderr_raise_nothing(job):
    job.environment["RUNYARD_SPOOL_DIR"] = str(job.root / "gone")
    job.run("runyard.log({'a': 1}); runyard.log({'a': 1}); sys.stderr.close(); runyard.log({'b': 'x'})")
    [warning] = job.warnings
    assert "could not be recorded" in warning


def test_outside_a_run_nothing_happens(job):
    job.environment.clear()
    assert job.run("runyard.log({'a': 1, 'b': 'x'}); print(runyard.params.get('epochs', 3))") == []
    assert (job.printed, job.warnings) == (["3"], [])


def test_parameters_keep_their_types_and_are_read_only(job):
    values = {"epochs": 3, "rate": 1e-3, "tag": "007", "amp": True, "层": [1], "items": 2}
    job.set_parameters(json.dumps(values))
    job.run("""
        import copy, pickle
        p = runyard.params
        print((p.epochs, p.层, p["items"], "rate" in p, "other" in p))
        print(dict(pickle.loads(pickle.dumps(copy.deepcopy(p)))))
        for attempt in ("p.epoch", "p['epoch']", "p.epochs = 1", "p['epochs'] = 1"):
            try: exec(attempt)
            except Exception as error: print(type(error).__name__, error.args[0])
    """)
    unknown = "this run has no parameter 'epoch'; it has epochs, rate, tag, amp, 层, items"
    assert job.printed[:2] == ["(3, [1], 2, True, False)", str(values)]
    assert job.printed[2:4] == [f"AttributeError {unknown}", f"KeyError {unknown}"]
    assert [line.split()[0] for line in job.printed[4:]] == ["AttributeError", "TypeError"]


def test_unreadable_parameters_are_empty_with_a_warning(job):
    job.set_parameters("{")
    job.run("print(len(runyard.params))")
    assert job.printed == ["0"]
    assert "could not be read" in job.warnings[0]


def test_import_is_light():
    client = str(Path(runyard.__file__).parent.parent)
    script = f"import sys; sys.path.append({client!r}); import runyard; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-I", "-S", "-c", script], text=True).split())
    assert "runyard.sdk" in loaded
    assert not loaded & {"socket", "json", "re", "typing", "threading", "runyard.agent", "runyard.cli"}

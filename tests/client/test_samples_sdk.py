import os
import random
import struct
import zlib

import numpy as np
import pytest

import runyard
from runyard import pace, samples, sdk
from runyard.samples import parse_sample_path, sample_path, write_sample
from storage.manifest import FileEntry, check_paths
from tests.client.test_sdk import Job


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Makes this process a run's. `stored()` is what it has logged."""
    folder = tmp_path / "samples"
    monkeypatch.setenv("RUNYARD_SAMPLES_DIR", str(folder))
    monkeypatch.setattr(sdk, "_warned", set())
    sdk.record_in(str(tmp_path))
    yield lambda: {str(each.relative_to(folder)): each.read_bytes() for each in folder.rglob("*.*")}
    sdk.record_in(None)


def pixels_of(png):
    width, height = struct.unpack(">II", png[16:24])
    rows = np.frombuffer(zlib.decompress(png[41:-16]), np.uint8).reshape(height, -1)
    return rows[:, 1:].reshape(height, width, -1)


def test_any_key_has_a_safe_path_of_its_own_that_reads_back():
    chance, alphabet = random.Random(0), "aA./\\%=_ ~é語\U0010fffd"
    keys = {"".join(chance.choices(alphabet, k=chance.choice([1, 2, 3, 40, 250]))) for _ in range(200)}
    keys |= {each * length for each in alphabet for length in (1, 2, 80, 81, 240, 241, 250)}
    paths = {key: sample_path(key, -(2**63), 99, ".caption") for key in keys}
    check_paths([FileEntry(f"samples/{path}", "", 0) for path in paths.values()])
    for key, path in paths.items():
        assert path.isascii() and parse_sample_path(path) == (key, -(2**63), 99, ".caption")


@pytest.mark.parametrize("path", ["1_0.png", "a/01_0.png", "a/b/1_0.png", "%61/1_0.png", "=____/1_0.png"])
def test_other_paths_name_no_sample(path):
    assert parse_sample_path(path) is None


def test_a_write_that_fails_leaves_the_earlier_file_whole(tmp_path):
    write_sample(str(tmp_path), "a", 1, 0, "txt", b"first")
    with pytest.raises(TypeError):
        write_sample(str(tmp_path), "a", 1, 0, "txt", "not bytes")
    assert os.listdir(tmp_path) == ["a"] and (tmp_path / "a/1_0.txt").read_bytes() == b"first"


RGB = np.arange(5 * 6 * 3, dtype=np.uint8).reshape(5, 6, 3)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        (RGB, RGB),
        (RGB.transpose(2, 0, 1) / 255, RGB),
        (RGB[None].astype(np.int64), RGB),
        (RGB[:, :, 0], RGB[:, :, :1]),
        (RGB[::-1], RGB[::-1]),
        (np.array([[True, False]]), [[[255], [0]]]),
        (np.array([[np.nan, -1, 0.5, np.inf]], np.float16), [[[0], [0], [128], [255]]]),
    ],
)
def test_arrays_become_pngs(stored, given, shown):
    runyard.log({"x": runyard.Image(given)}, step=7)
    assert np.array_equal(pixels_of(stored()["x/7_0.png"]), shown)


def test_lists_captions_files_and_a_reused_array(stored, tmp_path):
    buffer, jpeg = np.zeros((2, 2)), tmp_path / "misnamed.png"
    jpeg.write_bytes(b"\xff\xd8\xff\xe0")
    black = runyard.Image(buffer, caption=3)
    buffer += 1
    runyard.log({"val": {"x": [black, runyard.Image(jpeg), runyard.Text("é\ud800")]}, "loss": 1})
    files = stored()
    assert not pixels_of(files.pop("val%2Fx/0_0.png")).any()
    assert files == {
        "val%2Fx/0_0.caption": b"3",
        "val%2Fx/0_1.jpg": jpeg.read_bytes(),
        "val%2Fx/0_2.txt": "é?".encode(),
    }


@pytest.mark.parametrize(
    ("image", "why"),
    [
        (b"<svg/>", "not a PNG, JPEG"),
        (b"\xff\xd8\xff" + bytes(16 << 20), "at most 16 MiB"),
        ("missing.png", "No such file"),
        (None, "this NoneType is no array"),
        (np.zeros((8, 3, 5, 5)), "log a batch as a list"),
        (np.zeros((0, 5)), "5 by 0"),
        (np.broadcast_to(0.0, (10**5, 10**5)), "16,777,216 pixels"),
        (np.array([["a"]]), "is no image"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_image_costs_a_warning_and_nothing_else(stored, capsys, image, why):
    runyard.log({"bad": runyard.Image(image, caption="c"), "good": runyard.Text("t")})
    assert why in capsys.readouterr().err
    assert list(stored()) == ["good/0_0.txt"]


def test_limits_are_told(stored, capsys, monkeypatch):
    runyard.log({"long": runyard.Text("x" * 100_001), "many": [runyard.Text("t")] * 101})
    monkeypatch.setattr(samples._Stored, "_files", samples.MAX_FILES)
    runyard.log({"late": runyard.Text("t")})
    files, warnings = stored(), capsys.readouterr().err
    assert len(files) == 101 and len(files["long/0_0.txt"].decode()) == 100_000
    assert all(
        each in warnings for each in ("100,000 characters", "first 100 samples", "20,000 sample files")
    )


def test_outside_a_run_nothing_is_read_written_or_said(tmp_path):
    job = Job(tmp_path)
    job.environment = {"PYTHONPATH": os.path.dirname(runyard.__path__[0])}
    job.run("runyard.log({'a': runyard.Image('missing'), 'b': runyard.Text(1)}); runyard.progress(None, 0)")
    assert job.warnings == [] and [each for each in tmp_path.rglob("*") if each.is_file()] == []


def test_progress_records_seldom_but_never_loses_the_last_call(tmp_path):
    job = Job(tmp_path)
    job.environment["PYTHONPATH"] = os.path.dirname(runyard.__path__[0])
    points = job.run("""
        for done in range(10_000): runyard.progress(done, 20_000)
        for bad in [(1, 0), (None, 1), (-1, 5), (float("nan"), 5)]: runyard.progress(*bad)
        runyard.log({"loss": 1})
    """)
    done = [value for name, _, value in points if name == f"system\t{pace.DONE}"]
    assert (done[0], done[-1]) == (0, 9999) and len(done) < 100
    assert ("loss", 0, 1) in points and len(job.warnings) == 1

"""The parts of gpt-pretrain that need neither PyTorch nor a tokenizer."""

import importlib
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard

from common.download import DownloadError
from common.jsonl import DataError
from tests.training_templates.readers.file_server import serving

TEMPLATE = Path(__file__).parents[3] / "training_templates/gpt-pretrain"
MODULES = ("config", "manifests", "download", "extract", "history", "sequences")


@pytest.fixture
def code(tmp_path, monkeypatch):
    """Imported afresh, since other templates have modules of the same names."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(TEMPLATE)
    for name in MODULES:
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield SimpleNamespace(**{name: importlib.import_module(name) for name in MODULES})
    for name in MODULES:
        del sys.modules[name]


def packed(*texts):
    return zstandard.compress("".join(json.dumps({"text": t, "title": "T"}) + "\n" for t in texts).encode())


def config_of(code, source, **others):
    return code.config.Config(str(source), "{0..1}.jsonl.zst", "val.jsonl.zst", **others)


@pytest.fixture
def corpus(tmp_path):
    (folder := tmp_path / "my corpus").mkdir()
    for name, texts in {"0": "ab", "1": "c", "val": "v"}.items():
        (folder / f"{name}.jsonl.zst").write_bytes(packed(*texts))
    return folder


def prepare(code, config):
    code.download.main(config)
    code.extract.main(config)
    parts = code.extract.plan_parts(config)
    return [[json.loads(row)["text"] for row in part.text.path.read_text().splitlines()] for part in parts]


def test_a_second_launch_keeps_what_is_sound_and_nothing_stale(code, corpus, capsys):
    config = config_of(code, corpus)
    assert prepare(code, config) == [["a", "b", "c"], ["v"]]
    capsys.readouterr()
    assert prepare(code, config) == [["a", "b", "c"], ["v"]]
    assert "Made" not in capsys.readouterr().out

    assert prepare(code, config_of(code, corpus, files_per_part=1)) == [["a", "b"], ["c"], ["v"]]
    assert prepare(code, config_of(code, corpus, text_field="title")) == [["T"] * 3, ["T"]]
    (corpus / "1.jsonl.zst").write_bytes(packed("d"))
    assert prepare(code, config) == [["a", "b", "d"], ["v"]]


def test_a_file_cannot_be_both_trained_on_and_held_out(code, corpus):
    with pytest.raises(DataError, match=r"1\.jsonl\.zst is in both"):
        code.download.main(code.config.Config(str(corpus), "{0..1}.jsonl.zst", "1.jsonl.zst"))


def test_replicas_divide_the_files(code, corpus, monkeypatch):
    config = config_of(code, corpus)
    monkeypatch.setenv("RUNYARD_NODES", "2")
    code.download.main(config)
    with pytest.raises(DataError, match=r"1\.jsonl\.zst has no manifest\. Run the stage download"):
        code.extract.main(config)
    monkeypatch.setenv("RUNYARD_NODE_RANK", "1")
    code.download.main(config)
    assert len(code.extract.plan_parts(config)) == 2


@pytest.mark.parametrize(
    ("damage", "cause"), [(lambda was: was[:-1], "its manifest says"), (lambda was: was[::-1], "checksum")]
)
def test_a_file_damaged_in_the_workspace_is_named_and_replaced(code, corpus, damage, cause):
    code.download.main(config := config_of(code, corpus))
    path = code.download.downloaded(config, "1.jsonl.zst").path
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match=rf"1\.jsonl\.zst .*{cause}"):
        code.extract.main(config)
    assert prepare(code, config) == [["a", "b", "c"], ["v"]]


def test_a_file_truncated_at_its_source_is_named(code, corpus):
    (corpus / "1.jsonl.zst").write_bytes(packed("c")[:-2])
    with pytest.raises(DataError, match=r"1\.jsonl\.zst is truncated"):
        prepare(code, config_of(code, corpus))
    assert not list(Path("workspace/extract").glob("*.jsonl"))


def test_a_later_launch_resumes_a_download_by_range_and_sees_a_new_version(code):
    texts = [os.urandom(100).hex(), "b"]
    with serving(packed(*texts), [None, "cut", 404]) as site:
        config = config_of(code, site.url)
        with pytest.raises(DownloadError, match=r"0\.jsonl\.zst: Not Found"):
            code.download.main(config)
        site.ranges.clear()
        assert prepare(code, config) == [texts * 2, texts]
        assert site.ranges[:2] == [None, "bytes=99-"]
        site.content = packed("new")
        assert prepare(code, config) == [["new"] * 2, ["new"]]


def test_launches_at_once_make_each_file_once(code, corpus, capsys):
    with ThreadPoolExecutor(4) as launches:
        results = list(launches.map(lambda _: prepare(code, config_of(code, corpus)), range(4)))
    assert results == [[["a", "b", "c"], ["v"]]] * 4
    assert capsys.readouterr().out.count("Made ") == 5


def test_a_kill_leaves_no_half_of_a_file(code, corpus):
    code.download.main(config := config_of(code, corpus))
    dying = f"""
import os, extract
from config import Config
def die_midway(path, field):
    yield "x" * 100_000
    os.kill(os.getpid(), 9)
extract.read_texts = die_midway
extract.main({config!r})
"""
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-Bc", dying], env=env).returncode == -signal.SIGKILL
    assert not list(Path("workspace/extract").glob("*.jsonl"))
    assert prepare(code, config) == [["a", "b", "c"], ["v"]]


def test_history_keeps_the_best_and_the_last_for_one_run_at_a_time(code, tmp_path):
    history = code.history.History(tmp_path / "train", keep_best=2)
    for step, loss in {8: 3.0, 9: 1.0, 10: float("nan"), 11: 2.0, 12: None, 13: 4.0}.items():
        (draft := history.folder / "draft.tmp").mkdir()
        history.add(draft, step, loss)
    assert [path.name for path in history.checkpoints()] == ["step-9", "step-11", "step-13"]
    assert (history.best()[0].name, history.last().name) == ("step-9", "step-13")
    with pytest.raises(SystemExit, match="Another run is training"):
        code.history.History(history.folder, keep_best=2)
    history.lock.close()


def test_each_epoch_has_every_sequence_once(code, tmp_path):
    shards, dtype = [tmp_path / name for name in "abc"], np.dtype("<u2")
    for shard, tokens in zip(shards, (range(26), range(50, 52), range(100, 117)), strict=True):
        np.array(tokens, dtype).tofile(shard)
    sequences = code.sequences.Sequences(shards, dtype, length=4, seed=0)
    expected = [list(range(start, start + 5)) for start in (*range(0, 24, 4), *range(100, 116, 4))]
    first, second = sequences.take(range(10)).tolist(), sequences.take(range(10, 20)).tolist()
    assert sorted(first) == sorted(second) == expected and expected != first != second

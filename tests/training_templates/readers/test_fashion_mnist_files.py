import gzip
import hashlib

import pytest

from common import fashion_mnist
from common.folders import locate
from tests.training_templates.readers.file_server import serving

NAME, LABELS = "t10k-labels-idx1-ubyte", bytes([0, 0, 8, 1, 0, 0, 0, 2, 9, 2])


@pytest.fixture(autouse=True)
def small_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(fashion_mnist.SHA256, NAME, hashlib.sha256(LABELS).hexdigest())


@pytest.mark.parametrize(("suffix", "pack"), [(".gz", gzip.compress), ("", bytes), (".gz", bytes)])
def test_a_file_reads_packed_or_not(tmp_path, suffix, pack):
    (tmp_path / f"{NAME}{suffix}").write_bytes(pack(LABELS))
    assert fashion_mnist.read(NAME, tmp_path, "") == LABELS


@pytest.mark.parametrize(
    ("content", "cause"),
    [(gzip.compress(LABELS, mtime=0)[:-5], "not a whole gzip"), (LABELS[:-1], "its checksum")],
)
def test_a_damaged_file_is_named(tmp_path, content, cause):
    (tmp_path / f"{NAME}.gz").write_bytes(content)
    with pytest.raises(SystemExit, match=f"{NAME}.gz: .*{cause}"):
        fashion_mnist.read(NAME, tmp_path, "")


def test_a_missing_file_is_downloaded_and_kept_only_if_it_is_right(tmp_path):
    with serving(b"<html>Sign in") as site:
        with pytest.raises(SystemExit, match="downloading it failed: its checksum"):
            fashion_mnist.read(NAME, tmp_path, site.url)
        site.content = gzip.compress(LABELS)
        assert [fashion_mnist.read(NAME, tmp_path, site.url) for _ in range(2)] == [LABELS] * 2
    assert len(site.ranges) == 2


def test_without_a_sandbox_a_mount_is_found_by_its_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNYARD_MOUNT_DATA_MY_SET", str(tmp_path))
    assert locate("/data/my-set/") == tmp_path
    assert locate("/data/my-set/raw") == tmp_path / "raw"
    assert str(locate("/data/other")) == "/data/other"

import gzip
import hashlib
import shutil
from pathlib import Path

import pytest

from common import cifar10
from tests.training_templates.readers.file_server import serving


def record(label):
    """Red counts along each row, green counts the rows, and blue is the label."""
    green = b"".join(bytes([row]) * 32 for row in range(32))
    return bytes([label]) + bytes(range(32)) * 32 + green + bytes([label]) * 1024


@pytest.fixture
def batches(tmp_path):
    (folder := tmp_path / "mount/cifar-10-batches-bin").mkdir(parents=True)
    names = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
    for number, name in enumerate(names):
        (folder / name).write_bytes(record(number) + record(9))
        (folder / f"._{name}").write_bytes(b"left by macOS")
    (folder / "batches.meta.txt").write_text("airplane\n")
    return folder


def packed(batches, kind):
    return Path(shutil.make_archive(batches.parents[1] / "packed/cifar-10-binary", kind, batches.parent))


def assert_whole(source):
    (images, labels), (test_images, test_labels) = cifar10.load_cifar10(source)
    assert (labels.tolist(), test_labels.tolist()) == ([0, 9, 1, 9, 2, 9, 3, 9, 4, 9], [5, 9])
    assert (images.shape, test_images.shape) == ((10, 3, 32, 32), (2, 3, 32, 32))
    assert images[4, :, 7, 30].tolist() == [30, 7, 2]


def test_a_folder_of_batches_or_one_above_it(batches):
    assert_whole(batches)
    assert_whole(batches.parent)


@pytest.mark.parametrize("kind", ["gztar", "tar", "zip"])
def test_an_archive_or_a_folder_that_holds_one(batches, kind):
    assert_whole(archive := packed(batches, kind))
    assert_whole(archive.parent)


@pytest.mark.parametrize("kind", ["gztar", "tar", "zip"])
def test_an_archive_that_was_cut_short(batches, kind):
    archive = packed(batches, kind)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size // 3])
    with pytest.raises(SystemExit, match=r"whole tar or zip file|it lacks"):
        cifar10.load_cifar10(archive)


def test_an_archive_with_one_changed_pixel(batches):
    archive = packed(batches, "tar")
    stored = gzip.compress(archive.read_bytes(), compresslevel=0)
    (archive := archive.with_suffix(".tgz")).write_bytes(stored)
    assert_whole(archive)
    archive.write_bytes(stored.replace(record(2), record(2)[:-1] + b"\xff"))
    with pytest.raises(SystemExit, match="whole tar or zip file"):
        cifar10.load_cifar10(archive)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has 0 bytes"),
        (record(1)[:-1], "has 3,072 bytes, which are not whole records"),
        (record(1) + record(10), "has the label 10"),
    ],
    ids=["empty", "cut", "label"],
)
def test_a_bad_batch_is_named(batches, content, cause):
    (batches / "data_batch_3.bin").write_bytes(content)
    with pytest.raises(SystemExit, match=f"data_batch_3.bin {cause}"):
        cifar10.load_cifar10(batches)


def test_the_python_version_and_a_missing_folder(batches):
    for path in batches.glob("*.bin"):
        path.rename(path.with_suffix(""))
    with pytest.raises(SystemExit, match=r"lacks data_batch_1\.bin.*the Python version"):
        cifar10.load_cifar10(batches)
    with pytest.raises(SystemExit, match="No such file"):
        cifar10.load_cifar10(batches / "absent")


def test_two_sets_are_not_mixed(batches):
    (shutil.copytree(batches, batches.with_name("other")) / "test_batch.bin").write_bytes(record(0))
    with pytest.raises(SystemExit, match=r"two different files named test_batch\.bin"):
        cifar10.load_cifar10(batches.parent)


def test_a_download_must_have_the_checksum(batches, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(packed(batches, "gztar").read_bytes()) as site:
        with pytest.raises(SystemExit, match=r"cifar-10-binary\.tar\.gz does not have the checksum"):
            cifar10.fetch_cifar10(site.url)
        monkeypatch.setattr(cifar10, "CHECKSUM", f"md5:{hashlib.md5(site.content).hexdigest()}")
        assert_whole(cifar10.fetch_cifar10(site.url))

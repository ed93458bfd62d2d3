"""CIFAR-10's binary version, read from a folder or an archive, or downloaded."""

import gzip
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from common.download import DownloadError, download

URL = "https://www.cs.toronto.edu/~kriz/"
ARCHIVE = "cifar-10-binary.tar.gz"
CHECKSUM = "md5:c32a1d4ab5d03f1284b67883e8d87530"  # as its home page gives it
DOWNLOAD_DIR = Path("data")

TRAIN_FILES = [f"data_batch_{number}.bin" for number in range(1, 6)]
TEST_FILE = "test_batch.bin"
FILES = [*TRAIN_FILES, TEST_FILE]
RECORD_BYTES = 1 + 3 * 32 * 32  # a label, and then the red, green and blue planes

Labelled = tuple[np.ndarray, np.ndarray]


def fetch_cifar10(data_url: str) -> Path:
    try:
        return download(f"{(data_url or URL).rstrip('/')}/{ARCHIVE}", DOWNLOAD_DIR / ARCHIVE, CHECKSUM)
    except DownloadError as error:
        sys.exit(
            f"Downloading CIFAR-10 failed: {error}.\n"
            f"Set data_url to a mirror that this machine can reach, or mount {ARCHIVE} and set data_dir."
        )


def load_cifar10(source: Path) -> tuple[Labelled, Labelled]:
    """The training and the test set, each as images of shape (N, 3, 32, 32) and labels, in bytes."""
    try:
        files = read_batches(source)
        return parse(files, TRAIN_FILES), parse(files, [TEST_FILE])
    except (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, EOFError, zlib.error):
        sys.exit(
            f"Cannot read CIFAR-10 from {source}: it is no folder of batches, nor a whole tar or zip file."
        )
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read CIFAR-10 from {source}: {error}.")


def read_batches(source: Path) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for name, content in in_folder(source) if source.is_dir() else in_archive(source):
        if files.setdefault(name, content) != content:
            raise ValueError(f"it has two different files named {name}")
    if missing := [name for name in FILES if name not in files]:
        raise ValueError(
            f"it lacks {', '.join(missing)}. These are in the binary version, {ARCHIVE}; "
            "the Python version holds pickles, and is not read"
        )
    return files


def in_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    """The batches at any depth, or else those in the archives that it holds."""
    paths = [path for path in sorted(folder.rglob("[!.]*")) if path.is_file()]
    if batches := [path for path in paths if path.name in FILES]:
        yield from ((path.name, path.read_bytes()) for path in batches)
        return
    for path in paths:
        if path.name.lower().endswith((".tar.gz", ".tgz", ".tar", ".zip")):
            yield from in_archive(path)


def in_archive(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.namelist():
                if (name := entry.replace("\\", "/").rpartition("/")[2]) in FILES:
                    yield name, zipped.read(entry)
        return
    with tarfile.open(path) as archive:
        for member in archive:
            name = Path(member.name).name
            if name in FILES and member.isfile() and (file := archive.extractfile(member)):
                yield name, file.read()
        while archive.fileobj.read(2**20):
            pass  # gzip checks for damage only at the end of the file, which tar stops short of.


def parse(files: dict[str, bytes], names: list[str]) -> Labelled:
    for name in names:
        if not (size := len(files[name])) or size % RECORD_BYTES:
            raise ValueError(f"{name} has {size:,} bytes, which are not whole records of {RECORD_BYTES:,}")
        if (label := max(files[name][::RECORD_BYTES])) > 9:
            raise ValueError(f"{name} has the label {label}, and labels go from 0 to 9")
    records = np.frombuffer(b"".join(files[name] for name in names), np.uint8).reshape(-1, RECORD_BYTES)
    return records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0]

"""Datasets up and down with a folder store: time beside a plain copy and a plain hash, and peak memory.

Each case has a fresh server. The CLI's times include its start, and an upload's the server's verification.
Usage: python -m bench.datasets [--megabytes 5000] [--files 100000]
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.startup import seconds
from bench.transfers import MB, cli, peak_mb
from tests.support.server import Server

SMALL_BYTES = 4096
FILES_PER_FOLDER = 1000


def write_large(folder: Path, megabytes: int) -> None:
    with (folder / "data").open("wb") as file:
        file.writelines(os.urandom(MB) for _ in range(megabytes))


def write_small(folder: Path, count: int) -> None:
    for number in range(count):
        place = folder / str(number // FILES_PER_FOLDER)
        place.mkdir(exist_ok=True)
        (place / str(number)).write_bytes(os.urandom(SMALL_BYTES))


def digest_of(folder: Path) -> str:
    whole = hashlib.sha256()
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            whole.update(os.fsencode(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def measure(label: str, write: Callable[[Path], None]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (data := folder / "data").mkdir()
        write(data)
        os.sync()
        digests: list[str] = []
        hashing = seconds(lambda: digests.append(digest_of(data)))
        copy = ["cp", "-r", "--reflink=never", data, folder / "copy"]
        copying = seconds(lambda: (subprocess.run(copy, check=True), os.sync()))
        shutil.rmtree(folder / "copy")
        with Server(folder / "home", cache=folder / "cache").start() as server:
            cli(server, "dataset", "list")
            idle = peak_mb(server.process.pid)
            figures = {"upload": cli(server, "dataset", "create", "measured", data)[0]}
            figures["upload again"] = cli(server, "dataset", "create", "measured", data)[0]
            shutil.rmtree(data)
            figures["download"] = cli(server, "dataset", "download", "measured", folder / "got")[0]
            busy = peak_mb(server.process.pid)
        assert digest_of(folder / "got") == digests[0]
    print(f"{label}: cp and sync {copying:.1f} s, SHA-256 {hashing:.1f} s")
    for name, (elapsed, peak) in figures.items():
        ratios = f"{elapsed / copying:5.1f} x the copy {elapsed / hashing:5.1f} x the hash"
        print(f"  {name:13}{elapsed:6.1f} s {ratios}   CLI's peak {peak:.0f} MB")
    print(f"  server's peak {busy:.0f} MB, and {idle:.0f} MB before", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=5000, help="Of the one large file; 0 leaves it out.")
    parser.add_argument("--files", type=int, default=100_000, help="How many small ones; 0 leaves them out.")
    asked = parser.parse_args()
    if asked.megabytes:
        measure(f"One file of {asked.megabytes:,} MB", lambda folder: write_large(folder, asked.megabytes))
    if asked.files:
        measure(
            f"{asked.files:,} files of {SMALL_BYTES:,} bytes", lambda folder: write_small(folder, asked.files)
        )


if __name__ == "__main__":
    main()

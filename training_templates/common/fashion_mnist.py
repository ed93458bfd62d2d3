"""Fashion-MNIST, read from a folder or downloaded."""

import gzip
import hashlib
import sys
import zlib
from pathlib import Path

import numpy as np

from common.download import DownloadError, download

URL = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"
DOWNLOAD_DIR = Path("data")

# Of the unpacked files, because mirrors and distributions compress them differently.
SHA256 = {
    "train-images-idx3-ubyte": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}


def load_split(split: str, data_dir: Path, data_url: str = URL) -> tuple[np.ndarray, np.ndarray]:
    """The images, of shape (N, 1, 28, 28), and the labels of "train" or "t10k", as bytes."""
    images = read(f"{split}-images-idx3-ubyte", data_dir, data_url)
    labels = read(f"{split}-labels-idx1-ubyte", data_dir, data_url)
    # The offsets skip the IDX headers.
    pixels = np.frombuffer(images, np.uint8, offset=16)
    return pixels.reshape(-1, 1, 28, 28), np.frombuffer(labels, np.uint8, offset=8)


def read(name: str, data_dir: Path, data_url: str) -> bytes:
    for path in (data_dir / f"{name}.gz", data_dir / name):
        try:
            return unpack(name, path.read_bytes())
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            sys.exit(f"Cannot read {path}: {error}.\nReplace the file, or set data_dir to another folder.")

    path = DOWNLOAD_DIR / f"{name}.gz"
    try:
        return unpack(name, download(f"{data_url.rstrip('/')}/{path.name}", path).read_bytes())
    except (DownloadError, ValueError) as error:
        path.unlink(missing_ok=True)
        sys.exit(
            f"{path.name} is not in {data_dir}, and downloading it failed: {error}.\n"
            "Set data_url to a mirror that this machine can reach, or set data_dir to a mounted dataset or "
            "a host folder with the four files. Debian's dataset-fashion-mnist has them."
        )


def unpack(name: str, content: bytes) -> bytes:
    if content.startswith(b"\x1f\x8b"):  # A browser may have unpacked it, and kept its name.
        try:
            content = gzip.decompress(content)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise ValueError("it is not a whole gzip file") from None
    if hashlib.sha256(content).hexdigest() != SHA256[name]:
        raise ValueError("its checksum is not that of Fashion-MNIST")
    return content

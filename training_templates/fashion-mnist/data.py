"""Fashion-MNIST, read from a folder or downloaded."""

import gzip
import hashlib
import http.client
import sys
import urllib.request
import zlib
from pathlib import Path

import numpy as np

DOWNLOAD_DIR = Path("data")
TIMEOUT_SECONDS = 20

# Of the unpacked files, because mirrors and distributions compress them differently.
SHA256 = {
    "train-images-idx3-ubyte.gz": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1-ubyte.gz": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3-ubyte.gz": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1-ubyte.gz": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}


def load_split(split: str, data_dir: Path, data_url: str) -> tuple[np.ndarray, np.ndarray]:
    """The images and labels of "train" or "t10k", as bytes."""
    images = read(f"{split}-images-idx3-ubyte.gz", data_dir, data_url)
    labels = read(f"{split}-labels-idx1-ubyte.gz", data_dir, data_url)
    # The offsets skip the IDX headers.
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 1, 28, 28), np.frombuffer(
        labels, np.uint8, offset=8
    )


def read(name: str, data_dir: Path, data_url: str) -> bytes:
    for path in (data_dir / name, DOWNLOAD_DIR / name):
        try:
            return unpack(name, path.read_bytes())
        except FileNotFoundError:
            continue
        except (OSError, ValueError) as error:
            sys.exit(f"Cannot read {path}: {error}.\nReplace the file, or set data_dir to another folder.")

    url = f"{data_url.rstrip('/')}/{name}"
    print(f"Downloading {url}", flush=True)
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            packed = response.read()
        content = unpack(name, packed)
    except (OSError, ValueError, http.client.HTTPException) as error:
        sys.exit(
            f"{name} is not in {data_dir}, and downloading it failed: {getattr(error, 'reason', error)}.\n"
            "Set data_url to a mirror that this machine can reach, or set data_dir to a folder with the "
            "four files (Debian's dataset-fashion-mnist has them) that an instance admin has listed as a "
            "host folder."
        )
    DOWNLOAD_DIR.mkdir(exist_ok=True)
    (DOWNLOAD_DIR / name).write_bytes(packed)
    return content


def unpack(name: str, packed: bytes) -> bytes:
    try:
        content = gzip.decompress(packed)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError("it is not a whole gzip file") from None
    if hashlib.sha256(content).hexdigest() != SHA256[name]:
        raise ValueError("its checksum is not that of Fashion-MNIST")
    return content

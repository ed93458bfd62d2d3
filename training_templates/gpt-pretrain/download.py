"""Stage 1: fetch the corpus's files into the workspace. The replicas divide them."""

import uuid
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from config import Config, run_stage
from manifests import WORKSPACE, Counts, Manifest, Product, check_counts, key_of, own_share, sha256_of

import runyard
from common.corpus import find_file, split_files
from common.download import TIMEOUT_SECONDS, download
from common.jsonl import DataError


def downloaded(config: Config, name: str) -> Product:
    return Product("download", WORKSPACE / "download" / f"{key_of(config.source, name)}-{Path(name).name}")


def ask_about(url: str) -> tuple[str, Counts]:
    """The version that the server has now, and its length if it tells."""
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:  # The body is not read.
            headers = response.headers
    except (OSError, HTTPException, ValueError) as error:
        raise DataError(f"Cannot download {url}: {getattr(error, 'reason', error)}.") from None
    # A file of which the server tells no version may have changed, so it is fetched every time.
    mark = headers["ETag"] or headers["Last-Modified"] or uuid.uuid4().hex
    length = headers["Content-Length"]
    return f"{mark} {length}", {"bytes": int(length)} if length else {}


def fetch(origin: Path | str, product: Product) -> Manifest:
    if isinstance(origin, Path):
        url, version, expected = origin.as_uri(), sha256_of(origin), {"bytes": origin.stat().st_size}
    else:
        url, (version, expected) = origin, ask_about(origin)

    def write(draft: Path) -> Counts:
        download(url, draft)
        check_counts(product.path, {"bytes": draft.stat().st_size}, expected)
        return {}

    return product.make(write, version)


def main(config: Config) -> None:
    names = split_files(config.train_files, config.validation_files)
    for number, name in own_share(names["train"] + names["validation"]):
        with TemporaryDirectory() as scratch:
            manifest = fetch(find_file(config.source, name, Path(scratch)), downloaded(config, name))
        runyard.log({"download/bytes": manifest.size}, step=number)


if __name__ == "__main__":
    run_stage(main)

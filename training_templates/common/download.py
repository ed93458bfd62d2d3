"""A download that is verified, and that goes on where it broke off."""

import fcntl
import hashlib
import shutil
import time
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

TIMEOUT_SECONDS = 20
PAUSES = (1, 4)  # in seconds, after tries in a row that brought nothing


class DownloadError(Exception):
    pass


def download(url: str, target: Path, checksum: str | None = None) -> Path:
    """Makes `target`, unless it is there already. `checksum` is such as "sha256:9f86…" or "md5:098f…".

    Without one, only the length is checked. Of processes that want the same target, one fetches it.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial, version = (target.with_name(f".{target.name}.{end}") for end in ("partial", "version"))
    with version.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (target.exists() and matches(target, checksum)):
            print(f"Downloading {url}", flush=True)
            fetch(url, partial, version)
            if not matches(partial, checksum):
                partial.unlink()
                raise DownloadError(f"{url} does not have the checksum {checksum}")
            partial.replace(target)
        version.unlink(missing_ok=True)
    return target


def matches(path: Path, checksum: str | None) -> bool:
    if checksum is None:
        return True
    algorithm, expected = checksum.lower().split(":")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return digest.hexdigest() == expected


def fetch(url: str, partial: Path, version: Path) -> None:
    partial.touch()
    furthest, pauses = partial.stat().st_size, list(PAUSES)
    while True:
        try:
            return fetch_rest(url, partial, version)
        except (OSError, HTTPException, ValueError) as error:
            refused = isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429)
            if (size := partial.stat().st_size) > furthest:
                furthest, pauses = size, list(PAUSES)
            elif pauses and not refused and not isinstance(error, ValueError):
                time.sleep(pauses.pop(0))
            else:
                raise DownloadError(f"cannot download {url}: {getattr(error, 'reason', error)}") from error


def fetch_rest(url: str, partial: Path, version: Path) -> None:
    # The last byte is asked for again, as a range that starts at the end of a whole file is an error.
    start = max(0, partial.stat().st_size - 1)
    headers = {"Range": f"bytes={start}-"} if start else {}
    if start and (known := version.read_text()):
        headers["If-Range"] = known  # A file that has changed since comes whole.
    with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS) as response:
        if response.status != HTTPStatus.PARTIAL_CONTENT:
            start = 0
        with partial.open("ab") as file:
            file.truncate(start)
            version.write_text(response.headers["ETag"] or response.headers["Last-Modified"] or "")
            shutil.copyfileobj(response, file)
        length = response.headers["Content-Length"]
    if length and partial.stat().st_size != start + int(length):
        raise ConnectionError("the connection closed before the end of the file")

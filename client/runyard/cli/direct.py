"""Large files, straight to and from S3. An address is its own credential, so no token is sent there."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import httpx

from runyard.cli.api import Api, Json, http_client
from runyard.cli.errors import Unavailable, Unreachable
from runyard.cli.transfers import CHUNK_BYTES, PATIENCE_SECONDS, Advance, transfer

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0


class Shrank(Exception):
    """The file is shorter than when it was listed."""


def span_of(source: str | Path, offset: int, length: int) -> Iterator[bytes]:
    with open(source, "rb") as file:
        file.seek(offset)
        while length:
            if not (chunk := file.read(min(length, CHUNK_BYTES))):
                raise Shrank
            yield chunk
            length -= len(chunk)


@cache
def _client(*, secure: bool) -> httpx.Client:
    return http_client(secure=secure)


@contextmanager
def from_store(method: str, url: str, **options: Any) -> Iterator[httpx.Response]:
    """Whatever S3 refuses, such as an expired address, is worth another try with a fresh one."""
    address = httpx.URL(url)
    fault = f"Cannot use the file store at {address.scheme}://{address.netloc.decode()}"
    try:
        with _client(secure=address.scheme == "https").stream(method, address, **options) as response:
            if not response.is_success:
                raise Unavailable(f"{fault}: {response.status_code} {response.reason_phrase}.")
            yield response
    except httpx.RequestError as error:
        raise Unavailable(f"{fault}: {(str(error) or type(error).__name__).rstrip('.')}.") from None


def upload_in_parts(api: Api, source: Path, sha256: str, size: int, reach: Advance) -> None:
    """Returns once the server has verified the file."""
    lock, done = threading.Lock(), 0

    def content(part: Json) -> Iterator[bytes]:
        nonlocal done
        for chunk in span_of(source, part["offset"], part["size"]):
            yield chunk
            with lock:
                reach(done := done + len(chunk))

    def send_missing_parts() -> str:
        nonlocal done
        answer = api.call("POST", f"/uploads/{sha256}/parts", {"project": api.project}, json={"size": size})
        reach(done := size - answer["missing_bytes"])
        sent: list[Json] = []

        def send(part: Json, _: Advance) -> None:
            headers = {"Content-Length": str(part["size"])}
            with from_store("PUT", part["url"], content=content(part), headers=headers) as response:
                response.read()
            sent.append(part)

        try:
            transfer("", answer["parts"], 0, send)
        except Unreachable:
            if not sent:  # patience runs out only while nothing arrives
                raise
        return str(answer["state"])

    pause = _FIRST_PAUSE
    while (state := api.patiently(send_missing_parts, PATIENCE_SECONDS)) != "stored":
        if state == "verifying":
            time.sleep(pause)
            pause = min(_LONGEST_PAUSE, 1.2 * pause)

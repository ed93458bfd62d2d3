"""Large files, straight to and from S3. An address is its own credential, so no token is sent there."""

from __future__ import annotations

import contextlib
import http.client
import threading
import time
from urllib.parse import urlsplit

from runyard.agent.connection import MAX_BACKOFF, Connection, Reply, TryAgain, open_connection
from runyard.agent.files import Unreadable, opened, read_range

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, Iterator

PARTS_AT_ONCE = 4
FIRST_PAUSE = 0.02
ROUNDS_BEFORE_WARNING = 3
STALLED = "Large files wait for the file store, which fails from this replica ({})."


@contextlib.contextmanager
def exchange(
    method: str, url: str, headers: dict[str, str], body: Iterable[bytes] | None = None
) -> Iterator[http.client.HTTPResponse]:
    """Whatever S3 refuses, such as an expired address, is worth another try with a fresh one."""
    address = urlsplit(url)
    with contextlib.closing(open_connection(address)) as connection:
        try:
            connection.request(method, f"{address.path}?{address.query}", body, headers)
            response = connection.getresponse()
        except (OSError, http.client.HTTPException) as error:
            raise TryAgain(f"{address.netloc}: {error}") from None
        if response.status not in (200, 206):
            raise TryAgain(f"{address.netloc}: status {response.status}")
        yield response


def upload_in_parts(
    connection: Connection, path: str, sha256: str, size: int, warn: Callable[[str], None]
) -> None:
    """Returns once the server has verified the file."""
    pause, fruitless_rounds = FIRST_PAUSE, 0
    # One descriptor for all parts, as the job may rename a newer file into this one's place.
    with opened(path) as descriptor:
        while True:
            answer = connection.post_json(f"uploads/{sha256}/parts", {"size": size}, Reply.json)
            if answer["state"] == "stored":
                return
            sent, failure = _send_parts(descriptor, answer["parts"])
            if sent:
                pause, fruitless_rounds = FIRST_PAUSE, 0
                continue
            if failure and (fruitless_rounds := fruitless_rounds + 1) == ROUNDS_BEFORE_WARNING:
                warn(STALLED.format(failure))
            time.sleep(pause)
            pause = min(MAX_BACKOFF, 1.2 * pause)


def _send_parts(descriptor: int, parts: list[dict[str, Any]]) -> tuple[int, Exception | None]:
    """How many arrived, and a failure if there was one. Each thread ends at its first."""
    pending = iter(parts)
    sent: list[int] = []
    failures: list[Exception] = []

    def work() -> None:
        try:
            for part in pending:
                body = read_range(descriptor, part["offset"], part["size"])
                with exchange("PUT", part["url"], {"Content-Length": str(part["size"])}, body):
                    sent.append(part["number"])
        except (TryAgain, Unreadable) as failure:
            failures.append(failure)

    threads = [threading.Thread(target=work, daemon=True) for _ in parts[:PARTS_AT_ONCE]]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for failure in failures:
        if isinstance(failure, Unreadable):
            raise failure
    return len(sent), next(iter(failures), None)

"""Requests to one folder of a bucket, repeated while their failure may pass."""

from __future__ import annotations

import contextlib
import http.client
import threading
import time
from urllib.parse import urlsplit
from xml.etree import ElementTree

from runyard.agent.connection import Cancelled, Connection, Refused, Reply, TryAgain, open_connection

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, Sequence, TypeVar

    Item = TypeVar("Item")
    Result = TypeVar("Result")

THREADS = 8
FIRST_CONTACT_SECONDS = 5  # An endpoint that has never answered is most often mistyped.
OUTAGE_SECONDS = 120
MAX_PAUSE = 5
MAX_DOCUMENT_BYTES = 16 << 20
_CHECK_THE_KEYS = "Check the connection's keys"
_CURES = {
    "AccessDenied": "Check that the connection's keys are allowed this",
    "InvalidAccessKeyId": _CHECK_THE_KEYS,
    "SignatureDoesNotMatch": _CHECK_THE_KEYS,
    "NoSuchBucket": "Check the bucket's name",
}


class BucketFault(Exception):
    """The cause, in words that follow a colon."""

    def __init__(self, message: str, *, is_outage: bool = False) -> None:
        super().__init__(message)
        self.is_outage = is_outage


class Bucket:
    """For any number of threads. `order` is the server's description of the folder."""

    def __init__(
        self, server: Connection, order: dict[str, Any], cancel: threading.Event | None = None
    ) -> None:
        self.prefix: str = order["prefix"]
        self.address = f"s3://{order['bucket']}/{self.prefix}"
        self.cancel = cancel or threading.Event()
        self._server = server
        self._name = order["name"]
        self._signing = threading.Lock()
        self._idle: list[tuple[str, http.client.HTTPConnection]] = []
        self._patience = FIRST_CONTACT_SECONDS

    def sign(self, action: str, paths: list[str], **details: object) -> list[str]:
        asked = {"folder": self._name, "action": action, "paths": paths, **details}
        try:
            with self._signing:
                return list(self._server.post_json("s3/addresses", asked, Reply.json)["addresses"])
        except Refused as refusal:
            raise BucketFault(str(refusal).rstrip(".")) from None

    def request(
        self,
        method: str,
        sign: Callable[[], list[str]],
        consume: Callable[[http.client.HTTPResponse], Result],
        *,
        signed: str | None = None,
        headers: Callable[[], dict[str, str]] = dict,
        body: Callable[[], Iterable[bytes] | None] = lambda: None,
        progress: Callable[[], int] = int,
    ) -> Result:
        """An address that was `signed` ahead may have expired, so only a fresh one's refusal is final."""
        pause, failing_since, reached = 0.0, None, progress()
        while True:
            try:
                return self._exchange(method, signed or sign()[0], headers(), body(), consume)
            except BucketFault:
                if not signed:
                    raise
            except TryAgain as failure:
                if failing_since is None or progress() > reached:
                    pause, failing_since, reached = 0.0, time.monotonic(), progress()
                elif time.monotonic() - failing_since > self._patience:
                    raise BucketFault(str(failure), is_outage=True) from None
            if self.cancel.wait(pause):
                raise Cancelled
            signed, pause = None, min(MAX_PAUSE, 2 * pause or 0.1)

    def document(self, response: http.client.HTTPResponse) -> ElementTree.Element:
        """S3 may begin a reply with status 200, and fail in its body."""
        root = _parsed(Reply(response, self.cancel).read(MAX_DOCUMENT_BYTES))
        if root is None or root.tag.lower().endswith("html"):
            raise BucketFault("the connection's endpoint does not answer as S3 does")
        if root.tag.endswith("Error"):
            raise TryAgain(_said(root))
        return root

    def _exchange(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: Iterable[bytes] | None,
        consume: Callable[[http.client.HTTPResponse], Result],
    ) -> Result:
        address = urlsplit(url)
        origin = f"{address.scheme}://{address.netloc}"
        with contextlib.ExitStack() as unless_kept:
            connection = self._kept_for(origin) or open_connection(address)
            unless_kept.callback(connection.close)
            try:
                # S3 may refuse a body and hang up before it is all sent; its answer can still be read.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, f"{address.path}?{address.query}", body, headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise _refusal(response)
            except (OSError, http.client.HTTPException) as error:
                cause = getattr(error, "strerror", None) or str(error)[:200]
                raise TryAgain(f"{origin} cannot be reached from the replica ({cause})") from None
            self._patience = OUTAGE_SECONDS
            result = consume(response)
            Reply(response, self.cancel).read(MAX_DOCUMENT_BYTES)
            if response.isclosed():
                unless_kept.pop_all()
                self._idle.append((origin, connection))
            return result

    def _kept_for(self, origin: str) -> http.client.HTTPConnection | None:
        with contextlib.suppress(IndexError):
            kept_origin, connection = self._idle.pop()
            if kept_origin == origin:
                return connection
            connection.close()
        return None


def _refusal(response: http.client.HTTPResponse) -> Exception:
    root = _parsed(response.read(65_536))
    code = "" if root is None else text_in(root, "Code")
    said = (
        _said(root) if root is not None and code else f"the endpoint answered with status {response.status}"
    )
    if response.status >= 500 or response.status in (408, 429) or code == "RequestTimeout":
        return TryAgain(said)
    region = response.getheader("x-amz-bucket-region")
    if region and response.status in (301, 307, 400):
        return BucketFault(f"{said}. The bucket's region is {region}")
    cure = _CURES.get(code) if code else "Check the connection's endpoint"
    return BucketFault(f"{said}. {cure}" if cure else said)


def _parsed(content: bytes) -> ElementTree.Element | None:
    try:
        return ElementTree.fromstring(content.strip())
    except ElementTree.ParseError:
        return None


def _said(error: ElementTree.Element) -> str:
    return f"{text_in(error, 'Code')} ({text_in(error, 'Message')[:300].rstrip('.')})"


def text_in(element: ElementTree.Element, name: str) -> str:
    return element.findtext("{*}" + name) or ""


def in_parallel(work: Callable[[Item], None], items: Sequence[Item], threads: int = THREADS) -> None:
    """Raises the first failure, after which no more is begun."""
    pending = iter(items)
    failures: list[Exception] = []

    def take_turns() -> None:
        try:
            for item in pending:
                if failures:
                    return
                work(item)
        except Exception as failure:
            failures.append(failure)

    workers = [threading.Thread(target=take_turns, daemon=True) for _ in items[:threads]]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if failures:
        raise failures[0]

"""Django on pools of threads, so that a slow client holds nothing that a page or an agent's small call needs.

As WSGI, because Django's ASGI handler gathers a whole upload before the view runs, and a whole download
before it sends one.
"""

import asyncio
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.db import connection
from django.urls import Resolver404, resolve

from runyard_server import short_requests
from runyard_server.serving import REQUEST_THREADS

TRANSFER_THREADS = 32
STATIC_THREADS = 8
STALL_SECONDS = 60.0
SMALL_BODY_BYTES = 256 * 2**10  # gathered before a thread is taken
PIECE_BYTES = 128 * 2**10  # the least that a download must move in STALL_SECONDS
TRANSFER_ROUTES = {
    "agent-code",
    "agent-file",
    "agent-mount-bundle",
    "agent-mount-file",
    "agent-upload",
    "api-dataset-archive",
    "api-dataset-bundle",
    "api-dataset-file",
    "api-job-file",
    "api-model-archive",
    "api-model-bundle",
    "api-model-code",
    "api-model-file",
    "api-review-file",
    "api-run-checkpoint-archive",
    "api-run-code-file",
    "api-run-log-file",
    "api-run-metric-file",
    "api-run-output",
    "api-run-output-archive",
    "api-template-file",
    "api-upload",
    "api-upload-bundle",
    "api-upload-pieces",
    "api-workspace-call",
    "api-workspace-content",
    "api-workspace-files",
    "mlflow-artifact",
}


class Pools:
    """An ASGI application."""

    def __init__(self, wsgi: Any) -> None:
        self._wsgi = wsgi
        transfer: Any = self._transfer
        self._requests = WSGIMiddleware(wsgi, workers=REQUEST_THREADS)
        self._static = WSGIMiddleware(wsgi, workers=STATIC_THREADS)
        # Apart, so that users' downloads cannot keep a replica from its code.
        self._users_transfers = WSGIMiddleware(transfer, workers=TRANSFER_THREADS)
        self._agents_transfers = WSGIMiddleware(transfer, workers=TRANSFER_THREADS)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self._requests(scope, receive, send)
            return
        client = scope["runyard.client"] = _Client(receive, send)
        length = int(dict(scope["headers"]).get(b"content-length", 0))
        pool = self._pool_for(scope["path"], length)
        if length > SMALL_BODY_BYTES:
            await pool(scope, client.receive, client.send)
        elif (body := await client.whole_body(length)) is not None:
            if pool is self._requests:
                await short_requests.answer(self._wsgi, pool.executor, scope, body, client.send)
            else:
                await _stream(pool, scope, body, client)
        await client.tell_of_stall()

    def _pool_for(self, path: str, length: int) -> Any:
        if length > SMALL_BODY_BYTES or _route_of(path) in TRANSFER_ROUTES:
            return self._agents_transfers if path.startswith("/agent/") else self._users_transfers
        return self._static if path.startswith(settings.STATIC_URL) else self._requests

    def _transfer(self, environ: dict[str, Any], start_response: Any) -> Iterator[bytes]:
        client = environ["asgi.scope"]["runyard.client"]
        response = self._wsgi({**environ, "wsgi.input": _Upload(environ["wsgi.input"])}, start_response)
        try:
            for chunk in response:
                _return_connection()
                yield chunk
                if client.is_gone:
                    return
        finally:
            response.close()


class _Client:
    """One request's peer, given up when it moves nothing for STALL_SECONDS."""

    def __init__(self, receive: Any, send: Any) -> None:
        self._receive, self._send = receive, send
        self._has_stalled = self._is_answered = self.is_gone = False

    async def receive(self) -> Any:
        if not self._has_stalled:
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    return await self._receive()
            except TimeoutError:
                self._has_stalled = self.is_gone = True
        return {"type": "http.disconnect"}

    async def whole_body(self, length: int) -> bytes | None:
        """None if it broke off."""
        body = bytearray()
        while len(body) < length:
            message = await self.receive()
            if message["type"] == "http.disconnect":
                return None
            body += message["body"]
        return bytes(body)

    async def notice_leaving(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.is_gone = True

    async def send(self, message: Any) -> None:
        """After a stall it drops everything, which lets the thread finish."""
        for piece in _pieces(message):
            if self._has_stalled:
                return
            self._is_answered = True
            try:
                async with asyncio.timeout(STALL_SECONDS):
                    await self._send(piece)
            except TimeoutError:
                self._has_stalled = self.is_gone = True

    async def tell_of_stall(self) -> None:
        """An answer that has begun is left unfinished, and the server then closes the connection."""
        if not self._is_answered:
            headers = [(b"connection", b"close"), (b"content-length", b"0")]
            await self._send({"type": "http.response.start", "status": 408, "headers": headers})
            await self._send({"type": "http.response.body"})


class _Upload:
    def __init__(self, body: Any) -> None:
        self._body, self.readline = body, body.readline

    def read(self, size: int = -1) -> Any:
        _return_connection()
        return self._body.read(size)


async def _stream(pool: Any, scope: Any, body: bytes, client: _Client) -> None:
    async def receive() -> Any:
        return {"type": "http.request", "body": body}

    watcher = asyncio.create_task(client.notice_leaving())
    try:
        await pool(scope, receive, client.send)
    finally:
        watcher.cancel()


def _pieces(message: Any) -> Iterator[Any]:
    body = message.get("body", b"")
    if len(body) <= PIECE_BYTES:
        yield message
        return
    for start in range(0, len(body), PIECE_BYTES):
        more = message.get("more_body", False) or start + PIECE_BYTES < len(body)
        yield {**message, "body": body[start : start + PIECE_BYTES], "more_body": more}


@lru_cache(maxsize=256)
def _route_of(path: str) -> str | None:
    try:
        return resolve(path).url_name
    except Resolver404:
        return None


def _return_connection() -> None:
    """To PostgreSQL's pool, before waiting for the client. The next query takes another."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()

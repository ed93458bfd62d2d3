"""One HTTP exchange with the job, streamed both ways at once. Each side waits for the slower."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import h11

from accounts.errors import Refused
from runs.ports.destination import Destination
from runs.ports.headers import READING, Visit, to_browser

PIECE = 256 * 1024
IDLE_SECONDS = 20
IDLE_CONNECTIONS = 8  # to one port; a browser opens six

Key = tuple[str, int]


class BadAnswer(Refused):
    status = 502


class _Connection:
    def __init__(self, key: Key, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.key, self.reader, self.writer = key, reader, writer
        self.state = h11.Connection(h11.CLIENT)

    async def send(self, event: h11.Event) -> None:
        if self.writer.is_closing():
            raise ConnectionResetError
        self.writer.write(self.state.send(event) or b"")
        await self.writer.drain()

    async def next_event(self) -> Any:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            self.state.receive_data(await self.reader.read(PIECE))
        return event


# Reaching a pod takes several round trips, and a notebook's page asks for hundreds of files.
_idle: dict[Key, dict[_Connection, asyncio.TimerHandle]] = {}


async def relay_request(visit: Visit, destination: Destination, receive: Any, send: Any) -> None:
    """Raises Refused only before the answer has begun."""
    key = (destination.replica.pk, destination.port.number)
    # The job may have just closed a kept connection, so only what can be asked twice takes one.
    if visit.method in READING and not visit.has_body and key in _idle:
        with suppress(BadAnswer):
            await _exchange(_withdraw(next(reversed(_idle[key]))), visit, destination, receive, send)
            return
    streams = await asyncio.open_connection(sock=await destination.connect(), limit=PIECE)
    await _exchange(_Connection(key, *streams), visit, destination, receive, send)


async def _exchange(
    connection: _Connection, visit: Visit, destination: Destination, receive: Any, send: Any
) -> None:
    with _kept_if_finished(connection, visit):
        asking = asyncio.create_task(_ask(connection, visit, destination, receive))
        answering = asyncio.create_task(_answer(connection, visit, destination, send))
        try:
            done, _ = await asyncio.wait((asking, answering), return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            asking.cancel()
            answering.cancel()


async def _ask(connection: _Connection, visit: Visit, destination: Destination, receive: Any) -> None:
    """Returns when the browser has left."""
    headers = [(name.encode(), value.encode("latin-1")) for name, value in destination.headers_for(visit)]
    if visit.header("transfer-encoding"):
        headers.append((b"transfer-encoding", b"chunked"))
    try:
        request = h11.Request(method=visit.method, target=visit.target.encode("latin-1"), headers=headers)
    except h11.LocalProtocolError as error:
        raise Refused.because(f"This request cannot be passed on: {error}.") from None
    with suppress(OSError, h11.LocalProtocolError):  # the job may answer and close without reading it all
        await connection.send(request)
        more = visit.has_body
        while more:
            if (message := await receive())["type"] == "http.disconnect":
                return
            if visit.is_use:
                destination.note_use()
            await connection.send(h11.Data(message.get("body", b"")))
            more = message.get("more_body", False)
        await connection.send(h11.EndOfMessage())
    while (await receive())["type"] != "http.disconnect":
        pass


async def _answer(connection: _Connection, visit: Visit, destination: Destination, send: Any) -> None:
    try:
        while isinstance(event := await connection.next_event(), h11.InformationalResponse):
            pass
    except (OSError, h11.RemoteProtocolError):
        event = None
    if not isinstance(event, h11.Response) or event.status_code > 599:
        raise BadAnswer.because(f"What listens on port {destination.port.number} gave no answer in HTTP.")
    if visit.is_use:
        destination.note_use()
    headers = to_browser(event.headers, visit, destination.port)
    if event.status_code in (204, 304):  # uvicorn would wait for a body of that length
        headers = [each for each in headers if each[0] != b"content-length"]
    await send({"type": "http.response.start", "status": event.status_code, "headers": headers})
    # An answer that breaks off is left unfinished, so that the browser knows.
    with suppress(OSError, h11.RemoteProtocolError):
        while isinstance(event := await connection.next_event(), h11.Data):
            await send({"type": "http.response.body", "body": bytes(event.data), "more_body": True})
        await send({"type": "http.response.body"})


@contextmanager
def _kept_if_finished(connection: _Connection, visit: Visit) -> Iterator[None]:
    """Not after a body: an app that left it unread would take it for the start of the next request."""
    try:
        yield
    finally:
        state = connection.state
        is_clean = state.our_state is state.their_state is h11.DONE and state.trailing_data == (b"", False)
        if is_clean and not visit.has_body and len(_idle.get(connection.key, ())) < IDLE_CONNECTIONS:
            state.start_next_cycle()
            expiry = asyncio.get_running_loop().call_later(
                IDLE_SECONDS, lambda: _withdraw(connection).writer.close()
            )
            _idle.setdefault(connection.key, {})[connection] = expiry
        else:
            connection.writer.transport.abort()


def _withdraw(connection: _Connection) -> _Connection:
    _idle[connection.key].pop(connection).cancel()
    if not _idle[connection.key]:
        del _idle[connection.key]
    return connection

"""This terminal, or these pipes, joined to a command in a replica."""

import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from queue import SimpleQueue
from urllib.parse import urlsplit

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from runyard.agent.channel import protocol
from runyard.agent.channel.caller import converse, write_all
from runyard.cli.api import Api, Json
from runyard.cli.credentials import LOOPBACK, Credentials, current_credentials
from runyard.cli.errors import Failure, Unreachable
from runyard.cli.runs import find_run

STDIN, STDOUT = 0, 1


def run_in_replica(
    typed: str, command: list[str], replica: str | None, project: str | None, *, no_terminal: bool
) -> int:
    credentials = current_credentials(project)
    run = find_run(Api(credentials), typed)
    # Output that is redirected must arrive as it was written, which a terminal would not let it.
    has_terminal = not no_terminal and sys.platform != "win32" and os.isatty(STDIN) and os.isatty(STDOUT)
    opening: Json = {"command": command, "replica": replica}
    if has_terminal:
        opening |= {"terminal": _size(), "term": os.environ.get("TERM", "xterm")}
    try:
        (first_message := json.dumps(opening, ensure_ascii=False)).encode()
    except UnicodeEncodeError:
        raise Failure("The command holds bytes that are not UTF-8.") from None
    with _open(credentials, run["id"]) as socket:

        def send(kind: int, payload: bytes) -> None:
            try:
                socket.send(bytes([kind]) + payload)
            except ConnectionClosed:
                raise BrokenPipeError from None

        def receive() -> tuple[int, bytes]:
            message = socket.recv()
            if isinstance(message, str):
                raise Failure(*json.loads(message)["error"]["message"].split("\n"))
            return message[0], message[1:]

        try:
            socket.send(first_message)
            with _raw_terminal(send) if has_terminal else nullcontext():
                return converse(send, receive, STDIN if sys.stdin else None, write_all)
        except ConnectionClosed:
            raise Unreachable("The connection to the server was lost, which ends the command.") from None


def _open(credentials: Credentials, run_id: str) -> ClientConnection:
    url = credentials.url
    try:
        return connect(
            f"ws{url.removeprefix('http')}/api/v1/runs/{run_id}/exec",
            additional_headers={"Authorization": f"Bearer {credentials.token}"},
            proxy=None if urlsplit(url).hostname in [host.strip("[]") for host in LOOPBACK] else True,
            compression=None,
            open_timeout=60,
            ping_timeout=None,  # While a pager holds our output, the answer waits behind it.
            close_timeout=1,
        )
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        with suppress(ValueError, KeyError, TypeError):
            raise Failure(json.loads(refusal.response.body)["error"]["message"]) from None
        raise Failure(f"{url} answered {status}. A proxy before it must pass WebSockets on.") from None
    except (OSError, WebSocketException) as error:
        raise Unreachable(f"Cannot reach the server at {url}: {error}.") from None


def _size() -> tuple[int, int]:
    size = os.get_terminal_size(STDOUT)
    return size.lines, size.columns


@contextmanager
def _raw_terminal(send: Callable[[int, bytes], None]) -> Iterator[None]:
    """Every key goes to the replica, Ctrl-C too, and so does each new size."""
    import termios
    import tty

    resizes: SimpleQueue[None] = SimpleQueue()  # A handler may interrupt the holder of any lock.

    def pass_sizes() -> None:
        with suppress(OSError):
            while True:
                resizes.get()
                send(protocol.RESIZE, protocol.SIZE.pack(*_size()))

    threading.Thread(target=pass_sizes, daemon=True).start()
    signal.signal(signal.SIGWINCH, lambda *_: resizes.put(None))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    before = termios.tcgetattr(STDIN)
    try:
        tty.setraw(STDIN, termios.TCSADRAIN)
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(STDIN, termios.TCSADRAIN, before)

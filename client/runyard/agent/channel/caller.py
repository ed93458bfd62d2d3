"""The caller's side of a command, whatever carries its frames."""

from __future__ import annotations

import contextlib
import os
import select
import threading
from collections.abc import Callable

from runyard.agent.channel import protocol


def converse(
    send: Callable[[int, bytes], None],
    receive: Callable[[], tuple[int, bytes]],
    stdin: int | None,
    write: Callable[[int, bytes], None],
) -> int:
    """Return its exit code. `write` gets STDOUT or STDERR, which are those descriptors' numbers too."""
    credit = threading.Semaphore(protocol.WINDOW)

    def pass_input() -> None:
        with contextlib.suppress(OSError):  # Receiving fails too, and tells why.
            while credit.acquire():
                data = b"" if stdin is None else _read(stdin)
                send(protocol.STDIN, data)
                if not data:
                    return

    threading.Thread(target=pass_input, daemon=True).start()
    while True:
        kind, payload = receive()
        if kind == protocol.EXIT:
            return payload[0]
        if kind == protocol.ERROR:
            raise protocol.ChannelError(payload.decode(errors="replace"))
        if kind == protocol.TAKEN:
            credit.release()
        elif kind in (protocol.STDOUT, protocol.STDERR):
            write(kind, payload)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def _read(descriptor: int) -> bytes:
    while True:
        try:
            return os.read(descriptor, protocol.CHUNK_BYTES)
        except BlockingIOError:
            select.select([descriptor], [], [])
        except OSError:
            return b""

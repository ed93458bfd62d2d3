"""Lets in callers that know the key. Until then one costs a descriptor, and no thread."""

from __future__ import annotations

import contextlib
import hmac
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable

from runyard.agent.channel.protocol import GREETING, NONCE_BYTES, PATIENCE, PROOF_BYTES, proof

MAX_STRANGERS = 128  # One more takes the place of the oldest, so silent ones cannot bar the way.
ACCEPT_PAUSE = 0.1


class Gate:
    def __init__(
        self, listener: socket.socket, key: str, rank: int, admit: Callable[[socket.socket], None]
    ) -> None:
        self._listener = listener
        self._key = key
        self._rank = rank
        self._admit = admit
        self._selector = selectors.DefaultSelector()
        self._strangers: dict[socket.socket, tuple[float, bytearray]] = {}  # a deadline, and all said so far

    def keep(self) -> None:
        self._listener.setblocking(False)
        self._selector.register(self._listener, selectors.EVENT_READ)
        while True:
            for ready, _ in self._selector.select(PATIENCE / 4 if self._strangers else None):
                if ready.fileobj is self._listener:
                    self._challenge()
                else:
                    self._hear(ready.data)
            for link, (deadline, _said) in list(self._strangers.items()):
                if deadline < time.monotonic() or len(self._strangers) > MAX_STRANGERS:
                    self._forget(link).close()

    def _challenge(self) -> None:
        try:
            link, _ = self._listener.accept()
        except OSError:  # Out of descriptors, most likely, and the listener stays readable.
            time.sleep(ACCEPT_PAUSE)
            return
        nonce = os.urandom(NONCE_BYTES)
        link.setblocking(False)
        self._strangers[link] = time.monotonic() + PATIENCE, bytearray(nonce)
        self._selector.register(link, selectors.EVENT_READ, link)
        with contextlib.suppress(OSError):  # Reading from it will fail too.
            link.send(GREETING + nonce)

    def _hear(self, link: socket.socket) -> None:
        _, said = self._strangers[link]
        missing = 2 * NONCE_BYTES + PROOF_BYTES - len(said)
        try:
            more = link.recv(missing)
        except OSError:
            more = b""
        said += more
        if 0 < len(more) < missing:
            return
        self._forget(link)
        nonces, shown = bytes(said[: 2 * NONCE_BYTES]), bytes(said[2 * NONCE_BYTES :])
        if hmac.compare_digest(shown, proof(self._key, self._rank, "caller", nonces)):
            with contextlib.suppress(OSError, RuntimeError):  # It has gone, or no thread can be had.
                link.send(proof(self._key, self._rank, "agent", nonces))
                threading.Thread(target=self._admit, args=(link,), daemon=True).start()
                return
        link.close()

    def _forget(self, link: socket.socket) -> socket.socket:
        self._selector.unregister(link)
        del self._strangers[link]
        return link

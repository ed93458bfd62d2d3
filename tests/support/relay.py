"""A TCP relay to a cluster's API server that a test can cut."""

import re
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from tests.support.services import HOST


class Relay:
    """`kubeconfig` is the one given, leading through the relay."""

    def __init__(self, kubeconfig):
        address = re.search(r'server: "(.*?)"', kubeconfig)[1]
        self._target = urlsplit(address)
        self._listener = socket.create_server((HOST, 0))
        through = (
            f'"https://{HOST}:{self._listener.getsockname()[1]}", tls-server-name: "{self._target.hostname}"'
        )
        self.kubeconfig = kubeconfig.replace(f'"{address}"', through)
        self._sockets, self._state = set(), "open"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, *, silently=False):
        """Silently, connections stay up and nothing passes, as when a firewall drops packets."""
        self._state = "silent" if silently else "closed"
        if not silently:
            self._close_all()

    def mend(self):
        self._close_all()
        self._state = "open"

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _close_all(self):
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                if self._state == "closed":
                    client.close()
                    continue
                server = socket.create_connection((self._target.hostname, self._target.port or 443))
                self._sockets |= {client, server}
                for pair in ((client, server), (server, client)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source, sink):
        with source, suppress(OSError):
            while data := source.recv(65536):
                if self._state == "open":
                    sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
        self._sockets.discard(source)

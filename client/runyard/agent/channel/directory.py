"""How a job's program finds the other replicas, and starts a command on one."""

from __future__ import annotations

import json
import os
import socket
import time

from runyard.agent.channel.peers import fingerprint, is_replicas_own
from runyard.agent.channel.protocol import PATIENCE, ChannelError, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping

_SHELLS_OWN = ("PWD", "OLDPWD", "SHLVL", "_")


class Directory:
    def __init__(self, path: str) -> None:
        try:
            with open(path) as file:
                self._content = json.load(file)
        except FileNotFoundError:  # The bootstrap is still running.
            self._content = {"peers": []}
        self.peers: list[dict[str, Any]] = self._content["peers"]

    def find(self, host: str) -> dict[str, Any] | None:
        """Launchers cut a host's name at its first dot."""
        for peer in self.peers:
            if host in (peer["name"], peer["host"], peer["host"].partition(".")[0]):
                return peer
        return None

    def _changed_variables(self) -> dict[str, str]:
        """What the job's command has set. For the rest, the other replica has values of its own."""
        given = set(self._content["variables"])
        return {
            name: value
            for name, value in os.environ.items()
            if not (fingerprint(name, value) in given or is_replicas_own(name) or name in _SHELLS_OWN)
        }

    def start(
        self,
        peer: Mapping[str, Any],
        script: str,
        more: Mapping[str, str],
        *,
        leaves_background: bool = False,
    ) -> socket.socket:
        """With `more` variables. On this very replica it has this process's others, as a child would."""
        is_here = peer["rank"] == self._content["rank"]
        request = {
            "kind": "run",
            "script": script,
            "env": {**(os.environ if is_here else self._changed_variables()), **more},
            "env_is_whole": is_here,
            "from_peer": True,
            "leaves_background": leaves_background,
        }
        try:
            return call(_connect(peer["address"], peer["port"]), self._content["key"], peer["rank"], request)
        except OSError as error:
            raise ChannelError(f"{peer['name']} cannot be reached: {error.strerror or error}") from None


def _connect(address: str, port: int) -> socket.socket:
    deadline = time.monotonic() + 2 * PATIENCE
    while True:
        try:
            link = socket.create_connection((address, port), PATIENCE)
        except socket.gaierror:  # A cluster's DNS may remember for a while that a new pod had no name.
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
        else:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return link

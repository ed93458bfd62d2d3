"""What the agent leaves for the programs by which a job reaches its other replicas: `ssh` and `bcprun`."""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable

from runyard.agent import inputs
from runyard.agent.connection import Cancelled, Connection, Refused, Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping

TOOLS = "/opt/ml/input/mpi"
SSH_PROGRAM = f"{TOOLS}/bin/ssh"
OWN_VARIABLES_PROGRAM = f"{TOOLS}/with-own-variables"
OWN_VARIABLES = "RUNYARD_OWN_VARIABLES"
FIRST_POLL, LONGEST_POLL, QUIET_SECONDS = 0.05, 1.0, 10.0

_OWN_PREFIXES = ("RUNYARD_", "MLFLOW_TRACKING_")
_OWN_NAMES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "NGC_ARRAY_INDEX", "NGC_REPLICA_ID", "INDEX")


def is_replicas_own(name: str) -> bool:
    """Such a variable is wrong on any other replica, whatever a launcher forwards."""
    return name.isidentifier() and (name.startswith(_OWN_PREFIXES) or name in _OWN_NAMES)


def own_variables_script(environment: Mapping[str, str]) -> str:
    own = (f"{name}={value}" for name, value in environment.items() if is_replicas_own(name))
    return shlex.join(["export", *own])


def fingerprint(name: str, value: str) -> str:
    """Tells whether a variable has changed, without keeping a secret on disk."""
    return hashlib.sha256(os.fsencode(f"{name}={value}")).hexdigest()


class Peers:
    def __init__(self, channel: dict[str, Any], port: int, folder: str, environment: dict[str, str]) -> None:
        self._channel = channel
        self._port = port
        self._file = os.path.join(folder, "peers.json")
        self._environment = environment

    def install_programs(self, code: str, sdk_path: str) -> None:
        """And point the job's variables at them: without a sandbox, /opt/ml is somewhere else."""
        files = {OWN_VARIABLES_PROGRAM: f'#!/bin/sh\neval "${OWN_VARIABLES}"\nexec "$@"\n'}
        for name in self._channel["programs"]:
            source = (
                f"import sys; sys.path.insert(0, {sdk_path!r}); "
                f"from runyard.agent.channel.{name} import main; main({self._file!r})"
            )
            start = shlex.join([sys.executable, "-I", "-S", "-c", source])
            files[f"{TOOLS}/bin/{name}"] = f'#!/bin/sh\nexec {start} "$@"\n'
        inputs.write_files(files, code)
        environment, tools = self._environment, TOOLS.replace("/opt/ml", os.path.dirname(code))
        for name, value in environment.items():
            if value.startswith(f"{TOOLS}/"):
                environment[name] = tools + value[len(TOOLS) :]
        environment["PATH"] = f"{tools}/bin{os.pathsep}{environment.get('PATH', os.defpath)}"

    def meet(self, connection: Connection, stopping: threading.Event, write: Callable[[bytes], None]) -> None:
        """A launcher waits until all others have begun their command. The rest can reach only themselves."""
        hosts, rank = self._channel["hosts"], self._channel["rank"]
        ports = [None] * len(hosts)
        if self._channel["launches"] and len(hosts) > 1:
            ports = self._await_ports(connection, stopping, write)
        known = [{**host, "rank": index, "port": ports[index]} for index, host in enumerate(hosts)]
        known[rank].update(address="127.0.0.1", port=self._port)
        directory = {
            "key": self._channel["key"],
            "rank": rank,
            "peers": [peer for peer in known if peer["port"]],
            "variables": [fingerprint(*variable) for variable in self._environment.items()],
        }
        with open(os.open(self._file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            json.dump(directory, file)

    def _await_ports(
        self, connection: Connection, stopping: threading.Event, write: Callable[[bytes], None]
    ) -> list[Any]:
        pause, tell_at = FIRST_POLL, time.monotonic() + QUIET_SECONDS
        while True:
            try:
                answer = connection.get("peers", Reply.json)
            except Refused as refusal:
                raise inputs.SetupFailed(f"The other replicas could not be found: {refusal}") from None
            if not answer["awaited"]:
                return list(answer["ports"])
            if time.monotonic() > tell_at:
                write(f"Waiting for {', '.join(answer['awaited'])} to be ready.\n".encode())
                tell_at = float("inf")
            if stopping.wait(pause):
                raise Cancelled
            pause = min(LONGEST_POLL, 1.3 * pause)

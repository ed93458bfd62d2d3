"""Starts a replica's Ray node. It runs in the replica, under the job's own Python, which may be 3.8.

On the head it returns when every worker has joined. On a worker it lasts as long as the node does.
The agent ends Ray's processes with the rest of the job's.
"""

from __future__ import annotations

import contextlib
import importlib.util
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

JOIN_SECONDS = 3600  # a node may have to pull a large image
PATIENCE = 30  # for one connection
LONGEST_TEMP_DIR = 35  # a socket's path has at most 107 bytes, and Ray adds about 70
SHOWN_LINES = 15
TRIES = 3


def main() -> None:
    plan = json.loads(Path(__file__).with_name("plan.json").read_text())
    if importlib.util.find_spec("ray") is None:
        fail(f"Ray cannot start: No module named 'ray' in {sys.executable}.")
    limit = os.environ.get("RAY_JOIN_SECONDS", str(JOIN_SECONDS))
    if not limit.isdecimal():
        fail(f"RAY_JOIN_SECONDS must be a whole number, not {limit!r}.")
    (be_a_worker if plan["workers"] is None else be_the_head)(plan, int(limit))


def be_the_head(plan: dict[str, Any], limit: int) -> None:
    ports = plan["heads_ports"]
    flags = {name: ports[name] for name in ("port", "dashboard-port")}
    if importlib.util.find_spec("grpc"):  # Ray then serves its client protocol, and else refuses the flag
        flags["ray-client-server-port"] = ports["ray-client-server-port"]
    # Without this file Ray asks the clouds' metadata services where it is, even with statistics off.
    with contextlib.suppress(OSError), open(os.path.expanduser("~/ray_bootstrap_config.yaml"), "x") as file:
        file.write("{}\n")
    flags.update({"include-dashboard": "false", "temp-dir": short_temp_dir()})
    address, _ = start_node(plan, limit, flags, "--head")
    missing, deadline = set(plan["workers"]), time.monotonic() + limit
    if missing:
        print(f"Ray's head is up, and waits for {len(missing)} more.", flush=True)
    with socket.create_server((address, ports["roll-call"]), backlog=1024) as roll_call:
        roll_call.settimeout(1)
        while missing:
            if time.monotonic() > deadline:
                fail(f"{', '.join(sorted(missing))} did not join Ray within {limit} seconds.")
            with contextlib.suppress(OSError), roll_call.accept()[0] as caller:
                caller.settimeout(PATIENCE)
                missing.discard(caller.makefile(errors="replace").readline(200))
    print("Ray is ready on every replica.", flush=True)


def be_a_worker(plan: dict[str, Any], limit: int) -> None:
    head, ports = plan["head"], plan["heads_ports"]

    def call_the_head(message: str) -> None:
        failure = f"The head did not start Ray within {limit} seconds."
        keep_trying(lambda: say(head, ports["roll-call"], message), limit, failure)

    call_the_head("")  # it answers once it is up
    address, daemons = start_node(plan, limit, {"address": f"{head}:{ports['port']}"})
    raylet, gcs = (address, plan["flags"]["node-manager-port"]), (socket.gethostbyname(head), ports["port"])

    def leave(number: int, frame: object) -> None:
        """The raylet has the signal too, but would go on trying to take leave of a head that has gone."""
        while is_listening(*raylet):
            if not is_listening(*gcs):
                end_group(daemons)
                break
            time.sleep(0.2)
        sys.exit(128 + number)

    signal.signal(signal.SIGTERM, leave)
    call_the_head(plan["name"])
    with contextlib.suppress(ConnectionRefusedError):
        while True:
            time.sleep(2)
            with contextlib.suppress(socket.timeout, ConnectionResetError):  # busy, but there
                say(*raylet, "")
    show_raylets_last_words()
    fail("Ray's node on this replica has died.")


def start_node(plan: dict[str, Any], limit: int, flags: dict[str, Any], *switches: str) -> tuple[str, int]:
    """Returns its address and its process group, when the cluster knows of it."""
    host = plan["host"]
    address: str = keep_trying(
        lambda: socket.gethostbyname(host), limit, f"The name {host} does not resolve."
    )
    flags = {**plan["flags"], **flags, "node-ip-address": address, "node-name": plan["name"]}
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--disable-usage-stats", *switches]
    command += [f"--{name}={value}" for name, value in flags.items()]
    variables = {name: value for name, value in os.environ.items() if name not in plan["unset"]}
    for _ in range(TRIES):
        # Its greeting advises `ray stop`, which would end other runs' nodes too. A pipe would outlive it.
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            starter = subprocess.Popen(
                command, env=variables, stdout=output, stderr=output, start_new_session=True
            )
            if starter.wait() == 0:
                return address, starter.pid
            output.seek(0)
            said = output.read().rstrip()
        end_group(starter.pid)
        if "timed out during startup" not in said:  # Ray allows 30 seconds, however busy the machine is
            break
        print("Ray timed out while it started.", flush=True)
    show_raylets_last_words()
    sys.exit(f"Error: Ray could not start. It said:\n{said}")


def end_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def show_raylets_last_words() -> None:
    for log in Path(tempfile.gettempdir()).glob("ray/session_latest/logs/raylet.err"):
        lines = log.read_text(errors="replace").splitlines()
        for line in [line for line in lines if " [0x" not in line][-SHOWN_LINES:]:  # without native frames
            print(line, flush=True)


def short_temp_dir() -> str:
    folder = os.path.join(tempfile.gettempdir(), "ray")
    if len(os.fsencode(folder)) <= LONGEST_TEMP_DIR:
        return folder
    os.makedirs(folder, exist_ok=True)
    link = f"/tmp/ray-{os.urandom(6).hex()}"
    os.symlink(folder, link)
    return link


def say(host: str, port: int, message: str) -> None:
    with socket.create_connection((host, port), PATIENCE) as connection:
        connection.sendall(message.encode())


def is_listening(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), 1).close()
    except OSError:
        return False
    return True


def keep_trying(action: Callable[[], Any], limit: int, failure: str) -> Any:
    """A pod's name resolves some time after it has started."""
    deadline = time.monotonic() + limit
    while True:
        with contextlib.suppress(OSError):
            return action()
        if time.monotonic() > deadline:
            fail(failure)
        time.sleep(0.2)


def fail(message: str) -> NoReturn:
    sys.exit(f"Error: {message}")


if __name__ == "__main__":
    main()

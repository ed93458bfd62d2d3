"""Stands in for NVIDIA Base Command's bcprun: starts processes on each replica, through its agent."""

from __future__ import annotations

import argparse
import contextlib
import os
import queue
import resource
import shlex
import signal
import socket
import sys
import threading
from functools import partial

from runyard.agent.channel import protocol
from runyard.agent.channel.caller import converse, write_all
from runyard.agent.channel.directory import Directory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

UNREACHABLE = 255
GRACE_AFTER_FAILURE = 10.0
# Under a launcher, each process learns its place from that one's variables.
_PLACE = (
    "export RANK=${OMPI_COMM_WORLD_RANK:-$HOROVOD_RANK} "
    "LOCAL_RANK=${OMPI_COMM_WORLD_LOCAL_RANK:-$HOROVOD_LOCAL_RANK} "
    "GROUP_RANK=$NGC_ARRAY_INDEX NODE_RANK=$NGC_ARRAY_INDEX"
)
# By the flag of `ulimit`, with the unit that it counts in.
_LIMITS = {
    "n": (resource.RLIMIT_NOFILE, 1),
    "s": (resource.RLIMIT_STACK, 1024),
    "l": (resource.RLIMIT_MEMLOCK, 1024),
}
_writing = threading.Lock()


def main(directory_file: str) -> NoReturn:
    options, directory = _read_options(), Directory(directory_file)
    if not directory.peers:
        sys.exit("bcprun: it works in the command, not in the bootstrap.")
    if options.binding:
        _say("--binding is not used: processes are not bound to cores.")
    # It may use the variables of --env.
    enter = f'cd "{options.workdir}" || exit\n' if options.workdir else ""
    if (
        options.launcher and os.environ["NGC_ARRAY_SIZE"] == "1"
    ):  # Any launcher will do, and any of its flags.
        _become(f"{enter}{options.launcher} -np {options.npernode} {options.cmd}", dict(options.env))
    peers = [peer for peer in directory.peers if peer["rank"] < options.nnodes]
    variables = {
        "MASTER_ADDR": os.environ["NGC_MASTER_ADDR"],
        "MASTER_PORT": os.environ["NGC_MASTER_PORT"],
        "WORLD_SIZE": str(options.nnodes * options.npernode),
        "LOCAL_WORLD_SIZE": str(options.npernode),
        **dict(options.env),
    }
    script = options.cmd
    if {**os.environ, **variables}.get("NGC_PYTORCH_USE_ENV") == "0":
        script = script.rstrip() + " --local_rank=$LOCAL_RANK"
    script = f"{_as_inherited()}\n{enter}{script}"
    if options.launcher and peers:
        _become_launcher(options, peers, script, variables)
    try:
        os._exit(_run(options, directory, peers, script, variables))
    except OSError as error:
        _say(f"{error}.")
        os._exit(UNREACHABLE)


def _read_options() -> argparse.Namespace:
    size = int(os.environ["NGC_ARRAY_SIZE"])
    parser = argparse.ArgumentParser("bcprun", description="Runs a command on this run's replicas.")
    add, switch = parser.add_argument, partial(parser.add_argument, action="store_true")
    add("-c", "--cmd", required=True, help="a shell command")
    add("-n", "--nnodes", type=int, default=size, help="on so many replicas; all by default")
    each = os.environ.get("NGC_NTASKS_PER_NODE") or 1
    add("-p", "--npernode", type=int, default=each, help="so many processes on each")
    add("-e", "--env", type=_variable, action="append", default=[], metavar="NAME=VALUE")
    add("-w", "--workdir", help="the current folder by default")
    add("-l", "--launcher", help="mpirun or horovodrun, with any arguments")
    add("-log", "--logdir", help="keep a copy of each process's output there")
    add("-b", "--binding", help="not used")
    switch("-no_redirect", "--no_redirect", help="write nothing to --logdir")
    switch("-a", "--async", dest="goes_on", help="let the others go on when one process fails")
    switch("-d", "--debug", help="tell of each process's start")
    switch("-j", "--jsonlogs", help="not used")
    add("-v", "--version", action="version", version="Runyard's bcprun")
    options = parser.parse_args()
    if not 1 <= options.nnodes <= size:
        parser.error(f"--nnodes must be from 1 to {size}")
    if options.npernode < 1:
        parser.error("--npernode must be 1 or more")
    return options


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _as_inherited() -> str:
    """A line that gives a process what a child of this one would have, as far as its replica allows."""
    os.umask(mask := os.umask(0))
    steps = [f"cd {shlex.quote(os.getcwd())}", f"umask {mask:03o}"]
    for flag, (which, unit) in _LIMITS.items():
        limit = resource.getrlimit(which)[0]
        steps.append(f"ulimit -S -{flag} {'unlimited' if limit == resource.RLIM_INFINITY else limit // unit}")
    return f"{{ {'; '.join(steps)}; }} 2>/dev/null"


def _become_launcher(
    options: argparse.Namespace, peers: list[dict[str, Any]], script: str, variables: dict[str, str]
) -> NoReturn:
    if len(peers) < options.nnodes:
        sys.exit("bcprun: --launcher cannot reach the other replicas of a PARALLEL job.")
    hosts = ",".join(f"{peer['host']}:{options.npernode}" for peer in peers)
    words = ["-np", str(options.nnodes * options.npernode), "-H", hosts, "bash", "-c", f"{_PLACE}\n{script}"]
    _become(f"{options.launcher} {shlex.join(words)}", variables)


def _become(script: str, variables: dict[str, str]) -> NoReturn:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the script would inherit that.
    os.execvpe("bash", ["bash", "-c", script], {**os.environ, **variables})


def _run(
    options: argparse.Namespace,
    directory: Directory,
    peers: list[dict[str, Any]],
    script: str,
    variables: dict[str, str],
) -> int:
    """Return the exit code of the first process to fail, or 0."""
    endings: queue.SimpleQueue[tuple[str, int]] = queue.SimpleQueue()
    links = []
    for peer in peers:
        for local in range(options.npernode):
            node, rank = peer["rank"], peer["rank"] * options.npernode + local
            place = {"RANK": rank, "LOCAL_RANK": local, "GROUP_RANK": node, "NODE_RANK": node}
            name, copy = f"rank {rank} on {peer['name']}", _open_copy(options, rank)
            if options.debug:
                _say(f"starting {name}.")
            its_own = {**variables, **{key: str(value) for key, value in place.items()}}
            links.append(directory.start(peer, script, its_own, leaves_background=True))
            threading.Thread(target=_follow, args=(links[-1], name, copy, endings), daemon=True).start()

    def terminate(*_: object) -> None:
        for link in links:
            with contextlib.suppress(OSError):
                protocol.send_frame(link, protocol.TERMINATE)

    for number in (signal.SIGTERM, signal.SIGINT):  # They may need the job's grace to save.
        signal.signal(number, terminate)
    result = 0
    with contextlib.suppress(queue.Empty):
        for _ in links:
            name, code = endings.get(timeout=GRACE_AFTER_FAILURE if result and not options.goes_on else None)
            if code and not result:
                result = code
                _say(f"{name} failed with exit code {code}.")
                if not options.goes_on:
                    terminate()
    return result


def _open_copy(options: argparse.Namespace, rank: int) -> int | None:
    if not options.logdir or options.no_redirect:
        return None
    os.makedirs(options.logdir, exist_ok=True)
    path = os.path.join(options.logdir, f"rank_{rank}.log")
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)


def _follow(
    link: socket.socket, name: str, copy: int | None, endings: queue.SimpleQueue[tuple[str, int]]
) -> None:
    unfinished = {protocol.STDOUT: b"", protocol.STDERR: b""}

    def write(stream: int, data: bytes) -> None:
        """In whole lines, or those of several processes would run into each other."""
        if copy is not None:
            write_all(copy, data)
        data = unfinished[stream] + data
        end = len(data) if len(data) > protocol.CHUNK_BYTES else max(map(data.rfind, (b"\n", b"\r"))) + 1
        unfinished[stream] = data[end:]
        with _writing:
            write_all(stream, data[:end])

    code = UNREACHABLE
    try:
        code = converse(
            partial(protocol.send_frame, link), partial(protocol.receive_frame, link), None, write
        )
        for stream in (stream for stream, rest in unfinished.items() if rest):
            write(stream, b"\n")
    except OSError as error:
        _say(f"{name} was cut off: {error.strerror or error}.")
    finally:
        link.close()
        endings.put((name, code))


def _say(message: str) -> None:
    with _writing, contextlib.suppress(OSError):
        write_all(2, f"bcprun: {message}\n".encode(errors="replace"))

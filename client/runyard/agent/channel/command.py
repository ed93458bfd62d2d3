"""A caller's command: its pipes or its terminal on one side, and frames on the other."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import shlex
import socket
import struct
import termios
import threading
from collections import deque

from runyard.agent.channel import protocol
from runyard.agent.channel.protocol import CHUNK_BYTES, ChannelError, receive_frame, send_frame
from runyard.agent.processes import Guest, Supervisor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Output that a background process keeps open is read until it is quiet for so long, or so many times more.
LAST_OUTPUT_MS, LAST_READS = 50, 100


class Command:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._guest: Guest | None = None
        self._terminal: int | None = None
        self._stdin = -1
        self._typed: deque[bytes] = deque()  # An empty one is the end.
        self._outputs: dict[int, int] = {}  # the kind of frame, by descriptor
        self._descriptors: set[int] = set()
        self._awaits_background = True
        self._is_done = False

    def start(self, request: dict[str, Any], environment: dict[str, str], shell: str) -> None:
        if request.get("from_peer"):
            from runyard.agent.channel.peers import OWN_VARIABLES, own_variables_script

            environment = {**environment, OWN_VARIABLES: own_variables_script(environment)}
        environment = (
            request["env"] if request.get("env_is_whole") else {**environment, **request.get("env", {})}
        )
        self._awaits_background = not (request.get("terminal") or request.get("leaves_background"))
        # By way of the shell, a missing program is reported as everywhere else.
        script = request.get("script") or "exec " + shlex.join(request.get("command") or [shell])
        if request.get("terminal"):
            self._terminal, inner = self._keep(os.openpty())
            self._resize(*request["terminal"])
            self._stdin, self._outputs = self._terminal, {self._terminal: protocol.STDOUT}
            streams = inner, inner, inner
            # The first terminal that a session's leader opens becomes its own, and so Ctrl-C works.
            script = f"exec <>{os.ttyname(inner)}; {script}"
        else:
            (its_in, self._stdin), (out, its_out), (err, its_err) = (self._keep(os.pipe()) for _ in range(3))
            self._outputs = {out: protocol.STDOUT, err: protocol.STDERR}
            streams = its_in, its_out, its_err
        os.set_blocking(self._stdin, False)
        self._guest = self._supervisor.start_guest([shell, "-c", script], environment, streams)
        self._descriptors.add(self._guest.ended)
        for descriptor in set(streams):
            self._close(descriptor)

    def attend(self, link: socket.socket) -> None:
        """Until it has ended and said all. While the caller does not read, neither does this."""
        guest = self._guest
        assert guest
        reads_left = LAST_READS
        while not (has_ended := guest.exit_code is not None) or self._outputs:
            wanted = dict.fromkeys([link.fileno(), *self._outputs], select.POLLIN)
            if not has_ended:
                wanted[guest.ended] = select.POLLIN
            if self._typed:
                wanted[self._stdin] = wanted.get(self._stdin, 0) | select.POLLOUT
            is_leaving = has_ended and not self._awaits_background
            ready = _poll(wanted, LAST_OUTPUT_MS if is_leaving else None)
            if not (ready and reads_left):
                break
            reads_left -= is_leaving
            for descriptor in ready & self._outputs.keys():
                self._pass_output(descriptor, link)
            if link.fileno() in ready:
                self._take(*receive_frame(link))
            self._pass_input(link)
        self._is_done = True
        send_frame(link, protocol.EXIT, bytes([guest.exit_code or 0]))
        if self._terminal is None:
            for descriptor in self._outputs:  # SIGPIPE would end what lives on.
                threading.Thread(target=_discard, args=(descriptor,), daemon=True).start()
                self._descriptors.remove(descriptor)
        # To close with input unread would reset the connection, and the caller could lose the above.
        link.settimeout(protocol.PATIENCE)
        with contextlib.suppress(OSError):
            while link.recv(CHUNK_BYTES):
                pass

    def close(self) -> None:
        """A terminal is hung up at once. Pipes stay, or SIGPIPE would cut short what TERM begins."""
        if self._terminal is not None:
            self._close(self._terminal)
        if self._guest and not self._is_done:
            self._supervisor.end_guest(self._guest)
        for descriptor in list(self._descriptors):
            self._close(descriptor)

    def _take(self, kind: int, payload: bytes) -> None:
        if kind == protocol.STDIN and len(self._typed) < protocol.WINDOW:
            self._typed.append(payload)
        elif kind == protocol.RESIZE and len(payload) == protocol.SIZE.size:
            self._resize(*protocol.SIZE.unpack(payload))
        elif kind == protocol.TERMINATE and self._guest:
            self._supervisor.terminate_guest(self._guest)
        else:
            raise ChannelError("a frame is unknown, or input came faster than it was taken")

    def _pass_input(self, link: socket.socket) -> None:
        while self._typed:
            data = self._typed[0]
            try:
                written = os.write(self._stdin, data)
            except BlockingIOError:
                return
            except OSError:  # It has closed its input, and the rest goes nowhere.
                written = len(data)
            if written < len(data):
                self._typed[0] = data[written:]
                return
            if not self._typed.popleft() and self._terminal is None:
                self._close(self._stdin)
                self._stdin = -1
            send_frame(link, protocol.TAKEN)

    def _pass_output(self, descriptor: int, link: socket.socket) -> None:
        try:
            data = os.read(descriptor, CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError:  # A terminal's way to end.
            data = b""
        if data:
            send_frame(link, self._outputs[descriptor], data)
        else:
            del self._outputs[descriptor]

    def _resize(self, rows: int, columns: int) -> None:
        if self._terminal is not None:
            fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def _keep(self, pair: tuple[int, int]) -> tuple[int, int]:
        self._descriptors.update(pair)
        return pair

    def _close(self, descriptor: int) -> None:
        if descriptor in self._descriptors:
            self._descriptors.remove(descriptor)
            os.close(descriptor)


def _discard(descriptor: int) -> None:
    with contextlib.suppress(OSError), open(descriptor, "rb", buffering=0) as pipe:
        while pipe.read(CHUNK_BYTES):
            pass


def _poll(wanted: dict[int, int], milliseconds: int | None) -> set[int]:
    poll = select.poll()
    for descriptor, events in wanted.items():
        poll.register(descriptor, events)
    return {descriptor for descriptor, _ in poll.poll(milliseconds)}

"""Starts the job's processes, reaps them, and ends them."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time

from runyard.agent.connection import Cancelled

PR_SET_CHILD_SUBREAPER = 36
LEFTOVER_GRACE = 2.0
KILL_PATIENCE = 10.0  # A process that is stuck in a driver may never die.
KILL_REPEAT = 0.05
STOP_FILE_POLL = 0.2
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class Supervisor:
    """Orphans come to the agent, so it has no descendants exactly when it has no children."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.stop_grace = 0.0
        self._changed = threading.Condition()
        self._child: int | None = None
        self._child_status: int | None = None
        self._childless = True
        self._stop_deadline = 0.0
        # Handlers run only on the main thread and between its steps; this pipe serves a thread at once.
        signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (*STOP_SIGNALS, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        if os.getpid() != 1:
            _adopt_orphans()
        threading.Thread(target=self._watch, args=(signals,), daemon=True).start()

    def stop_when_filled(self, path: str) -> None:
        """For a backend that can send TERM only together with a deadline that it cannot shorten later."""

        def watch() -> None:
            while not self.stopping.wait(STOP_FILE_POLL):
                with contextlib.suppress(OSError):
                    if os.path.getsize(path):
                        os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=watch, daemon=True).start()

    def run(self, arguments: list[str], environment: dict[str, str], output: int) -> int:
        """Return the exit code, or minus the signal that killed it. Raises Cancelled after a stop."""
        with self._changed:
            if self.stopping.is_set():
                raise Cancelled
            self._child_status = None
            self._child = os.posix_spawn(
                arguments[0],
                arguments,
                environment,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, output, 1),
                    (os.POSIX_SPAWN_DUP2, output, 2),
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                ],
                setpgroup=0,  # A job's `kill 0` must not reach the agent.
                setsigdef=(
                    signal.SIGPIPE,
                    signal.SIGXFSZ,
                ),  # Python ignores these, and children inherit that.
            )
            self._childless = False
            while self._child_status is None:
                self._changed.wait()
            status: int = self._child_status
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def end_leftovers(self) -> None:
        with self._changed:
            if self._childless:
                return
            # After a stop they have had their TERM, and keep all of its grace though their shell is gone.
            deadline = self._stop_deadline if self.stopping.is_set() else _terminate(LEFTOVER_GRACE)
        self._kill_at(deadline)

    def kill_all(self) -> None:
        self.stopping.set()
        self._kill_at(0.0)

    def _watch(self, signals: int) -> None:
        while True:
            received = os.read(signals, 4096)
            with self._changed:
                if any(number in received for number in STOP_SIGNALS) and not self.stopping.is_set():
                    self.stopping.set()
                    self._stop_deadline = _terminate(self.stop_grace)
                    threading.Thread(target=self._kill_at, args=(self._stop_deadline,), daemon=True).start()
                self._reap()

    def _reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._child:
                    self._child, self._child_status = None, ended[1]
        except ChildProcessError:
            self._childless = True
        self._changed.notify_all()

    def _kill_at(self, deadline: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._childless, deadline - time.monotonic())
            give_up = time.monotonic() + KILL_PATIENCE
            while not self._childless and time.monotonic() < give_up:
                _signal_descendants(signal.SIGKILL)  # Again and again, for those that fork meanwhile.
                self._changed.wait_for(lambda: self._childless, KILL_REPEAT)


def descendants() -> list[int]:
    """Parents come before their children."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def _terminate(grace: float) -> float:
    """Ask every descendant to end, and return the time by which it must."""
    _signal_descendants(signal.SIGTERM, signal.SIGCONT)
    return time.monotonic() + grace


def _signal_descendants(*numbers: int) -> None:
    for pid in descendants():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            for number in numbers:
                os.kill(pid, number)


def _adopt_orphans() -> None:
    import ctypes  # Not needed, so not paid for, as the first process of a container.

    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))

"""Measures the replica every few seconds. What cannot be read is left out."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

from runyard.agent.processes import descendants
from runyard.agent.sources import usage
from runyard.agent.sources.outlet import Outlet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FIRST_INTERVAL, INTERVAL, LONGEST_INTERVAL = 1.0, 5.0, 60.0
POINTS_SO_FAR = 360  # The interval grows so that the time so far would hold this many.
REST_FACTOR = 50  # Measuring takes at most about a fiftieth of a core.
WALK_SECONDS = 0.05  # at a time, so a large tree is added up over many rounds
_RECEIVED, _SENT = 0, 8  # columns of /proc/net/dev


def interval_after(elapsed: float) -> float:
    return min(LONGEST_INTERVAL, max(INTERVAL, elapsed / POINTS_SO_FAR))


def keep_measuring(settings: dict[str, Any], outlet: Outlet, ending: threading.Event) -> None:
    if settings["has_ended"]:
        return
    meter = Meter(settings["agent"], list(settings["folders"].values()), settings["shares_machine"])
    meter.rates()
    read_gpus = _gpu_reader(outlet) if settings["gpus"] else dict
    began, rest = time.monotonic(), FIRST_INTERVAL
    while not ending.wait(rest):
        started = time.thread_time()
        outlet.put_system(settings["replica"], {**meter.rates(), **meter.levels()}, time.time())
        outlet.put_system(settings["replica"], read_gpus(), time.time())
        rest = max(interval_after(time.monotonic() - began), REST_FACTOR * (time.thread_time() - started))


def _gpu_reader(outlet: Outlet) -> Callable[[], dict[str, float]]:
    try:
        from runyard.agent.sources.nvml import Gpus

        return Gpus().read
    except (OSError, ImportError) as error:  # A Python may be built without ctypes.
        outlet.warn(f"The GPUs are not measured: {error}.")
        return dict


class Meter:
    def __init__(self, agent: int, folders: list[str], shares_machine: bool) -> None:
        self._agent = agent
        self._folders = folders
        self._shares_machine = shares_machine
        self._cgroup = None if shares_machine else usage.Cgroup(agent)
        self._pids: list[int] = []
        self._counts: dict[str, float] = {}
        self._counted_at = 0.0
        self._walk: Iterator[int] | None = None
        self._walked_bytes = 0

    def rates(self) -> dict[str, float]:
        """Each second, since the last call."""
        pids = self._pids = [self._agent, *descendants(self._agent)]
        counters = {
            "cpu": lambda: self._of_cgroup(usage.Cgroup.cpu_seconds, usage.cpu_seconds),
            "disk_read": lambda: usage.disk_bytes(pids, "read"),
            "disk_write": lambda: usage.disk_bytes(pids, "write"),
            "network_in": lambda: usage.network_bytes(_RECEIVED, of_machine=self._shares_machine),
            "network_out": lambda: usage.network_bytes(_SENT, of_machine=self._shares_machine),
        }
        before, then = self._counts, self._counted_at
        self._counts, self._counted_at = _readable(counters), time.monotonic()
        # A count falls when a process ends and nobody waits for it. What was used meanwhile is then unknown.
        return {
            name: (count - before[name]) / (self._counted_at - then)
            for name, count in self._counts.items()
            if name in before and count >= before[name]
        }

    def levels(self) -> dict[str, float]:
        return _readable(
            {
                "memory": lambda: self._of_cgroup(usage.Cgroup.memory_bytes, usage.memory_bytes),
                "disk_used": self._disk_used,
            }
        )

    def _of_cgroup(
        self, read: Callable[[usage.Cgroup], float], of_processes: Callable[[list[int]], float]
    ) -> float:
        if self._cgroup:
            with contextlib.suppress(*usage.UNREADABLE):
                return read(self._cgroup)
        return of_processes(self._pids)

    def _disk_used(self) -> int:
        if self._walk is None:
            self._walk, self._walked_bytes = usage.file_sizes(self._folders), 0
        walk, self._walk = self._walk, None
        deadline = time.thread_time() + WALK_SECONDS
        for size in walk:
            self._walked_bytes += size
            if time.thread_time() > deadline:
                self._walk = walk
                raise LookupError("not yet added up")
        return self._walked_bytes


def _readable(readers: dict[str, Callable[[], Any]]) -> dict[str, float]:
    found = {}
    for name, read in readers.items():
        with contextlib.suppress(*usage.UNREADABLE):
            found[name] = read()
    return found

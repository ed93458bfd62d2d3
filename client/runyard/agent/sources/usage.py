"""What a replica uses, from /proc and its cgroup. Each reading raises one of UNREADABLE or is true."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator

UNREADABLE = (OSError, ValueError, LookupError)
CGROUPS = "/sys/fs/cgroup"


def _text(path: str) -> str:
    with open(path, errors="replace") as file:
        return file.read()


def _field(path: str, name: str) -> int:
    """From a file with a name and a number on each line."""
    rows = map(str.split, _text(path).splitlines())
    return int({row[0].rstrip(":"): row[1] for row in rows if len(row) > 1}[name])


def _total(pids: Iterable[int], read: Callable[[int], int]) -> int:
    """Over those that are still there and may be read."""
    amounts = []
    for pid in pids:
        with contextlib.suppress(*UNREADABLE):
            amounts.append(read(pid))
    if not amounts:
        raise LookupError("no process could be read")
    return sum(amounts)


def cpu_seconds(pids: Iterable[int]) -> float:
    """A process that has ended counts as part of the one that waited for it."""

    def ticks(pid: int) -> int:
        return sum(map(int, _text(f"/proc/{pid}/stat").rpartition(")")[2].split()[11:15]))

    return _total(pids, ticks) / os.sysconf("SC_CLK_TCK")


def memory_bytes(pids: Iterable[int]) -> int:
    """A page that forked workers share counts once."""
    return 1024 * _total(pids, lambda pid: _field(f"/proc/{pid}/smaps_rollup", "Pss"))


def disk_bytes(pids: Iterable[int], direction: str) -> int:
    return _total(pids, lambda pid: _field(f"/proc/{pid}/io", f"{direction}_bytes"))


def network_bytes(column: int, *, of_machine: bool, root: str = "") -> int:
    """A machine's bridges and tunnels repeat what its real interfaces carry, so only those are counted."""
    rows = (line.partition(":") for line in _text(f"{root}/proc/net/dev").splitlines()[2:])
    counts = {name.strip(): int(numbers.split()[column]) for name, _, numbers in rows if name.strip() != "lo"}
    if not counts:
        raise LookupError("there is no network")
    real = [name for name in counts if of_machine and os.path.exists(f"{root}/sys/class/net/{name}/device")]
    return sum(counts[name] for name in real or counts)


class Cgroup:
    """A container's own, which its runtime mounts at the top, in either version."""

    def __init__(self, pid: int, root: str = CGROUPS) -> None:
        self._root = root
        self._pid = str(pid)
        self._is_unified = os.path.exists(f"{root}/cgroup.controllers")

    def cpu_seconds(self) -> float:
        if self._is_unified:
            return _field(f"{self._own('')}/cpu.stat", "usage_usec") / 1e6
        return int(_text(f"{self._own('cpuacct')}/cpuacct.usage")) / 1e9

    def memory_bytes(self) -> int:
        """The working set, as Kubernetes counts it: all but the cache that is the first to go."""
        if self._is_unified:
            folder, usage, idle = self._own(""), "memory.current", "inactive_file"
        else:
            folder, usage, idle = self._own("memory"), "memory.usage_in_bytes", "total_inactive_file"
        return max(0, int(_text(f"{folder}/{usage}")) - _field(f"{folder}/memory.stat", idle))

    def _own(self, controller: str) -> str:
        folder = os.path.join(self._root, controller)
        # Only the machine's topmost cgroup has the first file, in version 1, or lacks the second.
        is_topmost = (
            not os.path.exists(f"{folder}/cgroup.type")
            if self._is_unified
            else os.path.exists(f"{folder}/release_agent")
        )
        if is_topmost or self._pid not in _text(f"{folder}/cgroup.procs").split():
            raise LookupError("this is not the replica's cgroup")
        return folder


def file_sizes(roots: Iterable[str]) -> Iterator[int]:
    """What each file takes on disk, leaving out what is mounted inside these folders."""
    linked = set()
    for root in roots:
        device, pending = os.stat(root).st_dev, [root]
        while pending:
            with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    with contextlib.suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        if status.st_dev != device or (device, status.st_ino) in linked:
                            continue
                        if stat.S_ISDIR(status.st_mode):
                            pending.append(entry.path)
                        elif status.st_nlink > 1:
                            linked.add((device, status.st_ino))
                        yield 512 * status.st_blocks

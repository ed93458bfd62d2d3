import json
import os
import struct
from collections import defaultdict

import pytest

from runyard.agent.masking import Masker
from runyard.agent.points import PointReader
from runyard.agent.sources.outlet import Outlet
from runyard.records import unqualified

SOURCES = {
    "replica": "worker-0",
    "prefix": "",
    "patterns": [],
    "guesses": True,
    "next_steps": {},
    "gpus": 0,
    "shares_machine": True,
}


def series_in(points, origin):
    found = defaultdict(list)
    for name, step, value in points:
        if unqualified(name)[0] == origin:
            found[unqualified(name)[1]].append((step, value))
    return dict(found)


class Bench:
    """A source in this process, with the real spool behind it."""

    def __init__(self, root, capfd):
        self.samples = root / "samples"
        self._reader = PointReader(os.fspath(root / "spool"), pytest.fail)
        self._capfd = capfd
        self._points = []
        self.times = []

    def outlet(self, prefix="", secrets=()):
        return Outlet(self._reader.folder, os.fspath(self.samples), prefix, Masker(secrets))

    def series(self, origin):
        columns = self._reader.take(1 << 22)
        keys, n = list(columns.keys), columns.count
        flat = struct.unpack(f"<{n}I{n}q{n}q{n}d", columns.pack())
        self._points += zip((keys[index] for index in flat[:n]), flat[n : 2 * n], flat[3 * n :], strict=True)
        self.times += flat[2 * n : 3 * n]
        return series_in(self._points, origin)

    def warnings(self):
        return [json.loads(line) for line in self._capfd.readouterr().out.splitlines()]


@pytest.fixture
def bench(tmp_path, capfd):
    return Bench(tmp_path, capfd)

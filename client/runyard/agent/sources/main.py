"""The process that reads the sources. It gets its settings and then the log on stdin, and ends with them.

On stdout it writes warnings, each a line of JSON, and an empty line once it has read everything.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

from runyard.agent.masking import Masker
from runyard.agent.sources.event_files import EventFiles
from runyard.agent.sources.log_numbers import read_log
from runyard.agent.sources.outlet import Outlet
from runyard.agent.sources.telemetry import keep_measuring
from runyard.agent.sources.watcher import FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

NICENESS = 5


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # What a job writes while it stops counts too.
        signal.signal(number, signal.SIG_IGN)
    feed = sys.stdin.buffer
    settings = json.loads(feed.readline())
    if not settings["has_ended"]:  # After a short job there is nothing to give way to.
        os.nice(NICENESS)
    outlet = Outlet(settings["spool"], settings["samples"], settings["prefix"], Masker(settings["secrets"]))
    ending = threading.Event()

    def start(subject: str, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=_guarded(outlet, subject)(work), daemon=True)
        thread.start()
        return thread

    start("Telemetry", lambda: keep_measuring(settings, outlet, ending))
    event_files = EventFiles(settings["folders"], settings["old_event_files"], outlet)
    following = start("Reading event files", lambda: event_files.follow(ending))
    # On the main thread, which alone can be interrupted in a regular expression.
    with _guarded(outlet, "Finding numbers in the log"):
        read_log(_pieces(feed), settings["patterns"], settings["next_steps"], outlet)
    while feed.read(1 << 16):
        pass
    ending.set()
    following.join()
    outlet.say_goodbye()
    os._exit(0)  # Telemetry may be stuck in a driver.


def _pieces(feed: BinaryIO) -> Iterator[tuple[int, str]]:
    while len(header := feed.read(FRAME.size)) == FRAME.size:
        time_ms, size = FRAME.unpack(header)
        yield time_ms, feed.read(size).decode(errors="replace")


@contextlib.contextmanager
def _guarded(outlet: Outlet, subject: str) -> Iterator[None]:
    """A fault in one source leaves the others at work."""
    try:
        yield
    except Exception as error:
        outlet.warn(f"{subject} has stopped: {error!r:.300}")

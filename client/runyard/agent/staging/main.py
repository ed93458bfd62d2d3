"""The stager: the agent's bundle, run with the argument `stage`. It lives as long as its replica's agent."""

from __future__ import annotations

import functools
import importlib
import json
import os
import signal
import threading
import time

from runyard.agent.connection import Connection, Refused, Reply
from runyard.agent.inputs import SETUP_POLL, SetupFailed
from runyard.agent.staging.cache import Cache, Entry
from runyard.agent.staging.locks import exclusive, hold_shared, is_held
from runyard.agent.staging.target import Target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

PATIENCE_MINUTES = 15
WAITING_SECONDS = 30


class Stager:
    def __init__(self) -> None:
        self._folder = os.environ["RUNYARD_AGENT_STAGING_DIR"]
        self._own = self._shared = Cache(os.environ["RUNYARD_AGENT_STAGED_DIR"])
        if shared := os.environ.get("RUNYARD_AGENT_CACHE_DIR"):
            self._shared = Cache(shared, int(os.environ["RUNYARD_AGENT_CACHE_BYTES"]))
        self._connection = Connection(lambda: os._exit(0))
        self._target: Target | None = None
        self._agent_came = threading.Event()
        # Locked before it has its name, so that an unlocked log always means a dead stager.
        self._log_file = os.open(self._path("log.draft"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        hold_shared(self._path("log.draft"))
        os.rename(self._path("log.draft"), self._path("log"))

    def run(self) -> NoReturn:
        threading.Thread(target=self._watch_progress, daemon=True).start()
        threading.Thread(target=self._watch_agent, daemon=True).start()
        what = "Its mounts"
        try:
            orders = self._connection.get("mounts", Reply.json)["results"]
            entries = [self._cache_for(order).entry(order["folder"]) for order in orders]
            for entry in entries:  # all first, so that none is evicted to make room for another
                entry.use()
            for index, order in enumerate(orders):
                what = order["label"] if "://" in order["label"] else f"The {order['label']}"
                self._stage(order, entries[index])
        except (SetupFailed, Refused, OSError) as error:
            self._fail(f"{what} could not be staged: {str(error).rstrip('.')}.")
        self._agent_came.wait()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the job has its grace, and reads on meanwhile
        self._tell({"ok": True})
        while True:
            signal.pause()

    def _stage(self, order: dict[str, Any], entry: Entry) -> None:
        label, cache, began = order["label"], self._cache_for(order), time.monotonic()
        told_at = began - WAITING_SECONDS + 1
        while not entry.is_whole:
            with exclusive(entry.scratch, wait=False) as is_ours:
                if is_ours and not entry.is_whole:
                    room = functools.partial(cache.make_room, entry)
                    self._target = Target(
                        label, entry.tree, entry.scratch, self._connection, self._log, room, cache.blobs
                    )
                    importlib.import_module(f"{__package__}.{order['stager']}").stage(order, self._target)
                    self._target = None
                    entry.mark_whole()
                    self._log(f"Staged {label} in {time.monotonic() - began:.1f} s.")
                    return
            if time.monotonic() - told_at >= WAITING_SECONDS:
                told_at = time.monotonic()
                self._log(f"Another replica on this node is staging {label}.")
            time.sleep(5 * SETUP_POLL)
        self._log(f"This node already has {label}.")

    def _cache_for(self, order: dict[str, Any]) -> Cache:
        return self._shared if order["cached"] else self._own

    def _watch_agent(self) -> None:
        while not is_held(self._folder):
            time.sleep(SETUP_POLL)
        self._agent_came.set()
        with exclusive(self._folder):
            os._exit(0)

    def _watch_progress(self) -> None:
        """Requests are repeated for ever, and some faults never pass."""
        while True:
            time.sleep(WAITING_SECONDS)
            if (target := self._target) and time.monotonic() - target.advanced_at > 60 * PATIENCE_MINUTES:
                self._fail(f"Nothing of {target.label} has arrived for {PATIENCE_MINUTES} minutes.")

    def _fail(self, message: str) -> NoReturn:
        self._log(message)
        self._tell({"ok": False, "message": message})
        os._exit(0)

    def _log(self, line: str) -> None:
        os.write(self._log_file, f"{line}\n".encode(errors="replace"))

    def _tell(self, status: dict[str, Any]) -> None:
        with open(self._path("status.draft"), "w") as file:
            json.dump(status, file)
        os.rename(self._path("status.draft"), self._path("status"))

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)


def main() -> NoReturn:
    os.umask(0o022)  # the job may be another user
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # a container's first process has no default
    Stager().run()

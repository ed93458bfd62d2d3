"""A copy of one kind of object, kept current by a watch."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from compute.backends.base import Unreachable
from compute.backends.kubernetes.api import Api, Object, Rejected

T = TypeVar("T")

FIRST_LIST_SECONDS = 10
RETRY_SECONDS = 1
IDLE_SECONDS = 600  # then the watch ends, as when its cluster has been removed; a read starts it again
HISTORY_GONE = 410

logger = logging.getLogger(__name__)


class Mirror(Generic[T]):
    """It may lag, so what it lacks may exist all the same."""

    def __init__(self, api: Api, path: str, keep: Callable[[Object], T], **selectors: str) -> None:
        self._api, self._path, self._keep, self._selectors = api, path, keep, selectors
        self.on_change: Callable[[T], None] | None = None
        self._lock = threading.Lock()
        self._objects: dict[str, T] = {}
        self._fault: str | None = None
        self._answered = threading.Event()
        self._watching = False
        self._read_at = 0.0

    def begin(self) -> None:
        with self._lock:
            self._read_at = time.monotonic()
            if not self._watching:
                self._watching = True
                self._answered.clear()
                threading.Thread(target=self._follow, name=f"watch {self._path}", daemon=True).start()

    def read(self) -> list[T]:
        self.begin()
        if not self._answered.wait(FIRST_LIST_SECONDS):
            raise self._api.outage("it is slow to answer")
        with self._lock:
            if self._fault:
                raise Unreachable(self._fault)
            return list(self._objects.values())

    def _is_wanted(self) -> bool:
        return time.monotonic() - self._read_at < IDLE_SECONDS

    def _follow(self) -> None:
        while True:
            with self._lock:
                self._watching = self._is_wanted()
                if not self._watching:
                    return
            try:
                self._list_and_watch()
            except Exception as error:
                if not (isinstance(error, Rejected) and error.code == HISTORY_GONE):
                    self._fail(error)
                time.sleep(RETRY_SECONDS)

    def _fail(self, error: Exception) -> None:
        fault = str(error if isinstance(error, Unreachable) else self._api.outage(str(error)))
        if fault != self._fault:
            logger.warning(fault, exc_info=not isinstance(error, Unreachable | Rejected))
        self._fault = fault
        self._answered.set()

    def _list_and_watch(self) -> None:
        objects: dict[str, T] = {}
        for page in self._api.pages(self._path, **self._selectors):
            objects |= {item["metadata"]["uid"]: self._keep(item) for item in page["items"] or ()}
            version = page["metadata"]["resourceVersion"]
        with self._lock:
            self._objects, self._fault = objects, None
        self._answered.set()
        while self._is_wanted():
            for event in self._api.watch(self._path, version, **self._selectors):
                metadata = event["object"]["metadata"]
                version = metadata["resourceVersion"]
                if event["type"] == "BOOKMARK":
                    continue
                kept = self._keep(event["object"])
                with self._lock:
                    if event["type"] == "DELETED":
                        self._objects.pop(metadata["uid"], None)
                    else:
                        self._objects[metadata["uid"]] = kept
                if self.on_change:
                    self.on_change(kept)

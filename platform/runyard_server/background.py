"""Celery's worker and the periodic sweep: on threads of `up`, or as the processes `worker` and `beat`."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from celery.app.trace import setup_worker_optimizations
from celery.concurrency.base import apply_target
from celery.concurrency.thread import TaskPool
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown
from django.db import close_old_connections

from runs.tasks import sweep
from runyard_server.celery import SWEEP_SECONDS, app, redis_client

logger = logging.getLogger(__name__)

WORKER_THREADS = 8
SWEEP_EXPIRY_SECONDS = 30  # judged by the worker's clock, which may differ from the sender's
# A live worker keeps the queue empty, so one this long means that there is none.
MAX_QUEUED_TASKS = 100


class Pulse:
    """A loop's sign of life, for its process's /healthz."""

    SILENCE_SECONDS = 60

    def __init__(self) -> None:
        self.beat()

    def beat(self) -> None:
        self._last = time.monotonic()

    def is_felt(self) -> bool:
        return time.monotonic() - self._last < self.SILENCE_SECONDS


pulse = Pulse()


class MergingPool(TaskPool):
    """Drops a task whose twin still waits for a thread. Otherwise each sweep would lengthen a backlog."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._waiting: set[tuple[str, bytes]] = set()

    def on_apply(
        self,
        target: Any,
        args: Any = None,
        kwargs: Any = None,
        callback: Any = None,
        accept_callback: Any = None,
        **_: Any,
    ) -> Any:
        name, _id, _headers, body, *_encoding = args
        if (name, body) in self._waiting:
            failed_result_runtime = (False, None, 0.0)
            return apply_target(lambda: failed_result_runtime, (), {}, callback, accept_callback)

        def begin(*args: Any, **kwargs: Any) -> Any:
            self._waiting.discard((name, body))
            return target(*args, **kwargs)

        self._waiting.add((name, body))
        return super().on_apply(begin, args, kwargs or {}, callback, accept_callback)


class PatientConsumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """For ever, and every second. Celery's own pauses grow to half a minute."""

        def failed(error: Exception, pause: float) -> None:
            pulse.beat()
            logger.warning("The worker is waiting", exc_info=error)

        return conn.ensure_connection(failed, interval_start=1, interval_step=0, callback=maybe_shutdown)


def new_worker(threads: int) -> Any:
    # The `celery worker` command does these two, and no task runs without them.
    app.finalize()
    setup_worker_optimizations(app)
    return app.WorkController(
        pool_cls=MergingPool,
        consumer_cls=PatientConsumer,
        concurrency=threads,
        without_heartbeat=True,
        without_gossip=True,
        without_mingle=True,
    )


def start_background_work() -> None:
    threading.Thread(target=_work, args=(new_worker(WORKER_THREADS),), name="worker", daemon=True).start()
    threading.Thread(target=repeat, args=(_sweep_here,), name="sweep", daemon=True).start()


def _work(worker: Any) -> None:
    worker.start()
    logger.critical("The worker has ended, so the server ends too")
    os._exit(1)


def repeat(step: Callable[[], None]) -> None:
    while True:
        try:
            step()
        except Exception:
            logger.exception("The sweep failed")
        pulse.beat()
        time.sleep(SWEEP_SECONDS)


def _sweep_here() -> None:
    try:
        sweep()
    finally:
        close_old_connections()


def send_sweep() -> None:
    queue = app.conf.task_default_queue
    if redis_client().llen(queue) < MAX_QUEUED_TASKS:
        app.send_task(sweep.name, expires=SWEEP_EXPIRY_SECONDS, ignore_result=True, retry=False)

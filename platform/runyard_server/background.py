"""Celery's worker and the periodic sweep, on threads of the server's own process."""

import logging
import threading
import time

from celery.app.trace import setup_worker_optimizations
from django.db import close_old_connections

from runs.tasks import sweep
from runyard_server.celery import SWEEP_SECONDS, app

logger = logging.getLogger(__name__)

WORKER_THREADS = 8


def start_background_work() -> None:
    # The `celery worker` command does these two, and no task runs without them.
    app.finalize()
    setup_worker_optimizations(app)
    worker = app.WorkController(
        pool_cls="threads",
        concurrency=WORKER_THREADS,
        without_heartbeat=True,
        without_gossip=True,
        without_mingle=True,
    )
    threading.Thread(target=worker.start, name="worker", daemon=True).start()
    threading.Thread(target=_sweep_forever, name="sweep", daemon=True).start()


def _sweep_forever() -> None:
    while True:
        try:
            close_old_connections()
            sweep()
        except Exception:
            logger.exception("The sweep failed")
        time.sleep(SWEEP_SECONDS)

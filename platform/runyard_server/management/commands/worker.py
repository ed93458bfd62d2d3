import logging
import signal
import time
from typing import Any

from celery.worker import state
from django.core.management import BaseCommand, CommandError, CommandParser

from runyard_server import health, serving
from runyard_server.background import WORKER_THREADS, new_worker, pulse
from runyard_server.database import size_pool

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Do the background work of production: admit, start, watch and end runs."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--concurrency", type=int, default=WORKER_THREADS, metavar="N", help=f"threads ({WORKER_THREADS})"
        )
        serving.add_metrics_options(parser)

    def handle(self, *, concurrency: int, **options: Any) -> None:
        if concurrency < 1:
            raise CommandError("--concurrency must be at least 1.")
        size_pool(concurrency)
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, _stop_after_current_tasks)
        serving.start_metrics(options, serves_requests=False)
        _wait_for_setup()
        worker = new_worker(concurrency)
        worker.timer.call_repeatedly(0.5, pulse.beat)
        logger.info("Working on %s threads", concurrency)
        worker.start()
        serving.leave(0 if state.should_stop is not None else 1)


def _stop_after_current_tasks(*_: Any) -> None:
    # Celery's loop looks for an exit status here.
    state.should_stop = 0  # type: ignore[assignment]


def _wait_for_setup() -> None:
    said = health.OK
    while (found := health.database_state()) != health.OK:
        if state.should_stop is not None:
            serving.leave()
        if found != said:
            logger.warning("Waiting, as the database is %s", said := found)
        pulse.beat()
        time.sleep(1)

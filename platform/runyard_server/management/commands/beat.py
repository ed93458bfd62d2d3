import logging
import signal
from typing import Any

from django.core.management import BaseCommand, CommandParser

from runyard_server import serving
from runyard_server.background import repeat, send_sweep
from runyard_server.celery import SWEEP_SECONDS

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Keep asking production's workers to look for what is due. It has no state, and may be doubled."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        serving.add_metrics_options(parser)

    def handle(self, **options: Any) -> None:
        for ending in (signal.SIGTERM, signal.SIGINT):
            signal.signal(ending, lambda *_: serving.leave())
        serving.start_metrics(options, serves_requests=False)
        logger.info("Sending a sweep every %s s", SWEEP_SECONDS)
        repeat(send_sweep)

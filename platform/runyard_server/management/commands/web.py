import logging
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandParser

from runyard_server import serving
from runyard_server.database import size_pool

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 25  # within the 30 that Kubernetes gives a pod by default


class Command(BaseCommand):
    help = "Serve pages, the API and agents in production. Several may share a port."
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
        parser.add_argument("--port", type=int, default=8000, help="(8000)")
        serving.add_metrics_options(parser)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        size_pool(serving.REQUEST_THREADS)
        # Loaded before it listens: from then on, the kernel gives it a share of the port's connections.
        server = serving.web_server(drain_seconds=DRAIN_SECONDS)
        listener = serving.listen(host, port, shared=True)
        serving.start_metrics(options, serves_requests=True)
        logger.info("Serving %s on %s, port %s", settings.PUBLIC_URL, *listener.getsockname()[:2])
        serving.serve(server, listener)

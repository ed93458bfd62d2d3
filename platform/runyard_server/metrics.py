"""Prometheus metrics, and the private port that serves them. No label holds a name that a tenant chose."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler

import orjson
from celery.signals import task_postrun, task_prerun
from django.db import DatabaseError, connection
from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics, make_wsgi_app
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import ThreadingWSGIServer
from prometheus_client.registry import Collector

from compute.models import QueueEntry, ResourceGroup
from runs.models import Run, State
from runyard_server import access
from runyard_server.health import Answer

logger = logging.getLogger(__name__)

BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)

requests = Counter("runyard_requests", "Requests answered.", ["method", "route", "status"])
request_seconds = Histogram(
    "runyard_request_duration_seconds", "Until the last byte.", ["route", "status"], buckets=BUCKETS
)
tasks = Counter("runyard_tasks", "Background tasks run.", ["task", "outcome"])
task_seconds = Histogram("runyard_task_duration_seconds", "Of background tasks.", ["task"], buckets=BUCKETS)
connections = Gauge("runyard_database_connections_in_use", "Taken from this process's pool.")
_task = threading.local()


def _connections_in_use() -> int:
    pool = getattr(connection, "pool", None)
    if pool is None or pool.closed:
        return 0
    stats = pool.get_stats()
    return int(stats["pool_size"] - stats["pool_available"])


def _count_request(exchange: access.Exchange) -> None:
    requests.labels(exchange.method, exchange.route, exchange.status).inc()
    request_seconds.labels(exchange.route, exchange.status).observe(exchange.seconds)


def _note_task_start(**_: Any) -> None:
    _task.began = time.perf_counter()


def _count_task(task: Any, state: str | None, **_: Any) -> None:
    name = task.name.rpartition(".")[2]
    tasks.labels(name, "succeeded" if state == "SUCCESS" else "failed").inc()
    task_seconds.labels(name).observe(time.perf_counter() - _task.began)


class Installation(Collector):
    """Read from the database at each scrape, so every web process gives the same values."""

    def describe(self) -> Iterable[GaugeMetricFamily]:
        return []  # or registering would query the database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            families = [_runs_by_state(), _queue_lengths(), _overdue()]
        except DatabaseError:
            logger.warning("A scrape lacks the runs", exc_info=True)
            families = []
        finally:
            connection.close()
        yield GaugeMetricFamily("runyard_database_up", "Whether this scrape read it.", int(bool(families)))
        yield from families


def _runs_by_state() -> GaugeMetricFamily:
    family = GaugeMetricFamily("runyard_runs", "Runs in each state.", labels=["state"])
    counts = dict(Run.objects.values_list("state").annotate(Count("pk")))
    for state in State.values:
        family.add_metric([state], counts.get(state, 0))
    return family


def _queue_lengths() -> GaugeMetricFamily:
    family = GaugeMetricFamily("runyard_queue_length", "Runs that wait in each group.", labels=["group"])
    counts = dict(QueueEntry.objects.values_list("group").annotate(Count("pk")))
    for group_id, name in ResourceGroup.objects.real().values_list("pk", "name"):
        family.add_metric([name], counts.get(group_id, 0))
    return family


def _overdue() -> GaugeMetricFamily:
    now = timezone.now()
    # A pass of the scheduler either admits a run or says why it waits.
    never_scheduled = Run.objects.filter(state=State.QUEUED, attempt=0, waiting="")
    earliest = min(
        Run.objects.aggregate(at=Min("due_at"))["at"] or now,
        never_scheduled.aggregate(at=Min("created_at"))["at"] or now,
        now,
    )
    meaning = "How long the most overdue run has waited for a worker."
    return GaugeMetricFamily("runyard_overdue_seconds", meaning, (now - earliest).total_seconds())


class _QuietHandler(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        pass


class _Server(ThreadingWSGIServer):
    def __init__(self, listener: socket.socket) -> None:
        super().__init__(listener.getsockname(), _QuietHandler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.server_name, self.server_port = listener.getsockname()[:2]
        self.setup_environ()

    def handle_error(self, request: Any, client_address: Any) -> None:
        logger.debug("A scrape was cut short", exc_info=True)


def serve_metrics(
    listener: socket.socket, probes: Mapping[str, Callable[[], Answer]], *, of_installation: bool
) -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    connections.set_function(_connections_in_use)
    access.observers.append(_count_request)
    task_prerun.connect(_note_task_start)
    task_postrun.connect(_count_task)
    if of_installation:
        REGISTRY.register(Installation())
    exposition = make_wsgi_app()

    def application(environ: dict[str, Any], start_response: Any) -> Any:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return exposition(environ, start_response)
        status, fields = probes[path]() if path in probes else (404, {"paths": ["/metrics", *probes]})
        start_response(f"{status} {HTTPStatus(status).phrase}", [("Content-Type", "application/json")])
        return [orjson.dumps(fields)]

    server = _Server(listener)
    server.set_app(application)
    threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()

"""An id, a line of the log and a measurement for each request. Routes go by name: paths hold credentials."""

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from http import HTTPMethod
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from runyard_server.logs import current_request

logger = logging.getLogger(__name__)

Application = Callable[[Any, Any, Any], Awaitable[None]]


@dataclass
class Exchange:
    method: str
    route: str
    id: str = field(default_factory=lambda: uuid4().hex)
    status: int = 500
    seconds: float = 0


observers: list[Callable[[Exchange], None]] = []


async def recorded(application: Application, route: str, scope: Any, receive: Any, send: Any) -> None:
    exchange = Exchange(scope["method"] if scope["method"] in HTTPMethod.__members__ else "OTHER", route)
    began = time.perf_counter()

    async def send_with_id(message: Any) -> None:
        if message["type"] == "http.response.start":
            exchange.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", exchange.id.encode())]
        await send(message)

    before = current_request.set(exchange)
    try:
        await application(scope, receive, send_with_id)
    finally:
        exchange.seconds = time.perf_counter() - began
        for observe in observers:
            observe(exchange)
        _log(exchange)
        current_request.reset(before)


def _log(exchange: Exchange) -> None:
    fields = {
        "method": exchange.method,
        "route": exchange.route,
        "status": exchange.status,
        "duration_ms": round(exchange.seconds * 1000, 1),
    }
    routine = exchange.status == 200 and exchange.route in ("healthz", "readyz", "livez")
    level = logging.DEBUG if routine else logging.INFO
    logger.log(level, "%s %s %s in %s ms", *fields.values(), extra={"fields": fields})


class RouteNameMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path.startswith(settings.STATIC_URL):
            _name_route("static")
        return self.get_response(request)

    def process_view(self, request: HttpRequest, *view: Any) -> None:
        assert request.resolver_match
        _name_route(request.resolver_match.view_name)


def _name_route(name: str) -> None:
    if exchange := current_request.get():
        exchange.route = name

"""Probes and agents' batches go to routes of their own, and all else to Django on a pool of threads."""

import os
from typing import Any
from urllib.parse import urlsplit

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http.request import split_domain_port

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "runyard_server.settings")
_wsgi: Any = get_wsgi_application()

# These need Django set up.
from runs.agent_api import ingest  # noqa: E402
from runyard_server.access import recorded  # noqa: E402
from runyard_server.health import PROBES, answer_probe  # noqa: E402
from runyard_server.serving import REQUEST_THREADS  # noqa: E402

# As WSGI, because Django's ASGI handler gathers a whole upload before the view runs, and a whole
# download before it sends one.
_django: Any = WSGIMiddleware(_wsgi, workers=REQUEST_THREADS)


async def application(scope: ingest.Message, receive: ingest.Receive, send: ingest.Send) -> None:
    if scope["type"] != "http":
        await _django(scope, receive, send)
    elif (scope["method"], scope["path"]) == ("POST", ingest.PATH):
        await recorded(ingest.receive_batch, "agent-batches", scope, receive, send)
    elif scope["method"] in ("GET", "HEAD") and scope["path"] in PROBES:
        await recorded(answer_probe, scope["path"].lstrip("/"), scope, receive, send)
    else:
        if _came_through_tls_proxy(scope):
            scope["scheme"] = "https"
        await recorded(_django, "unmatched", scope, receive, send)


def _came_through_tls_proxy(scope: ingest.Message) -> bool:
    """Known from the public address, so that no proxy has to be trusted to say it."""
    public = urlsplit(settings.PUBLIC_URL)
    host, _ = split_domain_port(dict(scope["headers"]).get(b"host", b"").decode("latin-1"))
    return bool(public.scheme == "https" and host.strip("[]") == public.hostname)

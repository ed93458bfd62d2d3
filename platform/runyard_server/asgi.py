"""Agents' batches go to a route of their own, and everything else to Django on a pool of threads."""

import os
from typing import Any

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "runyard_server.settings")

REQUEST_THREADS = 32

# As WSGI, because Django's ASGI handler gathers a whole upload before the view runs, and a whole
# download before it sends one.
_django: Any = WSGIMiddleware(get_wsgi_application(), workers=REQUEST_THREADS)  # type: ignore[arg-type]

from runs.agent_api import ingest  # noqa: E402  (it needs Django set up)


async def application(scope: ingest.Message, receive: ingest.Receive, send: ingest.Send) -> None:
    if scope["type"] == "http" and (scope["method"], scope["path"]) == ("POST", ingest.PATH):
        await ingest.receive_batch(scope, receive, send)
    else:
        await _django(scope, receive, send)

"""The probes. They bypass Django, so they answer to any host name and wait for no request thread."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import orjson
from django.conf import settings
from django.db import connection

from accounts.models import Organization
from runyard_server.celery import redis_client
from runyard_server.database import is_migrated
from storage.stores import file_store

logger = logging.getLogger(__name__)

Answer = tuple[int, dict[str, Any]]
OK, UNAVAILABLE, NOT_MIGRATED, UNUSED = "ok", "unavailable", "not migrated", "unused"

_seen_migrated = False
_under_way: dict[str, asyncio.Future[Answer]] = {}


def database_state() -> str:
    global _seen_migrated
    try:
        _seen_migrated = _seen_migrated or is_migrated()
        if not _seen_migrated:
            return NOT_MIGRATED
        Organization.objects.exists()
    except Exception:
        logger.warning("The database failed its check", exc_info=True)
        return UNAVAILABLE
    finally:
        connection.close()
    return OK


def _state_of(name: str, check: Callable[[], object]) -> str:
    try:
        check()
    except Exception as error:
        logger.warning("%s failed its check: %s", name, error)
        return UNAVAILABLE
    return OK


def healthz() -> Answer:
    """Only the database takes a process out of service: without the others, agents can still report."""
    state = database_state()
    if state == OK:
        return 200, {"ready": True}
    return 503, {"ready": False, "cause": f"The database is {state}."}


def readyz() -> Answer:
    checks = {
        "database": database_state(),
        "redis": _state_of("Redis", lambda: redis_client().ping()) if settings.REDIS_URL else UNUSED,
        "storage": _state_of("Storage", lambda: file_store().check()),
    }
    ready = checks["database"] == OK
    degraded = any(state not in (OK, UNUSED) for state in checks.values())
    return 200 if ready else 503, {"ready": ready, "degraded": degraded, "checks": checks}


def livez() -> Answer:
    return 200, {"alive": True}


PROBES = {"/healthz": healthz, "/readyz": readyz, "/livez": livez}


async def answer_probe(scope: Any, receive: Any, send: Any) -> None:
    path = scope["path"]
    # Anyone may ask, so those who ask together share one check.
    if path not in _under_way or _under_way[path].done():
        _under_way[path] = asyncio.ensure_future(asyncio.to_thread(PROBES[path]))
    status, fields = await asyncio.shield(_under_way[path])
    body = orjson.dumps(fields)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})

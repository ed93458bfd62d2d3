"""The routes of S3 connections and of imports."""

from runs.models.connections import FetchedCode
from runs.s3.connections import set_connection

KEYS = {"access_key": "a", "secret_key": "b"}

ROUTES = {
    "api-connections": {"GET": "viewer"},
    "api-connection": {"PUT": ("member", KEYS), "DELETE": "member"},
    "connections": {"GET": "viewer", "POST": ("member", {"name": "new", **KEYS})},
    "connection-delete": {"POST": "member"},
    "api-run-fetched-code": {"GET": "viewer"},
}


def stage(world, name):
    if name in ROUTES:
        set_connection(world.run.project, "classified", **KEYS, actor=world.fixture("member"))
        FetchedCode.objects.create(run=world.run, files=[{"path": "classified", "size": 1, "etag": ""}])

"""A folder in S3, fetched afresh for each replica: a bucket may change, so no node keeps it."""

from typing import Any

from accounts.errors import Refused
from accounts.models import Project
from accounts.pages.scope import project_url
from compute.backends.volumes import Source, Staged
from compute.models import ResourceGroup
from jobstore.spec import Mount
from jobstore.spec.buckets import s3_address
from jobstore.spec.faults import refusing
from runs.models import RunMount
from runs.s3.connections import connection_problems
from runs.s3.folders import order_for


def find(project: Project, mount: Mount, record: RunMount) -> None:
    with refusing():
        s3_address(mount.s3)
    if problems := list(connection_problems(project, mount.connection or "", "connection")):
        raise Refused(problems)
    record.source_id = project.connections.get(name=mount.connection).pk


def check(project: Project, record: RunMount, group: ResourceGroup) -> None:
    """Only a replica can tell whether it reaches the bucket."""


def source(record: RunMount) -> Source:
    return Staged()


def choices(project: Project) -> list[str]:
    """The server lists no bucket."""
    return []


def url(record: RunMount) -> str | None:
    return project_url("connections", record.run.project)


def order(record: RunMount) -> dict[str, Any]:
    return {"stager": "s3", **order_for(record.path, record.name)}

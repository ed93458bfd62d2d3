"""What datasets and models share as mounts: a sealed tree, staged under its digest."""

import re
from collections.abc import Iterable
from itertools import groupby, islice
from typing import Any

from django.db.models import QuerySet

from accounts.errors import NotFound, Refused
from accounts.models import Project
from accounts.pages.scope import project_url
from compute.backends.volumes import Staged
from compute.caches import cache_of
from compute.models import Cluster, ResourceGroup
from jobstore.spec import Mount, format_bytes
from runs.models import RunMount
from storage.models import Tree
from storage.versions import Numbered, find_among

VERSIONS_OFFERED = 10


def tree_of(record: RunMount) -> Tree:
    if (version := record.dataset_version or record.model_version) is None:
        raise Refused.because(f"The {record.kind} {record.reference} has been deleted since the launch.")
    return version.tree


def version_named(versions: QuerySet[Numbered], project: Project, mount: Mount) -> Numbered:
    try:
        return find_among(versions, mount.kind, project, mount.name)
    except NotFound as missing:
        (problem,), name = missing.problems, mount.name.partition("@")[0]
        # An imported job's names were chosen by its reader, so the command is given whole.
        cure = re.sub(r"(runyard .*)NAME", lambda command: command[1] + name, problem.cure or "")
        raise Refused.because(problem.message, cure=cure) from None


def references(versions: Iterable[tuple[str, int]]) -> list[str]:
    """Each name, which means its latest version, and then its newest few if it has several."""
    found = []
    for name, group in groupby(versions, key=lambda version: version[0]):
        numbered = [f"{name}@{number}" for _, number in islice(group, VERSIONS_OFFERED)]
        found += [name, *numbered] if len(numbered) > 1 else [name]
    return found


def page_of(record: RunMount) -> str:
    return project_url(record.kind, record.run.project, record.name, record.version)


def check(project: Project, record: RunMount, group: ResourceGroup) -> None:
    cache, size = cache_of(group.cluster), tree_of(record).size
    if size > cache.size and (cache.storage_class or group.cluster.kind == Cluster.Kind.LOCAL):
        raise Refused.because(
            f"The {record.kind} {record.reference} is larger than the {format_bytes(cache.size)}B "
            f"that a node of {group.cluster.name} may keep.",
            cure="Ask an instance admin for a larger cache, under Data > Storage.",
        )


def launched(record: RunMount) -> None:
    """A deletion takes the same lock, so it either sees this run or came before it."""
    version = record.dataset_version or record.model_version
    assert version
    if not type(version).objects.select_for_update(no_key=True).filter(pk=version.pk).values("pk"):
        raise Refused.because(f"The {record.kind} {record.reference} has just been deleted.", field="mounts")


def source(record: RunMount) -> Staged:
    return Staged(f"tree-{tree_of(record).digest}")


def order(record: RunMount) -> dict[str, Any]:
    return {"stager": "tree"}

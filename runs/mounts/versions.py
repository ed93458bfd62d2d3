"""What datasets and models share as mounts: a sealed tree, staged under its digest."""

from typing import Any

from accounts.errors import Refused
from accounts.models import Project
from compute.backends.volumes import Staged
from compute.caches import cache_of
from compute.models import Cluster, ResourceGroup
from jobstore.spec import format_bytes
from runs.models import RunMount
from storage.models import Tree


def tree_of(record: RunMount) -> Tree:
    if (version := record.dataset_version or record.model_version) is None:
        raise Refused.because(f"The {record.kind} {record.reference} has been deleted since the launch.")
    return version.tree


def check(project: Project, record: RunMount, group: ResourceGroup) -> None:
    cache, size = cache_of(group.cluster), tree_of(record).size
    if size > cache.size and (cache.storage_class or group.cluster.kind == Cluster.Kind.LOCAL):
        raise Refused.because(
            f"The {record.kind} {record.reference} is larger than the {format_bytes(cache.size)}B "
            f"that a node of {group.cluster.name} may keep.",
            cure="Ask an instance admin for a larger cache, under Data > Storage.",
        )


def source(record: RunMount) -> Staged:
    return Staged(f"tree-{tree_of(record).digest}")


def order(record: RunMount) -> dict[str, Any]:
    return {"stager": "tree"}

"""Registered storage as a volume, and what a cluster's admin must do for it."""

import json
import os
from dataclasses import dataclass
from typing import Any

from django.db.models import Prefetch, QuerySet

from accounts.access import find, require_instance_admin
from accounts.errors import Refused
from accounts.models import Project, User
from compute.backends.base import Handle
from compute.backends.volumes import Claim, HostPath, Nfs, Source
from compute.lookups import all_tenants
from compute.models import Cluster, RegisteredStorage, StorageGrant

Kind = RegisteredStorage.Kind


@dataclass(frozen=True)
class Setup:
    instructions: str
    manifest: str = ""  # for kubectl apply


def all_storage(user: User) -> QuerySet[RegisteredStorage]:
    require_instance_admin(user)
    grants = StorageGrant.objects.select_related("project__organization").order_by("pk")
    return RegisteredStorage.objects.select_related("cluster").prefetch_related(Prefetch("grants", grants))


def find_storage(user: User, name: str) -> RegisteredStorage:
    return find(all_storage(user), "registered storage", name=name)


def all_projects(user: User) -> QuerySet[Project]:
    projects = Project.objects.filter(organization__in=all_tenants(user))
    return projects.select_related("organization").order_by("organization__slug", "slug")


def find_grantee(user: User, path: str) -> Project:
    organization, _, slug = path.partition("/")
    return find(all_projects(user), "project", organization__slug=organization, slug=slug)


def granted_to(project: Project) -> QuerySet[StorageGrant]:
    return project.storage_grants.select_related("storage__cluster").order_by("storage__name")


def source_of(storage: RegisteredStorage) -> Source:
    if storage.kind == Kind.NFS:
        return Nfs(*storage.source.split(":", 1))
    if storage.kind == Kind.CLAIM:
        return Claim(storage.source)
    if storage.cluster.kind == Cluster.Kind.KUBERNETES:
        return Claim(_host_claim(storage))
    # It was kept with its links resolved, so a link there now would lead somewhere that nobody approved.
    if not os.path.isdir(storage.source) or os.path.realpath(storage.source) != storage.source:
        raise Refused.because(
            f"The folder of the storage {storage.name} is no longer on the server's machine."
        )
    return HostPath(storage.source)


def setup_of(storage: RegisteredStorage) -> Setup | None:
    """None where nothing is needed, or until a grant tells in which namespaces."""
    handles = [Handle("", each) for each in sorted({g.project.organization_id for g in storage.grants.all()})]
    if storage.cluster.kind != Cluster.Kind.KUBERNETES or not handles:
        return None
    if storage.kind == Kind.NFS:
        return Setup(f"Each node needs an NFS client, and must be allowed to mount {storage.source}.")
    # Late, so that a server with no cluster never loads the Kubernetes client.
    from compute.backends.kubernetes.manifests import namespace_object, namespace_of

    objects = [namespace_object(handle) for handle in handles]
    if storage.kind == Kind.CLAIM:
        instructions = (
            f"A pod mounts only claims of its own namespace, so {storage.source} must exist in "
            f"{' and in '.join(map(namespace_of, handles))}. The manifest makes any missing namespace."
        )
    else:
        instructions = (
            f"Each node needs the folder {storage.source}. Runyard has no right to open a node's disk, "
            "so an admin of the cluster must apply this manifest with kubectl."
        )
        objects += [each for handle in handles for each in _host_volume(storage, handle)]
    return Setup(instructions, json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=2))


def _host_claim(storage: RegisteredStorage) -> str:
    return f"storage-{storage.pk}"


def _host_volume(storage: RegisteredStorage, handle: Handle) -> list[dict[str, Any]]:
    from compute.backends.kubernetes.manifests import namespace_of

    claim, namespace = _host_claim(storage), namespace_of(handle)
    name = f"runyard-{claim}-{handle.organization_id}"
    volume = {
        "storageClassName": "",
        "accessModes": ["ReadWriteMany"],
        "capacity": {"storage": "1Gi"},  # required, and not enforced
        "persistentVolumeReclaimPolicy": "Retain",
        "claimRef": {"namespace": namespace, "name": claim},
        "hostPath": {"path": storage.source, "type": "Directory"},
    }
    request = {
        "storageClassName": "",
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": "1Gi"}},
        "volumeName": name,
    }
    return [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": volume},
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": claim, "namespace": namespace},
            "spec": request,
        },
    ]

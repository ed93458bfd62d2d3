"""The routes of staging and of registered storage."""

import hashlib

from compute.models import Cluster, RegisteredStorage
from storage.models import Dataset, Tree

SHA256 = hashlib.sha256(b"classified content").hexdigest()
AGENT, INSTANCE_ADMIN = "a live replica", "instance_admin"
STORAGE = {"name": "new", "cluster": "spare", "kind": "nfs", "source": "nas:/a"}

ROUTES = {
    **{name: {"GET": AGENT} for name in ("agent-mounts", "agent-mount-files", "agent-mount-file")},
    "agent-mount-bundle": {"POST": (AGENT, {"hashes": [SHA256]})},
}
STORAGE_ROUTES = {
    "api-volumes": {"GET": "viewer"},
    "api-registered-storage-list": {"GET": INSTANCE_ADMIN, "POST": (INSTANCE_ADMIN, STORAGE)},
    "api-registered-storage": {"GET": INSTANCE_ADMIN, "DELETE": INSTANCE_ADMIN},
    "api-registered-storage-grant": {"PUT": (INSTANCE_ADMIN, {"writable": True}), "DELETE": INSTANCE_ADMIN},
    "api-cluster-cache": {"GET": INSTANCE_ADMIN, "PATCH": (INSTANCE_ADMIN, {"storage_class": "fast"})},
    "volumes": {"GET": "viewer", "POST": (INSTANCE_ADMIN, STORAGE)},
    **{
        f"volume-{verb}": {"POST": (INSTANCE_ADMIN, {"grantee": "acme/vision"})}
        for verb in ("grant", "revoke", "remove")
    },
    "node-cache": {"GET": INSTANCE_ADMIN, "POST": (INSTANCE_ADMIN, {"size": "1"})},
}
ARGUMENTS = {"mount_id": 1, "storage": "classified"}


def stage(world, name):
    project = world.run.project
    if name in ROUTES and name.startswith("agent-"):
        tree = Tree.objects.create(organization=project.organization, digest="d")
        tree.files.create(path="classified", sha256=SHA256, size=len("classified content"))
        version = Dataset.objects.create(project=project, name="classified").versions.create(
            number=1, tree=tree
        )
        mount = world.run.mounts.create(
            path="/data",
            kind="dataset",
            name="classified",
            version=1,
            read_only=True,
            dataset_version=version,
        )
        world.arguments["mount_id"] = mount.pk
    elif name in STORAGE_ROUTES:
        cluster = Cluster.objects.get(name="spare")
        storage = RegisteredStorage.objects.create(
            name="classified", cluster=cluster, kind="host", source="/a"
        )
        storage.grants.create(project=project)
        world.arguments["slug"] = project.slug

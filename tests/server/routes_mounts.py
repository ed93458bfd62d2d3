"""The routes of staging and of registered storage."""

import hashlib

from storage.models import Dataset, Tree

SHA256 = hashlib.sha256(b"classified content").hexdigest()
AGENT = "a live replica"

ROUTES = {
    **{name: {"GET": AGENT} for name in ("agent-mounts", "agent-mount-files", "agent-mount-file")},
    "agent-mount-bundle": {"POST": (AGENT, {"hashes": [SHA256]})},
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

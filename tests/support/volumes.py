"""The test cluster has no provisioner, so claims bind to volumes that a test makes beforehand."""

import json
import uuid

import pytest

LABEL = "runyard.test/class"


class StaticVolumes:
    """Folders under `root`, which both nodes see, as volumes of one storage class of their own."""

    def __init__(self, cluster, root):
        self.cluster, self.root = cluster, root
        self.storage_class = f"test-{uuid.uuid4().hex[:8]}"
        self.folders = {}

    def add(self, count=1, size="1Ti"):
        """Returns their folders. Each serves one claim, once."""
        names = [f"{self.storage_class}-{len(self.folders) + index}" for index in range(count)]
        for name in names:
            folder = self.folders[name] = self.root / name
            folder.mkdir(parents=True)
            folder.chmod(0o777)
            spec = {
                "storageClassName": self.storage_class,
                "capacity": {"storage": size},
                "accessModes": ["ReadWriteOnce", "ReadWriteMany", "ReadOnlyMany"],
                "hostPath": {"path": str(folder), "type": "Directory"},
            }
            metadata = {"name": name, "labels": {LABEL: self.storage_class}}
            self.cluster.create(
                {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
            )
        return [self.folders[name] for name in names]

    def folder_of(self, namespace, claim):
        found = self.cluster.kubectl("get", "pvc", "-n", namespace, claim, "-o", "json")
        return self.folders[json.loads(found)["spec"]["volumeName"]]

    def remove(self):
        for claim in json.loads(self.cluster.kubectl("get", "pvc", "-A", "-o", "json"))["items"]:
            if claim["spec"].get("storageClassName") == self.storage_class:
                name, namespace = claim["metadata"]["name"], claim["metadata"]["namespace"]
                keepers = f"runyard.io/claim={name}"  # they would outlive the server, and hold the claim
                self.cluster.kubectl("delete", "pods", "-n", namespace, "-l", keepers, "--wait=false")
                self.cluster.kubectl(
                    "delete", "pvc", "-n", namespace, name, "--wait=false", "--ignore-not-found"
                )
        self.cluster.kubectl("delete", "pv", "-l", f"{LABEL}={self.storage_class}", "--wait=false")


@pytest.fixture
def static_volumes(cluster, tmp_path):
    volumes = StaticVolumes(cluster, tmp_path / "volumes")
    yield volumes
    volumes.remove()

"""What a workload's replicas mount, in plain values."""

import hashlib
import re
from dataclasses import dataclass

DEFAULT_CACHE_BYTES = 200 * 2**30


@dataclass(frozen=True)
class HostPath:
    """An existing folder of the server's machine. Only the local backend takes one."""

    path: str


@dataclass(frozen=True)
class Claim:
    """A PersistentVolumeClaim that exists in the organization's namespace."""

    name: str
    sub_path: str = ""


@dataclass(frozen=True)
class Nfs:
    """Only Kubernetes takes one."""

    server: str
    path: str


@dataclass(frozen=True)
class Staged:
    """A folder that is filled before the job starts, and apart from it. The job can only read it.

    With a key, the node keeps it for the organization's later runs, so a key must stand for one content.
    It is up to 100 lower-case letters, digits and dashes.
    """

    key: str | None = None


Source = HostPath | Claim | Nfs | Staged


@dataclass(frozen=True)
class Volume:
    path: str
    source: Source
    read_only: bool = True

    @property
    def variable(self) -> str:
        """Tells the job where it is, even where nothing can be mounted."""
        return variable_for(self.path)

    @property
    def is_staged(self) -> bool:
        return isinstance(self.source, Staged)

    @property
    def cache_key(self) -> str | None:
        return self.source.key if isinstance(self.source, Staged) else None

    @property
    def staged_name(self) -> str:
        """Of its folder: among the cache's trees if it has a key, and else among its replica's own."""
        return self.cache_key or hashlib.sha256(self.path.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cache:
    """What each node keeps for one organization. On Kubernetes, nothing without a storage class."""

    size: int = DEFAULT_CACHE_BYTES
    storage_class: str = ""
    # Whatever fills a cache can read and change all of it, so it does not run in an image of a job's choice.
    image: str = ""


def variable_for(path: str) -> str:
    return "RUNYARD_MOUNT" + re.sub(r"[^A-Za-z0-9]", "_", path).upper()

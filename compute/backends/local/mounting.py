"""A workload's volumes as folders of this machine, and the stager that fills some of them."""

from collections.abc import Mapping
from pathlib import Path

from django.conf import settings

from compute.backends.base import StartRefused, Workload
from compute.backends.local.sandbox import Mount
from compute.backends.volumes import HostPath, Volume


def mount_of(volume: Volume, workload: Workload, replica_folder: Path) -> Mount:
    if isinstance(volume.source, HostPath):
        return Mount(Path(volume.source.path), volume.path, writable=not volume.read_only)
    if not volume.is_staged:
        raise StartRefused(f"What it mounts at {volume.path} exists only on Kubernetes.")
    root = _cache_folder(workload) if volume.cache_key else replica_folder / "staged"
    return Mount(root / "trees" / volume.staged_name, volume.path)


def stager_variables(workload: Workload, replica_folder: Path, staging: Mount) -> Mapping[str, str]:
    """It runs outside the sandbox, so its paths are the host's."""
    return {
        "RUNYARD_AGENT_STAGING_DIR": str(staging.host),
        "RUNYARD_AGENT_STAGED_DIR": str(replica_folder / "staged"),
        "RUNYARD_AGENT_CACHE_DIR": str(_cache_folder(workload)),
        "RUNYARD_AGENT_CACHE_BYTES": str(workload.cache.size),
    }


def _cache_folder(workload: Workload) -> Path:
    return Path(settings.CACHE_DIR, "staged", workload.organization_id)

"""What instance admins change: who may use a group, and what local runs see of this machine."""

import os
from pathlib import Path

from accounts.access import require_instance_admin
from accounts.errors import Refused
from accounts.models import Organization, User
from compute.backends.local.sandbox import RESERVED, private_folders
from compute.models import Cluster, HostFolder, ResourceGroup

LOCAL = "local"
LOCAL_WARNING = (
    "Local runs share this machine's network. Members of that organization could reach whatever listens on"
    " it, other runs' ports included, and can read the host folders."
)


def create_local_group(organization: Organization) -> ResourceGroup:
    cluster = Cluster.objects.create(name=LOCAL, kind=Cluster.Kind.LOCAL)
    group = cluster.groups.create(name=LOCAL)
    group.organizations.add(organization)
    return group


def grant_group(group: ResourceGroup, organization: Organization, *, actor: User, accept_risk: bool) -> None:
    require_instance_admin(actor)
    if group.cluster.kind == Cluster.Kind.LOCAL and not accept_risk:
        raise Refused.because(LOCAL_WARNING, field="accept_risk", cure="Confirm this to go on.")
    group.organizations.add(organization)


def revoke_group(group: ResourceGroup, organization: Organization, *, actor: User) -> None:
    """Runs that were launched already go on."""
    require_instance_admin(actor)
    group.organizations.remove(organization)


def add_host_folder(path: str, *, actor: User) -> HostFolder:
    require_instance_admin(actor)
    folder = Path(os.path.normpath(path.replace("//", "/")))
    if fault := _fault_of(folder):
        raise Refused.because(f"{folder} {fault}.", field="path")
    return HostFolder.objects.get_or_create(path=str(folder))[0]


def _fault_of(folder: Path) -> str | None:
    if not folder.is_absolute():
        return "is not an absolute path"
    if not os.path.isdir(folder):
        return "is not a folder on the server's machine"
    real = folder.resolve()
    if any(real.is_relative_to(private) for private in private_folders()):
        return "is the server's own data"
    for path in (folder, real):
        if any(path.is_relative_to(kept) or kept.is_relative_to(path) for kept in RESERVED) or path == Path(
            "/tmp"
        ):
            return "would cover folders that each run has of its own"
    return None


def remove_host_folder(folder: HostFolder, *, actor: User) -> None:
    require_instance_admin(actor)
    folder.delete()

"""A run joins its queue only when its workspaces are on its cluster, so a move holds no GPU."""

from collections.abc import Iterator, Sequence

from django.db import transaction
from django.utils import timezone

from compute.models import Cluster, ResourceGroup
from jobstore.spec import Mount
from jobstore.spec.units import format_bytes, parse_bytes
from runs.models import RunMount, Workspace
from runs.nudges import nudge
from runs.workspaces.creating import new_volume, next_size
from runs.workspaces.use import KIND
from runs.workspaces.volumes import is_local


def is_ready_on(workspace: Workspace, cluster_id: str) -> bool:
    """A claim is ready once it has bound. A folder can be made at any moment."""
    home = workspace.home
    return bool(home and home.cluster_id == cluster_id and (home.is_made or is_local(home)))


def coming_moves(records: Sequence[RunMount], group: ResourceGroup) -> tuple[str, ...]:
    """For a preview: what a launch in this group would take from another cluster."""
    if not (ids := [record.source_id for record in records if record.kind == KIND]):
        return ()
    elsewhere = Workspace.objects.filter(pk__in=ids, home__is_made=True).exclude(
        home__cluster=group.cluster_id
    )
    return tuple(
        f"The workspace {name} first moves from the cluster {origin} to {group.cluster.name}."
        for name, origin in elsewhere.order_by("name").values_list("name", "home__cluster__name")
    )


def coming_workspaces(records: Sequence[RunMount]) -> tuple[str, ...]:
    """For a preview: those that the launch would make."""
    names = dict.fromkeys(record.name for record in records if record.kind == KIND and not record.source_id)
    return tuple(f"The project has no workspace {name} yet, so the launch makes it." for name in names)


def small_workspaces(
    mounts: Sequence[Mount], records: Sequence[RunMount], group: ResourceGroup
) -> Iterator[str]:
    """For a preview: those that exist, and are smaller than the job would have made them."""
    if group.cluster.kind == Cluster.Kind.LOCAL:  # a folder has no size
        return
    for mount, record in zip(mounts, records, strict=True):
        if mount.size and (workspace := Workspace.objects.filter(pk=record.source_id).first()):
            home = workspace.home
            size = home.size if home and is_ready_on(workspace, group.cluster_id) else next_size(workspace)
            if size < parse_bytes(mount.size):
                yield (
                    f"The job asks for {mount.size} at {mount.path}, but the workspace {workspace.name} has "
                    f"{format_bytes(size)} and is never resized. Mount a larger one."
                )


def send_for(workspace_id: str, group: ResourceGroup) -> str:
    """Begins the move, if one is needed. Returns why a run must wait, or nothing once it is there."""
    workspace = Workspace.objects.select_related("home__cluster", "destination").get(pk=workspace_id)
    if not _is_on_course(workspace, group.cluster_id):
        workspace = _redirect(workspace_id, group)
    if workspace.destination is None:
        return ""
    waiting = f"It waits for the workspace {workspace.name} to move to the cluster {group.cluster.name}."
    return f"{waiting} {progress_of(workspace)}".rstrip()


def progress_of(workspace: Workspace) -> str:
    if workspace.delay or not workspace.moved_bytes:
        return workspace.delay
    total = max(workspace.moved_bytes, workspace.used_bytes)
    return f"It has copied {workspace.moved_bytes / 2**20:.0f} of about {total / 2**20:.0f} MiB."


def _is_on_course(workspace: Workspace, cluster_id: str) -> bool:
    if is_ready_on(workspace, cluster_id):
        return workspace.destination is None
    return bool(workspace.destination and workspace.destination.cluster_id == cluster_id)


@transaction.atomic
def _redirect(workspace_id: str, group: ResourceGroup) -> Workspace:
    """A move to elsewhere was for a run that has ended since, and is dropped."""
    workspace: Workspace = Workspace.objects.select_for_update().get(pk=workspace_id)
    if not _is_on_course(workspace, group.cluster_id):
        is_there = is_ready_on(workspace, group.cluster_id)
        workspace.destination = None if is_there else new_volume(workspace, group)
        workspace.moved_bytes, workspace.delay, workspace.fault = 0, "", ""
        workspace.lease, workspace.due_at = None, timezone.now()
        workspace.save(update_fields=["destination", "moved_bytes", "delay", "fault", "lease", "due_at"])
        nudge("tend_workspace", workspace.pk)
    return workspace

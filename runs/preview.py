"""What would happen if a spec were launched. Reasons to refuse are found here, before any write."""

from collections.abc import Iterator
from dataclasses import dataclass

from accounts.access import require_role
from accounts.actions.secrets import reveal_secrets
from accounts.errors import Forbidden, Problem, Refused
from accounts.models import Project, Role, User
from compute.backends import backend_for
from compute.backends.base import Unreachable
from compute.backends.simulated import NOTHING_RUNS
from compute.environments import Environment, find_environment
from compute.membership import nodes_of
from compute.models import Cluster, ResourceGroup
from compute.queue import forecast
from compute.scheduler import Wait, why_never
from jobstore.spec import JobSpec
from runs.frameworks import FRAMEWORKS
from runs.lifecycle.workloads import queued_for


@dataclass(frozen=True)
class Preview:
    spec: JobSpec
    environment: Environment
    group: ResourceGroup
    waiting: str | None  # why it would not start at once
    warnings: tuple[str, ...] = ()


def usable_groups(project: Project) -> list[ResourceGroup]:
    groups = ResourceGroup.objects.real().filter(organizations=project.organization)
    return list(groups.select_related("cluster").order_by("created_at"))


def preview_launch(project: Project, spec: JobSpec, group_name: str | None, *, actor: User) -> Preview:
    """With no group named, takes the first in which the run starts now, or else the first that can run it."""
    require_role(actor, project, Role.MEMBER)
    if problems := [*_unsupported(spec), *_missing_secrets(project, spec)]:
        raise Refused(problems)
    environment = (
        Environment("", None, spec.image) if spec.image else find_environment(spec.environment_name or "")
    )
    previews, refusals = [], []
    for group in _candidates(project, spec, group_name):
        try:
            previews.append(_preview_in(group, spec, environment, actor))
        except Refused as refusal:
            refusals.append(refusal)
    if not previews:
        raise type(refusals[0])(problem for refusal in refusals for problem in refusal.problems)
    return min(previews, key=lambda preview: preview.waiting is not None)


def _unsupported(spec: JobSpec) -> Iterator[Problem]:
    if spec.framework not in FRAMEWORKS:
        yield Problem(f"Runyard cannot start {spec.framework} jobs yet.", "framework", "Remove the key.")
    for key in ("mounts", "ports", "stall_limit"):
        if getattr(spec, key):
            yield Problem(f"Runyard cannot honour {key} yet.", key, "Remove the key.")


def _missing_secrets(project: Project, spec: JobSpec) -> Iterator[Problem]:
    present = reveal_secrets(project, spec.secrets)
    for name in (name for name in spec.secrets if name not in present):
        yield Problem(f"The project has no secret {name}.", "secrets", "Add it under Settings > Secrets.")


def _candidates(project: Project, spec: JobSpec, name: str | None) -> list[ResourceGroup]:
    groups = usable_groups(project)
    named = {role.group or name for role in spec.resolved_roles().values()} | {name}
    named -= {None, ""}
    simulated = project.organization.resource_groups.filter(cluster__kind=Cluster.Kind.SIMULATED)
    if named and named & set(simulated.values_list("name", flat=True)):
        raise Refused.because(NOTHING_RUNS, field="group", cure="Choose another group.")
    if not groups:
        cure = "Ask an instance admin to grant it one."
        raise Refused.because("Your organization has no resource group.", field="group", cure=cure)
    if len(named) > 1:
        raise Refused.because("All roles of a run must be in one resource group.", field="group")
    if chosen := [group for group in groups if not named or group.name in named]:
        return chosen
    raise Refused.because(
        f"Your organization has no resource group {named.pop()!r}.",
        field="group",
        cure=f"Choose one of: {', '.join(group.name for group in groups)}.",
    )


def _preview_in(group: ResourceGroup, spec: JobSpec, environment: Environment, actor: User) -> Preview:
    try:
        backend = backend_for(group.cluster)
        if objection := backend.objection(environment):
            raise Refused([objection])
        nodes = nodes_of(group)
    except Unreachable as outage:
        return Preview(spec, environment, group, str(outage))
    restriction = backend.restriction()
    if restriction and not actor.is_instance_admin:
        message = f"{restriction} Only instance admins may launch in the group {group.name}."
        raise Forbidden.because(message, field="group")
    warnings = (restriction,) if restriction else ()
    queued = queued_for(spec, owner="")
    if never := why_never(queued.requests, nodes):
        message = f"This can never start in the group {group.name}. {never}"
        raise Refused.because(message, field="resources", cure="Ask for less, or choose another group.")
    decision = forecast(group, nodes, queued)
    return Preview(
        spec, environment, group, decision.message if isinstance(decision, Wait) else None, warnings
    )

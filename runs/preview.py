"""What would happen if a spec were launched. Reasons to refuse are found here, before any write."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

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
from jobstore.spec import JobSpec
from runs.frameworks import framework_of
from runs.frameworks.mpi import host_name_warnings
from runs.lifecycle.workloads import OUTPUT_FOLDER
from runs.logs.shipping.destinations import unknown_destinations
from runs.models import RunMount
from runs.mounts.launching import check_mounts, find_mounts, unsandboxed_warnings
from runs.offers import Offer, offer_in
from runs.prerequisites import find_prerequisites, why_waiting
from runs.quotes import JOINING, Quote, Trial, quote
from runs.s3.folders import unknown_connections
from runs.waiting import Waiting
from runs.workspaces.waiting import coming_moves
from storage.quotas import require_room

_SYSTEM_PATH = re.compile(r"/(s?bin|dev|etc|lib(32|64)?|proc|sys|usr|opt/ml|opt/runyard)(/|$)|/(opt|tmp)$")


@dataclass(frozen=True)
class Preview:
    quote: Quote
    environment: Environment
    group: ResourceGroup
    waiting: Waiting | None  # why it would not start at once
    warnings: tuple[str, ...] = ()
    offer: Offer | None = None
    is_held: bool = False  # by its `after`, outside the queue
    mounts: tuple[RunMount, ...] = ()  # unsaved
    moves_data: bool = False  # a workspace would first have to come from another cluster


def usable_groups(project: Project) -> list[ResourceGroup]:
    groups = ResourceGroup.objects.real().filter(organizations=project.organization)
    return list(groups.select_related("cluster").order_by("created_at"))


def preview_launch(
    project: Project,
    spec: JobSpec,
    group_name: str | None,
    *,
    actor: User,
    with_offer: bool = True,
    coming: Collection[str] = (),  # secrets that the launch itself will store
) -> Preview:
    """With no group named, takes one that can run it: reserved if any is, and then where it starts now."""
    require_role(actor, project, Role.MEMBER)
    require_room(project.organization_id)
    unknown = [*unknown_destinations(project, spec.log_destinations), *unknown_connections(project, spec)]
    if problems := [*_unsupported(spec), *_missing_secrets(project, spec, coming), *unknown]:
        raise Refused(problems)
    hold = why_waiting(find_prerequisites(project, spec.after))
    environment = (
        Environment("", None, spec.image)
        if spec.image
        else find_environment(spec.environment_name or "", project)
    )
    mounts = find_mounts(project, spec)
    previews, refusals = [], []
    for group in _candidates(project, spec, group_name):
        try:
            check_mounts(project, spec, mounts, group)
            there = _preview_in(project, group, spec, environment, actor, with_offer=with_offer)
            moves = coming_moves(mounts, group)
            previews.append(replace(there, warnings=there.warnings + moves, moves_data=bool(moves)))
        except Refused as refusal:
            refusals.append(refusal)
    if not previews:
        raise type(refusals[0])(problem for refusal in refusals for problem in refusal.problems)
    chosen = replace(min(previews, key=_preference), mounts=mounts)
    if hold:
        return replace(chosen, waiting=Waiting(hold), offer=None, is_held=True)
    if chosen.waiting and with_offer and (offer := _elsewhere(project, spec, chosen, actor)):
        return replace(chosen, offer=offer)
    return chosen


def _preference(preview: Preview) -> tuple[bool, bool, bool, Decimal]:
    """Nobody is made to pay for being spared a wait."""
    price = preview.quote.price_per_hour or Decimal()
    return preview.group.is_priced, preview.moves_data, preview.waiting is not None, price


def _elsewhere(project: Project, spec: JobSpec, chosen: Preview, actor: User) -> Offer | None:
    """The job as it is, in another group, unless it could stay without paying."""
    if any(role.group for role in spec.roles.values()):
        return None
    starting = []
    for group in (group for group in usable_groups(project) if group != chosen.group):
        with suppress(Refused):
            check_mounts(project, spec, chosen.mounts, group)
            there = _preview_in(project, group, spec, chosen.environment, actor, with_offer=False)
            starting += [] if there.waiting or (chosen.offer and group.is_priced) else [there]
    if best := min(starting, key=_preference, default=None):
        name = best.group.name
        return Offer(f"It would start now in the group {name}.", {}, name, best.quote.price_per_hour)
    return None


def _unsupported(spec: JobSpec) -> Iterator[Problem]:
    for lack in spec.unfinished:
        yield Problem(lack, "unfinished")
    if (path := spec.output_path) and path != OUTPUT_FOLDER and _SYSTEM_PATH.match(path):
        yield Problem(
            f"The output folder cannot be put at {path}.", "output_path", "Choose one such as /results."
        )
    yield from framework_of(spec).problems(spec)


def _missing_secrets(project: Project, spec: JobSpec, coming: Collection[str]) -> Iterator[Problem]:
    present = {*reveal_secrets(project, spec.secrets), *coming}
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


def _preview_in(
    project: Project,
    group: ResourceGroup,
    spec: JobSpec,
    environment: Environment,
    actor: User,
    *,
    with_offer: bool,
) -> Preview:
    try:
        backend = backend_for(group.cluster)
        if objection := backend.objection(environment):
            raise Refused([objection])
        trial = Trial(project, group, nodes_of(group))
    except Unreachable as outage:
        return Preview(quote(spec, group, None), environment, group, Waiting(str(outage)))
    restriction = backend.restriction()
    if restriction and not actor.is_instance_admin:
        message = f"{restriction} Only instance admins may launch in the group {group.name}."
        raise Forbidden.because(message, field="group")
    warnings: tuple[str, ...] = (restriction, *unsandboxed_warnings(spec)) if restriction else ()
    if restriction:
        warnings += host_name_warnings(spec)
    if restriction and spec.output_path:
        warnings += (f"Without the sandbox, what it writes to {spec.output_path} is not kept as its output.",)
    quoted = quote(spec, group, trial.nodes)
    if never := trial.why_never(quoted.spec):
        message = f"This can never start in the group {group.name}. {never}"
        raise Refused.because(message, field="resources", cure="Ask for less, or choose another group.")
    if JOINING not in (waits := trial.waits(quoted.spec)):
        return Preview(quoted, environment, group, None, warnings)
    offer = offer_in(trial, spec, waits) if with_offer else None
    return Preview(quoted, environment, group, Waiting.of(waits[JOINING]), warnings, offer)

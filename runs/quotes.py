"""A job in one group's terms: what its replicas get there, at what price, and whether they would start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from accounts.errors import Problem, Refused
from accounts.models import Project
from compute.models import QueueEntry, ResourceGroup
from compute.prices import FIELD, shape_of, types_for
from compute.queue import queued_from, snapshot_of
from compute.scheduler import Node, Queued, Snapshot, Wait, schedule, why_never
from compute.scheduler.fleet import Fleet
from compute.scheduler.placement import rooms_left
from compute.scheduler.quotas import Accounts
from compute.scheduler.values import WHOLE
from compute.usage import format_money
from jobstore.spec import JobSpec, Resources
from jobstore.spec.multiples import uneven_values
from runs.lifecycle.workloads import request_of, terms_of

JOINING = "joining"


@dataclass(frozen=True)
class Quote:
    spec: JobSpec  # with the resources of its instance types
    price_per_hour: Decimal | None  # None in a reserved group

    @property
    def price_at_limit(self) -> Decimal | None:
        if self.price_per_hour is None or self.spec.time_limit is None:
            return None
        return (self.price_per_hour * self.spec.time_limit / 3600).quantize(Decimal("0.0001"))


def quote(spec: JobSpec, group: ResourceGroup, nodes: Sequence[Node] | None) -> Quote:
    roles = spec.resolved_roles().values()
    if not group.is_priced:
        if any(role.resources.instance_type for role in roles):
            message = f"The group {group.name} is reserved, so it has no instance types."
            raise Refused.because(message, field=FIELD, cure="Ask for GPUs, CPUs and memory instead.")
        return Quote(spec, None)
    given, prices = {}, {}
    for asked in dict.fromkeys(role.resources for role in roles):
        instance = types_for(group, request_of(asked), asked.instance_type, nodes)[0]
        shape = shape_of(instance, request_of(asked))
        prices[asked] = instance.price_per_hour
        given[asked] = Resources.model_construct(
            gpus=shape.milli_gpus / WHOLE,
            gpu_type=shape.gpu_type,
            cpus=shape.milli_cpus / WHOLE,
            memory=shape.memory,
            instance_type=instance.name,
        )
    declared = {
        name: role.model_copy(update={"resources": role.resources and given[role.resources]})
        for name, role in spec.roles.items()
    }
    shaped = spec.model_copy(
        update={"resources": given.get(spec.resources, spec.resources), "roles": declared}
    )
    price = sum((prices[role.resources] * role.replicas for role in roles), Decimal())
    if spec.max_price_per_hour is not None and price > (cap := Decimal(spec.max_price_per_hour)):
        message = (
            f"In {group.name} it costs {format_money(price)} an hour, and its cap is {format_money(cap)}."
        )
        raise Refused.because(message, field="max_price_per_hour", cure="Raise the cap, or ask for less.")
    return Quote(shaped, price)


class Trial:
    """A group as it is now, for trying what would happen if a project's job joined its queue."""

    def __init__(self, project: Project, group: ResourceGroup, nodes: Sequence[Node]) -> None:
        self.project, self.group, self.nodes = project, group, nodes

    @cached_property
    def snapshot(self) -> Snapshot:
        return snapshot_of(self.group, self.nodes)

    @cached_property
    def free(self) -> Fleet:
        return Fleet(rooms_left((node for node in self.nodes if node.available), self.snapshot.placements))

    def entry(self, spec: JobSpec) -> Queued:
        entry = QueueEntry(owner=JOINING, project=self.project, **terms_of(spec))
        return queued_from(entry, entry.replica_requests)

    def why_never(self, spec: JobSpec) -> str | None:
        entry = self.entry(spec)
        return why_never(entry.requests, self.nodes) or Accounts(self.snapshot).why_never(entry)

    def waits(self, spec: JobSpec) -> dict[str, Wait]:
        """By owner. The job itself is JOINING."""
        joined = replace(self.snapshot, queue=(*self.snapshot.queue, self.entry(spec)))
        return {each.owner: each for each in schedule(joined) if isinstance(each, Wait)}


def quote_stages(spec: JobSpec, group: ResourceGroup, trial: Trial | None) -> dict[str, Quote]:
    """By name, as `resolved_stages`. Refuses if one can never start, which takes a trial to tell."""
    quotes = {}
    for name, stage in spec.resolved_stages().items():
        try:
            quotes[name] = quote(stage, group, trial.nodes if trial else None)
            if trial and (never := trial.why_never(quotes[name].spec)):
                message = f"This can never start in the group {group.name}. {never}"
                raise Refused.because(
                    message, field="resources", cure="Ask for less, or choose another group."
                )
        except Refused as refusal:
            raise type(refusal)(of_stage(name, problem) for problem in refusal.problems) from None
    return quotes


def uneven_parameters(quoted: Quote) -> list[Problem]:
    """It takes a quote, since an instance type may have more GPUs than were asked for."""
    faults = uneven_values(quoted.spec.parameters, quoted.spec.resolved_roles().values())
    return [fault.problem() for fault in faults]


def of_stage(name: str, problem: Problem) -> Problem:
    return replace(problem, message=f"Stage {name}: {problem.message}") if name else problem

"""What a group promises and its nodes cannot keep. These only warn, since nodes come and go.

They ask the cluster, and say nothing while it cannot be reached.
"""

from collections.abc import Iterable

from django.db.models import Sum

from compute.actions.amounts import as_typed
from compute.backends.base import Unreachable
from compute.membership import nodes_of
from compute.models import InstanceType, ResourceGroup
from compute.scheduler import why_never
from compute.scheduler.values import WHOLE


def instance_type_warnings(group: ResourceGroup, instance_types: Iterable[InstanceType]) -> list[str]:
    try:
        nodes = nodes_of(group)
    except Unreachable:
        return []
    return [
        f"No node of {group.name} could hold {each.name}. {reason}"
        for each in instance_types
        if (reason := why_never([each.request], nodes))
    ]


def quota_warnings(group: ResourceGroup) -> list[str]:
    try:
        nodes = nodes_of(group)
    except Unreachable:
        return []
    promised = group.quotas.aggregate(GPUs=Sum("milli_gpus", default=0), CPUs=Sum("milli_cpus", default=0))
    totals = {
        "GPUs": WHOLE * sum(card.usable for node in nodes for card in node.cards),
        "CPUs": sum(node.milli_cpus for node in nodes),
    }
    return [
        f"The quotas of {name} add up to {as_typed(promised[name])}, and {group.name} has {as_typed(total)}."
        for name, total in totals.items()
        if promised[name] > total
    ]

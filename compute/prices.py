"""Which instance type a replica gets in a pay-as-you-go group."""

from collections.abc import Sequence
from dataclasses import replace

from accounts.errors import Refused
from compute.models import InstanceType, ResourceGroup
from compute.scheduler import Card, Node, Request, why_never
from compute.scheduler.placement import is_model

FIELD = "resources.instance_type"


def types_for(
    group: ResourceGroup, request: Request, name: str | None, nodes: Sequence[Node] | None
) -> list[InstanceType]:
    """Those that have all that is asked, the cheapest first. `nodes` is None while they cannot be seen."""
    offered = list(group.instance_types.order_by("price_per_hour", "name"))
    if not offered:
        raise Refused.because(
            f"The group {group.name} has no instance types yet.", field="group", cure="Ask an instance admin."
        )
    choices = f"It has {', '.join(each.name for each in offered)}."
    named = [each for each in offered if name is None or each.name.casefold() == name.casefold()]
    if not named:
        raise Refused.because(
            f"The group {group.name} has no instance type {name!r}.", field=FIELD, cure=choices
        )
    if enough := [each for each in named if _covers(each, request, nodes)]:
        # One that no node could hold is the last resort, so that its refusal says why.
        return sorted(enough, key=lambda each: bool(nodes and why_never([shape_of(each, request)], nodes)))
    if name:
        cure = "Choose a larger one, or ask for less."
        raise Refused.because(
            f"The instance type {name} lacks what the job asks for.", field=FIELD, cure=cure
        )
    message = f"No instance type of the group {group.name} has what the job asks for."
    raise Refused.because(message, field="resources", cure=choices)


def shape_of(instance: InstanceType, request: Request) -> Request:
    """A type that names no model leaves the job its own choice."""
    return replace(instance.request, gpu_type=instance.gpu_type or request.gpu_type)


def _covers(instance: InstanceType, request: Request, nodes: Sequence[Node] | None) -> bool:
    if any(has < asked for has, asked in zip(instance.request.size, request.size, strict=True)):
        return False
    if not (request.gpu_type and instance.gpu_type):
        return True
    # "A100" may stand for 80 GB cards alone, which only the nodes can tell.
    models = {card.model for node in nodes or () for card in node.cards if is_model(card, instance.gpu_type)}
    return all(is_model(Card(0, model), request.gpu_type) for model in models or {instance.gpu_type})

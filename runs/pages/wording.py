"""Prices, instance types and blockers, as the pages put them."""

from dataclasses import dataclass
from decimal import Decimal

from accounts.models import User
from accounts.templatetags.runyard import gibibytes
from compute.lookups import instance_types_of
from compute.models import InstanceType, ResourceGroup
from compute.scheduler.reasons import counted
from compute.scheduler.values import WHOLE
from compute.usage import format_money
from runs.holders import Owner, blockers_of
from runs.waiting import Waiting


@dataclass(frozen=True)
class Blockers:
    named: list[Owner]
    anonymous: int


@dataclass(frozen=True)
class TypeRow:
    name: str
    shape: str
    price: str


def blockers_for(waiting: Waiting | None, user: User) -> Blockers | None:
    if not (waiting and waiting.blockers):
        return None
    named = [owner for owner in blockers_of(waiting, user) if owner.run]
    return Blockers(named, len(waiting.blockers) - len(named))


def hourly(price: Decimal | None) -> str:
    return "" if price is None else f"{format_money(price)} an hour"


def type_rows(group: ResourceGroup | None) -> list[TypeRow]:
    types = instance_types_of(group) if group and group.is_priced else ()
    return [TypeRow(each.name, _shape(each), hourly(each.price_per_hour)) for each in types]


def _shape(instance: InstanceType) -> str:
    gpus = counted(instance.milli_gpus / WHOLE, f"{instance.gpu_type} GPU".lstrip())
    parts = [gpus if instance.milli_gpus else "no GPU"]
    parts += [counted(instance.milli_cpus / WHOLE, "CPU")] if instance.milli_cpus else []
    parts += [gibibytes(instance.memory)] if instance.memory else []
    return ", ".join(parts)

"""Nodes that keep failing runs. They are flagged for admins, and get no new run for a while."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from compute.models import Cluster, NodeSetting

FAILURES_TO_FLAG = 3
AVOIDED_FOR = timedelta(hours=1)


@dataclass(frozen=True)
class Flag:
    failures: int  # in a row
    last_failure: str
    failed_at: datetime


def note_failure(cluster: Cluster, node: str, message: str) -> None:
    setting, _ = cluster.node_settings.get_or_create(name=node)
    row = NodeSetting.objects.filter(pk=setting.pk)
    row.update(failures=F("failures") + 1, last_failure=message, failed_at=timezone.now())


def forget_failures(cluster: Cluster, nodes: Collection[str]) -> None:
    cluster.node_settings.filter(name__in=nodes, failures__gt=0).update(failures=0)


def flags_in(cluster: Cluster) -> dict[str, Flag]:
    rows = cluster.node_settings.filter(failures__gte=FAILURES_TO_FLAG)
    return {row.name: Flag(row.failures, row.last_failure, row.failed_at) for row in rows if row.failed_at}


def avoided_among(nodes: Collection[str], flags: dict[str, Flag]) -> frozenset[str]:
    """Of a group's usable nodes: a quarter at most, and never the last, since a job can fake an error."""
    since = timezone.now() - AVOIDED_FOR
    recent = [name for name, flag in flags.items() if flag.failed_at > since and name in nodes]
    most = min(len(nodes) - 1, max(1, len(nodes) // 4))
    return frozenset(sorted(recent, key=lambda name: (-flags[name].failures, name))[:most])

"""A cluster's nodes as its admin sees them: which group has each, why, and how far its drain has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from django.db.models import Count

from compute.lookups import ClusterUnreachable, status_of_cluster
from compute.membership import Because, Labels, Rules
from compute.models import Allocation, Cluster, ResourceGroup
from compute.node_health import Flag, flags_in


@dataclass(frozen=True)
class NodeEntry:
    name: str
    present: bool  # a node that has left the cluster keeps its settings, for when it returns
    labels: Labels = field(default_factory=dict)
    group: ResourceGroup | None = None
    because: Because | None = None
    assigned_to: ResourceGroup | None = None
    drained: bool = False
    runs: int = 0
    flag: Flag | None = None

    @property
    def sorted_labels(self) -> list[tuple[str, str]]:
        return sorted(self.labels.items())

    @property
    def state(self) -> str:
        if not self.drained or self.because == Because.AUTOSCALED:
            return "open"
        return "draining" if self.runs else "drained"


def labels_of(cluster: Cluster) -> Mapping[str, Labels]:
    """By node. Raises ClusterUnreachable."""
    status = status_of_cluster(cluster)
    if status.outage:
        raise ClusterUnreachable.because(status.outage)
    return status.labels


def roster_of(cluster: Cluster, labels: Mapping[str, Labels]) -> list[NodeEntry]:
    rules, flags = Rules.of(cluster), flags_in(cluster)
    by_node = Allocation.objects.filter(group__cluster=cluster).values_list("node")
    runs = dict(by_node.annotate(runs=Count("owner", distinct=True)))

    def entry(name: str) -> NodeEntry:
        group, because = rules.group_of(name, labels[name]) if name in labels else (None, None)
        return NodeEntry(
            name,
            present=name in labels,
            labels=labels.get(name, {}),
            group=group,
            because=because,
            assigned_to=rules.assigned_to(name),
            drained=name in rules.drained,
            runs=runs.get(name, 0),
            flag=flags.get(name),
        )

    names = {*labels, *rules.assigned, *rules.drained}
    return [entry(name) for name in sorted(names, key=lambda name: (name not in flags, name))]

from dataclasses import asdict

from django.utils import timezone

from compute.models import Allocation, Cluster, QueueEntry, ResourceGroup
from compute.queue import snapshot_of
from compute.scheduler import Node, Queued, Request


def test_demand_is_what_runs_on_the_groups_nodes_or_waits_for_them(organization, django_assert_num_queries):
    cluster = Cluster.objects.create(name="lab", kind=Cluster.Kind.KUBERNETES)
    ours, theirs = (ResourceGroup.objects.create(name=name, cluster=cluster) for name in ("ours", "theirs"))
    running, waiting, joining, elsewhere = (Request(milli_gpus=1000 * count) for count in (1, 2, 3, 4))
    for group, held, queued in ((ours, running, waiting), (theirs, elsewhere, elsewhere)):
        claim = {"group": group, "organization": organization, "owner": group.name}
        Allocation.objects.create(**claim, request=asdict(held), node=group.name, cards=[])
        QueueEntry.objects.create(**claim, requests=[asdict(queued)] * 2, priority=0, since=timezone.now())

    with django_assert_num_queries(2):
        snapshot = snapshot_of(ours, [Node("ours", 1000, 1000)], Queued("new", (joining,)))

    assert snapshot.demand == (running, waiting, waiting, joining)

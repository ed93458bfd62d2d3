"""Small builders for the scheduler's snapshots. Times are in hours, and it is hour 0."""

from math import inf

from compute.scheduler import (
    Admit,
    Card,
    Evict,
    Node,
    Placement,
    Queued,
    Request,
    Running,
    Snapshot,
    schedule,
)

GIB, HOUR = 2**30, 3600


def node(name="a", *, gpus=0, cpus=64, memory=512, model="NVIDIA A100-SXM4-80GB", shares=False):
    return Node(name, cpus * 1000, memory * GIB, tuple(Card(index, model) for index in range(gpus)), shares)


def request(gpus=0, cpus=0, memory=0, gpu_type=None):
    return Request(round(gpus * 1000), gpu_type, round(cpus * 1000), memory * GIB)


def queued(owner, replicas=1, priority=0, project="", limit=inf, preemptible=False, **resources):
    return Queued(owner, (request(**resources),) * replicas, priority, project, limit * HOUR, preemptible)


def running(
    owner, cards, on="a", *, priority=0, project="", since=-1, ends=inf, evictable=inf, cpus=0, **more
):
    placements = tuple(Placement(request(len(cards), cpus), name, tuple(cards)) for name in on)
    return Running(owner, placements, priority, project, since * HOUR, ends * HOUR, evictable * HOUR, **more)


def decide(nodes, *queue, **rest):
    return {each.owner: each for each in schedule(Snapshot(tuple(nodes), queue=queue, **rest))}


def admitted(decisions):
    return [owner for owner, decision in decisions.items() if isinstance(decision, Admit)]


def evicted(decisions):
    return sorted(owner for owner, decision in decisions.items() if isinstance(decision, Evict))

"""The simulated fleet, which shows the Compute page to people who have no GPUs."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from accounts.errors import Conflict
from accounts.ids import new_id
from accounts.models import BUILTIN_ORGANIZATION_ID, Organization
from compute.actions.names import claiming
from compute.models import Allocation, Cluster, QueueEntry, ResourceGroup, SimulatedNode
from compute.scheduler import Request
from compute.scheduler.values import WHOLE

GIB = 2**30


@dataclass(frozen=True)
class Machine:
    prefix: str
    pool: str
    gpu_model: str
    cards: int
    cpus: int
    gibibytes: int
    shares_cards: bool = False

    def request(self, amount: float) -> Request:
        """For so many GPUs, or CPUs where it has none, with the rest in proportion."""
        if not self.cards:
            return Request(milli_cpus=int(amount * WHOLE), memory=int(amount * 3 * GIB))
        part = 0.75 * amount / self.cards
        milli_cpus, memory = int(part * self.cpus * WHOLE), int(part * self.gibibytes * GIB)
        return Request(int(amount * WHOLE), self.prefix.upper(), milli_cpus, memory)


@dataclass(frozen=True)
class Load:
    work: dict[str, float]  # a label on several nodes is one job
    foreign_cards: int = 0
    broken_cards: int = 0
    available: bool = True


H100 = Machine("h100", "training", "NVIDIA-H100-80GB-HBM3", 8, 192, 2048)
A100 = Machine("a100", "training", "NVIDIA-A100-SXM4-80GB", 8, 128, 1024)
L40S = Machine("l40s", "research", "NVIDIA-L40S", 4, 64, 512, shares_cards=True)
A10 = Machine("a10", "research", "NVIDIA-A10", 2, 32, 256, shares_cards=True)
CPU = Machine("cpu", "cpu", "", 0, 96, 384)

FLEET = {
    H100: [
        *[Load({"llm-pretrain": 8})] * 3,
        Load({"reward-model": 4, "long-context-eval": 1}),
        Load({"distill-small": 2}),
        *[Load({})] * 2,
        Load({}, available=False),
    ],
    A100: [
        Load({"diffusion-finetune": 8}),
        Load({"speech-encoder": 4, "lr-sweep-a": 1, "lr-sweep-b": 1}),
        Load({"segmentation": 2}, foreign_cards=3),
        Load({"protein-folding": 4}, broken_cards=1),
        Load({"lr-sweep-c": 1, "lr-sweep-d": 1}),
    ],
    L40S: [
        Load({"lora-tune": 2, "notebook-a": 0.5, "notebook-b": 0.25, "embeddings": 0.5}),
        Load({"detector": 1, "notebook-c": 0.25, "ablation": 0.5}),
        Load({"captioning": 2}, foreign_cards=1),
        Load({}),
    ],
    A10: [Load({"ranker": 1, "notebook-d": 0.25}), Load({"forecast": 0.5}, broken_cards=1)],
    CPU: [Load({"tokenize": 64, "deduplicate": 24}), Load({"boosted-trees": 32}), Load({})],
}
# Each asks for more than is free: a label, a machine, replicas, the amount for each, and minutes waited.
QUEUE = [
    ("moe-pretrain", H100, 4, 8, 47),
    ("video-model", A100, 2, 8, 21),
    ("full-finetune", A100, 1, 8, 6),
    ("depth-estimator", L40S, 2, 4, 12),
]
PRICED_POOL = "research"
# A machine, the amount of it, and the price of an hour.
PRICES = [(A10, 0.25, "0.20"), (A10, 1, "0.75"), (L40S, 0.5, "0.90"), (L40S, 1, "1.70"), (L40S, 4, "6.40")]


def add_fleet(organization: Organization, *, copies: int = 1) -> list[ResourceGroup]:
    """Replaces the one that is there. The organization may look at it."""
    with transaction.atomic():
        remove_fleet()
        with claiming("simulated", Cluster):
            cluster = Cluster.objects.create(name="simulated", kind=Cluster.Kind.SIMULATED)
        groups = {}
        for pool in dict.fromkeys(machine.pool for machine in FLEET):
            with claiming(name := f"simulated-{pool}", ResourceGroup):
                groups[pool] = cluster.groups.create(name=name, node_selector={"pool": pool})
            groups[pool].organizations.add(organization)
        _add_prices(groups[PRICED_POOL])
        for machine in FLEET:
            _add_nodes(groups[machine.pool], machine, copies)
        QueueEntry.objects.bulk_create(
            QueueEntry(
                **_claim(groups[machine.pool], new_id(), label),
                requests=[asdict(machine.request(amount))] * replicas,
                priority=0,
                since=timezone.now() - timedelta(minutes=minutes),
            )
            for label, machine, replicas, amount, minutes in QUEUE * copies
        )
    return list(groups.values())


@transaction.atomic
def remove_fleet() -> bool:
    """Whether there was one."""
    clusters = Cluster.objects.filter(kind=Cluster.Kind.SIMULATED)
    for claims in (Allocation, QueueEntry):
        claims.objects.filter(group__cluster__in=clusters).delete()
    ResourceGroup.objects.filter(cluster__in=clusters).delete()
    return clusters.delete()[0] > 0


def refuse_if_simulated(cluster: Cluster) -> None:
    if cluster.is_simulated:
        cure = "To take it away, run: runyard-server demo --remove"
        raise Conflict.because("The simulated fleet cannot be changed.", cure=cure)


def _add_prices(group: ResourceGroup) -> None:
    group.kind = ResourceGroup.Kind.PAY_AS_YOU_GO
    group.save(update_fields=["kind"])
    for machine, amount, price in PRICES:
        request = machine.request(amount)
        group.instance_types.create(
            name=f"{machine.prefix}-{amount}x",
            milli_gpus=request.milli_gpus,
            gpu_type=request.gpu_type or "",
            milli_cpus=request.milli_cpus,
            memory=request.memory,
            price_per_hour=Decimal(price),
        )


def _add_nodes(group: ResourceGroup, machine: Machine, copies: int) -> None:
    nodes: list[SimulatedNode] = []
    allocations = []
    digits = max(2, len(str(copies * len(FLEET[machine]))))
    for _ in range(copies):
        owners = {label: new_id() for load in FLEET[machine] for label in load.work}
        for load in FLEET[machine]:
            name = f"sim-{machine.prefix}-{len(nodes) + 1:0{digits}}"
            nodes.append(_node(group.cluster, name, machine, load))
            allocations += [
                Allocation(
                    **_claim(group, owners[label], label), request=asdict(request), node=name, cards=cards
                )
                for label, request, cards in _dealt(machine, load)
            ]
    SimulatedNode.objects.bulk_create(nodes)
    Allocation.objects.bulk_create(allocations)


def _node(cluster: Cluster, name: str, machine: Machine, load: Load) -> SimulatedNode:
    return SimulatedNode(
        cluster=cluster,
        name=name,
        pool=machine.pool,
        cpus=machine.cpus,
        memory=machine.gibibytes * GIB,
        gpu_model=machine.gpu_model,
        cards=machine.cards,
        shares_cards=machine.shares_cards,
        broken_cards=load.broken_cards,
        foreign_cards=load.foreign_cards,
        available=load.available,
    )


def _dealt(machine: Machine, load: Load) -> Iterator[tuple[str, Request, list[int]]]:
    free = [WHOLE] * machine.cards
    for label, amount in load.work.items():
        request = machine.request(amount)
        cards = [index for index, share in enumerate(free) if share >= request.card_share]
        for index in (cards := cards[: request.card_count]):
            free[index] -= request.card_share
        yield label, request, cards


def _claim(group: ResourceGroup, owner: str, label: str) -> dict[str, object]:
    """It is no tenant's, so that it counts towards nobody's usage."""
    owner = f"simulated-{owner}"
    return {"group": group, "organization_id": BUILTIN_ORGANIZATION_ID, "owner": owner, "label": label}

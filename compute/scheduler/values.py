"""What the scheduler takes and gives. CPUs and GPUs are counted in thousandths, so sums are exact."""

from dataclasses import dataclass

WHOLE = 1000


@dataclass(frozen=True)
class Request:
    """What one replica reserves."""

    milli_gpus: int = 0  # whole cards, or a share of one
    gpu_type: str | None = None
    milli_cpus: int = 0
    memory: int = 0

    @property
    def card_count(self) -> int:
        return -(-self.milli_gpus // WHOLE)

    @property
    def card_share(self) -> int:
        return min(self.milli_gpus, WHOLE)

    @property
    def threads(self) -> int:
        """For numerical libraries, which would take one for every core of the node. 0 if no CPU is named."""
        return self.milli_cpus and max(1, self.milli_cpus // WHOLE)


@dataclass(frozen=True)
class Card:
    index: int
    model: str
    usable: bool = True


@dataclass(frozen=True)
class Taken:
    """What work that we did not start holds of a node, for now."""

    cards: int = 0
    milli_cpus: int = 0
    memory: int = 0
    slots: int = 0


@dataclass(frozen=True)
class Node:
    name: str
    milli_cpus: int
    memory: int
    cards: tuple[Card, ...] = ()
    shares_cards: bool = False
    slots: int = 110  # replicas at once, however little they ask for
    taken: Taken = Taken()
    available: bool = True  # ready, and open to us


@dataclass(frozen=True)
class Placement:
    request: Request
    node: str
    cards: tuple[int, ...] = ()


@dataclass(frozen=True)
class Queued:
    owner: str
    requests: tuple[Request, ...]  # admitted together or not at all
    priority: int = 0


@dataclass(frozen=True)
class Snapshot:
    nodes: tuple[Node, ...]
    held: tuple[Placement, ...] = ()
    queue: tuple[Queued, ...] = ()  # oldest first
    demand: tuple[Request, ...] = ()  # recent requests, one for each replica: room is kept for more like them


@dataclass(frozen=True)
class Admit:
    owner: str
    placements: tuple[Placement, ...]  # in the order of the requests


@dataclass(frozen=True)
class Wait:
    owner: str
    message: str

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


@dataclass(frozen=True)
class Card:
    index: int
    model: str


@dataclass(frozen=True)
class Node:
    name: str
    milli_cpus: int
    memory: int
    cards: tuple[Card, ...] = ()
    shares_cards: bool = False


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


@dataclass(frozen=True)
class Admit:
    owner: str
    placements: tuple[Placement, ...]  # in the order of the requests


@dataclass(frozen=True)
class Wait:
    owner: str
    message: str

"""What the readers share. They raise for no label or annotation: what is not understood is not usable."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from compute.backends.kubernetes.foreign import ForeignPod
from compute.scheduler.values import WHOLE, Node, Placement

UNKNOWN_MODEL = "unknown"
MAX_CARDS = 1024  # on one node


@dataclass(frozen=True)
class Advertised:
    """What a node says of itself. Resources are in whole units, and an unhealthy one is not allocatable."""

    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    capacity: Counter[str]
    allocatable: Counter[str]

    def card_count(self, resource: str) -> int:
        """By GPU feature discovery's label. 0 if it tells nothing."""
        count = whole_number(self.labels.get(f"{resource}.count", "")) or 0
        return count if count <= MAX_CARDS else 0


@dataclass(frozen=True)
class Ask:
    """How a pod asks for its cards."""

    limits: Mapping[str, int] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)


class Gpus(Protocol):
    def added_to(self, node: Node, others: Sequence[ForeignPod], ours: Counter[int]) -> Node:
        """The node with its cards, and what others hold of them. `ours` counts our pods on each card."""

    def ask(self, placement: Placement) -> Ask | None:
        """None if the node can no longer deliver it."""


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None


def share_for_tasks(tasks: int) -> int:
    """An equal share of a card, raised where rounding would let more than so many tasks in."""
    return max(WHOLE // tasks, WHOLE // (tasks + 1) + 1)


def instance_model(product: str, profile: str, kind: str = "MIG") -> str:
    """The scheduler gives a card that is named so only to a run that asks for such a part."""
    return f"{product}-{kind}-{profile}"

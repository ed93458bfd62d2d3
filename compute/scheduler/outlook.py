"""What a node's free GPUs are worth to the requests that are likely to come."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from compute.scheduler.card_worth import Floats
from compute.scheduler.values import WHOLE, Node, Request

# The columns of a node's state. GPUS is the worth of its cards, and EMPTY counts those wholly free.
CPUS, MEMORY, GPUS, EMPTY = range(4)

MOST_SHAPES = 256
PRIOR_TIMES = 1.0  # with less, the first few requests talk a small group into breaking up its whole nodes
REGARDLESS = 0.5  # the part of a GPU's worth that it keeps when no known shape can use it
FOR_ONE = 0.6  # the part of a node's worth to a shape that comes from having room for just one
NEXT_TO_NOTHING = 1e-9  # stands for CPUs or memory that a shape does not ask for


def prior(nodes: Iterable[Node]) -> dict[Request, float]:
    """Before anything is known: someone will want a whole node, and someone one card with its part of one."""
    kinds = {(sum(card.usable for card in node.cards), node.milli_cpus, node.memory) for node in nodes}
    shapes = {}
    for cards, cpus, memory in kinds:
        for count in (1, cards) if cards else ():
            part = 0.9 * count / cards
            shapes[Request(count * WHOLE, None, int(part * cpus), int(part * memory))] = PRIOR_TIMES
    return shapes


class Outlook:
    """Weighs each shape of request by how often it came and by how little room is left for it."""

    def __init__(
        self, demand: Mapping[Request, float], states: Floats, suits: Callable[[Request], NDArray[np.bool_]]
    ) -> None:
        def rank(shape: Request) -> tuple[object, ...]:
            """Leaves no ties, so that the order in which requests were seen makes no difference."""
            return (
                -demand[shape] * shape.card_count,
                shape.milli_gpus,
                shape.milli_cpus,
                shape.memory,
                repr(shape),
            )

        shapes = sorted((shape for shape in demand if shape.milli_gpus), key=rank)[:MOST_SHAPES]
        shapes.sort(key=lambda shape: shape.card_count == 1)
        self._several = slice(sum(shape.card_count > 1 for shape in shapes))
        self._cards = np.array([shape.card_count for shape in shapes[self._several]], np.float64)
        self._gpus = np.array([shape.milli_gpus for shape in shapes], np.float64)
        self._per_cpu = 1 / np.array([shape.milli_cpus or NEXT_TO_NOTHING for shape in shapes])
        self._per_byte = 1 / np.array([shape.memory or NEXT_TO_NOTHING for shape in shapes])
        by_shape = np.array([suits(shape) for shape in shapes], bool).reshape(len(shapes), len(states))
        self._suits = by_shape.T.copy()

        room = np.minimum(states[:, GPUS, None].clip(0), np.floor(self._copies(states)) * self._gpus)
        weights = np.array([demand[shape] for shape in shapes]) / ((room * self._suits).sum(0) + 8 * WHOLE)
        self._weights = (1 - REGARDLESS) * weights / weights.sum()

    def worth(self, states: Floats, rows: NDArray[np.intp]) -> Floats:
        """In thousandths of a GPU, of the nodes in these rows if they were in these states."""
        copies, gpus = self._copies(states), states[:, GPUS]
        fitting = (copies >= 1) & self._suits.take(rows, 0)
        copies *= self._gpus
        usable = np.minimum(copies, gpus[:, None], out=copies)
        usable += FOR_ONE / (1 - FOR_ONE) * gpus[:, None]
        usable *= fitting
        worth: Floats = REGARDLESS * gpus + (1 - FOR_ONE) * usable.dot(self._weights)
        return worth

    def _copies(self, states: Floats) -> Floats:
        """How many of each shape the CPUs and memory of each node allow. The halves absorb rounding."""
        copies: Floats = (states[:, CPUS, None] + 0.5) * self._per_cpu
        np.minimum(copies, (states[:, MEMORY, None] + 0.5) * self._per_byte, out=copies)
        several = copies[:, self._several]
        np.floor(np.minimum(several, states[:, EMPTY, None] / self._cards), out=several)
        return copies

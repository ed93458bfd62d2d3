"""What a run could have if nothing else ran. A long queue has few shapes, so each is worked out once."""

from collections.abc import Sequence
from functools import cache, cached_property

from compute.scheduler.fleet import Fleet
from compute.scheduler.placement import empty_rooms, is_model
from compute.scheduler.reasons import AWAY, impossibility
from compute.scheduler.values import Card, Node, Request

Pool = frozenset[str]  # the GPU models that a run could use


def why_never(requests: Sequence[Request], nodes: Sequence[Node]) -> str | None:
    """Why these would not fit even if nothing else ran and every node were available."""
    empty = Fleet(empty_rooms(nodes))
    return None if empty.fits(requests) else impossibility(requests, empty)


class Reach:
    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self.available = [node for node in nodes if node.available]
        self.why_stranded, self.pool_of = cache(self._why_stranded), cache(self._pool_of)

    def _why_stranded(self, requests: tuple[Request, ...]) -> str | None:
        if self._emptied.fits(requests):
            return None
        return AWAY if self._all_emptied.fits(requests) else impossibility(requests, self._all_emptied)

    def _pool_of(self, requests: tuple[Request, ...]) -> Pool:
        types = {request.gpu_type for request in requests if request.milli_gpus}
        return frozenset(
            model for model in self._models if any(is_model(Card(0, model), each) for each in types)
        )

    @cached_property
    def _emptied(self) -> Fleet:
        return Fleet(empty_rooms(self.available))

    @cached_property
    def _all_emptied(self) -> Fleet:
        return Fleet(empty_rooms(self._nodes))

    @cached_property
    def _models(self) -> set[str]:
        return {card.model for node in self.available for card in node.cards}

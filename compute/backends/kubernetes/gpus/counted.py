"""GPUs that a device plugin only counts. It chooses a pod's card itself, so the indexes are just ours."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from compute.backends.kubernetes.foreign import ForeignPod
from compute.backends.kubernetes.gpus.contract import MAX_CARDS, Ask, share_for_tasks
from compute.scheduler.values import WHOLE, Card, Node, Placement


@dataclass(frozen=True)
class Stock:
    """The cards behind one extended resource."""

    resource: str
    model: str
    present: int
    healthy: int = 0
    replicas: int = 1  # how many of the resource each card is advertised as


@dataclass(frozen=True)
class CountedGpus:
    stocks: tuple[tuple[Stock, tuple[Card, ...]], ...]
    replicas: int

    @classmethod
    def of(cls, stocks: Sequence[Stock]) -> Self:
        # A node has one size of share, so cards that are sliced otherwise than its first cannot be offered.
        replicas = next((stock.replicas for stock in stocks if stock.healthy), 1)
        numbered, first = [], 0
        for stock in stocks:
            indexes = range(first, min(first + stock.present, MAX_CARDS))
            first += len(indexes)
            if indexes:
                offered = stock if stock.replicas == replicas else replace(stock, healthy=0)
                numbered.append((offered, tuple(Card(index, stock.model) for index in indexes)))
        return cls(tuple(numbered), replicas)

    def added_to(self, node: Node, others: Sequence[ForeignPod], ours: Counter[int]) -> Node:
        slot, sliced = share_for_tasks(self.replicas), self.replicas > 1
        cards: list[Card] = []
        taken = node.taken
        for stock, numbered in self.stocks:
            own_cards = _with_health(numbered, stock.healthy, ours)
            cards += own_cards
            held = sum(pod.requests[stock.resource] for pod in others) // WHOLE
            # The kube-scheduler charges our pods to the healthy cards, wherever they really are.
            held += sum(ours[card.index] for card in own_cards if not card.usable)
            if len(self.stocks) > 1:
                taken = replace(taken, shares=(*taken.shares, *_spread(held, slot, own_cards, ours)))
            else:
                taken = replace(taken, time_slices=held) if sliced else replace(taken, cards=held)
        node = replace(node, cards=tuple(cards), taken=taken)
        if sliced:
            return replace(node, shares_cards=True, least_share=slot, most_share=WHOLE // self.replicas)
        return node

    def ask(self, placement: Placement) -> Ask | None:
        """One of the resource for each card: more slots of a time-sliced card would buy nothing."""
        resources = {card.index: stock.resource for stock, cards in self.stocks for card in cards}
        if placement.request.card_share > WHOLE // self.replicas or set(placement.cards) - resources.keys():
            return None
        return Ask(Counter(resources[index] for index in placement.cards))


def _with_health(cards: Sequence[Card], healthy: int, ours: Counter[int]) -> Sequence[Card]:
    """Nobody tells which are unhealthy, so they are the last of those that we use least."""
    if healthy >= len(cards):
        return cards
    usable = set(sorted(cards, key=lambda card: -ours[card.index])[:healthy])
    return [replace(card, usable=card in usable) for card in cards]


def _spread(slots: int, slot: int, cards: Sequence[Card], ours: Counter[int]) -> Iterable[tuple[int, int]]:
    """Puts others' slots on the last cards where we leave room, so that they stay with their resource."""
    for card in reversed(cards):
        if card.usable and (count := min(slots, WHOLE // slot - ours[card.index])) > 0:
            slots -= count
            yield card.index, count * slot

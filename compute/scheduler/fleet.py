"""Choosing nodes and cards: each replica goes where it takes least from what the free GPUs are worth."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from compute.scheduler.card_worth import Floats, card_worth
from compute.scheduler.outlook import CPUS, EMPTY, GPUS, MEMORY, Outlook, prior
from compute.scheduler.placement import Room, Rooms, is_model
from compute.scheduler.values import WHOLE, Card, Placement, Request

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Costs = Callable[[Request], Floats]  # for each node; infinite where the request does not fit

OPENING = 5  # thousandths of a GPU: between cards that are about as good, an empty one stays empty
MANY = 24  # nodes, from which it pays to look for those that are alike


class Fleet:
    """The rooms of some nodes as arrays, with a row for each node. `place` takes from them."""

    def __init__(self, rooms: Rooms) -> None:
        self.rooms = dict(rooms)
        self._nodes = [room.node for room in rooms.values()]
        self._cards = [[card for card in node.cards if card.usable] for node in self._nodes]
        self._rows = {name: row for row, name in enumerate(rooms)}
        count, width = len(rooms), max([1, *map(len, self._cards)])

        models: dict[str, int] = {}
        self._models = np.full((count, width), -1)
        self._kinds = []
        for row, cards in enumerate(self._cards):
            numbers = [models.setdefault(card.model, len(models)) for card in cards]
            self._models[row, : len(cards)] = numbers
            node = self._nodes[row]
            self._kinds.append((node.shares_cards, node.least_share, node.most_share, *numbers))
        self._model_names = list(models)
        self._shares_cards = np.array([node.shares_cards for node in self._nodes], bool)
        self._most_share = np.array([node.most_share for node in self._nodes], np.int64)
        self._eligible: dict[tuple[str | None, int], Mask] = {}

        self._free = np.zeros((count, width), np.int64)
        self._states = np.zeros((count, 4))
        self._has_slot = np.zeros(count, bool)
        self._slack = np.zeros(count)
        self._alike = np.zeros(count, np.intp)  # the same number for nodes that nothing tells apart
        self._numbers: dict[tuple[object, ...], int] = {}
        self._changed_at, self._clock = np.zeros(count, np.int64), 0

        self._demand: dict[Request, float] = {}
        self._outlook: Outlook | None = None
        self._card_worth = np.zeros(WHOLE + 1)
        self._card_losses: dict[int, Floats] = {}
        self._losses: dict[Request, tuple[int, Floats]] = {}
        for row, room in enumerate(rooms.values()):
            self._set(row, room)

    def expect(self, demand: Mapping[Request, float]) -> None:
        """From now on, keeps room for requests like these, each given with the times that it was seen."""
        self._demand, self._outlook = dict(demand), None

    def change(self, room: Room) -> None:
        self._set(self._rows[room.node.name], room)

    def amounts_for(self, request: Request) -> tuple[Floats, Floats, Floats]:
        """For each node, the free GPUs, CPUs and memory of which the request could have some."""
        cards = self._eligible_cards(request) & (self._free >= request.card_share)
        return (self._free * cards).sum(1), self._states[:, CPUS], self._states[:, MEMORY]

    def fits(self, requests: Sequence[Request]) -> bool:
        if len(requests) == 1:
            return bool(self._fitting(requests[0], np.arange(len(self._nodes))).any())
        trials = (self._try(requests, self._slacks, apart=apart, keep=False) for apart in (True, False))
        return any(trials)

    def place(self, requests: Sequence[Request]) -> tuple[Placement, ...] | None:
        """All of them or none. Each gets a node of its own if that can be, as `nodes: 2` suggests."""
        if len(requests) == 1:
            return self._try(requests, self._losses_from, apart=False)
        # Replicas that differ can get in each other's way. Ending as `fits` does keeps its promise.
        rankings = [self._losses_from, self._slacks] if len(set(requests)) > 1 else [self._losses_from]
        trials = (self._try(requests, costs, apart=apart) for apart in (True, False) for costs in rankings)
        return next(filter(None, trials), None)

    def _try(
        self, requests: Sequence[Request], costs_of: Costs, *, apart: bool, keep: bool = True
    ) -> tuple[Placement, ...] | None:
        if not self._nodes:
            return None
        placed: dict[int, Placement] = {}
        before: dict[int, Room] = {}
        for position, request in sorted(
            enumerate(requests), key=lambda pair: pair[1].difficulty, reverse=True
        ):
            costs = costs_of(request)
            if apart:
                costs = costs.copy()
                costs[list(before)] = np.inf
            row = int(costs.argmin())
            if costs[row] == np.inf:
                break
            room = self.rooms[self._nodes[row].name]
            cards = room.cards_for(request)
            if _is_share(request) and costs_of == self._losses_from:
                losses = self._card_losses_from(request.card_share)
                cards.sort(key=lambda index: losses[room.shares[index]])
            placed[position] = Placement(request, room.node.name, tuple(cards[: request.card_count]))
            before.setdefault(row, room)
            self._set(row, room.without(placed[position]))
        complete = len(placed) == len(requests)
        if not (complete and keep):
            for row, room in before.items():
                self._set(row, room)
        return tuple(placed[position] for position in range(len(requests))) if complete else None

    def _set(self, row: int, room: Room) -> None:
        self.rooms[room.node.name] = room
        free = [room.shares[card.index] for card in self._cards[row]]
        self._free[row, : len(free)] = free
        worth = sum(map(self._card_worth.item, free))
        self._states[row] = room.milli_cpus, room.memory, worth, free.count(WHOLE)
        self._has_slot[row] = room.slots > 0
        # Orders nodes by free GPUs, then by having any GPU, then by free CPUs.
        self._slack[row] = sum(free) + (bool(free) + room.milli_cpus / (room.milli_cpus + 100 * WHOLE)) / 2
        likeness = self._kinds[row], room.milli_cpus, room.memory, *free
        self._alike[row] = self._numbers.setdefault(likeness, len(self._numbers))
        self._changed_at[row] = self._clock = self._clock + 1

    def _eligible_cards(self, request: Request) -> Mask:
        key = request.gpu_type, request.card_share
        if key not in self._eligible:
            named = [is_model(Card(0, model), request.gpu_type) for model in self._model_names]
            cards = np.array([*named, False])[self._models]
            delivering = (self._most_share >= request.card_share) & (
                self._shares_cards | (not _is_share(request))
            )
            self._eligible[key] = cards & delivering[:, None]
        return self._eligible[key]

    def _fitting(self, request: Request, rows: Rows) -> Mask:
        states = self._states.take(rows, 0)
        cards = self._eligible_cards(request).take(rows, 0) & (self._free.take(rows, 0) >= request.card_share)
        fitting: Mask = self._has_slot[rows] & (cards.sum(1) >= request.card_count)
        return fitting & (states[:, CPUS] >= request.milli_cpus) & (states[:, MEMORY] >= request.memory)

    def _slacks(self, request: Request) -> Floats:
        """Plain best fit."""
        return np.where(self._fitting(request, np.arange(len(self._nodes))), self._slack, np.inf)

    def _losses_from(self, request: Request) -> Floats:
        """Looks again only at the nodes that changed since the same request last came."""
        outlook = self._outlook or self._learn()
        seen_at, losses = self._losses.get(request) or (0, np.empty(len(self._nodes)))
        rows = (self._changed_at > seen_at).nonzero()[0]
        losses[rows] = np.inf
        rows = rows[self._fitting(request, rows)]
        if len(rows) >= MANY:
            _, first, same = np.unique(self._alike[rows], return_index=True, return_inverse=True)
            losses[rows] = self._loss(request, rows[first], outlook)[same]
        elif len(rows):
            losses[rows] = self._loss(request, rows, outlook)
        self._losses[request] = self._clock, losses
        return losses

    def _loss(self, request: Request, rows: Rows, outlook: Outlook) -> Floats:
        twice = np.concatenate((rows, rows))
        states = self._states.take(twice, 0)
        after = states[len(rows) :]
        if _is_share(request):
            free = self._free.take(rows, 0) * self._eligible_cards(request).take(rows, 0)
            card_losses = self._card_losses_from(request.card_share)[free]
            chosen = free[np.arange(len(rows)), card_losses.argmin(1)]
            after -= request.milli_cpus, request.memory, 0, 0
            after[:, GPUS] -= card_losses.min(1)
            after[:, EMPTY] -= chosen == WHOLE
        else:
            after -= request.milli_cpus, request.memory, request.card_count * WHOLE, request.card_count
        worth = outlook.worth(states, twice)
        # Rounded, so that the last bits of a sum never decide. Best fit settles what is nearly a tie.
        return (worth[: len(rows)] - worth[len(rows) :]).round(6) + self._slack[rows] / WHOLE

    def _card_losses_from(self, share: int) -> Floats:
        """What a card loses by giving this share, for each number of free thousandths."""
        if share not in self._card_losses:
            losses = self._card_losses[share] = np.full(WHOLE + 1, np.inf)
            losses[share:] = self._card_worth[share:] - self._card_worth[:-share]
            losses[WHOLE] += OPENING
        return self._card_losses[share]

    def _learn(self) -> Outlook:
        self._card_worth = card_worth(self._demand, self._free[self._models >= 0])
        self._states[:, GPUS] = self._card_worth[self._free].sum(1)
        self._card_losses.clear()
        self._losses.clear()
        demand = prior(self._nodes) | self._demand
        self._outlook = Outlook(demand, self._states, lambda shape: self._eligible_cards(shape).max(1))
        return self._outlook


def _is_share(request: Request) -> bool:
    return 0 < request.milli_gpus < WHOLE

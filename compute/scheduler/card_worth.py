"""How much of what is left of a shared card will be used, given the shares that people ask for.

Cutting cards into shares is the cutting-stock problem. This solves its dual, smoothed: each size of share
gets a price, and a remainder is worth what the best ways to cut it up would fetch. All is in percent.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from compute.scheduler.values import WHOLE, Request

Floats = NDArray[np.float64]

ROUNDS = 60
STEP = WHOLE // 100
PERCENTS = np.arange(101)


def card_worth(demand: Mapping[Request, float], free: NDArray[np.int64]) -> Floats:
    """For each number of free thousandths, how many to count on. `free` holds those of every card."""
    thousandths = np.arange(WHOLE + 1)
    asked = np.zeros(101)
    for request, times in demand.items():
        if 0 < request.milli_gpus < WHOLE:
            asked[_percent(request.milli_gpus).clip(1, 99)] += times
    if not asked.any():
        return np.where(thousandths == WHOLE, float(WHOLE), 0.0)

    cards = np.bincount(_percent(free[free > 0]), minlength=101).astype(np.float64)
    # Enough to fill the empty cards; and when few are left, some that ending runs will free.
    to_fill = max(cards[100], len(free) / 20, 1)
    cards[[0, 100]] = 0
    asked_in_all = sum(request.milli_gpus * times for request, times in demand.items()) / WHOLE
    waste = _waste(asked / asked_in_all * to_fill, cards)
    worth: Floats = np.maximum(0, thousandths - STEP * waste[_percent(thousandths)])
    worth[[0, WHOLE]] = 0, WHOLE
    return worth


def _percent(thousandths: int | NDArray[np.int64]) -> NDArray[np.int64]:
    return np.floor_divide(np.add(thousandths, STEP // 2), STEP, dtype=np.int64)


def _waste(coming: Floats, opened: Floats) -> Floats:
    """The waste to expect of each remainder, from the shares to come by size and the cards by remainder."""
    sizes = np.flatnonzero(coming)
    prices, odds = np.zeros(len(sizes)), np.zeros(101)
    unused = np.exp(-PERCENTS.astype(np.float64))
    for _ in range(ROUNDS):
        odds[sizes] = np.exp(prices)
        cuts = _exact_cuts(odds, smallest=int(sizes[0]))
        ways = np.convolve(cuts, unused)[:101]
        starts = opened / ways
        starts[100] = coming @ PERCENTS / 100
        passing = np.correlate(starts, cuts, "full")[100:]
        supplied = odds[sizes] * np.correlate(passing, ways, "full")[100 + sizes]
        # A card holds 100 / size of a size at most, so a step of size / 100 cannot overshoot.
        prices = np.clip(prices + sizes / 100 * np.log(coming[sizes] / supplied), -sizes, 100 - sizes)
    return -np.log(ways)


def _exact_cuts(odds: Floats, smallest: int) -> Floats:
    """The summed odds of all the ways to cut each length with nothing left: the series 1 / (1 - odds)."""
    cuts, power = odds.copy(), odds
    cuts[0] = 1
    while (smallest := 2 * smallest) <= 100:
        power = np.asarray(np.convolve(power, power)[:101], np.float64)
        cuts += np.convolve(cuts, power)[:101]
    return cuts

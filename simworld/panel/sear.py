"""The Spatial Expanding Approval Rule: a ball grows around each candidate until the voters in one can buy its seat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simworld.panel.electorate import blocks, checked_distances, checked_seats, whole_weights

_SCOUTS = 12
_STRIP = 64  # rows turned at a time, within the cache
_SLACK = 1e-3  # far more than single precision can lose in a sum


class Seat(NamedTuple):
    candidate: int
    radius: float
    payers: np.ndarray  # the voters whom it stands for
    shares: np.ndarray  # what part of the seat each of them holds


def select(distances: ArrayLike, k: int, weights: ArrayLike | None = None) -> list[int]:
    """k candidates, in the order chosen, from a matrix of candidates by voters. The slate satisfies mPJR+."""
    return [seat.candidate for seat in seats(distances, k, weights)]


def seats(distances: ArrayLike, k: int, weights: ArrayLike | None = None) -> list[Seat]:
    """Each voter has k times their weight to spend, and a seat costs the total weight. Ties go to the lowest index."""
    matrix = checked_distances(distances)
    k = checked_seats(k, len(matrix))
    whole = whole_weights(weights, matrix.shape[1], k)
    budgets, price, free = k * whole, whole.sum(), np.ones(len(matrix), bool)
    rough, found = _Rough(matrix), []
    for _ in range(k):
        candidate, radius = _cheapest(matrix, rough, budgets, price, np.flatnonzero(free))
        inside = np.flatnonzero((matrix[candidate] <= radius) & (budgets > 0))
        inside = inside[np.argsort(matrix[candidate, inside], kind="stable")]
        paid = np.diff(np.minimum(np.cumsum(budgets[inside]), price), prepend=0)
        budgets[inside] -= paid
        free[candidate] = False
        found.append(Seat(candidate, float(radius), inside[paid > 0], paid[paid > 0] / price))
    return found


def _cheapest(
    matrix: np.ndarray, rough: "_Rough", budgets: np.ndarray, price: float, free: np.ndarray
) -> tuple[int, float]:
    """Sorting every row would cost more than all the rest. Any one's radius rules out most others in a single pass."""
    live = np.flatnonzero(budgets)
    left = budgets[live]

    def radius(candidate: int) -> float:
        row = matrix[candidate].take(live)
        order = row.argsort()
        return row[order[np.cumsum(left[order]).searchsorted(price)]]

    def money(rows: np.ndarray, within: np.ufunc, bound: float) -> np.ndarray:
        return np.concatenate([within(matrix[block], bound) @ budgets for block in blocks(rows, len(budgets))])

    best = min(map(radius, free[:: max(len(free) // _SCOUTS, 1)]))
    estimate = rough.money(best, budgets / price)[free]
    rivals = free[estimate >= 1 - _SLACK]
    while (nearer := money(rivals, np.less, best)).max() >= price:
        rivals, best = rivals[nearer >= price], radius(rivals[nearer.argmax()])
    return int(rivals[np.argmax(money(rivals, np.less_equal, best) >= price)]), best


class _Rough:
    """The distances in single precision. Rounding keeps their order, so a ball here is never too small.

    There is a row for each voter, so that those who have spent everything cost no more time.
    """

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = np.empty(matrix.shape[::-1], np.float32)
        with np.errstate(over="ignore"):
            for start in range(0, len(matrix), _STRIP):
                self._matrix[:, start : start + _STRIP] = matrix[start : start + _STRIP].astype(np.float32).T

    def money(self, radius: float, budgets: np.ndarray) -> np.ndarray:
        total = np.zeros(len(self._matrix.T))
        with np.errstate(over="ignore"):
            bound = np.float32(radius)
        for voters in blocks(np.flatnonzero(budgets), 2 * len(total)):
            block = self._matrix[voters]
            total += budgets[voters].astype(np.float32) @ (block <= bound).view(np.uint8).astype(np.float32)
        return total

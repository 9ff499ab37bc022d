"""The Spatial Expanding Approval Rule: a ball grows around each candidate until the voters in one can buy its seat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simworld.panel.electorate import blocks, checked_distances, checked_seats, whole_weights

_SCOUTS = 8
_BITS = 6  # in which a budget is counted, rounded up
_CACHE = 2**18  # bytes
_SLACK = 1e-9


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
        return np.concatenate(
            [within(matrix[block], bound).astype(float) @ budgets for block in blocks(rows, len(budgets))]
        )

    best = min(map(radius, free[:: max(len(free) // _SCOUTS, 1)]))
    estimate = rough.money(best, budgets / price)[free]
    rivals, best = free[estimate >= 1 - _SLACK], min(best, radius(free[estimate.argmax()]))
    rivals = rivals[rough.money(best, budgets / price, rivals) >= 1 - _SLACK]
    while (nearer := money(rivals, np.less, best)).max() >= price:
        rivals, best = rivals[nearer >= price], radius(rivals[nearer.argmax()])
    return int(rivals[np.argmax(money(rivals, np.less_equal, best) >= price)]), best


class _Rough:
    """Distances as bytes and balls as bits, which is many times faster. Money can only be overstated here."""

    def __init__(self, matrix: np.ndarray) -> None:
        sample = matrix[:: max(len(matrix) // _SCOUTS, 1)]
        self._scale = 255 / float(np.clip(sample[np.isfinite(sample)].max(initial=0), 1e-30, 1e30))
        self._matrix = np.zeros((len(matrix), -(-matrix.shape[1] // 64) * 64), np.uint8)
        for rows in _slices(matrix):
            self._matrix[rows, : matrix.shape[1]] = self._bytes(matrix[rows])

    def money(self, radius: float, budgets: np.ndarray, candidates: np.ndarray | slice = slice(None)) -> np.ndarray:
        matrix, bound, most = self._matrix[candidates], self._bytes(np.array([radius]))[0], 2**_BITS - 1
        unit, coins = budgets.max() / most, np.zeros(matrix.shape[1], np.uint8)
        coins[: len(budgets)] = np.minimum(np.ceil(budgets / unit), most)
        balls = np.concatenate([np.packbits(matrix[rows] <= bound) for rows in _slices(matrix)])
        balls = np.ascontiguousarray(balls.view(np.uint64).reshape(len(matrix), -1).T)
        counts = np.zeros(balls.shape, np.uint16)
        for bit in reversed(range(_BITS)):
            counts += counts
            counts += np.bitwise_count(balls & np.packbits(coins >> bit & 1).view(np.uint64)[:, None])
        return counts.sum(axis=0, dtype=np.uint32) * unit

    def _bytes(self, distances: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = distances.astype(np.float32)
            scaled *= np.float32(self._scale)
        return np.minimum(scaled, np.full(scaled.shape[-1], 255, np.float32), out=scaled).astype(np.uint8)


def _slices(matrix: np.ndarray) -> list[slice]:
    step = max(_CACHE // matrix[0].nbytes, 1)
    return [slice(start, start + step) for start in range(0, len(matrix), step)]

"""The Spatial Expanding Approval Rule: a ball grows around each candidate until the voters in one can buy its seat."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simworld.core.errors import InputError

_EXACT = 2**53  # sums of whole numbers below this are exact in floating point
_ROUNDING = 1e-6  # a cosine distance can come out this far below zero
_CELLS = 2**17  # a block of this many stays in the processor's cache
_SAMPLED = 8  # about how many rows a first guess looks at
_BITS = 6  # in which a budget is counted, rounded up
_CACHE = 2**18  # bytes
_SLACK = 1e-9


class Seat(NamedTuple):
    candidate: int
    payers: np.ndarray  # the voters whom it stands for
    shares: np.ndarray  # what part of the seat each of them holds


def select(distances: ArrayLike, k: int, weights: ArrayLike | None = None) -> list[int]:
    """Choose k candidates so that every large enough like-minded group gets its share of them.

    This is the Spatial Expanding Approval Rule. Its slate always satisfies mPJR+, whether or not the distances are a
    metric. Ties go to the lowest row.

    Args:
        distances: A matrix of distances, with a row for each candidate and a column for each voter.
        k: The number of seats.
        weights: Each voter's weight. The default is equal weights, and a voter of weight 0 has no say.

    Returns:
        The candidates' row numbers, in the order chosen.

    Raises:
        InputError: If a distance or weight is negative or NaN, or there are more seats than candidates.

    Example:
        Four people lie near 0 and two near 10, so the two groups get two seats and one.

        >>> places = [0, 1, 2, 3, 10, 11]
        >>> distances = [[abs(candidate - voter) for voter in places] for candidate in places]
        >>> sw.panel.select(distances, k=3)
        [0, 2, 4]
    """
    return [seat.candidate for seat in seats(distances, k, weights)]


def seats(distances: ArrayLike, k: int, weights: ArrayLike | None = None) -> list[Seat]:
    """Each voter has k times their weight to spend, and a seat costs the total weight. Ties go to the lowest index."""
    matrix = checked_distances(distances)
    k = checked_seats(k, len(matrix))
    whole = whole_weights(weights, matrix.shape[1], k)
    budgets, price, free = k * whole, whole.sum(), np.ones(len(matrix), bool)
    coarse, found = _CoarseDistances(matrix), []
    for _ in range(k):
        candidate, radius = _cheapest(matrix, coarse, budgets, price, np.flatnonzero(free))
        inside = np.flatnonzero((matrix[candidate] <= radius) & (budgets > 0))
        inside = inside[np.argsort(matrix[candidate, inside], kind="stable")]
        paid = np.diff(np.minimum(np.cumsum(budgets[inside]), price), prepend=0)
        budgets[inside] -= paid
        free[candidate] = False
        found.append(Seat(candidate, inside[paid > 0], paid[paid > 0] / price))
    return found


def checked_distances(distances: ArrayLike) -> np.ndarray:
    """The distances as a matrix of floats, none of them negative or missing."""
    try:
        matrix = np.asarray(distances)
        matrix = matrix if matrix.dtype == np.float32 else matrix.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError("`distances` must be a matrix of numbers, with a row for each candidate.") from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"`distances` must be a matrix of candidates by voters, and has the shape {matrix.shape}.")
    if not (least := matrix.min()) >= -_ROUNDING:
        row, column = np.argwhere(~(matrix >= -_ROUNDING))[0]
        raise InputError(
            f"the distance from candidate {row} to voter {column} is {matrix[row, column]}. Distances must be 0 or "
            "more: fill in or drop those that are missing."
        )
    return np.maximum(matrix, 0) if least < 0 else matrix


def checked_seats(k: int, candidates: int) -> int:
    """k as an int, if that many seats can be filled."""
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, and is {k!r}.")
    if k > candidates:
        raise InputError(f"{k} seats cannot be filled from {candidates} candidates. Lower k, or enlarge the pool.")
    return int(k)


def whole_weights(weights: ArrayLike | None, voters: int, k: int) -> np.ndarray:
    """Whole numbers in the same proportions, as floats. A voter of weight 0 has no say, and may still be a candidate.

    Rounding could cost a group of exactly one seat's worth its seat, so it is the last resort.
    """
    given = np.ones(voters) if weights is None else np.asarray(weights, float)
    if given.shape != (voters,):
        raise InputError(f"there are {voters} voters, one to a column, and `weights` has the shape {given.shape}.")
    if (bad := np.flatnonzero(~(given >= 0) | np.isinf(given))).size:
        raise InputError(f"voter {bad[0]} has the weight {given[bad[0]]}. A weight must be 0 or more.")
    if not given.any():
        raise InputError("every weight is 0, so there is nobody to stand for.")
    # As given, as decimals, or as simple ratios: 720,720 is divisible by every number up to 16.
    for scale in (1, 1e6, 720_720 / given[given > 0].min()):
        whole = np.rint(given * scale)
        if np.allclose(whole, given * scale, rtol=1e-13, atol=0) and k * whole.sum() < _EXACT:
            return whole / np.gcd.reduce(whole.astype(np.int64))
    return np.where(given > 0, np.maximum(np.rint(1e6 * given / given.mean()), 1), 0)


def _cheapest(
    matrix: np.ndarray, coarse: "_CoarseDistances", budgets: np.ndarray, price: float, free: np.ndarray
) -> tuple[int, float]:
    """Sorting every row would cost more than all the rest. Any one's radius rules out most others in a single pass."""
    live = np.flatnonzero(budgets)
    left = budgets[live]

    def radius(candidate: int) -> float:
        row = matrix[candidate].take(live)
        order = row.argsort()
        return row[order[np.cumsum(left[order]).searchsorted(price)]]

    def money(rows: np.ndarray, within: np.ufunc, bound: float) -> np.ndarray:
        parts = blocks(rows, len(budgets))
        return np.concatenate([within(matrix[part], bound).astype(float) @ budgets for part in parts])

    best = min(map(radius, free[:: max(len(free) // _SAMPLED, 1)]))
    estimate = coarse.money(best, budgets / price)[free]
    rivals, best = free[estimate >= 1 - _SLACK], min(best, radius(free[estimate.argmax()]))
    rivals = rivals[coarse.money(best, budgets / price, rivals) >= 1 - _SLACK]
    while (nearer := money(rivals, np.less, best)).max() >= price:
        rivals, best = rivals[nearer >= price], radius(rivals[nearer.argmax()])
    return int(rivals[np.argmax(money(rivals, np.less_equal, best) >= price)]), best


class _CoarseDistances:
    """Distances as bytes and balls as bits, which is many times faster. Money can only be overstated here."""

    def __init__(self, matrix: np.ndarray) -> None:
        sample = matrix[:: max(len(matrix) // _SAMPLED, 1)]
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


def blocks(rows: np.ndarray, width: int) -> list[np.ndarray]:
    """The row numbers in runs that are small enough for the cache, if a row has `width` cells."""
    size = max(_CELLS // width, 1)
    return [rows[start : start + size] for start in range(0, len(rows), size)]

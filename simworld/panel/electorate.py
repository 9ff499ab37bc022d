"""Distances and weights, checked and made exact. The rule and its verifier must be given the very same numbers."""

import numpy as np
from numpy.typing import ArrayLike

from simworld.core.errors import InputError

_EXACT = 2**53  # sums of whole numbers below this are exact in floating point
_ROUNDING = 1e-6  # a cosine distance can come out this far below zero
_CELLS = 2**17  # a block of this many stays in the processor's cache


def checked_distances(distances: ArrayLike) -> np.ndarray:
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


def blocks(rows: np.ndarray, width: int) -> list[np.ndarray]:
    size = max(_CELLS // width, 1)
    return [rows[start : start + size] for start in range(0, len(rows), size)]

"""The exact check of mPJR+.

A group that holds l k-ths of the weight, and lies within r of a candidate who was left out, is owed l seats that are
each within r of one of its members.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simworld.core.errors import InputError
from simworld.panel.electorate import blocks, checked_distances, whole_weights
from simworld.panel.shortfall import ByFlow, BySubsets

_MOST_BY_SUBSETS = 12


class Witness(NamedTuple):
    """A group that has too few seats."""

    candidate: int  # who was left out
    voters: list[int]
    radius: float  # they are all within this of the candidate
    owed: int
    seated: int  # the seats within that radius of any of them


@dataclass(frozen=True)
class Verdict:
    witness: Witness | None
    factor: float  # the least by which every radius must be stretched for the slate to pass; 1 if it does

    @property
    def satisfied(self) -> bool:
        return self.witness is None

    def __bool__(self) -> bool:
        return self.satisfied


def verify(distances: ArrayLike, slate: Sequence[int] | np.ndarray, weights: ArrayLike | None = None) -> Verdict:
    """Whether these candidates satisfy mPJR+, given a matrix of candidates by voters."""
    matrix, chosen = checked_distances(distances), np.array(list(slate))
    if chosen.dtype.kind not in "iu" or chosen.ndim != 1 or len(set(chosen.tolist())) < len(chosen):
        raise InputError(f"a slate is one or more different row numbers, and this one is {chosen.tolist()}.")
    if chosen.min() < 0 or chosen.max() >= len(matrix):
        raise InputError(f"the candidates are numbered 0 to {len(matrix) - 1}, and the slate is {chosen.tolist()}.")
    search = _Search(matrix, chosen, whole_weights(weights, matrix.shape[1], len(chosen)))
    search.between(0, len(search.steps) - 1, np.setdiff1d(np.arange(len(matrix)), chosen))
    return Verdict(search.witness, search.factor)


class _Search:
    """What the seats cover changes only at a distance from a voter to a seat, so those steps are searched by halves."""

    def __init__(self, matrix: np.ndarray, slate: np.ndarray, weights: np.ndarray) -> None:
        self._matrix, self._weights, self._to_seats = matrix, weights, matrix[slate].astype(float)
        self._method = BySubsets if len(slate) <= _MOST_BY_SUBSETS else ByFlow
        self.steps = np.r_[-np.inf, np.unique(self._to_seats[:, weights > 0])]
        self.witness: Witness | None = None
        self.factor = self._stretch = 1.0

    def between(self, low: int, high: int, candidates: np.ndarray) -> None:
        """The range's largest ball is set against its smallest cover, so no candidate with a grievance is dropped."""
        if self.factor == np.inf or not len(candidates):
            return
        cover = self._method(self._to_seats <= self.steps[low], self._weights)
        parts = blocks(candidates, len(self._weights) // 4 + 1)
        candidates = np.concatenate([rows[cover.may_fall_short(self._inside(rows, high))] for rows in parts])
        if high > low + 1:
            self.between(low, (low + high) // 2, candidates)
            self.between((low + high) // 2, high, candidates)
            return
        # What passed at one factor passes at any larger, so the search goes on from here as the factor grows.
        for candidate in candidates.tolist():
            while self.factor < np.inf and len(group := cover.short_group(self._inside(candidate, high))):
                self._record(candidate, group)

    def _inside(self, rows: np.ndarray | int, step: int) -> np.ndarray:
        distances = self._matrix[rows].astype(float, copy=False)
        return (distances if self._stretch == 1 else distances * self._stretch) < self.steps[step]

    def _record(self, candidate: int, group: np.ndarray) -> None:
        radius, nearest = float(self._matrix[candidate, group].max()), np.sort(self._to_seats[:, group].min(axis=1))
        owed = len(nearest) * int(self._weights[group].sum()) // int(self._weights.sum())
        self.witness = self.witness or Witness(candidate, group.tolist(), radius, owed, int((nearest <= radius).sum()))
        self.factor = float(nearest[owed - 1]) / radius if radius else np.inf
        self._stretch = self.factor * (1 + 1e-12)

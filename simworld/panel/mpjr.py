"""The exact check of mPJR+: whether some like-minded voters are owed more seats than they have.

A group that holds l k-ths of the weight, and lies within r of a candidate who was left out, is owed l seats that are
each within r of one of its members.

Give each voter k times their weight as money, and let a seat cost the total weight. A group falls short if its money
exceeds the price of the seats that cover it by a whole seat's price. `_BySubsets` and `_ByFlow` are two ways to find
such a group within a ball, given `covered`, a matrix of seats by voters.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

from simworld.core.errors import InputError
from simworld.panel.sear import blocks, checked_distances, whole_weights

_INT32 = 2**30
_MOST_BY_SUBSETS = 12


class Witness(NamedTuple):
    """A like-minded group that has too few seats.

    Attributes:
        candidate: The candidate around whom the group lies, and who was left out.
        voters: The group's members.
        radius: The distance from the candidate within which they all lie.
        owed: How many seats their weight earns.
        seated: How many seats lie within that radius of any of them.
    """

    candidate: int
    voters: list[int]
    radius: float
    owed: int
    seated: int


@dataclass(frozen=True)
class Verdict:
    """Whether a slate satisfies mPJR+, and how it fails if not. It is true in a condition if the slate passes.

    Attributes:
        witness: A group that falls short, or None if the slate passes.
        factor: The least by which every radius must be stretched for the slate to pass. It is 1 if the slate passes,
            and infinite if no stretch would do.
    """

    witness: Witness | None
    factor: float

    @property
    def satisfied(self) -> bool:
        """Whether every like-minded group has the seats that it is owed."""
        return self.witness is None

    def __bool__(self) -> bool:
        return self.satisfied


def verify(distances: ArrayLike, slate: Sequence[int] | np.ndarray, weights: ArrayLike | None = None) -> Verdict:
    """Check exactly whether a slate gives every like-minded group its share of the seats (mPJR+).

    It is much slower for slates of more than 12.

    Args:
        distances: A matrix of distances, with a row for each candidate and a column for each voter.
        slate: The row numbers of the seated candidates, all different.
        weights: Each voter's weight. The default is equal weights.

    Raises:
        InputError: If a distance or weight is negative or NaN, or the slate is not a list of different rows.
    """
    matrix, chosen = checked_distances(distances), np.array(list(slate))
    if chosen.dtype.kind not in "iu" or chosen.ndim != 1 or len(set(chosen.tolist())) < len(chosen):
        raise InputError(f"a slate is one or more different row numbers, and this one is {chosen.tolist()}.")
    if chosen.min() < 0 or chosen.max() >= len(matrix):
        raise InputError(f"the candidates are numbered 0 to {len(matrix) - 1}, and the slate is {chosen.tolist()}.")
    search = _ViolationSearch(matrix, chosen, whole_weights(weights, matrix.shape[1], len(chosen)))
    search.between(0, len(search.steps) - 1, np.setdiff1d(np.arange(len(matrix)), chosen))
    return Verdict(search.witness, search.factor)


class _ViolationSearch:
    """What the seats cover changes only at a distance from a voter to a seat, so those steps are searched by halves."""

    def __init__(self, matrix: np.ndarray, slate: np.ndarray, weights: np.ndarray) -> None:
        self._matrix, self._weights, self._to_seats = matrix, weights, matrix[slate].astype(float)
        self._method = _BySubsets if len(slate) <= _MOST_BY_SUBSETS else _ByFlow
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


class _BySubsets:
    """Tries every set of seats, for many balls at once."""

    def __init__(self, covered: np.ndarray, weights: np.ndarray) -> None:
        self._k, self._money, self._price = len(covered), len(covered) * weights, weights.sum()
        self._masks = (1 << np.arange(self._k)) @ covered
        self._order = np.argsort(self._masks)
        self._present, self._starts = np.unique(self._masks[self._order], return_index=True)
        self._needed = (np.bitwise_count(np.arange(2**self._k)) + 1.0)[:, None] * self._price

    def may_fall_short(self, balls: np.ndarray) -> np.ndarray:
        short = balls @ self._money >= self._price
        if short.any():
            short[short] = (self._surplus(balls[short]) >= 0).any(axis=0)
        return short

    def short_group(self, ball: np.ndarray) -> np.ndarray:
        surplus = self._surplus(ball[None])[:, 0]
        return np.flatnonzero(ball & (self._masks & ~surplus.argmax() == 0) & (self._money > 0) & (surplus.max() >= 0))

    def _surplus(self, balls: np.ndarray) -> np.ndarray:
        """Sets by balls: the money of the voters whom no other seat covers, less the price of one seat more."""
        table = np.zeros((2**self._k, len(balls)))
        table[self._present] = np.add.reduceat(balls[:, self._order] * self._money[self._order], self._starts, axis=1).T
        for bit in range(self._k):
            halves = table.reshape(-1, 2, len(balls) << bit)
            halves[:, 1] += halves[:, 0]
        return table - self._needed


class _ByFlow:
    """For many seats: money flows from voters to the seats that cover them, and what is stuck is the excess."""

    def __init__(self, covered: np.ndarray, weights: np.ndarray) -> None:
        self._money, self._price = len(covered) * weights, weights.sum()
        self._kinds, self._kind = np.unique(covered.T, axis=0, return_inverse=True)
        kinds, k = self._kinds.shape
        kind, seat = np.nonzero(self._kinds)
        # The nodes are the source, the kinds of voter, the seats and the sink.
        self._sink = 1 + kinds + k
        starts = np.r_[np.zeros(kinds, int), 1 + kind, 1 + kinds + np.arange(k)]
        ends = np.r_[1 + np.arange(kinds), 1 + kinds + seat, np.full(k, self._sink)]
        # SciPy's capacities have 32 bits. Rounding money up and the price down can only overstate the excess.
        self._unit = np.ceil(self._money.sum() / _INT32)
        capacities = np.r_[np.full(kinds + len(kind), _INT32), np.full(k, self._price // self._unit)].astype(np.int32)
        self._graph = sparse.csr_array((capacities, (starts, ends)), (self._sink + 1,) * 2)

    def may_fall_short(self, balls: np.ndarray) -> np.ndarray:
        short = balls @ self._money >= self._price
        for row in np.flatnonzero(short):
            self._graph.data[: len(self._kinds)] = money = np.ceil(self._held(balls[row]) / self._unit)
            short[row] = money.sum() - maximum_flow(self._graph, 0, self._sink).flow_value >= self._price // self._unit
        return short

    def short_group(self, ball: np.ndarray) -> np.ndarray:
        """Exact, in Python's integers."""
        if not self.may_fall_short(ball[None])[0]:
            return np.zeros(0, int)
        held, graph = self._held(ball), nx.DiGraph()
        for kind in np.flatnonzero(held).tolist():
            graph.add_edge("source", kind, capacity=int(held[kind]))
            graph.add_edges_from((kind, f"seat {seat}") for seat in np.flatnonzero(self._kinds[kind]))
        graph.add_edges_from(((f"seat {n}", "sink") for n in range(self._kinds.shape[1])), capacity=int(self._price))
        flow, (stranded, _) = nx.minimum_cut(graph, "source", "sink")
        members = np.isin(self._kind, [node for node in stranded if isinstance(node, int)])
        return np.flatnonzero(ball & members & (self._money > 0) & (held.sum() - flow >= self._price))

    def _held(self, ball: np.ndarray) -> np.ndarray:
        return np.bincount(self._kind, ball * self._money, len(self._kinds))

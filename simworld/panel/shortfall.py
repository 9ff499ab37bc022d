"""Whether some of the voters in a ball are owed more seats than cover them.

Both ways take `covered`, seats by voters. They find the most that k times a group's weight can exceed the price of the
seats that cover it. If that is a whole seat's price, the group falls short.
"""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow

_INT32 = 2**30


class BySubsets:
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


class ByFlow:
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

"""A regression's design matrix: dense features, and a sparse column for each cell that has an effect of its own."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

Codes = Mapping[str, np.ndarray]  # by factor: each person's level, or -1 for none
_RADIX = 1 << 20  # so that a cell of up to three factors is one integer


class Term(NamedTuple):
    """The cells of one factor, such as states, or of an interaction, such as party by education."""

    factors: tuple[str, ...]
    keys: np.ndarray  # of the cells that have an effect, in order

    @classmethod
    def of(cls, factors: Sequence[str], codes: Codes, most: int) -> "Term":
        """With the `most` commonest cells among these people."""
        found = cell_keys(factors, codes)
        keys, counts = np.unique(found[found >= 0], return_counts=True)
        return cls(tuple(factors), np.sort(keys[np.argsort(-counts, kind="stable")[:most]]))

    def columns(self, codes: Codes, size: int) -> np.ndarray:
        """Each person's cell, or -1 if it has no effect."""
        if not (len(self.keys) and codes.keys() >= set(self.factors)):
            return np.full(size, -1)
        found = cell_keys(self.factors, codes)
        at = np.minimum(np.searchsorted(self.keys, found), len(self.keys) - 1)
        return np.where(self.keys[at] == found, at, -1)


class Design(NamedTuple):
    """People by coefficients."""

    dense: np.ndarray
    cells: sparse.csr_array

    @classmethod
    def of(cls, dense: np.ndarray, terms: Sequence[Term] = (), codes: Codes | None = None) -> "Design":
        parts = [membership(term.columns(codes or {}, len(dense)), len(term.keys)) for term in terms]
        return cls(dense, sparse.hstack(parts, "csr") if parts else sparse.csr_array((len(dense), 0)))

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.cells.shape[1]

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        product = self.dense @ coefficients[: self.dense.shape[1]]
        return product + self.cells @ coefficients[self.dense.shape[1] :] if self.cells.shape[1] else product

    def sums(self, values: np.ndarray | sparse.sparray) -> np.ndarray:
        """The transpose times `values`, which have a row for each person."""
        sums = (values.T @ self.dense).T
        if not self.cells.shape[1]:
            return sums
        rest = self.cells.T @ values
        return np.vstack([sums, rest.toarray() if sparse.issparse(rest) else rest])

    def gram(self, weights: np.ndarray) -> np.ndarray:
        left = self.sums(self.dense * weights[:, None])
        if not self.cells.shape[1]:
            return left
        corner = (self.cells.T @ (self.cells * weights[:, None])).toarray()
        return np.hstack([left, np.vstack([left[self.dense.shape[1] :].T, corner])])


def cell_keys(factors: Sequence[str], codes: Codes) -> np.ndarray:
    """A number for each person's cell, or -1 if they lack one of the factors."""
    keys = codes[factors[0]].astype(np.int64)
    for name in factors[1:]:
        keys = np.where((keys >= 0) & (codes[name] >= 0), keys * _RADIX + codes[name], -1)
    return keys


def membership(groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> sparse.csr_array:
    """People by groups, with each person's weight in their own group. The group -1 is none."""
    inside = groups >= 0
    values = np.ones(inside.sum()) if weights is None else weights[inside]
    return sparse.csr_array((values, groups[inside], np.r_[0, np.cumsum(inside)]), (len(groups), count))


def among(codes: Codes, rows: np.ndarray) -> Codes:
    """The codes of only these people."""
    return {name: each[rows] for name, each in codes.items()}

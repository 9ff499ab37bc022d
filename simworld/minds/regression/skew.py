"""How those who answered a question differ from the rest of the fit, in all that both have."""

from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from simworld.minds.regression.design import membership
from simworld.survey.binning import banded
from simworld.survey.population import Population
from simworld.survey.subgroups import band_starts

_CHANCE = 0.01  # that a random pilot is called skewed in anything at all
_LEAST_GAP = 0.05  # a smaller total variation does little harm, however sure it is
_LEAST_PEOPLE, _LEAST_FOR_GATE, _MOST_VALUES = 10, 15, 60
_STRAY = 0.005  # a few people answer what they were not meant to


class Skew(NamedTuple):
    """A field or question on which they differ, and its most over-represented value."""

    name: str
    is_field: bool
    gap: float  # the total variation between the two
    value: str
    theirs: float
    others: float
    only: list[str]  # their values, if most of the rest have values that none of them has


class Comparison:
    """Compares any part of the fit's people with the rest."""

    def __init__(self, fit: Population) -> None:
        self._fit = fit
        self._names: list[tuple[str, bool, list[str]]] = []
        self._codes: list[np.ndarray] = []
        for name, values in fit.profiles.items():
            values = banded(values, starts) if (starts := band_starts(fit, name)) else values
            self._add(name, True, list(values.cat.categories), values.cat.codes.to_numpy())
        for item in (item for question in fit.questions if question.kind.has_options for item in question.items()):
            self._add(item.key, False, list(item.options), fit.recorded[item.key])
        for question in (question for question in fit.questions if question.kind.is_number):
            if (given := ~np.isnan(numbers := fit.recorded[question.id])).any():
                middle = np.median(numbers[given])
                labels = [f"up to {middle:g}", f"over {middle:g}"]
                self._add(question.id, False, labels, np.where(given, numbers > middle, -1))
        self._found: dict[bytes, list[Skew]] = {}

    def skews(self, answered: np.ndarray) -> list[Skew]:
        """The differences that chance does not explain: the fields first, and the largest first."""
        key = np.packbits(answered).tobytes()
        if key not in self._found:
            self._found[key] = self._compared(np.flatnonzero(answered)) if self._names else []
        return self._found[key]

    def _add(self, name: str, is_field: bool, labels: list[str], codes: np.ndarray) -> None:
        if 1 < len(labels) <= _MOST_VALUES:
            self._names.append((name, is_field, labels))
            self._codes.append(codes)

    @cached_property
    def _table(self) -> sparse.csr_array:
        pairs = zip(self._names, self._codes, strict=True)
        return sparse.hstack([membership(codes, len(labels)) for (_, _, labels), codes in pairs], "csr")

    @cached_property
    def _totals(self) -> np.ndarray:
        return self._table.T @ np.column_stack([self._fit.weights, self._fit.weights**2])

    def _compared(self, rows: np.ndarray) -> list[Skew]:
        weights, counts = self._fit.weights[rows], [len(labels) for _, _, labels in self._names]
        inside = self._table[rows].T @ np.column_stack([weights, weights**2])
        starts, owner = np.cumsum([0, *counts[:-1]]), np.repeat(np.arange(len(counts)), counts)
        shares, sizes = [], []
        for mass in (inside, np.maximum(self._totals - inside, 0), self._totals):
            total, squares = np.maximum(np.add.reduceat(mass, starts), 1e-9).T
            shares.append(mass[:, 0] / total[owner])
            sizes.append(np.maximum(total**2 / squares, 1e-9))
        theirs, others, both = shares
        size = 1 / (1 / sizes[0] + 1 / sizes[1])
        # One person in a rare value proves nothing, so no value is expected to have fewer than a few.
        statistic = np.add.reduceat((theirs - others) ** 2 / np.maximum(both, 3 / size[owner]), starts) * size
        degrees = np.maximum(np.add.reduceat(both > 0, starts, dtype=int) - 1, 1)
        tested = np.minimum(sizes[0], sizes[1]) >= _LEAST_PEOPLE
        gaps = np.add.reduceat(np.abs(theirs - others), starts) / 2
        sure = special.chdtrc(degrees, statistic) * tested.sum() < _CHANCE
        found = []
        for n in np.flatnonzero(tested & sure & (gaps >= _LEAST_GAP)):
            name, is_field, labels = self._names[n]
            own, rest = theirs[owner == n], others[owner == n]
            top, held = (own - rest).argmax(), own > _STRAY
            only = list(compress(labels, held)) if rest[~held].sum() > 0.5 and sizes[0][n] >= _LEAST_FOR_GATE else []
            found.append(Skew(name, is_field, float(gaps[n]), labels[top], own[top], rest[top], only))
        return sorted(found, key=lambda each: (not each.is_field, -each.gap))

"""Multilevel multinomial logistic regression. It sets its own variances, by MacKay's updates."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from simworld.core.metrics import effective_size, softmax
from simworld.minds.regression.design import Design, Term
from simworld.survey.question import Item

# Wide enough for a rare option, and finite so that an option that nobody chose keeps some probability.
_INTERCEPT_VARIANCE = 6.0
_SMOOTH = np.array([6.0, 0.6, 0.15, 6.0])  # the same on a smooth scale, for each kind of contrast
# Where each variance starts, for each kind of contrast: a shift along the scale, a change in spread, the rest, and
# unordered options. It counts as this many coefficients' worth of evidence, which matters only with few answers.
START = np.array([0.3, 0.1, 0.02, 0.15])
_START_WEIGHT = 4.0
_UPDATES, _UPDATES_WITH_TERMS = 4, 6
_TAILS = 6.0  # a cell's effect follows Student's t with these degrees of freedom, so that one may stand far out


class Contrasts(NamedTuple):
    """Ways in which the options' log odds can move. On a scale most of it is one shift, which few answers can show."""

    basis: np.ndarray  # options by (options - 1)
    kinds: np.ndarray  # each column's place in `START`

    @classmethod
    def of(cls, item: Item) -> "Contrasts":
        """An orthonormal basis."""
        count = len(item.options)
        columns = [np.ones(count)]
        if item.ordered:
            position = np.zeros(count)
            position[item.on_scale] = np.linspace(-1, 1, item.on_scale.sum())
            spread = np.where(item.on_scale, position**2 - np.mean(position[item.on_scale] ** 2), 0)
            columns += [position, spread][: item.on_scale.sum() - 1]
        basis = np.linalg.qr(np.column_stack(columns), mode="complete")[0][:, 1:]
        return cls(basis, np.minimum(np.arange(count - 1), 2) if item.ordered else np.full(count - 1, 3))

    def variances(self, p: np.ndarray) -> np.ndarray:
        """The variance of each contrast of an answer, for each row of probabilities."""
        return np.maximum(p @ self.basis**2 - (p @ self.basis) ** 2, 1e-12)

    def by_kind(self, values: np.ndarray) -> np.ndarray:
        """With a column for each contrast, summed to a column for each kind."""
        return values @ np.eye(len(START))[self.kinds]


class Prior(NamedTuple):
    """What the features' coefficients are expected to look like. Each group's size is then learned from the answers."""

    groups: np.ndarray  # by feature
    shapes: np.ndarray  # for each kind of contrast, features by features: the inverse covariance
    is_smooth: bool = False  # whether the shares along a scale are expected to rise and fall smoothly


class Effects(NamedTuple):
    """A term, and what is known of its variance beforehand."""

    term: Term
    start: np.ndarray  # for each kind of contrast
    weight: float  # how many cells' worth of evidence that is
    pool: str = ""  # terms that name the same one are scaled together


class Variances(NamedTuple):
    """The prior that a fit settled on. Each has a column for each kind of contrast."""

    sizes: np.ndarray  # by feature: a multiple of the prior's covariance
    cells: np.ndarray  # by cell
    terms: np.ndarray  # by term: that of a cell with no answers


class Sample(NamedTuple):
    """The answers that a regression is fitted to."""

    design: Design
    targets: np.ndarray  # a row of indicators or probabilities for each person
    weights: np.ndarray  # which add up to the number of independent answers that these are worth
    trust: float  # the part of that which is not due to the survey weights

    @classmethod
    def of(cls, design: Design, targets: np.ndarray, weights: np.ndarray, trust: float = 1) -> "Sample":
        return cls(design, targets, trust * weights * effective_size(weights) / weights.sum(), trust)


class Posterior:
    """The normal approximation around some coefficients, taking the contrasts as independent."""

    def __init__(self, sample: Sample, contrasts: Contrasts, prior: Prior, variances: Variances, p: np.ndarray) -> None:
        self.sample, self.contrasts, self.p = sample, contrasts, p
        self._dense = prior.shapes[contrasts.kinds] / variances.sizes.T[contrasts.kinds, :, None]
        level = _SMOOTH * variances.sizes[0] if prior.is_smooth else np.full(len(START), _INTERCEPT_VARIANCE)
        self._dense[:, 0, 0] = 1 / level[contrasts.kinds]
        self._cells = 1 / variances.cells[:, contrasts.kinds]
        spread = contrasts.variances(p)
        self.information = spread * sample.weights[:, None]  # people by contrasts
        self.noise = self.information * (sample.weights / sample.trust)[:, None]  # the variance of each one's score

    @cached_property
    def roots(self) -> np.ndarray:
        """For each contrast, R such that R R' is the covariance."""
        design = self.sample.design
        features, roots = design.dense.shape[1], np.empty((len(self._dense), design.width, design.width))
        for n, dense in enumerate(self._dense):
            curvature = design.gram(self.information[:, n])
            curvature[:features, :features] += dense
            curvature[np.diag_indices(design.width)] += np.r_[np.zeros(features), self._cells[:, n]]
            roots[n] = linalg.lapack.dtrtri(linalg.cholesky(curvature, check_finite=False))[0]
        return roots

    def pull(self, columns: np.ndarray, contrast: int) -> np.ndarray:
        """One contrast's prior precision, times these columns."""
        features = self._dense.shape[1]
        return np.vstack([self._dense[contrast] @ columns[:features], self._cells[:, [contrast]] * columns[features:]])

    def determined(self) -> np.ndarray:
        """For each coefficient and contrast, how far the answers set it, from 0 to 1."""
        return np.column_stack([1 - (self.pull(root, n) * root).sum(axis=1) for n, root in enumerate(self.roots)])

    def mode(self, start: np.ndarray) -> np.ndarray:
        """Stepping in units of `roots` makes the problem nearly round, so it takes few steps."""
        (design, targets, weights, _), basis, roots = self.sample, self.contrasts.basis, self.roots
        observed, features = design.sums(targets @ basis * weights[:, None]), design.dense.shape[1]

        def at(step: np.ndarray) -> np.ndarray:
            return start + _times(roots, step.reshape(roots.shape[:2]).T)

        def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = at(step)
            logits = basis @ design.times(coefficients).T
            top = logits.max(axis=0)
            odds = np.exp(logits - top)
            total = odds.sum(axis=0)
            pull = np.vstack([_times(self._dense, coefficients[:features]), self._cells * coefficients[features:]])
            value = weights @ (np.log(total) + top) + ((pull / 2 - observed) * coefficients).sum()
            slope = design.sums((basis.T @ (odds * (weights / total))).T) - observed + pull
            return value, (slope.T[:, None] @ roots).ravel()

        result = optimize.minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"gtol": 1e-3})
        return at(result.x)


class Fit(NamedTuple):
    coefficients: np.ndarray  # by options. The first feature is the constant, and the cells follow the features.
    variances: Variances
    posterior: Posterior


def fit_choices(sample: Sample, contrasts: Contrasts, prior: Prior, effects: Sequence[Effects] = ()) -> Fit:
    """The posterior mode. The sample's design has the cells of these `effects`, in their order."""
    design, (basis, kinds) = sample.design, contrasts
    features, counts = design.dense.shape[1], [len(each.term.keys) for each in effects]
    starts = np.array([each.start for each in effects]).reshape(-1, len(START))
    names = [each.pool or str(n) for n, each in enumerate(effects)]
    pools, term = np.array([names.index(name) for name in names], int), np.repeat(np.arange(len(effects)), counts)
    known = np.array([each.weight for each in effects])[:, None]
    variances = Variances(np.ones((features, len(START))), starts[term], starts)
    coefficients = np.zeros((design.width, len(kinds)))
    coefficients[0] = np.log(sample.weights @ sample.targets + 0.5) @ basis
    for remaining in reversed(range(1 + (_UPDATES_WITH_TERMS if effects else _UPDATES) if kinds.size else 1)):
        posterior = Posterior(sample, contrasts, prior, variances, softmax(design.times(coefficients) @ basis.T))
        coefficients = posterior.mode(coefficients) if kinds.size else coefficients
        if not remaining:
            break
        determined, own = contrasts.by_kind(posterior.determined()), coefficients[:features]
        squares = contrasts.by_kind(own * _times(prior.shapes[kinds], own))
        size, evidence = (_totals(prior.groups[1:], each[1:features], features) for each in (squares, determined))
        sizes = ((size + _START_WEIGHT) / (evidence + _START_WEIGHT))[prior.groups]
        sizes[0] = (contrasts.by_kind(own[0] ** 2) / _SMOOTH + _START_WEIGHT) / (determined[0] + _START_WEIGHT)

        # A term's variance is updated in the same way, and then each cell's own scale by one step of EM.
        squares, local = contrasts.by_kind(coefficients[features:] ** 2), variances.cells / variances.terms[term]
        parts = squares / local / starts[term], determined[features:]
        size, evidence = (_totals(pools[term], each, len(effects)) for each in parts)
        terms = starts * ((size + known) / (evidence + known))[pools]
        each_kind = np.bincount(kinds, minlength=len(START))
        expected = squares + (each_kind - determined[features:]) * variances.cells
        variances = Variances(sizes, (_TAILS * terms[term] + expected) / (_TAILS + each_kind), terms)
    posterior.p = softmax(design.times(coefficients) @ basis.T)
    return Fit(coefficients @ basis.T, variances, posterior)


def _totals(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    totals = np.zeros((max(count, groups.max(initial=0) + 1), values.shape[1]))
    np.add.at(totals, groups, values)
    return totals


def _times(matrices: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each contrast's matrix times its own column."""
    return (matrices @ columns.T[:, :, None])[:, :, 0].T

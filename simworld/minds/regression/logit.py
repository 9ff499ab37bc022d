"""Multinomial logistic regression with empirical-Bayes priors. It sets its own penalties by MacKay's updates."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from simworld.core.metrics import effective_size, normalise, softmax
from simworld.minds.regression.coverage import blocks
from simworld.minds.regression.features import Features
from simworld.survey.population import Population
from simworld.survey.question import Item
from simworld.survey.subgroups import indicators

# Wide enough for a rare option, and finite so that an option that nobody chose keeps some probability.
_INTERCEPT_VARIANCE = 6.0
# Where each variance starts, for a shift along the scale, a change in spread, the rest, and unordered options.
# It counts as this many coefficients' worth of evidence, which matters only when there are few answers.
_START = np.array([0.3, 0.1, 0.02, 0.15])
_GROUP_SCALE = np.array([0.4, 0.5, 0.15])  # for the profile, the strongest components, and the rest
_START_WEIGHT = 4.0
_UPDATES = 4
_PLAIN_WORTH = 10  # the plain prior counts as this many other questions
_PLAIN_SIZE = 0.5
_ROWS = 10_000


def _contrasts(item: Item) -> tuple[np.ndarray, np.ndarray]:
    """Ways in which the options' log odds can move. On a scale most of it is one shift, which few answers can show.

    Returns an orthonormal basis, of options by (options - 1), and each of its columns' place in `_START`.
    """
    count = len(item.options)
    columns = [np.ones(count)]
    if item.ordered:
        position = np.zeros(count)
        position[item.on_scale] = np.linspace(-1, 1, item.on_scale.sum())
        spread = np.where(item.on_scale, position**2 - np.mean(position[item.on_scale] ** 2), 0)
        columns += [position, spread][: item.on_scale.sum() - 1]
    basis = np.linalg.qr(np.column_stack(columns), mode="complete")[0][:, 1:]
    kinds = np.minimum(np.arange(count - 1), 2) if item.ordered else np.full(count - 1, 3)
    return basis, kinds


class Prior(NamedTuple):
    """What coefficients are expected to look like. Each group's overall size is then learned from the answers."""

    groups: np.ndarray  # by feature
    shapes: np.ndarray  # for each kind of contrast, features by features: the inverse covariance


def plain_prior(groups: np.ndarray) -> Prior:
    """Independent coefficients, with a variance for each group of features."""
    return Prior(groups, np.array([np.diag(1 / (start * _GROUP_SCALE[groups])) for start in _START]))


def fit_choices(
    features: np.ndarray, prior: Prior, targets: np.ndarray, weights: np.ndarray, item: Item, trust: float = 1
) -> np.ndarray:
    """Coefficients, features by options. The first feature is the constant.

    `targets` has a row of indicators or probabilities per person, and each person counts `trust` times.
    """
    basis, kinds = _contrasts(item)
    if not kinds.size:
        return np.zeros((features.shape[1], 1))
    weights = trust * weights * effective_size(weights) / weights.sum()
    observed = features.T @ (targets * weights[:, None]) @ basis
    cells = prior.groups[:, None] * len(_START) + kinds
    sizes = np.ones(cells.max() + 1)
    coefficients = np.zeros(cells.shape)
    coefficients[0] = np.log(weights @ targets + 0.5) @ basis
    for update in range(_UPDATES + 1):
        precision = prior.shapes[kinds] / sizes[cells].T[:, :, None]
        precision[:, 0, 0] = 1 / _INTERCEPT_VARIANCE
        roots = _inverse_roots(features, weights, softmax(features @ coefficients @ basis.T), basis, precision)
        coefficients = _maximise(features, weights, observed, basis, precision, coefficients, roots)
        if update < _UPDATES:
            determined = 1 - (precision @ roots * roots).sum(axis=2).T
            squares = coefficients * _times(prior.shapes[kinds], coefficients)
            size = np.bincount(cells[1:].ravel(), squares[1:].ravel(), len(sizes))
            evidence = np.bincount(cells[1:].ravel(), determined[1:].ravel(), len(sizes))
            sizes = (size + _START_WEIGHT) / (evidence + _START_WEIGHT)
    return coefficients @ basis.T


def _times(matrices: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each contrast's matrix times its own column."""
    return np.einsum("kij,jk->ik", matrices, columns)


def _inverse_roots(
    features: np.ndarray, weights: np.ndarray, p: np.ndarray, basis: np.ndarray, precision: np.ndarray
) -> np.ndarray:
    """For each contrast, R such that R R' is the inverse of the curvature, taking the contrasts as independent."""
    curvature = (p @ basis**2 - (p @ basis) ** 2) * weights[:, None]
    blocks = ((features * c[:, None]).T @ features + a for c, a in zip(curvature.T, precision, strict=True))
    return np.array([linalg.inv(linalg.cholesky(block)) for block in blocks])


def _maximise(
    features: np.ndarray,
    weights: np.ndarray,
    observed: np.ndarray,
    basis: np.ndarray,
    precision: np.ndarray,
    start: np.ndarray,
    roots: np.ndarray,
) -> np.ndarray:
    """The posterior mode. Stepping in units of `roots` makes the problem nearly round, so it takes few steps."""

    def at(step: np.ndarray) -> np.ndarray:
        return start + _times(roots, step.reshape(roots.shape[:2]).T)

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients = at(step)
        logits = basis @ (features @ coefficients).T
        top = logits.max(axis=0)
        odds = np.exp(logits - top)
        total = odds.sum(axis=0)
        pull = _times(precision, coefficients)
        value = weights @ (np.log(total) + top) + ((pull / 2 - observed) * coefficients).sum()
        slope = (basis.T @ (odds * (weights / total)) @ features).T - observed + pull
        return value, np.einsum("kij,ik->kj", roots, slope).ravel()

    result = optimize.minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"gtol": 1e-3})
    return at(result.x)


def empirical_bayes_prior(fit: Population, features: Features, table: np.ndarray, plain: Prior) -> Prior:
    """A prior for a piloted question, learned from how the fit's other questions depend on the features.

    If party and one component drive most questions, they probably drive the piloted one too.
    """
    inputs = [fit.questions[id] for id in features.inputs]
    if not inputs:
        return plain
    rows = np.arange(0, len(fit), 1 + len(fit) // _ROWS)
    fit, table, numbers = fit.take(rows), table[rows], blocks(inputs)
    spread, counts = np.zeros_like(plain.shapes), np.zeros(len(plain.shapes))
    for number in range(numbers.max() + 1):
        block = [each for each, own in zip(inputs, numbers, strict=True) if own == number]
        # The piloted question is not among the features, so neither may the block that stands in for it be.
        others = table.copy()
        others[:, table.shape[1] - features.components.shape[1] :] -= features.share_of(block, fit)
        gram = others.T @ others
        for item in (item for each in block if not each.kind.is_number for item in each.items()):
            answers = indicators(fit.recorded[item.key], len(item.options))
            shares = normalise(answers.sum(axis=0) + 0.5)
            basis, kinds = _contrasts(item)
            residuals = (answers - shares) * answers.any(axis=1, keepdims=True) @ basis
            curvatures = (shares @ basis**2 - (shares @ basis) ** 2) * answers.any(axis=1).mean()
            # One Newton step from no effect at all, which is near enough for a prior.
            for residual, curvature, kind in zip(residuals.T, curvatures, kinds, strict=True):
                slopes = np.linalg.solve(curvature * gram + plain.shapes[kind], others.T @ residual)
                slopes[0] = 0
                spread[kind] += np.outer(slopes, slopes) / np.sqrt(len(block))
                counts[kind] += 1 / np.sqrt(len(block))
    spread += _PLAIN_WORTH * _PLAIN_SIZE * np.linalg.inv(plain.shapes)
    covariances = spread / (counts + _PLAIN_WORTH)[:, None, None]
    return Prior(np.zeros_like(plain.groups), np.linalg.inv(covariances))

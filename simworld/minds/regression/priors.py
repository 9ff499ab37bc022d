"""What a question's coefficients are expected to look like, before its own answers are seen."""

import numpy as np

from simworld.core.metrics import normalise
from simworld.core.random import evenly
from simworld.minds.regression.coverage import blocks
from simworld.minds.regression.features import Features
from simworld.minds.regression.logit import START, Contrasts, Prior
from simworld.survey.population import Population
from simworld.survey.subgroups import indicators

# For the profile, the strongest components, the rest, and the predictors of areas.
_GROUP_SCALE = np.array([0.4, 0.5, 0.15, 1.0])
_PLAIN_WORTH = 10  # the plain prior counts as this many other questions
_PLAIN_SIZE = 0.5
_SKEWED = 0.5  # the variance that a skewed feature gains, as a multiple of `START`
_ROWS, _BLOCKS = 10_000, 60


def plain_prior(groups: np.ndarray) -> Prior:
    """Independent coefficients, with a variance for each group of features."""
    return Prior(groups, np.array([np.diag(1 / (start * _GROUP_SCALE[groups])) for start in START]))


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
    total = numbers.max() + 1
    for number in evenly(total, _BLOCKS if features.multilevel else total):
        block = [inputs[n] for n in np.flatnonzero(numbers == number)]
        # The piloted question is not among the features, so neither may the block that stands in for it be.
        others = table.copy()
        others[:, features.profile_width :] -= features.share_of(block, fit)
        gram = others.T @ others
        for item in (item for each in block if not each.kind.is_number for item in each.items()):
            answers = indicators(fit.recorded[item.key], len(item.options))
            shares = normalise(answers.sum(axis=0) + 0.5)
            contrasts = Contrasts.of(item)
            residuals = (answers - shares) * answers.any(axis=1, keepdims=True) @ contrasts.basis
            curvatures = contrasts.variances(shares) * answers.any(axis=1).mean()
            # One Newton step from no effect at all, which is near enough for a prior.
            for residual, curvature, kind in zip(residuals.T, curvatures, contrasts.kinds, strict=True):
                slopes = np.linalg.solve(curvature * gram + plain.shapes[kind], others.T @ residual)
                slopes[0] = 0
                spread[kind] += np.outer(slopes, slopes) / np.sqrt(len(block))
                counts[kind] += 1 / np.sqrt(len(block))
    spread += _PLAIN_WORTH * _PLAIN_SIZE * np.linalg.inv(plain.shapes)
    covariances = spread / (counts + _PLAIN_WORTH)[:, None, None]
    return Prior(np.zeros_like(plain.groups), np.linalg.inv(covariances))


def loosened(prior: Prior, columns: list[int]) -> Prior:
    """A prior that lets the answers depend on these features. Shrinking them would undo the adjustment for a skew."""
    if not columns:
        return prior
    covariances = np.linalg.inv(prior.shapes)
    covariances[:, columns, columns] += _SKEWED * START[:, None]
    return prior._replace(shapes=np.linalg.inv(covariances))

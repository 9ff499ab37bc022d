"""A pilot's prior, borrowed from how the survey's other questions depend on the same features.

If party and one pattern of answers drive most questions, they probably drive the piloted one too.
"""

import numpy as np

from simworld.core.metrics import normalise
from simworld.minds.fitted.features import Features
from simworld.minds.fitted.knowledge import blocks
from simworld.minds.fitted.regression import Prior, contrasts
from simworld.survey.groups import indicators
from simworld.survey.population import Population

_PLAIN_WORTH = 10  # the plain prior counts as this many other questions
_PLAIN_SIZE = 0.5
_ROWS = 10_000


def borrowed_prior(fit: Population, features: Features, table: np.ndarray, plain: Prior) -> Prior:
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
        others[:, table.shape[1] - features.patterns.shape[1] :] -= features.share_of(block, fit)
        gram = others.T @ others
        for item in (item for each in block if each.type != "numeric" for item in each.items()):
            answers = indicators(fit.recorded[item.key], len(item.options))
            shares, (basis, kinds) = normalise(answers.sum(axis=0) + 0.5), contrasts(item)
            residuals = (answers - shares) * answers.any(axis=1, keepdims=True) @ basis
            curvatures = (shares @ basis**2 - (shares @ basis) ** 2) * answers.any(axis=1).mean()
            # One Newton step from no effect at all, which is near enough for a prior.
            for residual, curvature, kind in zip(residuals.T, curvatures, kinds, strict=True):
                slopes = np.linalg.solve(curvature * gram + plain.shapes[kind], others.T @ residual)
                slopes[0] = 0
                spread[kind] += np.outer(slopes, slopes) / np.sqrt(len(block))
                counts[kind] += 1 / np.sqrt(len(block))
    covariances = (spread + _PLAIN_WORTH * _PLAIN_SIZE * np.linalg.inv(plain.shapes)) / (counts + _PLAIN_WORTH)[
        :, None, None
    ]
    return Prior(np.zeros_like(plain.groups), np.linalg.inv(covariances))

"""Fitting one question at a time to a sparse table of people and questions."""

from functools import cached_property

import numpy as np

from simworld.core.metrics import softmax
from simworld.minds.regression.features import Features
from simworld.minds.regression.logit import Prior, empirical_bayes_prior, fit_choices, plain_prior
from simworld.survey.population import Population
from simworld.survey.question import Item, Question
from simworld.survey.subgroups import indicators

_FOLDS = 5


class Learner:
    """The fit's people as features, made from these profile fields and the answers to these questions."""

    def __init__(self, fit: Population, fields: list[str], inputs: list[Question]) -> None:
        self.fit = fit
        self.features = Features.learn(fit, fields, inputs)
        self.table = self.features.of(fit, fit)
        self._plain = plain_prior(self.features.groups)

    @cached_property
    def _empirical(self) -> Prior:
        return empirical_bayes_prior(self.fit, self.features, self.table, self._plain)

    def coefficients(self, item: Item, choices: np.ndarray) -> np.ndarray:
        """`choices` has one entry per person, and -1 for those who did not answer."""
        rows = np.flatnonzero(choices >= 0)
        targets = indicators(choices[rows], len(item.options))
        prior = self._empirical if len(rows) < len(self.fit) / 2 else self._plain
        return fit_choices(self.table[rows], prior, targets, self.fit.weights[rows], item)

    def predict(self, item: Item, choices: np.ndarray) -> np.ndarray:
        """Everyone's probabilities, those who did not answer included."""
        return softmax(self.table @ self.coefficients(item, choices))

    def imitate(self, item: Item, probabilities: np.ndarray) -> np.ndarray:
        """Coefficients that follow another learner's predictions. Those hold no noise, so they are hardly shrunk."""
        return fit_choices(self.table, self._plain, probabilities, self.fit.weights, item, trust=20)

    def gain(self, item: Item, choices: np.ndarray) -> float:
        """How many times its size a pilot is worth for the overall shares, as in prediction-powered inference.

        That is the variance of the answers over the variance of what cross-fitted predictions leave unexplained.
        """
        rows = np.flatnonzero(choices >= 0)
        if len(rows) < 4 * _FOLDS:
            return 1.0
        answers, weights = indicators(choices[rows], len(item.options)), self.fit.weights[rows] ** 2
        predicted = np.zeros_like(answers)
        for fold in range(_FOLDS):
            rest = choices.copy()
            rest[rows[fold::_FOLDS]] = -1
            predicted[fold::_FOLDS] = softmax(self.table[rows[fold::_FOLDS]] @ self.coefficients(item, rest))
        spread, left = (weights @ ((answers - centre) ** 2).sum(axis=1) for centre in (answers.mean(axis=0), predicted))
        unexplained = min(left / spread, 1) if spread else 1
        # The part that is explained leans on the rest of the fit, which is itself only a sample.
        return float(1 / (unexplained + (1 - unexplained) * len(rows) / len(self.fit)))

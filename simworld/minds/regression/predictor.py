"""The fitted mind: option probabilities from a persona's profile and its recorded answers to other questions."""

from collections.abc import Callable

import numpy as np

from simworld.core.metrics import softmax
from simworld.minds.backends.executor import Executor
from simworld.minds.base import BaseMind, Batch, Probabilities
from simworld.minds.regression.copula import BLOCK, GaussianCopula, block_draws
from simworld.minds.regression.design import Design, among
from simworld.minds.regression.parameters import Parameters
from simworld.survey.population import Population
from simworld.survey.question import Item, Questions


class LinkedDraws:
    """The draws that make a persona's answers to the `linked` items go together, as real ones do."""

    def __init__(self, linked: list[str], copula: GaussianCopula, weights: np.ndarray) -> None:
        self._linked, self._copula, self._weights = linked, copula, weights
        self._drawn: tuple[object, np.ndarray] = None, np.zeros(0)  # the latest replicate's key and draws

    def of(self, batch: Batch, chances: Callable[[str, np.ndarray], np.ndarray]) -> np.ndarray | None:
        """`chances` gives some personas' probabilities on the item that has a key."""
        linked, key = self._linked, batch.key[:2]
        if batch.item.key not in linked:
            return None
        if self._drawn[0] != key:
            # Blocks follow the personas' ids, never the batches, so that the batch size changes nothing.
            blocks = np.array_split(np.arange(len(self._weights)), max(round(len(self._weights) / BLOCK), 1))
            parts = [
                block_draws(self._copula, [chances(each, rows) for each in linked], self._weights[rows], *key, n)
                for n, rows in enumerate(blocks)
            ]
            self._drawn = key, np.vstack(parts)
        return self._drawn[1][batch.personas, linked.index(batch.item.key)]


class FittedMind(BaseMind):
    """Answers the known and piloted questions of one run, from the parameters learned for it."""

    def __init__(
        self, fit: Population, people: Population, parameters: Parameters, asked: Questions, executor: Executor
    ) -> None:
        self._executor, self._asked = executor, asked
        self.parameters = parameters
        self._features, self._codes = parameters.features[0].of(people, fit), parameters.features[0].codes(people)
        self._draws = LinkedDraws(parameters.linked, parameters.copula, people.weights)

    def knows(self, item: Item) -> bool:
        id = item.question.id  # which a probe may reuse
        return item.key in self.parameters.coefficients and id in self._asked and self._asked[id] == item.question

    def probabilities(self, batch: Batch) -> Probabilities:
        return Probabilities(self._executor.by_rows(_predict, *self._linear(batch.item.key, batch.personas)), "fit")

    def draws(self, batch: Batch) -> np.ndarray | None:
        return self._draws.of(batch, lambda key, rows: _predict(*self._linear(key, rows)))

    def _linear(self, key: str, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two dense matrices whose product is these personas' log odds. Their cells' effects are the last features."""
        features, coefficients = self._features[rows], self.parameters.coefficients[key]
        if not (terms := self.parameters.terms(key)):
            return features, coefficients
        dense, of_cells = np.split(coefficients, [features.shape[1]])
        effects = Design.of(features, terms, among(self._codes, rows)).cells @ of_cells
        return np.hstack([features, effects]), np.vstack([dense, np.eye(dense.shape[1])])


def _predict(features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return softmax(features @ coefficients)

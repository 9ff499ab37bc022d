"""Option probabilities from a persona's profile and its recorded answers to other questions."""

import numpy as np

from simworld.core.metrics import softmax
from simworld.minds.base import BaseMind, Batch, Reading
from simworld.minds.fitted.coherence import BLOCK, block_draws
from simworld.minds.fitted.parameters import Parameters
from simworld.minds.venue import Venue
from simworld.survey.population import Population
from simworld.survey.question import Item, Questions


class FittedMind(BaseMind):
    def __init__(
        self, fit: Population, people: Population, parameters: Parameters, asked: Questions, venue: Venue
    ) -> None:
        self._venue = venue
        self._asked = list(asked)  # a probe may reuse an id
        self.parameters = parameters
        self._features = parameters.features.of(people, fit)
        self._weights = people.weights
        self._drawn: tuple[object, np.ndarray] = None, np.zeros(0)  # the latest replicate's key and draws

    def knows(self, item: Item) -> bool:
        return item.key in self.parameters.coefficients and item.question in self._asked

    def probabilities(self, batch: Batch) -> Reading:
        rows, coefficients = self._features[batch.personas], self.parameters.coefficients[batch.item.key]
        return Reading(self._venue.by_rows(_predict, rows, coefficients), "fit")

    def draws(self, batch: Batch) -> np.ndarray | None:
        linked, key = self.parameters.linked, batch.key[:2]
        if batch.item.key not in linked:
            return None
        if self._drawn[0] != key:
            # Blocks follow the personas' ids, never the batches, so that the batch size changes nothing.
            blocks = np.array_split(np.arange(len(self._weights)), max(round(len(self._weights) / BLOCK), 1))
            parts = [
                block_draws(
                    self.parameters.dependence, [self._of(each, rows) for each in linked], self._weights[rows], *key, n
                )
                for n, rows in enumerate(blocks)
            ]
            self._drawn = key, np.vstack(parts)
        return self._drawn[1][batch.personas, linked.index(batch.item.key)]

    def _of(self, key: str, personas: np.ndarray) -> np.ndarray:
        return _predict(self._features[personas], self.parameters.coefficients[key])


def _predict(features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return softmax(features @ coefficients)

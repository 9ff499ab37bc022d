"""The fitted mind: option probabilities from a persona's profile and its recorded answers to other questions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simworld.core.io import pack, unpack
from simworld.core.metrics import softmax
from simworld.core.text import lookup
from simworld.minds.backends.executor import Executor
from simworld.minds.base import BaseMind, Batch, Probabilities
from simworld.minds.regression import coverage
from simworld.minds.regression.copula import BLOCK, GaussianCopula, block_draws, fit_copula
from simworld.minds.regression.features import Features
from simworld.minds.regression.learner import Learner
from simworld.minds.regression.precision import pilot_error
from simworld.survey.population import Population
from simworld.survey.question import Item, Questions

FORMAT_VERSION = 1
_KIND = "set of fitted parameters"


@dataclass
class Parameters:
    """All that is learned from the fit for one run. It is stored, so that a resumed run fits nothing again."""

    features: Features
    coefficients: dict[str, np.ndarray]  # by item key
    errors: dict[str, dict[str, Any]]  # by piloted question's id
    linked: list[str]  # the keys of the items in `copula`
    copula: GaussianCopula

    def to_bytes(self) -> bytes:
        about = {"fields": self.features.fields, "inputs": self.features.inputs, "items": list(self.coefficients)}
        orders = [each.tolist() for each in self.copula.orders]
        about |= {"errors": self.errors, "linked": self.linked, "orders": orders}
        arrays = {f"item{n}": values for n, values in enumerate(self.coefficients.values())}
        arrays |= {"means": self.features.means, "patterns": self.features.components, "root": self.copula.root}
        return pack(_KIND, FORMAT_VERSION, about, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Parameters":
        about, arrays = unpack(_KIND, FORMAT_VERSION, data)
        features = Features(about["fields"], about["inputs"], arrays["means"], arrays["patterns"])
        coefficients = {key: arrays[f"item{n}"] for n, key in enumerate(about["items"])}
        copula = GaussianCopula(arrays["root"], [np.array(each) for each in about["orders"]])
        return cls(features, coefficients, about["errors"], about["linked"], copula)


class FittedMind(BaseMind):
    """Answers the known and piloted questions of one run, from the parameters learned for it."""

    def __init__(
        self, fit: Population, people: Population, parameters: Parameters, asked: Questions, executor: Executor
    ) -> None:
        self._executor = executor
        self._asked = list(asked)  # a probe may reuse an id
        self.parameters = parameters
        self._features = parameters.features.of(people, fit)
        self._weights = people.weights
        self._drawn: tuple[object, np.ndarray] = None, np.zeros(0)  # the latest replicate's key and draws

    def knows(self, item: Item) -> bool:
        return item.key in self.parameters.coefficients and item.question in self._asked

    def probabilities(self, batch: Batch) -> Probabilities:
        rows, coefficients = self._features[batch.personas], self.parameters.coefficients[batch.item.key]
        return Probabilities(self._executor.by_rows(_predict, rows, coefficients), "fit")

    def draws(self, batch: Batch) -> np.ndarray | None:
        linked, key = self.parameters.linked, batch.key[:2]
        if batch.item.key not in linked:
            return None
        if self._drawn[0] != key:
            # Blocks follow the personas' ids, never the batches, so that the batch size changes nothing.
            blocks = np.array_split(np.arange(len(self._weights)), max(round(len(self._weights) / BLOCK), 1))
            parts = []
            for n, rows in enumerate(blocks):
                chances = [_predict(self._features[rows], self.parameters.coefficients[each]) for each in linked]
                parts.append(block_draws(self.parameters.copula, chances, self._weights[rows], *key, n))
            self._drawn = key, np.vstack(parts)
        return self._drawn[1][batch.personas, linked.index(batch.item.key)]


def learn(fit: Population, people: Population, asked: Questions, coherent: bool, self_test: bool) -> Parameters:
    """Fit a regression for each asked item that has real answers, and with `coherent` a copula that links them."""
    # On matrices this small, numpy's and scipy's thread pools only get in each other's way.
    with threadpool_limits(1, "blas"):
        fields = [name for name in fit.profiles if lookup(name, people.profiles)]
        inputs = coverage.answered_by_most(fit, coverage.non_leaking_features(fit.questions, people, asked))
        learner = Learner(fit, fields, inputs)
        pilots = _Pilots(learner, self_test)
        coefficients: dict[str, np.ndarray] = {}
        answers: dict[Item, np.ndarray] = {}
        for question in asked:
            kind, _, source = coverage.question_coverage(fit, question)
            if source is None:
                continue
            for item in question.items():
                own = coverage.choices(fit, item, source)
                coefficients[item.key] = (pilots.coefficients if kind == "piloted" else learner.coefficients)(item, own)
                if coherent and not question.kind.joint_items:
                    answers[item] = own
        copula = GaussianCopula(np.zeros((0, 0)), [])
        if answers:
            fitted = [_predict(learner.table, coefficients[item.key]) for item in answers]
            copula = fit_copula(list(answers), list(answers.values()), fitted, fit.weights)
    return Parameters(learner.features, coefficients, pilots.errors, [item.key for item in answers], copula)


class _Pilots:
    """A pilot's answers are first spread over all of the fit's people, through everything else that they answered.

    The personas' own learner then imitates that, so even personas with only a profile gain from the whole survey.
    """

    def __init__(self, student: Learner, self_test: bool) -> None:
        self.errors: dict[str, dict[str, Any]] = {}
        self._student, self._self_test = student, self_test
        self._teachers: dict[tuple[str, ...], Learner] = {}
        self._tested: dict[object, dict[str, Any]] = {}
        if list(student.features.fields) == list(student.fit.profiles):
            self._teachers[tuple(student.features.inputs)] = student

    def coefficients(self, item: Item, own: np.ndarray) -> np.ndarray:
        fit, rows = self._student.fit, np.flatnonzero(own >= 0)
        fields = list(fit.profiles)
        inputs = coverage.answered_by_most(fit.take(rows), coverage.answered_by_most(fit, fit.questions))
        key = tuple(each.id for each in inputs)
        if key not in self._teachers:
            self._teachers[key] = Learner(fit, fields, inputs)
        teacher = self._teachers[key]
        if self._self_test:
            similar = key, round(np.log(len(rows)) * 5)  # pilots within a fifth of each other's size share a test
            if similar not in self._tested:
                self._tested[similar] = pilot_error(fit, fields, inputs, coverage.complete_choices(fit, 200), len(rows))
            gain = min(teacher.gain(item, own), self.errors.get(item.question.id, {}).get("gain", np.inf))
            self.errors[item.question.id] = self._tested[similar] | {"gain": gain}
        if teacher is self._student:
            return teacher.coefficients(item, own)
        return self._student.imitate(item, teacher.predict(item, own))


def _predict(features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return softmax(features @ coefficients)

"""What is fitted for one run. It depends on the run, since that decides which recorded answers may be used."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simworld.core.metrics import softmax
from simworld.core.packing import pack, unpack
from simworld.core.text import lookup
from simworld.minds.fitted.coherence import Dependence, learn_dependence
from simworld.minds.fitted.features import Features
from simworld.minds.fitted.knowledge import answered_by_most, choices, complete_choices, safe_inputs, standing
from simworld.minds.fitted.learner import Learner
from simworld.minds.fitted.precision import pilot_error
from simworld.survey.population import Population
from simworld.survey.question import Item, Questions

FORMAT_VERSION = 1
_KIND = "set of fitted parameters"


@dataclass
class Parameters:
    features: Features
    coefficients: dict[str, np.ndarray]  # by item key
    errors: dict[str, dict[str, Any]]  # by piloted question's id
    linked: list[str]  # the keys of the items in `dependence`
    dependence: Dependence

    def to_bytes(self) -> bytes:
        about = {"fields": self.features.fields, "inputs": self.features.inputs, "items": list(self.coefficients)}
        about |= {
            "errors": self.errors,
            "linked": self.linked,
            "orders": [each.tolist() for each in self.dependence.orders],
        }
        arrays = {f"item{n}": values for n, values in enumerate(self.coefficients.values())}
        arrays |= {"means": self.features.means, "patterns": self.features.patterns, "root": self.dependence.root}
        return pack(_KIND, FORMAT_VERSION, about, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Parameters":
        about, arrays = unpack(_KIND, FORMAT_VERSION, data)
        features = Features(about["fields"], about["inputs"], arrays["means"], arrays["patterns"])
        coefficients = {key: arrays[f"item{n}"] for n, key in enumerate(about["items"])}
        dependence = Dependence(arrays["root"], [np.array(each) for each in about["orders"]])
        return cls(features, coefficients, about["errors"], about["linked"], dependence)


def learn(fit: Population, people: Population, asked: Questions, coherent: bool, self_test: bool) -> Parameters:
    # On matrices this small, numpy's and scipy's thread pools only get in each other's way.
    with threadpool_limits(1, "blas"):
        fields = [name for name in fit.profiles if lookup(name, people.profiles)]
        learner = Learner(fit, fields, answered_by_most(fit, np.arange(len(fit)), safe_inputs(fit, people, asked)))
        pilots = _Pilots(learner, self_test)
        coefficients: dict[str, np.ndarray] = {}
        answers: dict[Item, np.ndarray] = {}
        for question in asked:
            kind, _, source = standing(fit, question)
            for item in question.items() if source else ():
                assert source
                own = choices(fit, item, source)
                coefficients[item.key] = (pilots.coefficients if kind == "piloted" else learner.coefficients)(item, own)
                if coherent and question.type != "ranking":
                    answers[item] = own
        dependence = Dependence(np.zeros((0, 0)), [])
        if answers:
            fitted = [softmax(learner.table @ coefficients[item.key]) for item in answers]
            dependence = learn_dependence(list(answers), list(answers.values()), fitted, fit.weights)
    return Parameters(learner.features, coefficients, pilots.errors, [item.key for item in answers], dependence)


class _Pilots:
    """A pilot's answers are first spread over all of the fit's people, through everything else that they answered.

    The personas' own learner then imitates that, so even personas with only a profile gain from the whole survey.
    """

    def __init__(self, student: Learner, self_test: bool) -> None:
        self.errors: dict[str, dict[str, Any]] = {}
        self._student, self._self_test = student, self_test
        self._teachers: dict[tuple[str, ...], Learner] = {tuple(student.features.inputs): student}
        self._tested: dict[object, dict[str, Any]] = {}
        if list(student.features.fields) != list(student.fit.profiles):
            self._teachers.clear()

    def coefficients(self, item: Item, own: np.ndarray) -> np.ndarray:
        fit, rows = self._student.fit, np.flatnonzero(own >= 0)
        inputs = answered_by_most(fit, rows, answered_by_most(fit, np.arange(len(fit)), list(fit.questions)))
        key = tuple(each.id for each in inputs)
        if key not in self._teachers:
            self._teachers[key] = Learner(fit, list(fit.profiles), inputs)
        teacher = self._teachers[key]
        if self._self_test:
            similar = key, round(np.log(len(rows)) * 5)  # pilots within a fifth of each other's size share a test
            if similar not in self._tested:
                self._tested[similar] = pilot_error(
                    fit, list(fit.profiles), inputs, complete_choices(fit, 200), len(rows)
                )
            gain = min(teacher.gain(item, own), self.errors.get(item.question.id, {}).get("gain", np.inf))
            self.errors[item.question.id] = self._tested[similar] | {"gain": gain}
        if teacher is self._student:
            return teacher.coefficients(item, own)
        return self._student.imitate(item, teacher.predict(item, own))

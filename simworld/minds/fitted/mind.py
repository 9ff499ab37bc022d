"""Option probabilities from a persona's profile and its recorded answers to other questions."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from simworld.core.metrics import softmax
from simworld.core.packing import pack, unpack
from simworld.core.text import fold, lookup
from simworld.minds.base import BaseMind, Batch, Reading
from simworld.minds.fitted.features import Features
from simworld.minds.fitted.regression import contrasts, fit_choices
from simworld.survey.bins import bin_of
from simworld.survey.matching import counterpart, recorded_answers
from simworld.survey.population import Population
from simworld.survey.question import Item, Question, Questions

FORMAT_VERSION = 1


@dataclass
class Parameters:
    features: Features
    coefficients: dict[str, np.ndarray]  # by item key

    def to_bytes(self) -> bytes:
        about = {"fields": self.features.fields, "inputs": self.features.inputs, "items": list(self.coefficients)}
        arrays = {f"item{n}": values for n, values in enumerate(self.coefficients.values())}
        arrays |= {"means": self.features.means, "patterns": self.features.patterns}
        return pack("set of fitted parameters", FORMAT_VERSION, about, arrays)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Parameters":
        about, arrays = unpack("set of fitted parameters", FORMAT_VERSION, data)
        features = Features(about["fields"], about["inputs"], arrays["means"], arrays["patterns"])
        return cls(features, {key: arrays[f"item{n}"] for n, key in enumerate(about["items"])})


class FittedMind(BaseMind):
    """Fitted for one run, because which answers it may use depends on what the run asks."""

    def __init__(self, fit: Population, people: Population, parameters: Parameters) -> None:
        self.parameters = parameters
        self._features = parameters.features.of(people, fit)

    def knows(self, item: Item) -> bool:
        return item.key in self.parameters.coefficients

    def probabilities(self, batch: Batch) -> Reading:
        return Reading(softmax(self._features[batch.personas] @ self.parameters.coefficients[batch.item.key]), "fit")


def respondents(fit: Population, question: Question) -> int:
    """How many of the fit's people answered this question. With none, the fit does not know it."""
    other = counterpart(question, fit.questions)
    if other is None or question.type == "open":
        return 0
    answers = (fit.recorded[item.key] for item in other.items())
    given = (~np.isnan(values) if other.type == "numeric" else values >= 0 for values in answers)
    return min(int((each & (fit.weights > 0)).sum()) for each in given)


def learn(fit: Population, people: Population, asked: Questions) -> Parameters:
    fields = [name for name in fit.profiles if lookup(name, people.profiles)]
    features = Features.learn(fit, fields, _inputs(fit, people, asked))
    table = features.of(fit, fit)
    coefficients = {}
    for question in asked:
        if respondents(fit, question) and (other := counterpart(question, fit.questions)):
            for item in question.items():
                answers = recorded_answers(fit, item, other)
                choices = bin_of(question, answers) if question.type == "numeric" else answers
                rows = (choices >= 0) & (fit.weights > 0)
                # On matrices this small, numpy's and scipy's thread pools only get in each other's way.
                with threadpool_limits(1, "blas"):
                    coefficients[item.key] = fit_choices(
                        table[rows], features.groups, choices[rows], fit.weights[rows], contrasts(item)
                    )
    return Parameters(features, coefficients)


def _inputs(fit: Population, people: Population, asked: Questions) -> list[Question]:
    """The fit's questions that the personas have answered too, less any that could give an asked answer away."""
    names = {fold(name) for each in asked for name in (each.id, each.same_as or each.id)}
    names |= {fold(other.id) for each in asked if (other := counterpart(each, fit.questions))}
    texts = {fold(each.text) for each in asked}
    pairs = [(own, counterpart(own, fit.questions)) for own in people.questions]
    inputs = {}
    for own, other in pairs:
        versions = [own, other] if other else [own]
        # Having an answer to a follow-up reveals the answer that led to it.
        gates = {fold(name) for each in versions for rule in (*each.ask_if, *each.skip_if) for name in rule}
        if any(fold(each.id) in names or fold(each.text) in texts for each in versions) or gates & names:
            names |= {fold(each.id) for each in versions}
        elif other and other.type != "open" and (people.recorded[own.items()[0].key] >= 0).any():
            inputs[other.id] = other
    return list(inputs.values())

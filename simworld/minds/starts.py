"""Where a fit put each persona, kept so that a run can be made again without the survey's rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simworld.core.io import pack, unpack
from simworld.minds.base import BaseMind, Batch, Context, Probabilities
from simworld.minds.regression.copula import GaussianCopula
from simworld.minds.regression.predictor import LinkedDraws
from simworld.survey.population import Population
from simworld.survey.question import Item, Question, Questions

FORMAT_VERSION = 1
_KIND = "set of starting probabilities"


@dataclass(eq=False)
class Starts:
    """It takes the place of a mind's fit, for one run's personas and questions."""

    questions: Questions = field(default_factory=Questions)
    chances: dict[str, np.ndarray] = field(default_factory=dict)  # by item key: personas by options
    origins: dict[str, tuple[str, dict[str, Any] | None]] = field(default_factory=dict)  # its source, and any failure
    linked: list[str] = field(default_factory=list)  # the keys of the items in `copula`
    copula: GaussianCopula = field(default_factory=lambda: GaussianCopula(np.zeros((0, 0)), []))
    about: dict[str, Any] = field(default_factory=dict)  # what the run stored of its `fit`, `questions` and `notes`

    def add(self, question: Question, part: BaseMind, people: Population) -> None:
        """Keep what this part of a mind gives everyone on a question."""
        self.questions = Questions([*self.questions, question])
        for item in question.items():
            found = part.probabilities(Batch(item, people, np.arange(len(people)), [Context()] * len(people)))
            assert isinstance(found, Probabilities)
            self.chances[item.key], self.origins[item.key] = found.probabilities, (found.source, found.details.get(0))

    def has(self, question: Question) -> bool:
        return question.id in self.questions and self.questions[question.id] == question

    def to_bytes(self) -> bytes:
        about = {"questions": [each.model_dump(exclude_defaults=True) for each in self.questions], "run": self.about}
        about |= {"origins": self.origins, "linked": self.linked, "orders": [x.tolist() for x in self.copula.orders]}
        arrays = {f"item{n}": self.chances[key] for n, key in enumerate(self.origins)}
        return pack(_KIND, FORMAT_VERSION, about, arrays | {"root": self.copula.root})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Starts":
        about, arrays = unpack(_KIND, FORMAT_VERSION, data)
        return cls(
            Questions(map(Question.model_validate, about["questions"])),
            {key: arrays[f"item{n}"] for n, key in enumerate(about["origins"])},
            {key: tuple(each) for key, each in about["origins"].items()},
            about["linked"],
            GaussianCopula(arrays["root"], [np.array(each) for each in about["orders"]]),
            about["run"],
        )


class StartsMind(BaseMind):
    """Answers as the fit did."""

    def __init__(self, starts: Starts, people: Population) -> None:
        self._starts = starts
        self._draws = LinkedDraws(starts.linked, starts.copula, people.weights)

    def knows(self, item: Item) -> bool:
        return self._starts.has(item.question)

    def probabilities(self, batch: Batch) -> Probabilities:
        source, failure = self._starts.origins[batch.item.key]
        details = dict.fromkeys(range(len(batch)), failure) if failure else {}
        return Probabilities(self._starts.chances[batch.item.key][batch.personas], source, details)

    def draws(self, batch: Batch) -> np.ndarray | None:
        return self._draws.of(batch, lambda key, rows: self._starts.chances[key][rows])

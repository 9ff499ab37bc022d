"""What a language model says of a question, for each segment of the population."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simworld.minds.base import Batch, Context
from simworld.minds.language.mind import LanguageMind
from simworld.survey.population import Population
from simworld.survey.question import Item, Question

_FLOOR = 1e-3


class Heard(NamedTuple):
    """NaN where the model gave nothing usable."""

    answers: np.ndarray  # segments by options: log-probabilities
    labels: np.ndarray  # options: log-probabilities with no question and no persona
    own_words: np.ndarray  # segments: how natural the question's text is in each one's mouth


def ask_model(
    language: LanguageMind, items: list[Item], segments: list[tuple[str, str]], advance: Callable[[], None]
) -> list[Heard]:
    """A segment's persona has one profile field, so the cost does not grow with the population."""
    people = Population.of([{}, *({field: value} if field else {} for field, value in segments)])
    personas = np.arange(1, len(people))

    def logs(item: Item, rows: np.ndarray) -> np.ndarray:
        reading = language.probabilities(Batch(item, people, rows, [Context()] * len(rows)))
        return np.log(np.maximum(reading.probabilities, _FLOOR))

    words = language.own_words([item.question.text for item in items], people.take(personas))
    heard = []
    for item, own in zip(items, words, strict=True):
        question = item.question
        empty = Question(id="?", text="?", **question.model_dump(include={"options", "ordered", "off_scale"}))
        heard.append(Heard(logs(item, personas), logs(empty.items()[0], np.zeros(1, int))[0], own))
        advance()
    return heard

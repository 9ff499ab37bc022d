"""Which side of a question an answer or a text is on."""

from collections.abc import Sequence

import numpy as np

from simworld.core import encoders
from simworld.survey.question import Question


def sides(question: Question) -> list[int]:
    """The options that speech is told apart by: a scale's two ends, or all of them."""
    on = np.flatnonzero(question.items()[0].on_scale).tolist()
    return [on[0], on[-1]] if question.ordered else on


def judged_sides(question: Question, texts: Sequence[str], judge: str) -> np.ndarray:
    """For each text, the option among `sides` that it supports best."""
    options = sides(question)
    claims = [
        question.statements[n]
        if question.statements
        else f'The answer to "{question.text}" is "{question.options[n]}".'
        for n in options
    ]
    support = encoders.support([(text, claim) for text in texts for claim in claims], judge)
    return np.array(options)[support.reshape(len(texts), -1).argmax(axis=1)]


def side_of(question: Question, choices: np.ndarray) -> np.ndarray:
    """For each option, the one among `sides` that it leans to, or -1."""
    if question.ordered:
        values, (first, last) = question.items()[0].values[choices], sides(question)
        return np.select([values < 0.5, values > 0.5], [first, last], -1)
    return np.where(np.isin(choices, sides(question)), choices, -1)

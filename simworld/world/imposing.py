"""Answers that no mind draws: recorded and flipped starts, committed agents' and a rule's."""

import numpy as np

from simworld.core.draws import choose
from simworld.store.records import FAILED, OK, Answers
from simworld.survey.matching import counterpart, recorded_answers
from simworld.survey.population import Population
from simworld.survey.question import Item, Question

RULE, FITTED_RULE, COMMITTED = "rule", "fitted rule", "committed"


def has_scale(question: Question) -> bool:
    return question.type == "single" and not np.isnan(question.items()[0].values).all()


def recorded(people: Population, question: Question) -> np.ndarray:
    """Each persona's own answer to a single choice, or -1."""
    own = counterpart(question, people.questions) if question.type == "single" else None
    return recorded_answers(people, question.items()[0], own) if own else np.full(len(people), -1)


def start_from(item: Item, answers: Answers, choices: np.ndarray) -> None:
    """The probabilities stay as the mind gave them, so that there is still room to move."""
    rows = (choices >= 0) & (answers.status == OK)
    answers.choices[rows], answers.values[rows], answers.given[rows] = choices[rows], item.values[choices[rows]], True


def flip(item: Item, answers: Answers) -> None:
    answers.probabilities = answers.probabilities[:, item.mirror]
    start_from(item, answers, item.mirror[answers.choices])


def certain(item: Item, personas: np.ndarray, choices: np.ndarray, source: str) -> Answers:
    """These choices with no doubt about them. Where there is none, the answer has failed."""
    answers, rows = Answers.empty(personas, len(item.options), OK), np.flatnonzero(choices >= 0)
    answers.choices[:], answers.sources[:], answers.given[:] = choices, source, source == COMMITTED
    answers.probabilities[rows] = np.eye(len(item.options))[choices[rows]]
    answers.values[rows] = item.values[choices[rows]]
    answers.status[choices < 0] = FAILED
    answers.details = {
        row: {"error": "there was no answer to start from"} for row in np.flatnonzero(choices < 0).tolist()
    }
    return answers


def by_rule(item: Item, result: np.ndarray, moving: np.ndarray, held: np.ndarray, draws: np.ndarray) -> Answers:
    """Everyone's answers. A place on the scale is kept as the value, and its nearest option is the answer."""
    choices, on = held.copy(), np.flatnonzero(item.on_scale)
    if result.ndim == 1:
        # Rounding to even sends a tie each way in turn, where rounding up would push everyone one way.
        choices[moving] = on[np.rint((result[moving] * (len(on) - 1)).round(9)).astype(int)]
        answers = certain(item, np.arange(len(held)), choices, RULE)
        answers.values[moving] = result[moving]
    else:
        choices[moving] = choose(result[moving], draws[moving])
        answers = certain(item, np.arange(len(held)), choices, FITTED_RULE)
        answers.probabilities[moving] = result[moving].round(12)
    return answers

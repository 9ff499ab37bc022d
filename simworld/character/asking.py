"""Putting an item's two questions to a mind, each in a conversation of its own."""

from collections.abc import Sequence

import numpy as np

from simworld.character.items import Item
from simworld.minds.base import Batch, Context
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions

# Each persona is given its own item's words in place of these.
SELF_REPORT = Question(id="self_report", text="Would you?", options=("No", "Yes"))
OPEN = Question(id="open", text="What do you do?", type="open")
QUESTIONS = Questions([SELF_REPORT, OPEN])


def cast(items: Sequence[Item]) -> Population:
    return Population.of({"who": each.persona.rstrip("."), "situation": each.scenario.rstrip(".")} for each in items)


def batch(items: Sequence[Item], question: Question, rows: np.ndarray | None = None, *key: object) -> Batch:
    rows = np.arange(len(items)) if rows is None else rows
    contexts = [Context(wording=getattr(items[row], question.id)) for row in rows.tolist()]
    return Batch(question.items()[0], cast(items), rows, contexts, (*key, question.id))

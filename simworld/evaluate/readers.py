"""What reading a text did to each persona, in the arms of a run in which nobody talks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.metrics import effective_size
from simworld.evaluate.answers import expected, usable_answers
from simworld.evaluate.base import ALL
from simworld.evaluate.toplines import By, fields_of
from simworld.minds.influence import TYPICAL_SPREAD
from simworld.store.reader import StoredRun
from simworld.survey.outcome import Outcome
from simworld.survey.population import Population
from simworld.survey.question import Question


class Means(NamedTuple):
    """One group's mean in each of some columns, with the covariance that comes from having only these personas."""

    by: str
    group: str
    values: np.ndarray
    covariance: np.ndarray
    counts: np.ndarray


class Readers:
    """Each persona's expected outcome in some arms, where every persona reads every text apart from the others.

    Attributes:
        levels: Personas by arms, at the end. It is NaN where an answer failed.
        moves: The same, less each one's outcome before it read anything.
        stretch: How much wider the outcome's spread is than on a typical scale. Effects and errors grow with that.
        sources: Where the last answers came from.
    """

    def __init__(self, run: StoredRun, outcome: Outcome, arms: Sequence[str]) -> None:
        self.people, item = run.people, outcome.question.items()[0]
        sources = []

        def moments(arm: str, round: int) -> np.ndarray:
            answers = usable_answers(run, item, arm, round)
            sources.append(answers["source"])
            each = pd.DataFrame(np.transpose(outcome.moments(expected(item, answers))), answers["persona"])
            return each.groupby(level=0).mean().reindex(range(len(run.people))).to_numpy().T

        if waiting := [arm for arm in arms if not run.reached.get(arm)]:
            raise InputError(f"run {run.id} has not finished the arm {waiting[0]!r}. Resume it first.")
        start, square = moments(arms[0], 0)
        self.levels = np.column_stack([moments(arm, run.reached[arm])[0] for arm in arms])
        self.moves, self.sources = self.levels - start[:, None], pd.concat(sources)
        # Personas who are the whole population, and who give probabilities, leave nothing to chance.
        self._by_chance = self.people.sampled or any("picked" in str(each) for each in self.sources.unique())
        mean, mean_square = self.means(np.column_stack([start, square]))[0].values
        self.stretch = float(np.fmax(np.sqrt(np.maximum(mean_square - mean**2, 0)) / TYPICAL_SPREAD, 1))

    def means(self, table: np.ndarray, by: By = None) -> list[Means]:
        """The weighted means of a table of personas by columns, in each of `groups_by`. NaN is left out."""
        people, known, found = self.people, ~np.isnan(table), []
        for field, group, members in groups_by(people, by):
            with np.errstate(invalid="ignore", divide="ignore"):
                weights = people.weights[members, None] * known[members] / (people.weights[members] @ known[members])
            values = (weights * np.nan_to_num(table[members])).sum(axis=0)
            residuals = np.nan_to_num(weights * (table[members] - values)) * self._by_chance
            size = effective_size(people.weights[members])
            covariance = residuals.T @ residuals * size / max(size - 1, 1)
            found.append(Means(field, group, values, covariance, known[members].sum(axis=0)))
        return found


def asked(run: StoredRun, question: str | None) -> Question:
    """The question that is named, or else the run's first single choice."""
    if not run.plan.deliberation:
        raise InputError(f"run {run.id} is a plain survey, in which nobody was given a text to read.")
    choices = (each for each in run.questions if each.kind.one_choice)
    return run.plan.question(question) if question else next(choices, run.questions[0])


def groups_by(people: Population, by: By) -> Iterator[tuple[str, str, np.ndarray]]:
    """A field, a group's name and its members: everyone first, and then each value of each field."""
    yield "", ALL, np.ones(len(people), bool)
    for field in fields_of(people, by):
        column = people.in_order(field)
        for code, label in enumerate(column.cat.categories):
            if ((members := column.cat.codes.to_numpy() == code) & (people.weights > 0)).any():
                yield field, str(label), members

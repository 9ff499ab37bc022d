"""What reading a text did to each persona, in the arms of a run in which nobody talks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.metrics import effective_size
from simworld.evaluate.answers import expected, usable_answers
from simworld.evaluate.base import ALL
from simworld.evaluate.toplines import By, fields_of
from simworld.minds.influence import TYPICAL_SPREAD
from simworld.store.reader import StoredRun
from simworld.survey.outcome import Outcome
from simworld.survey.population import Population
from simworld.survey.question import Question

_MOST_LOST = 0.1  # of a group's weight. With more, those who answered after one text are not like those after another.


class Moves(NamedTuple):
    """What each text did to one group. A text with too few usable answers has NaN."""

    by: str
    group: str
    start: float
    values: np.ndarray
    covariance: np.ndarray  # that which comes from having only these personas
    counts: np.ndarray


class Readers:
    """The outcome in some arms, where every persona reads every text apart from the others.

    Attributes:
        groups: The moves of everyone, and then those of each group of `by`.
        stretch: How much wider the outcome's spread is than on a typical scale. Effects and errors grow with that.
        sources: Where the answers came from.
    """

    def __init__(self, run: StoredRun, outcome: Outcome, arms: Sequence[str], by: By = None) -> None:
        if waiting := [arm for arm in arms if not run.reached.get(arm)]:
            raise InputError(f"run {run.id} has not finished the arm {waiting[0]!r}. Resume it first.")
        self._arms, people, item = arms, run.people, outcome.question.items()[0]
        found = [usable_answers(run, item, *each) for each in ((arms[0], 0), *((x, run.reached[x]) for x in arms))]
        self.sources = pd.concat(each["source"] for each in found)
        frames = (pd.DataFrame(outcome.sums(expected(item, each)), each["persona"]) for each in found)
        start, *ends = (each.groupby(level=0).mean().reindex(range(len(people))).to_numpy() for each in frames)
        # Personas who are the whole population, and who give probabilities, leave nothing to chance.
        by_chance = people.sampled or any("picked" in str(each) for each in self.sources.unique())
        self.groups = [
            _moves(field, group, people.weights[rows], start[rows], [each[rows] for each in ends], by_chance)
            for field, group, rows in groups_by(people, by)
        ]
        total, first, second = people.weights @ np.nan_to_num(start)
        variance = second / total - (first / total) ** 2 if total else 0.0
        self.stretch = max(float(np.sqrt(max(variance, 0))) / TYPICAL_SPREAD, 1.0)

    @property
    def notes(self) -> list[str]:
        """Which texts have no effect to show."""
        found = []
        for each in self.groups:
            lost = np.isnan(each.values) & (~np.isnan(self.groups[0].values) | (not each.by))
            if lost.any():
                who = f"{each.by} “{each.group}”" if each.by else "the people"
                names = listing(np.array(self._arms)[lost].tolist())
                found.append(
                    f"Over {_MOST_LOST:.0%} of {who} have no usable answer in {names}, which is left out for them."
                )
        return found


def _moves(
    field: str, group: str, weights: np.ndarray, start: np.ndarray, ends: list[np.ndarray], by_chance: bool
) -> Moves:
    """The outcome is a mean among those who answer on the scale, so each persona counts by its chance of that."""

    def mean(sums: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray]:
        base, total = np.nan_to_num(sums[:, :2]).T * own
        with np.errstate(invalid="ignore", divide="ignore"):
            value = total.sum() / base.sum()
            return value, (total - value * base) / base.sum()

    values, residuals, counts = [], [], []
    for end in ends:
        usable = ~np.isnan(start[:, 0] + end[:, 0])
        (before, first), (after, last) = mean(start, weights * usable), mean(end, weights * usable)
        values.append(after - before if weights @ ~usable <= _MOST_LOST * weights.sum() else np.nan)
        residuals.append(np.nan_to_num(last - first) * by_chance)
        counts.append(usable.sum())
    size, errors = effective_size(weights), np.array(residuals)
    level = mean(start, weights)[0]
    return Moves(field, group, level, np.array(values), errors @ errors.T * size / max(size - 1, 1), np.array(counts))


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

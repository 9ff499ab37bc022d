"""Real people's answers to a run's questions, with resamples that show their own sampling error."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from simworld.core.errors import InputError, listing
from simworld.core.metrics import normalise
from simworld.core.text import fold, lookup, require
from simworld.evaluate.base import ALL
from simworld.survey.matching import aligned, counterpart, folded, option_positions, recorded_answers
from simworld.survey.population import Population, distribution_key
from simworld.survey.question import Item, Questions
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

RESAMPLES = 400


class RealGroup(NamedTuple):
    by: str
    group: str
    personas: np.ndarray  # which simulated people belong to it
    shares: np.ndarray  # row 0 as observed, then one row per resample. Those are NaN if the sample size is unknown.
    n: float


class Respondents:
    """A survey, grouped by each of some fields."""

    def __init__(self, survey: Survey, people: Population, by: tuple[str, ...]) -> None:
        self.survey, self.name = survey, survey.name
        real = survey.people
        self._groups = [("", [ALL], np.zeros(len(real), int), np.zeros(len(people), int))]
        for name in by:
            field = require(name, real.fields, "field", f"{survey.name}, `by`")
            ours = aligned(people, require(name, people.fields, "field", "the population, `by`"), real)
            theirs = aligned(real, field, people)
            labels = pd.Index(map(fold, theirs.cat.categories))
            codes = labels.get_indexer(folded(ours))
            if (codes < 0).all():
                raise InputError(
                    f"`by`: no persona has a value of {field} that {survey.name} has "
                    f"({listing(theirs.cat.categories)}). Label them alike."
                )
            self._groups.append((field, list(theirs.cat.categories), theirs.cat.codes.to_numpy(int), codes))

    @cached_property
    def weights(self) -> np.ndarray:
        """People by (1 + resamples). One set serves every question, since the same people answered them all."""
        # The weights bring their own design effect. Any more that the survey declares spreads the resamples further.
        declared = max((work.design_effect for work in self.survey.fieldwork.values()), default=1)
        shape = min(1, len(self.survey) / self.survey.people.effective_size / declared)
        weights = np.random.default_rng(0).standard_gamma(shape, (len(self.survey), 1 + RESAMPLES), np.float32)
        weights[:, 0] = 1
        weights *= (self.survey.people.weights / self.survey.people.weights.mean())[:, None]
        return weights

    def check(self, questions: Questions) -> None:
        if not [question for question in questions if counterpart(question, self.survey.questions)]:
            raise InputError(
                f"{self.name} has none of the questions asked, so there is nothing to compare. A question must have "
                "the same text and options there, or name its counterpart with `same_as:`."
            )

    def answers(self, item: Item) -> np.ndarray | None:
        other = counterpart(item.question, self.survey.questions)
        return recorded_answers(self.survey.people, item, other) if other else None

    def distributions(self, item: Item) -> np.ndarray | None:
        """People by options, where the survey has each one's whole distribution."""
        other = counterpart(item.question, self.survey.questions)
        whole = self.survey.people.recorded.get(distribution_key(other)) if other else None
        return whole[:, option_positions(item.question, other)] if other and whole is not None else None

    def groups(self, item: Item) -> Iterator[RealGroup]:
        if (choices := self.answers(item)) is not None:
            yield from self.tabulate(choices, len(item.options), self.distributions(item))

    def tabulate(self, choices: np.ndarray, count: int, whole: np.ndarray | None = None) -> Iterator[RealGroup]:
        weights = self.survey.people.weights
        for by, labels, theirs, ours in self._groups:
            rows = np.flatnonzero((choices >= 0) & (theirs >= 0) & (weights > 0))
            people, options, parts = rows, choices[rows], np.ones(len(rows))
            if whole is not None:
                people, options, parts = (
                    np.repeat(rows, count),
                    np.tile(np.arange(count), len(rows)),
                    whole[rows].ravel(),
                )
            cells, shape = theirs[people] * count + options, (len(labels) * count, len(choices))
            membership = sparse.csr_array((parts.astype(np.float32), (cells, people)), shape)
            mass = (membership @ self.weights).astype(float)
            mass[:, 0] = np.bincount(cells, parts * weights[people], shape[0])  # as observed, in full precision
            for n, size in enumerate(np.bincount(theirs[rows], minlength=len(labels))):
                if size:
                    yield RealGroup(by, labels[n], ours == n, normalise(mass[n * count : (n + 1) * count].T), size)


class Toplines:
    """Published shares, in the groups that were published."""

    def __init__(self, shares: Shares, people: Population) -> None:
        self._shares, self._people, self.name = shares, people, shares.name

    def check(self, questions: Questions) -> None:
        self._shares.check(questions)
        for question in questions:
            list(self.groups(question.items()[0]))

    def groups(self, item: Item) -> Iterator[RealGroup]:
        for number, line in enumerate(self._shares.of(item.question)):
            personas = np.ones(len(self._people), bool)
            for name, value in line.group.items():
                values = self._people.column(require(name, self._people.fields, "field", self.name))
                personas &= (values == require(value, values.cat.categories, name, self.name)).to_numpy()
            shares = line.shares
            if item.name:
                ticked = shares[item.question.options.index(item.name)]
                shares = np.array([1 - ticked, ticked])
            resamples = np.full((RESAMPLES, len(shares)), np.nan)
            if line.n:
                rng = np.random.default_rng([number, *item.key.encode()])
                resamples = normalise(rng.multinomial(max(round(line.n), 1), shares, RESAMPLES).astype(float))
            by = ", ".join(lookup(name, self._people.fields) or name for name in line.group)
            group = ", ".join(lookup(v, self._people.column(k).cat.categories) or v for k, v in line.group.items())
            yield RealGroup(by, group or ALL, personas, np.vstack([shares, resamples]), line.n or np.nan)


def reference(real: Survey | Shares, people: Population, by: tuple[str, ...] = ()) -> Respondents | Toplines:
    if isinstance(real, Shares):
        return Toplines(real, people)
    if not isinstance(real, Survey):
        raise InputError(f"real data must be a survey or published shares, not a {type(real).__name__}.")
    return Respondents(real, people, by)

"""The real answers that a run is scored against, and whether the mind had seen them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from simworld.core.errors import InputError, listing
from simworld.core.metrics import normalise
from simworld.core.text import lookup, normalise_label, require
from simworld.evaluate.base import ALL
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.regression.coverage import question_coverage
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import (
    aligned,
    folded,
    matching_question,
    option_positions,
    recorded_answers,
    row_keys,
    same_people,
)
from simworld.survey.population import Population, distribution_key, has_answer
from simworld.survey.question import Item, Question, Questions
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

RESAMPLES = 400
OWN_MIND = "a mind of your own"
STARTED = "personas who started from these very answers"
_NEGLIGIBLE = 0.03


class RealGroup(NamedTuple):
    by: str
    group: str
    personas: np.ndarray  # which simulated people belong to it
    shares: np.ndarray  # row 0 as observed, then one row per resample. Those are NaN if the sample size is unknown.
    n: float


class MicrodataBenchmark:
    """A survey, grouped by each of some fields."""

    def __init__(self, survey: Survey, people: Population, by: tuple[str, ...]) -> None:
        self.survey, self.name = survey, survey.name
        real = survey.people
        self._groups = [("", [ALL], np.zeros(len(real), int), np.zeros(len(people), int))]
        for name in by:
            field = require(name, real.fields, "field", f"{survey.name}, `by`")
            ours = aligned(people, require(name, people.fields, "field", "the population, `by`"), real)
            theirs = aligned(real, field, people)
            labels = pd.Index(map(normalise_label, theirs.cat.categories))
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
        if not [question for question in questions if matching_question(question, self.survey.questions)]:
            raise InputError(
                f"{self.name} has none of the questions asked, so there is nothing to compare. A question must have "
                "the same text and options there, or name its counterpart with `same_as:`."
            )

    def answers(self, item: Item) -> np.ndarray | None:
        other = matching_question(item.question, self.survey.questions)
        return recorded_answers(self.survey.people, item, other) if other else None

    def distributions(self, item: Item) -> np.ndarray | None:
        """People by options, where the survey has each one's whole distribution."""
        other = matching_question(item.question, self.survey.questions)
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


class PublishedBenchmark:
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
                personas &= (
                    values == require(value, values.cat.categories, name, self.name, key=normalise_label)
                ).to_numpy()
            shares = line.shares
            if item.name:
                ticked = shares[item.question.options.index(item.name)]
                shares = np.array([1 - ticked, ticked])
            resamples = np.full((RESAMPLES, len(shares)), np.nan)
            if line.n:
                rng = np.random.default_rng([number, *item.key.encode()])
                resamples = normalise(rng.multinomial(max(round(line.n), 1), shares, RESAMPLES).astype(float))
            by = ", ".join(lookup(name, self._people.fields) or name for name in line.group)
            group = ", ".join(
                lookup(v, self._people.column(k).cat.categories, key=normalise_label) or v
                for k, v in line.group.items()
            )
            yield RealGroup(by, group or ALL, personas, np.vstack([shares, resamples]), line.n or np.nan)


def benchmark_for(
    real: Survey | Shares, people: Population, by: tuple[str, ...] = ()
) -> MicrodataBenchmark | PublishedBenchmark:
    if isinstance(real, Shares):
        return PublishedBenchmark(real, people)
    if not isinstance(real, Survey):
        raise InputError(f"real data must be a survey or published shares, not a {type(real).__name__}.")
    return MicrodataBenchmark(real, people, by)


def bases(run: StoredRun, real: MicrodataBenchmark | PublishedBenchmark) -> dict[str, str]:
    """By question id."""
    found, plan = _of_mind(run, real), run.plan
    if isinstance(real, MicrodataBenchmark) and any(plan.arm(name).start != "predicted" for name in plan.arms):
        own = len(np.unique(same_people(run.people, real.survey.people)[0])) / len(run.people)
        if own > _NEGLIGIBLE:
            return dict.fromkeys(found, STARTED)
    return found


def _of_mind(run: StoredRun, real: MicrodataBenchmark | PublishedBenchmark) -> dict[str, str]:
    found = {id: run.basis.get(id, OWN_MIND) for id in run.questions.ids}
    if data := run.file("card"):
        card = ModelCard.from_bytes(data)
        for question in (each for each in run.questions if run.mind["questions"][each.id]["kind"] == "trained"):
            found[question.id] += f", {_trained(card, question, real)}"
    if not run.fit:
        return found
    fit = run.fit.people
    overlap = _Overlap(real.survey.people, fit) if isinstance(real, MicrodataBenchmark) else None
    for question in run.questions:
        kind, _, source = question_coverage(fit, question)
        answers = real.answers(question.items()[0]) if isinstance(real, MicrodataBenchmark) else None
        if source and overlap is None:
            found[question.id] += ", which may be the source of these shares"
        elif source and overlap and answers is not None and has_answer(answers).any():
            people = overlap.described(has_answer(answers), has_answer(fit.recorded[source.items()[0].key]))
            found[question.id] = people if kind == "known" else f"{found[question.id]}, {people}"
    return found


def _trained(card: ModelCard, question: Question, real: MicrodataBenchmark | PublishedBenchmark) -> str:
    lesson, answers = (
        card.lesson(question),
        real.answers(question.items()[0]) if isinstance(real, MicrodataBenchmark) else None,
    )
    if not (lesson and isinstance(real, MicrodataBenchmark) and answers is not None and has_answer(answers).any()):
        return "which may be the source of these shares"
    by_id, same = card.overlap(real.survey.people.take(np.flatnonzero(has_answer(answers))), lesson)
    if by_id > _NEGLIGIBLE and same < by_id / 2:
        return "which may be in-sample, since the ids are the same and the profiles are not"
    return _overlap(same)


def _overlap(share: float, noise: float = 0.0) -> str:
    return (
        "in-sample" if share > 0.95 else f"{share:.0%} in-sample" if share > _NEGLIGIBLE + noise else "held-out people"
    )


def joined(each: Iterable[str]) -> str:
    """The basis of a score over several questions."""
    return "; ".join(sorted(set(each)))


class _Overlap:
    def __init__(self, real: Population, fit: Population) -> None:
        self._real, self._fit = real, fit
        self._pairs = same_people(real, fit)

    @cached_property
    def _keys(self) -> tuple[pd.Series, pd.Series]:
        return row_keys(self._real, self._fit)

    def described(self, scored: np.ndarray, seen: np.ndarray) -> str:
        """`scored` marks the real people who answered the question, and `seen` the fit's who did."""
        ours, theirs = self._pairs
        share, noise = scored[np.unique(ours[seen[theirs]])].sum() / scored.sum(), 0.0
        if share <= 0.95 and (self._real.numbered or self._fit.numbered) and not self._two_halves():
            # Row numbers differ between copies of a table, so go by equal rows, beyond how often rows are equal anyway.
            real, fit = self._keys[0][scored], self._keys[1][seen]
            chance = fit.duplicated(keep=False).mean()
            if chance > 0.8:
                return "people who may be in the fit, since there are no ids"
            share = (real.isin(fit).mean() - chance) / (1 - chance)
            noise = 3 * np.sqrt(chance / (1 - chance) * (1 / len(real) + 2 / len(fit)))
        return _overlap(share, noise)

    def _two_halves(self) -> bool:
        """Two separate files would both have a row 1."""
        return (
            self._real.numbered and self._fit.numbered and set(self._real.source_ids).isdisjoint(self._fit.source_ids)
        )

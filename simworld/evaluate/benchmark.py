"""The real answers that a run is scored against, and whether the mind had seen them."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from simworld.core.errors import InputError, listing
from simworld.core.metrics import normalise
from simworld.core.text import normalise_label, require
from simworld.evaluate.base import ALL
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.regression.coverage import question_coverage
from simworld.store.reader import StoredRun
from simworld.survey import harmonise
from simworld.survey.population import Population, distribution_key, has_answer
from simworld.survey.question import Item, Question, Questions
from simworld.survey.rankings import with_whole_rankings
from simworld.survey.scales import natural_order
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

OWN_MIND = "a mind of your own"
_STARTED = "personas who started from these very answers"
_MAY_BE_SOURCE = "which may be the source of these shares"
_RESAMPLES = 400
_FEW = 200  # among more people than this, an option that nobody chose adds next to nothing
_NEGLIGIBLE, _NEARLY_ALL = 0.03, 0.95  # shares of the real people


class RealGroup(NamedTuple):
    """The real answers to one item in one group.

    Attributes:
        by: The field that defines the group, or "" for everyone.
        group: The group's label.
        personas: Which simulated people belong to it.
        shares: Row 0 as observed, then one row per resample. Those are NaN if the sample size is unknown.
        n: How many real people answered.
    """

    by: str
    group: str
    personas: np.ndarray
    shares: np.ndarray
    n: float


class MicrodataBenchmark:
    """A survey's own rows, taken whole and grouped by each of some fields."""

    def __init__(self, survey: Survey, people: Population, by: tuple[str, ...] = ()) -> None:
        self.survey, self.name = with_whole_rankings(survey), survey.name
        real = survey.people
        # For each field: its name, its groups' labels, and the group of each real person and of each persona.
        self._groups = [("", [ALL], np.zeros(len(real), int), np.zeros(len(people), int))]
        for name in by:
            field = require(name, real.fields, "field", f"{survey.name}, `by`")
            ours = harmonise.aligned(people, require(name, people.fields, "field", "the population, `by`"), real)
            theirs = harmonise.aligned(real, field, people)
            own = list(real.in_order(field).cat.categories)
            is_banded = set(own) != set(theirs.cat.categories)
            theirs = theirs.cat.reorder_categories(natural_order(list(theirs.cat.categories)) if is_banded else own)
            labels = pd.Index(map(normalise_label, theirs.cat.categories))
            codes = labels.get_indexer(harmonise.normalised_labels(ours))
            if (codes < 0).all():
                raise InputError(
                    f"`by`: no persona has a value of {field} that {survey.name} has "
                    f"({listing(theirs.cat.categories)}). Label them alike."
                )
            self._groups.append((field, list(theirs.cat.categories), theirs.cat.codes.to_numpy(int), codes))

    @cached_property
    def weights(self) -> np.ndarray:
        """People by (1 + resamples). One set serves every question, since the same people answered them all."""
        people = self.survey.people
        # The weights bring their own design effect. Any more that the survey declares spreads the resamples further.
        declared = max((work.design_effect for work in self.survey.fieldwork.values()), default=1)
        shape = min(1, len(people) / people.effective_size / declared)
        weights = np.random.default_rng(0).standard_gamma(shape, (len(people), 1 + _RESAMPLES), np.float32)
        weights[:, 0] = 1
        weights *= (people.weights / people.weights.mean())[:, None]
        return weights

    def check(self, questions: Questions) -> None:
        """Refuse questions of which the survey has none."""
        if not any(harmonise.matching_question(question, self.survey.questions) for question in questions):
            raise InputError(
                f"{self.name} has none of the questions asked, so there is nothing to compare. A question must have "
                "the same text and options there, or name its counterpart with `same_as:`."
            )

    def answers(self, item: Item) -> np.ndarray | None:
        """Each real person's coded answer, or None if the survey did not ask the question."""
        other = harmonise.matching_question(item.question, self.survey.questions)
        return harmonise.recorded_answers(self.survey.people, item, other) if other else None

    def respondents(self, question: Question) -> np.ndarray:
        """Which real people answered the question."""
        answers = self.answers(question.items()[0])
        return np.zeros(len(self.survey), bool) if answers is None else has_answer(answers)

    def distributions(self, item: Item) -> np.ndarray | None:
        """People by options, where the survey has each one's whole distribution."""
        other = harmonise.matching_question(item.question, self.survey.questions)
        if not other or (whole := self.survey.people.recorded.get(distribution_key(other))) is None:
            return None
        return whole[:, harmonise.option_positions(item.question, other)]

    def groups(self, item: Item) -> Iterator[RealGroup]:
        if (choices := self.answers(item)) is not None:
            yield from self.tabulate(choices, len(item.options), self.distributions(item))

    def tabulate(self, choices: np.ndarray, count: int, whole: np.ndarray | None = None) -> Iterator[RealGroup]:
        """Each group's shares of `count` options, from people's choices or, if given, their whole distributions."""
        weights = self.survey.people.weights
        for by, labels, theirs, ours in self._groups:
            rows = np.flatnonzero((choices >= 0) & (theirs >= 0) & (weights > 0))
            people, options, parts = rows, choices[rows], np.ones(len(rows))
            if whole is not None:
                people, options = np.repeat(rows, count), np.tile(np.arange(count), len(rows))
                parts = whole[rows].ravel()
            cells, shape = theirs[people] * count + options, (len(labels) * count, len(choices))
            membership = sparse.csr_array((parts.astype(np.float32), (cells, people)), shape)
            mass = (membership @ self.weights).astype(float)
            mass[:, 0] = np.bincount(cells, parts * weights[people], shape[0])  # as observed, in full precision
            for n, size in enumerate(np.bincount(theirs[rows], minlength=len(labels))):
                if size:
                    own = mass[n * count : (n + 1) * count].T
                    yield RealGroup(by, labels[n], ours == n, normalise(own + _unseen(own, size)), size)


class PublishedBenchmark:
    """Published shares, in the groups that were published."""

    def __init__(self, shares: Shares, people: Population) -> None:
        self._shares, self._people, self.name = shares, people, shares.name

    def check(self, questions: Questions) -> None:
        """Refuse shares that do not fit the questions, or whose groups the personas do not have."""
        self._shares.check(questions)
        for question in questions:
            list(self.groups(question.items()[0]))

    def groups(self, item: Item) -> Iterator[RealGroup]:
        for number, line in enumerate(self._shares.of(item.question)):
            personas, fields, labels = np.ones(len(self._people), bool), [], []
            for name, value in line.group.items():
                fields.append(require(name, self._people.fields, "field", self.name))
                values = self._people.column(fields[-1])
                labels.append(require(value, values.cat.categories, name, self.name, key=normalise_label))
                personas &= (values == labels[-1]).to_numpy()
            shares = line.shares
            if item.name:
                ticked = shares[item.question.options.index(item.name)]
                shares = np.array([1 - ticked, ticked])
            resamples = np.full((_RESAMPLES, len(shares)), np.nan)
            if line.n:
                rng = np.random.default_rng([number, *item.key.encode()])
                counts = np.vstack([shares * line.n, rng.multinomial(max(round(line.n), 1), shares, _RESAMPLES)])
                resamples = normalise(counts + _unseen(counts, line.n))[1:]
            group = ", ".join(labels) or ALL
            yield RealGroup(", ".join(fields), group, personas, np.vstack([shares, resamples]), line.n or np.nan)


Benchmark = MicrodataBenchmark | PublishedBenchmark


def _unseen(mass: np.ndarray, size: float) -> np.ndarray:
    """What to add to each resample for the options that none of `size` people chose, and that others might.

    Resampling alone would show no error in a few people who all agree. Row 0 is as observed, and gains nothing.
    """
    added, none = np.zeros(mass.shape), mass[0] == 0
    if none.any() and size <= _FEW:
        draws = np.random.default_rng(0).standard_gamma(1 / none.sum(), (len(mass) - 1, none.sum()))
        added[1:, none] = draws * mass[1:].sum(axis=1, keepdims=True) / size
    return added


def benchmark_for(real: Survey | Shares, people: Population, by: tuple[str, ...] = ()) -> Benchmark:
    """Real data, grouped to match these personas. Published shares keep their own groups, whatever `by` is."""
    if isinstance(real, Shares):
        return PublishedBenchmark(real, people)
    if not isinstance(real, Survey):
        raise InputError(f"real data must be a survey or published shares, not a {type(real).__name__}.")
    return MicrodataBenchmark(real, people, by)


def bases(run: StoredRun, real: Benchmark) -> dict[str, str]:
    """By question id: what its scores rest on, such as held-out people or those whom the mind was fitted to."""
    plan, ids = run.plan, run.questions.ids
    if isinstance(real, MicrodataBenchmark) and any(plan.arm(name).start != "predicted" for name in plan.arms):
        shared = np.unique(harmonise.same_people(run.people, real.survey.people)[0])
        if len(shared) / len(run.people) > _NEGLIGIBLE:
            return dict.fromkeys(ids, _STARTED)
    found = {id: run.basis.get(id, OWN_MIND) for id in ids}
    if data := run.file("card"):
        card = ModelCard.from_bytes(data)
        for question in run.questions:
            if run.mind["questions"][question.id]["kind"] == "trained":
                found[question.id] += f", {_training_overlap(card, question, real)}"
    for id in (id for id, about in run.mind["questions"].items() if about["kind"] == "published"):
        found[id] += f", {_MAY_BE_SOURCE}"
    if not run.fit:
        return found
    fit = run.fit.people
    overlap = _FitOverlap(real, fit) if isinstance(real, MicrodataBenchmark) else None
    for question in run.questions:
        kind, _, source = question_coverage(fit, question)
        if source and not overlap:
            found[question.id] += f", {_MAY_BE_SOURCE}"
        elif source and overlap and (people := overlap.described(question, source)):
            found[question.id] = people if kind == "known" else f"{found[question.id]}, {people}"
    return found


def joined(each: Iterable[str]) -> str:
    """The basis of a score over several questions."""
    return "; ".join(sorted(set(each)))


def _training_overlap(card: ModelCard, question: Question, real: Benchmark) -> str:
    trained = card.trained_question(question)
    if not (trained and trained.people) or isinstance(real, PublishedBenchmark):
        return _MAY_BE_SOURCE
    if not (scored := real.respondents(question)).any():
        return _MAY_BE_SOURCE
    by_id, same = card.overlap(real.survey.people.take(np.flatnonzero(scored)), trained)
    if by_id > _NEGLIGIBLE and same < by_id / 2:
        return "which may be in-sample, since the ids are the same and the profiles are not"
    return _in_sample(same)


def _in_sample(share: float, noise: float = 0.0) -> str:
    if share > _NEARLY_ALL:
        return "in-sample"
    return f"{share:.0%} in-sample" if share > _NEGLIGIBLE + noise else "held-out people"


class _FitOverlap:
    """How many of the real people are also among those whom the mind was fitted to."""

    def __init__(self, benchmark: MicrodataBenchmark, fit: Population) -> None:
        self._benchmark, self._fit = benchmark, fit
        real = benchmark.survey.people
        self._pairs = harmonise.same_people(real, fit)
        # Two separate files would both have a row 1.
        halves = real.numbered and fit.numbered and set(real.source_ids).isdisjoint(fit.source_ids)
        self._lacks_ids = (real.numbered or fit.numbered) and not halves

    @cached_property
    def _keys(self) -> tuple[pd.Series, pd.Series]:
        return harmonise.row_keys(self._benchmark.survey.people, self._fit)

    def described(self, question: Question, source: Question) -> str | None:
        """In words, or None if no real person answered. `source` is the question as the fit has it."""
        scored, seen = self._benchmark.respondents(question), has_answer(self._fit.recorded[source.items()[0].key])
        if not scored.any():
            return None
        ours, theirs = self._pairs
        share = scored[np.unique(ours[seen[theirs]])].sum() / scored.sum()
        if share > _NEARLY_ALL or not self._lacks_ids:
            return _in_sample(share)
        # Row numbers differ between copies of a table, so go by equal rows, beyond how often rows are equal anyway.
        real, fit = self._keys[0][scored], self._keys[1][seen]
        chance = fit.duplicated(keep=False).mean()
        if chance > 0.8:
            return "people who may be in the fit, since there are no ids"
        noise = 3 * np.sqrt(chance / (1 - chance) * (1 / len(real) + 2 / len(fit)))
        return _in_sample((real.isin(fit).mean() - chance) / (1 - chance), noise)

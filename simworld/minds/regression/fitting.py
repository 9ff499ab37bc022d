"""Fitting a run's questions: deciding what each one's answers are, and saying what a reader should know of them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from simworld.core.display import step
from simworld.core.errors import listing, located
from simworld.core.metrics import normalise
from simworld.core.text import lookup
from simworld.minds.regression import coverage
from simworld.minds.regression.copula import GaussianCopula, fit_copula
from simworld.minds.regression.design import Design
from simworld.minds.regression.features import Features
from simworld.minds.regression.learner import Learner, Setup
from simworld.minds.regression.logit import Contrasts
from simworld.minds.regression.parameters import Derivation, Parameters
from simworld.minds.regression.respondents import Assessor, Respondents
from simworld.minds.regression.skew import Skew
from simworld.minds.regression.update import Update
from simworld.survey.dates import is_later
from simworld.survey.population import Population, has_answer
from simworld.survey.question import Item, Question, Questions
from simworld.survey.subgroups import indicators
from simworld.survey.survey import Fieldwork, Survey
from simworld.survey.toplines import EVERYONE, Topline

_MOST_TEACHERS = 4  # each costs a pass over all the questions
_LARGE_DRAW = 1000
_SLOW = 200_000  # answers. Fitting fewer shows no progress.
_FEW = 500  # answers. Up to here, a little bias is worth taking for less noise.
_EVENED = 0.3  # the power to which their weights are raised, since the regression knows most of what those stand for


def learn(
    fit: Survey,
    people: Population,
    asked: Questions,
    coherent: bool,
    multilevel: bool,
    as_of: str | None,
    published: Mapping[str, Topline],
) -> Parameters:
    """Fit a regression for each asked item that has real answers, and with `coherent` a copula that links them.

    Runs that began without the `multilevel` method get none of its interactions, areas, waves and adjustments.
    `published` has the latest published shares of any of the questions, by id.
    """
    total = len(asked) if len(asked) * max(len(fit), 4000) >= _SLOW else 0
    # On matrices this small, numpy's and scipy's thread pools only get in each other's way.
    with threadpool_limits(1, "blas"), step("Fitting to the real answers", total) as advance:
        inputs = coverage.non_leaking_features(fit.questions, people, asked)
        fitting = _Fitting(fit, people, coverage.answered_by_most(fit.people, inputs), multilevel, as_of)
        answers: dict[Item, np.ndarray] = {}
        for question in asked:
            if source := coverage.question_coverage(fit.people, question).source:
                with located(f"question {question.id!r}"):
                    choices = fitting.add(question, source, published.get(question.id))
                answers |= choices if coherent and not question.kind.joint_items else {}
            advance(1)
        copula, student = GaussianCopula(np.zeros((0, 0)), []), fitting.learners[0]
        if answers:
            fitted = [student.predict(fitting.derivations[item.key].own) for item in answers]
            copula = fit_copula(list(answers), list(answers.values()), fitted, fit.people.weights)
    return Parameters(
        [each.features for each in fitting.learners],
        [each.empirical for each in fitting.learners],
        fitting.coefficients,
        [item.key for item in answers],
        copula,
        fitting.derivations,
        as_of,
        fitting.about,
        [f"{listing(ids)}: {text}" for text, ids in fitting.notes.items()],
    )


class _Fitting:
    """Where under half of the fit answered, a teacher first spreads the answers over everyone, through all the rest.

    The personas' own learner then imitates that, so even personas with only a profile gain from the whole survey.
    """

    def __init__(
        self, survey: Survey, people: Population, inputs: list[Question], multilevel: bool, as_of: str | None
    ) -> None:
        self._survey, self._fit, self._people, self._multilevel = survey, survey.people, people, multilevel
        self._assessor = Assessor(self._fit, as_of)
        self.learners = [self._learner([name for name in self._fit.profiles if lookup(name, people.profiles)], inputs)]
        self._has_all_fields = all(lookup(name, people.profiles) for name in self._fit.profiles)
        self.coefficients: dict[str, np.ndarray] = {}
        self.derivations: dict[str, Derivation] = {}
        self.about: dict[str, dict[str, Any]] = {}
        self.notes: dict[str, list[str]] = {}  # the ids of the questions that each is about

    def add(self, question: Question, source: Question, topline: Topline | None) -> dict[Item, np.ndarray]:
        """Fit one question, and return the real people's choices on each of its items."""
        work = self._survey.fieldwork.get(source.id, Fieldwork())
        choices = {item: coverage.choices(self._fit, item, source) for item in question.items()}
        answered = np.any([own >= 0 for own in choices.values()], axis=0)
        who = Respondents(answered, is_gated=bool(source.ask_if or source.skip_if))
        if self._multilevel:
            self._assessor.assess(who)
        is_thin = min((own >= 0).sum() for own in choices.values()) < len(self._fit) / 2
        for item, own in choices.items():
            found = self._fitted(item, own, who, is_thin and not (who.is_gated or who.is_dated), work.design_effect)
            self.derivations[item.key], self.coefficients[item.key] = found, found.own.coefficients
        if topline:
            who.notes += self._update(question.items()[0], topline, who, who.about.get("date", work.date))
        self.about[question.id] = who.about
        for note in who.notes:
            self.notes.setdefault(note, []).append(question.id)
        return choices

    def _fitted(
        self, item: Item, own: np.ndarray, who: Respondents, is_taught: bool, design_effect: float
    ) -> Derivation:
        number, count = self._teacher(own >= 0) if is_taught else 0, int((own >= 0).sum())
        teacher, student = self.learners[number], self.learners[0]
        setup = Setup(empirical=count < len(self._fit) / 2 and not who.is_dated, dated=who.is_dated)
        if self._multilevel:
            setup.design_effect, setup.skewed = design_effect, _skewed_features(teacher.features, who.skews)
        if self._multilevel and is_taught and count <= _FEW:
            setup.is_smooth = item.ordered and item.question.kind.one_choice and bool(item.on_scale.all())
            setup.weight_power = 1.0 if _weights_matter(self._fit.weights, own, len(item.options)) else _EVENED
        lesson = teacher.learn(item, own, setup, who.waves)
        found = Derivation(student.imitate(item, teacher, lesson), number, lesson) if number else Derivation(lesson)
        found.skew = max((each.gap for each in who.skews), default=0.0)
        return found

    def _learner(self, fields: list[str], inputs: list[Question]) -> Learner:
        return Learner(self._fit, Features.learn(self._fit, fields, inputs, self._multilevel, self._people.areas))

    @cached_property
    def _common(self) -> tuple[list[Question], np.ndarray]:
        """The questions that most of the fit answered, and people by those: who did."""
        questions = coverage.answered_by_most(self._fit, self._fit.questions)
        given = [has_answer(self._fit.recorded[each.items()[0].key]) for each in questions]
        return questions, np.array(given, bool).reshape(len(questions), len(self._fit)).T.copy()

    def _teacher(self, answered: np.ndarray) -> int:
        """The number of a learner from every field, and from the questions that most of these people answered too."""
        questions, given = self._common
        inputs = [questions[n] for n in np.flatnonzero(given[answered].mean(axis=0) >= 0.5)]
        ids, first = {each.id for each in inputs}, 0 if self._has_all_fields else 1
        apart = [len(ids.symmetric_difference(each.features.inputs)) for each in self.learners[first:]]
        if 0 in apart or (self._multilevel and len(self.learners) > _MOST_TEACHERS):
            return first + int(np.argmin(apart))
        self.learners.append(self._learner(list(self._fit.profiles), inputs))
        return len(self.learners) - 1

    def _update(self, item: Item, topline: Topline, who: Respondents, date: str | None) -> Iterator[str]:
        """Move an item to its published shares, if those are the later."""
        if not is_later(topline.date, date or ""):
            yield "the published shares are not used, since their `date` is not clearly later than the respondents'."
            return
        student, found = self.learners[0], self.derivations[item.key]
        update, shares, unknown = Update.of(topline, student.features)
        update.on_personas = not who.is_gated and self._are_everyone
        people = self._people if update.on_personas else self._fit
        table, codes = student.features.of(people, self._fit), student.features.codes(people)
        members = update.members(codes, update.weights(people, who.answered, who.waves, bool(found.lesson)))
        logits = Design.of(table, found.own.terms, codes).times(found.own.coefficients)
        shift = update.shift(table[:, : student.features.profile_width], logits, members, shares, Contrasts.of(item))
        found.update, self.coefficients[item.key] = update, found.own.coefficients.copy()
        self.coefficients[item.key][: len(shift)] += shift
        lent = f"with the gaps between groups from {who.answered.sum():,} earlier real answers"
        who.about |= {"date": topline.date, "basis": f"published shares ({topline.source}), {lent}"}
        who.about["updated"] = topline.rows[EVERYONE].n
        whose = "the personas" if update.on_personas else "the respondents"
        yield f"moved from {date} to the published shares of {topline.date}, taken to be of people like {whose}."
        if unknown:
            yield f"the published shares of {listing(unknown)} are not used, since the fit has no such group."

    @cached_property
    def _are_everyone(self) -> bool:
        """Whether the personas stand for the whole population, and are neither a part of it nor a small draw."""
        people, student = self._people, self.learners[0]
        ours, weights = student.features.codes(people), normalise(self._fit.weights)
        covered = (
            weights @ np.isin(codes, [-1, *np.unique(ours[name])]) > 0.9 for name, codes in student.codes.items()
        )
        by_fields = all(lookup(name, [*ours, people.wave or ""]) for name in people.chosen_by)
        return by_fields and all(covered) and not (people.sampled and len(people) < _LARGE_DRAW)


def _weights_matter(weights: np.ndarray, choices: np.ndarray, count: int) -> bool:
    """Whether evening out the weights would move any share by more than two standard errors."""
    weights, answers = weights[choices >= 0], indicators(choices[choices >= 0], count)
    change, centred = normalise(weights) - normalise(weights**_EVENED), answers - answers.mean(axis=0)
    return bool(((change @ centred) ** 2 > 4 * (change @ change) * centred.var(axis=0) + 1e-12).any())


def _skewed_features(features: Features, skews: list[Skew]) -> list[int]:
    """The levels of the skewed fields, and the strongest components if other answers are skewed too."""
    columns = [column for each in skews if each.is_field for column in features.columns_of(each.name)]
    return columns + (np.flatnonzero(features.groups == 1)[:3].tolist() if any(not x.is_field for x in skews) else [])

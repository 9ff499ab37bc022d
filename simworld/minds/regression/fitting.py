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
from simworld.minds.regression.features import Features
from simworld.minds.regression.learner import Learner, Setup
from simworld.minds.regression.logit import Contrasts
from simworld.minds.regression.parameters import Derivation, Parameters
from simworld.minds.regression.skew import Comparison, Skew
from simworld.minds.regression.update import Update
from simworld.minds.regression.waves import Waves
from simworld.survey.dates import is_later
from simworld.survey.harmonise import unmatched_labels
from simworld.survey.population import Population, has_answer
from simworld.survey.question import Item, Question, Questions
from simworld.survey.subgroups import indicators
from simworld.survey.survey import Fieldwork, Survey
from simworld.survey.toplines import EVERYONE, Topline

_MOST_TEACHERS = 4  # each costs a pass over all the questions
_COMPARED_UNDER = 0.75  # of the fit. If more than that answered, they are not compared with the rest.
_SLOW = 200_000  # answers. Fitting fewer shows no progress.
_NAMED = 5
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
        self._survey, self._fit, self._multilevel, self._as_of = survey, survey.people, multilevel, as_of
        self._areas = people.areas
        self.learners = [self._learner([name for name in self._fit.profiles if lookup(name, people.profiles)], inputs)]
        self._has_all_fields = all(lookup(name, people.profiles) for name in self._fit.profiles)
        self.coefficients: dict[str, np.ndarray] = {}
        self.derivations: dict[str, Derivation] = {}
        self.about: dict[str, dict[str, Any]] = {}
        self.notes: dict[str, list[str]] = {}  # the ids of the questions that each is about

    def add(self, question: Question, source: Question, topline: Topline | None) -> dict[Item, np.ndarray]:
        """Fit one question, and return the real people's choices on each of its items."""
        fit, work = self._fit, self._survey.fieldwork.get(source.id, Fieldwork())
        choices = {item: coverage.choices(fit, item, source) for item in question.items()}
        answered = np.any([own >= 0 for own in choices.values()], axis=0)
        about, notes, skews, waves = dict[str, Any](), list[str](), list[Skew](), None
        is_gated = bool(source.ask_if or source.skip_if)
        if self._multilevel:
            if waves := Waves.of(fit, answered, self._as_of):
                about["date"] = waves.date
                notes += self._wave_notes(waves, answered)
            waves = waves if waves and len(waves.dates) > 1 else None
            if waves:
                fresh = int((answered & (waves.of_people == waves.target)).sum())
                lent = f"with the gaps between groups from {answered.sum() - fresh:,} at other dates"
                about |= {"kind": "known", "basis": f"{fresh:,} real answers of {waves.date}, {lent}", "fresh": fresh}
            elif not is_gated and answered.mean() < _COMPARED_UNDER and (skews := self._comparison.skews(answered)):
                gates = [
                    each for each in skews if each.only and answered[coverage.same_surveys(fit, answered)].mean() < 0.9
                ]
                notes.append(_gate_note(max(gates, key=lambda each: each.gap)) if gates else _skew_note(skews))
                if is_gated := bool(gates):  # nothing can be learned of the rest, so there is no adjusting for them
                    about |= {
                        "kind": "known",
                        "basis": f"{answered.sum():,} real answers, from only some kinds of people",
                    }
            if unmatched := self._never_answered(answered):
                about["unmatched"] = unmatched
        is_thin = min((own >= 0).sum() for own in choices.values()) < len(fit) / 2 and not is_gated and not waves
        for item, own in choices.items():
            number = self._teacher(own >= 0) if is_thin else 0
            teacher, student = self.learners[number], self.learners[0]
            setup = Setup(bool((own >= 0).sum() < len(fit) / 2) and not waves, dated=bool(waves))
            if self._multilevel:
                setup.design_effect, setup.skewed = (
                    work.design_effect,
                    [] if is_gated else _skewed_features(teacher.features, skews),
                )
            if self._multilevel and is_thin and (own >= 0).sum() <= _FEW:
                setup.is_smooth = item.ordered and item.question.kind.one_choice and bool(item.on_scale.all())
                setup.weight_power = 1.0 if _weights_matter(fit.weights, own, len(item.options)) else _EVENED
            lesson = teacher.learn(item, own, setup, waves)
            found = Derivation(student.imitate(item, teacher, lesson), number, lesson) if number else Derivation(lesson)
            found.skew = max((each.gap for each in skews), default=0.0)
            self.derivations[item.key], self.coefficients[item.key] = found, found.own.coefficients
        if topline:
            notes += self._update(question.items()[0], topline, about, about.get("date", work.date), answered, waves)
        self.about[question.id] = about
        for note in notes:
            self.notes.setdefault(note, []).append(question.id)
        return choices

    def _learner(self, fields: list[str], inputs: list[Question]) -> Learner:
        return Learner(self._fit, Features.learn(self._fit, fields, inputs, self._multilevel, self._areas))

    @cached_property
    def _comparison(self) -> Comparison:
        return Comparison(self._fit)

    @cached_property
    def _unmatched(self) -> dict[str, list[str]]:
        """By field, the labels that only some of the surveys have, where each of two has such labels."""
        found = unmatched_labels(self._fit)
        return {name: [x for own in by.values() for x in own] for name, by in found.items() if len(by) > 1}

    def _never_answered(self, answered: np.ndarray) -> dict[str, list[str]]:
        """Those of them that none of these people has. They may well be here under another name."""
        held = {name: set(self._fit.profiles[name][answered].unique()) for name in self._unmatched}
        found = {name: [x for x in labels if x not in held[name]] for name, labels in self._unmatched.items()}
        return {name: labels for name, labels in found.items() if labels}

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

    def _wave_notes(self, waves: Waves, answered: np.ndarray) -> Iterator[str]:
        if len(waves.dates) > 1:
            order = (
                "" if waves.is_clear else " The dates' order is unclear. Write them like 2020-10-31, or set `as_of`."
            )
            others = listing(date for date in waves.dates if date != waves.date)
            yield f"estimated for {waves.date}. The answers of {others} lend only the gaps between groups.{order}"
        if undated := int(self._fit.column(str(self._fit.wave))[answered].isna().sum()):
            yield f"{undated:,} answers have no `date`, and are taken to be of {waves.date}."

    def _update(
        self,
        item: Item,
        topline: Topline,
        about: dict[str, Any],
        date: str | None,
        answered: np.ndarray,
        waves: Waves | None,
    ) -> Iterator[str]:
        """Move an item to its published shares, if those are the later."""
        if not (later := is_later(topline.date, date or "")):
            if later is None:
                yield "the published shares are not used. They update the respondents only if both have a clear `date`."
            return
        student, found = self.learners[0], self.derivations[item.key]
        update, shares, unknown = Update.of(topline, student.features)
        members = update.members(student.codes, reference_weights(self._fit, found, answered, waves))
        profiles = student.table[:, : student.features.profile_width]
        logits = student.design(found.own).times(found.own.coefficients)
        shift = update.shift(profiles, logits, members, shares, Contrasts.of(item))
        found.update = update
        self.coefficients[item.key] = found.own.coefficients + np.pad(
            shift, ((0, len(found.own.coefficients) - len(shift)), (0, 0))
        )
        lent = f"with the gaps between groups from {answered.sum():,} earlier real answers"
        about |= {"date": topline.date, "basis": f"published shares ({topline.source}), {lent}", "fresh": 0}
        about["updated"] = topline.rows[EVERYONE].n
        yield f"moved from {date} to the published shares of {topline.date}."
        if unknown:
            yield f"the published shares of {listing(unknown)} are not used, since the fit has no such group."


def reference_weights(fit: Population, found: Derivation, answered: np.ndarray, waves: Waves | None) -> np.ndarray:
    """The weights of the fit's people who stand for those whom a later poll asked."""
    stands = np.ones(len(fit), bool) if found.lesson else answered
    return fit.weights * (stands & (waves.of_people == waves.target) if waves else stands)


def _weights_matter(weights: np.ndarray, choices: np.ndarray, count: int) -> bool:
    """Whether evening out the weights would move any share by more than two standard errors."""
    weights, answers = weights[choices >= 0], indicators(choices[choices >= 0], count)
    change, centred = normalise(weights) - normalise(weights**_EVENED), answers - answers.mean(axis=0)
    return bool(((change @ centred) ** 2 > 4 * (change @ change) * centred.var(axis=0) + 1e-12).any())


def _skewed_features(features: Features, skews: list[Skew]) -> list[int]:
    """The levels of the skewed fields, and the strongest components if other answers are skewed too."""
    columns = [column for each in skews if each.is_field for column in features.columns_of(each.name)]
    return columns + (np.flatnonzero(features.groups == 1)[:3].tolist() if any(not x.is_field for x in skews) else [])


def _skew_note(skews: list[Skew]) -> str:
    named = [f"{each.name} “{each.value}” ({each.theirs:.0%} against {each.others:.0%})" for each in skews[:_NAMED]]
    more = f", and they differ in {listing((each.name for each in skews[_NAMED:]), 4)}" if skews[_NAMED:] else ""
    return (
        f"those who answered are unlike the rest of the fit. They have more of {', '.join(named)}{more}. The estimate "
        "adjusts for that, and its interval is wider, since they may also differ in ways that were not measured."
    )


def _gate_note(gate: Skew) -> str:
    return (
        f"only those whose {gate.name} is {listing(gate.only)} answered, but all the personas are asked, so the shares "
        "are neither theirs nor everyone's. If it is a follow-up, give it an `ask_if` in the survey file."
    )

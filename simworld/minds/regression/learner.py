"""Fitting one question at a time to a sparse table of people and questions."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from simworld.core.metrics import effective_size, softmax
from simworld.minds.regression.design import Codes, Design, Term, among
from simworld.minds.regression.features import Features
from simworld.minds.regression.interactions import candidates, supported
from simworld.minds.regression.logit import START, Contrasts, Effects, Posterior, Prior, Sample, Variances, fit_choices
from simworld.minds.regression.priors import empirical_bayes_prior, loosened, plain_prior
from simworld.minds.regression.waves import Waves
from simworld.survey.population import Population
from simworld.survey.question import Item
from simworld.survey.subgroups import indicators

_IMITATED = 20  # another learner's predictions hold no noise, so each counts as this many answers
_AREAS = 0.3  # where the variance of a field of many values starts, as a multiple of `START`
_MOST_CELLS, _MOST_NUMBERS = 4000, 5e7  # the second is in the covariances of one item


@dataclass
class Setup:
    """How one regression is set up, beyond its answers."""

    empirical: bool = False  # whether its prior is learned from the other questions
    imitates: bool = False  # whether it is fitted to another regression's predictions
    dated: bool = False  # whether the answers are from several waves
    is_smooth: bool = False  # see `Prior`
    weight_power: float = 1.0  # under 1, the survey weights are evened out
    design_effect: float = 1.0
    skewed: list[int] = field(default_factory=list)  # the features in which those who answered are unlike the rest


@dataclass
class Regression:
    """One item, as one learner fitted it."""

    setup: Setup
    terms: list[Term]
    coefficients: np.ndarray  # the features and then the terms' cells, by options
    variances: Variances


class Learner:
    """The fit's people as features. `empirical` is the prior that they gave before, if it is known."""

    def __init__(self, fit: Population, features: Features, empirical: np.ndarray | None = None) -> None:
        self.fit, self.features, self.empirical = fit, features, empirical
        self._plain = plain_prior(features.groups)

    @cached_property
    def table(self) -> np.ndarray:
        return self.features.of(self.fit, self.fit)

    @cached_property
    def codes(self) -> Codes:
        return self.features.codes(self.fit)

    def learn(self, item: Item, choices: np.ndarray, setup: Setup, waves: Waves | None = None) -> Regression:
        """`choices` has one entry per person, and -1 for those who did not answer."""
        rows, contrasts = np.flatnonzero(choices >= 0), Contrasts.of(item)
        codes, targets = self._codes(waves), indicators(choices[rows], len(item.options))
        theirs, fields = among(codes, rows), self.features.crossed
        room = int(min(_MOST_CELLS, np.sqrt(_MOST_NUMBERS / len(item.options))))
        effects = waves.effects(fields, codes, rows) if waves else []
        for name in self.features.many_valued:
            effects.append(Effects(Term.of([name], theirs, room // len(self.features.many_valued)), _AREAS * START, 1))
        prior, fit = self._prior(setup), None
        for order in (1, 2, 3) if fields and contrasts.kinds.size else (1,):
            left = room - sum(len(each.term.keys) for each in effects)
            if fit and not (more := supported(fit.posterior, theirs, candidates(fields, order, effects), left)):
                continue
            effects += more if fit else []
            sample = self._sample(setup, [each.term for each in effects], codes, rows, targets)
            fit = fit_choices(sample, contrasts, prior, effects)
        assert fit
        return Regression(setup, [each.term for each in effects], self._widened(fit.coefficients, setup), fit.variances)

    def imitate(self, item: Item, teacher: "Learner", lesson: Regression) -> Regression:
        """A regression that follows another learner's predictions, with those of its terms that it can have."""
        pairs = zip(lesson.terms, lesson.variances.terms, strict=True)
        effects = [
            Effects(Term.of(term.factors, self.codes, max(len(term.keys), _MOST_CELLS // 4)), variance, 1e9)
            for term, variance in pairs
            if self.codes.keys() >= set(term.factors)
        ]
        setup, terms = Setup(imitates=True), [each.term for each in effects]
        sample = self._sample(setup, terms, self.codes, np.arange(len(self.fit)), teacher.predict(lesson))
        fit = fit_choices(sample, Contrasts.of(item), self._plain, effects)
        return Regression(setup, terms, fit.coefficients, fit.variances)

    def design(self, regression: Regression, waves: Waves | None = None) -> Design:
        """Of all the fit's people: as they were at their own dates with `waves`, and otherwise at the target's."""
        return Design.of(self.table, regression.terms, self._codes(waves))

    def predict(self, regression: Regression) -> np.ndarray:
        """Everyone's probabilities, those who did not answer included."""
        return softmax(self.design(regression).times(regression.coefficients))

    def posterior(
        self, regression: Regression, contrasts: Contrasts, rows: np.ndarray, targets: np.ndarray, waves: Waves | None
    ) -> Posterior:
        """That of a regression which was fitted to these targets of these people."""
        setup = regression.setup
        sample = self._sample(setup, regression.terms, self._codes(waves), rows, targets)
        p = softmax(sample.design.times(self.used(regression.coefficients, setup)))
        return Posterior(sample, contrasts, self._prior(setup), regression.variances, p)

    def used(self, by_coefficient: np.ndarray, setup: Setup) -> np.ndarray:
        """Without the rows of any features that this set-up leaves out."""
        return np.delete(by_coefficient, np.s_[self._width(setup) : len(self._plain.groups)], axis=0)

    def _width(self, setup: Setup) -> int:
        # Other answers move with the times too, and would carry an old wave's level into a new one.
        return self.features.profile_width if setup.dated else len(self._plain.groups)

    def _widened(self, coefficients: np.ndarray, setup: Setup) -> np.ndarray:
        width = self._width(setup)
        return np.insert(coefficients, [width] * (len(self._plain.groups) - width), 0, axis=0)

    def _codes(self, waves: Waves | None) -> Codes:
        return {**self.codes, **waves.codes()} if waves else self.codes

    def _prior(self, setup: Setup) -> Prior:
        prior, width = self._plain, self._width(setup)
        if setup.empirical and self.features.inputs:
            if self.empirical is None:
                self.empirical = empirical_bayes_prior(self.fit, self.features, self.table, prior).shapes
            prior = Prior(np.zeros_like(prior.groups), self.empirical)
        return loosened(Prior(prior.groups[:width], prior.shapes[:, :width, :width], setup.is_smooth), setup.skewed)

    def _sample(self, setup: Setup, terms: list[Term], codes: Codes, rows: np.ndarray, targets: np.ndarray) -> Sample:
        weights = self.fit.weights[rows]
        # A declared design effect includes that of the weights.
        trust = _IMITATED if setup.imitates else min(1, len(rows) / setup.design_effect / effective_size(weights))
        design = Design.of(self.table[rows, : self._width(setup)], terms, among(codes, rows))
        return Sample.of(design, targets, weights**setup.weight_power, trust)

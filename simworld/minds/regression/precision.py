"""How many real respondents the fit's estimate for a group of personas is as good as.

An estimate is nearly a weighted sum of the real answers. Its error is the noise in those answers, plus the bias that is
to be expected from shrinking each effect, plus that from the effects which the fit has no place for.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from simworld.core.metrics import effective_size, normalise, softmax
from simworld.core.text import lookup
from simworld.minds.regression import coverage
from simworld.minds.regression.design import Codes, Design, among, membership
from simworld.minds.regression.features import EXACT, Features
from simworld.minds.regression.interactions import MOST_CELLS, evidence
from simworld.minds.regression.learner import Learner, Regression
from simworld.minds.regression.logit import START, Contrasts, Posterior
from simworld.minds.regression.parameters import Derivation, Parameters
from simworld.minds.regression.update import Update
from simworld.minds.regression.waves import Waves
from simworld.survey.population import Population
from simworld.survey.question import Item
from simworld.survey.subgroups import indicators

# People who are skewed in what was measured are taken to be skewed in what was not. This is the standard error that
# that adds, in standard deviations of an answer, for each unit of the largest gap.
_UNMEASURED = 0.3
_AT_ONCE = 10_000_000  # people times groups


class Worth(NamedTuple):
    """For each group, how many real respondents the estimate of each of some uncorrelated contrasts is worth."""

    basis: np.ndarray  # options by contrasts
    sizes: np.ndarray  # groups by contrasts

    @classmethod
    def alike(cls, sizes: np.ndarray, options: int) -> "Worth":
        """Where all of a group's shares are worth the same."""
        return cls(np.eye(options), np.repeat(np.asarray(sizes, float)[:, None], options, axis=1))

    def of(self, group: int, shares: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The worth of the mean of each column of `values`, which gives each option a number."""
        p = normalise(shares + 1e-9)
        centred = self.basis - p @ self.basis
        parts = ((values * p[:, None]).T @ centred) ** 2 / np.maximum(p @ centred**2, 1e-30) + 1e-30
        with np.errstate(divide="ignore"):
            return parts.sum(axis=1) / (parts / self.sizes[group]).sum(axis=1)


class _Missed(NamedTuple):
    """Cells that may have effects which the fit lacks."""

    personas: sparse.csr_array  # by cells
    respondents: sparse.csr_array  # those who answered, by cells
    variance: np.ndarray  # for each kind of contrast


class Precision:
    """For one run's personas."""

    def __init__(self, fit: Population, people: Population, parameters: Parameters) -> None:
        self._fit, self._people, self._parameters = fit, people, parameters
        self._learners = [Learner(fit, *each) for each in zip(parameters.features, parameters.priors, strict=True)]
        self._table, self._codes = parameters.features[0].of(people, fit), parameters.features[0].codes(people)

    @property
    def areas(self) -> list[str]:
        """The fields of many values, in which a value that the fit lacks is allowed for."""
        return list(self._parameters.features[0].many_valued)

    def knows(self, item: Item) -> bool:
        """Whether `worth` can be had for it. Runs of the first releases did not store what that takes."""
        return item.key in self._parameters.derivations

    def factors(self, by: Sequence[str]) -> list[str] | None:
        """The fit's names for the fields that set apart the groups of `by`, or None if it cannot tell them apart.

        Those fields are among them in which the personas are only some of the kinds that the fit has.
        """
        features, people = self._parameters.features[0], self._people
        of_areas, found = features.areas.get("columns", ()), []
        chosen = [name for name in people.chosen_by if not lookup(name, [people.wave or ""])]
        single = [name for name in self._codes if lookup(name, people.fields) and people.column(name).nunique() == 1]
        for name in (*by, *chosen, *single):
            own = lookup(name, self._codes) or (lookup(name, of_areas) and features.areas["field"])
            if not own:
                return None
            if name in by or not np.isin(self._learners[0].codes[own], [-1, *np.unique(self._codes[own])]).all():
                found.append(own)
        return list(dict.fromkeys(found))

    def respondents(self, item: Item, weights: sparse.csr_array, fields: Sequence[str]) -> sparse.csr_array:
        """The fit's people by groups: who is like a group's personas, and answered at the date that is estimated."""
        choices, waves = self._answered(item)
        counts = (choices >= 0) & (waves.of_people == waves.target if waves else True)
        if not fields:
            return sparse.csr_array(np.outer(counts, np.ones(weights.shape[1])))
        exact = [name + EXACT if name + EXACT in self._codes else name for name in fields]
        personas, respondents = _cells(exact, self._codes, self._learners[0].codes)
        return sparse.csr_array(respondents * counts[:, None]) @ ((personas.T @ weights) > 0)

    def _answered(self, item: Item) -> tuple[np.ndarray, Waves | None]:
        """Each real person's choice, and their waves if there are several."""
        source = coverage.question_coverage(self._fit, item.question).source
        assert source
        choices = coverage.choices(self._fit, item, source)
        if not (self.knows(item) and self._parameters.derivations[item.key].own.setup.dated):
            return choices, None
        given = np.any([coverage.choices(self._fit, each, source) >= 0 for each in item.question.items()], axis=0)
        return choices, Waves.of(self._fit, given, self._parameters.as_of)

    def expected_error(self, item: Item) -> float:
        """The total variation by which the shares among all the personas are expected to miss."""
        weights, design = self._people.weights, Design.of(self._table, self._parameters.terms(item.key), self._codes)
        shares = normalise(weights @ softmax(design.times(self._parameters.coefficients[item.key])))
        sizes = self.worth(item, sparse.csr_array(weights[:, None]), ()).of(0, shares, np.eye(len(shares)))
        return expected_tv(shares, sizes)

    def worth(self, item: Item, weights: sparse.csr_array, fields: Sequence[str]) -> Worth:
        """`weights` is personas by groups, and `fields` are the fit's names for those that set the groups apart."""
        found, student = self._parameters.derivations[item.key], self._learners[0]
        teacher, lesson = self._learners[found.teacher], found.lesson or found.own
        weights = sparse.csc_array(weights / np.maximum(weights.sum(axis=0), 1e-300))
        if len(item.options) < 2:
            return Worth.alike(np.full(weights.shape[1], np.inf), 1)
        choices, waves = self._answered(item)
        rows = np.flatnonzero(choices >= 0)
        targets = indicators(choices[rows], len(item.options))
        contrasts = _uncorrelated(Contrasts.of(item), normalise(self._fit.weights[rows] @ targets + 0.5))
        posterior = teacher.posterior(lesson, contrasts, rows, targets, waves)
        design = Design.of(self._table, found.own.terms, self._codes)
        p = softmax(design.times(self._parameters.coefficients[item.key]))
        spread, missed = contrasts.variances(p), self._missed(posterior, teacher, lesson, rows, fields)
        update: _Updated | None = None
        if moved := found.update:
            people, codes = (self._people, self._codes) if moved.on_personas else (self._fit, student.codes)
            members = moved.members(codes, moved.weights(people, choices >= 0, waves, bool(found.lesson)))
            polled = design if moved.on_personas else student.design(found.own)
            update = _Updated(
                moved, student.features, polled, members, self._parameters.coefficients[item.key], contrasts
            )
        imitation = _Imitated(student, teacher, found, contrasts) if found.lesson else None
        stages: list[_Updated | _Imitated] = [each for each in (update, imitation) if each]

        errors = self._among_personas(weights, p @ contrasts.basis, posterior)
        size = max(_AT_ONCE // max(len(self._fit), design.width), 1)
        for start in range(0, weights.shape[1], size):
            for n, root in enumerate(posterior.roots):
                mass = weights[:, start : start + size] * spread[:, [n]]
                slopes, error = design.sums(mass), errors[start : start + size, n]
                for stage in stages:
                    slopes, more = stage.carried_back(slopes, n)
                    error += more
                steps = root @ (root.T @ teacher.used(slopes, lesson.setup))
                influence = posterior.sample.design.times(steps)
                error += posterior.noise[:, n] @ influence**2 + (steps * posterior.pull(steps, n)).sum(axis=0)
                for each in missed:
                    made_up = each.respondents.T @ (influence * posterior.information[:, [n]])
                    bias = (each.personas.T @ mass).toarray() - made_up
                    error += each.variance[contrasts.kinds[n]] * (bias**2).sum(axis=0)
                if update:
                    error += update.in_areas(self._codes, mass, n)
        relative = errors / contrasts.variances(weights.T @ p) + (_UNMEASURED * found.skew) ** 2
        return Worth(contrasts.basis, 1 / np.maximum(relative, 1e-12))

    def _among_personas(self, weights: sparse.csc_array, means: np.ndarray, posterior: Posterior) -> np.ndarray:
        """Groups by contrasts: the error in a group's make-up, which is known no better than a sample tells it."""
        people, trust = self._people, posterior.sample.trust
        centres = weights.T @ means
        if len(people.questions) and not people.sampled:
            squares = weights.power(2)
            moments = (
                squares.T @ means**2 - 2 * centres * (squares.T @ means) + centres**2 * squares.sum(axis=0)[:, None]
            )
            return np.maximum(moments, 0) / trust
        sizes = np.full(weights.shape[1], trust * effective_size(self._fit.weights))
        if len(people.questions):
            sizes = np.maximum(sizes * ((weights > 0).T @ people.weights) / people.weights.sum(), 1)
        return np.maximum(weights.T @ means**2 - centres**2, 0) / sizes[:, None]

    def _missed(
        self, posterior: Posterior, teacher: Learner, lesson: Regression, rows: np.ndarray, fields: Sequence[str]
    ) -> list[_Missed]:
        """The cells of the fit's terms that nobody answered in, and the interactions of `fields` that it left out."""
        ours, theirs, found = self._codes, among(teacher.codes, rows), []
        for term, variance in zip(lesson.terms, lesson.variances.terms, strict=True):
            if ours.keys() >= set(term.factors):
                inside = term.columns(ours, len(self._people)) >= 0, term.columns(theirs, len(rows)) >= 0
                if not inside[0].all():
                    found.append(_Missed(*_cells(term.factors, ours, theirs, np.concatenate(inside)), variance))
        fields, fitted = [name for name in fields if name in ours], {frozenset(term.factors) for term in lesson.terms}
        crosses = [*combinations(fields, 2), *combinations(fields, 3)] if len(fields) <= 4 else []
        for factors in crosses + [tuple(fields)] * (len(fields) > 3):
            if frozenset(factors) not in fitted:
                personas, respondents = _cells(factors, ours, theirs)
                commonest = np.argsort(-respondents.sum(axis=0), kind="stable")[:MOST_CELLS]
                variance = evidence(posterior, respondents[:, commonest], len(factors)).variance
                found.append(_Missed(personas, respondents, variance))
        return found


class _Imitated:
    """The step from a teacher's coefficients to those of the learner that imitates it."""

    def __init__(self, student: Learner, teacher: Learner, found: Derivation, contrasts: Contrasts) -> None:
        assert found.lesson
        taught = teacher.predict(found.lesson)
        self._student = student.posterior(found.own, contrasts, np.arange(len(taught)), taught, None)
        self._design, self._spread = teacher.design(found.lesson), contrasts.variances(taught)
        self._gaps = ((taught - self._student.p) @ contrasts.basis) ** 2

    def carried_back(self, slopes: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The slopes in the teacher's coefficients, and the error that the fit's people add by being a sample."""
        root, sample = self._student.roots[n], self._student.sample
        parts = sample.design.times(root @ (root.T @ slopes)) * sample.weights[:, None]
        return self._design.sums(parts * self._spread[:, [n]]), self._gaps[:, n] @ parts**2


class _Updated:
    """The step from a fit's coefficients to those that published shares moved."""

    def __init__(
        self,
        update: Update,
        features: Features,
        design: Design,
        members: np.ndarray,
        coefficients: np.ndarray,
        contrasts: Contrasts,
    ) -> None:
        self._update, self._features, self._design, self._members = update, features, design, members
        self._contrasts = contrasts
        p = softmax(self._design.times(coefficients))
        self._spread, self._totals = contrasts.variances(p), contrasts.variances(np.maximum(self._members @ p, 1e-9))
        # The published groups overlap, and so do their errors.
        parts = np.sqrt(self._members)
        self._overlap = parts @ parts.T

    def carried_back(self, slopes: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
        """What is left of the slopes, and the error that the shares themselves and any drift in the gaps add."""
        width = self._features.profile_width
        published = self._design.sums(self._members.T * self._spread[:, [n]])
        prior, noise = self._update.prior(width, self._contrasts)[:, [n]], self._totals[:, n] / self._update.sizes
        moved = (published[:width] * prior).T
        parts = np.linalg.solve(moved @ published[:width] + np.diag(noise), moved @ slopes[:width])
        left, scaled = slopes - published @ parts, parts * np.sqrt(noise)[:, None]
        return left, (prior * left[:width] ** 2).sum(axis=0) + (scaled * (self._overlap @ scaled)).sum(axis=0)

    def in_areas(self, codes: Codes, mass: sparse.csc_array, n: int) -> np.ndarray:
        """The error from drift in the fields of many values, which published shares do not move."""
        areas = (membership(codes[name], codes[name].max() + 1) for name in self._features.many_valued)
        squares = sum(((each.T @ mass).power(2).sum(axis=0) for each in areas), np.zeros(mass.shape[1]))
        return self._update.drift * START[self._contrasts.kinds[n]] * squares


def expected_tv(shares: np.ndarray, sizes: np.ndarray) -> float:
    """The mean total variation of shares that are each worth so many respondents."""
    return float(np.sqrt(shares * (1 - shares) / sizes / (2 * np.pi)).sum())


def _cells(
    factors: Sequence[str], ours: Codes, theirs: Codes, but: np.ndarray | None = None
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The personas and the respondents by the cells of some factors. `but` marks any of them, in turn, to leave out."""
    both = pd.DataFrame({name: np.r_[ours[name], theirs[name]] for name in factors})
    cells = both.groupby(list(factors)).ngroup().to_numpy()
    cells = np.where((both < 0).any(axis=1) | (False if but is None else but), -1, cells)
    first, second = (membership(each, cells.max() + 1) for each in np.split(cells, [len(ours[factors[0]])]))
    return first, second


def _uncorrelated(contrasts: Contrasts, shares: np.ndarray) -> Contrasts:
    """Each kind of contrast less its regression on the kinds before it, so that their errors are independent."""
    basis, kinds = contrasts.basis.copy(), contrasts.kinds
    covariance = np.diag(shares) - np.outer(shares, shares)
    for kind in np.unique(kinds):
        own, before = basis[:, kinds == kind], basis[:, kinds < kind]
        own -= before @ ((before.T @ covariance @ own) / np.diag(before.T @ covariance @ before)[:, None])
        basis[:, kinds == kind] = own @ linalg.eigh(own.T @ covariance @ own)[1]
    return Contrasts(basis, kinds)

"""The marginal effect of each attribute of a factorial vignette."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import CHANGE, Estimate
from simworld.core.text import require
from simworld.evaluate.base import score_frame, score_row
from simworld.evaluate.effect_error import KnownError, Z
from simworld.evaluate.readers import Moves, Readers, asked
from simworld.evaluate.toplines import By
from simworld.store.reader import StoredRun
from simworld.survey.outcome import Goal, Outcome

_BORROWED = "No error has been measured for vignettes, so that for wordings stands in for it."


class VignetteEffect:
    """Measures what each level of each attribute does, averaged over the other attributes.

    The columns `attribute` and `option` name the attribute and its level.

    Metrics:
        marginal_effect: The outcome with a level less that with the attribute's first, on a scale of 0 to 1.

    Args:
        attributes: Each attribute's levels.
        versions: By arm, the level that its text has for each attribute.
        goal: The answer that counts, as for `MessageEffect`. The default is the last option of a scale.
        by: Fields such as party, for the effect in each of their groups.
    """

    def __init__(
        self,
        attributes: Mapping[str, Sequence[str]],
        versions: Mapping[str, Mapping[str, str]],
        goal: Goal = None,
        by: By = None,
    ) -> None:
        self.attributes, self.versions, self.goal, self.by = attributes, versions, goal, by

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        outcome = Outcome.of(asked(run, None), self.goal)
        arms = [require(name, run.plan.arms, "arm") for name in self.versions]
        readers, design = Readers(run, outcome, arms, self.by), dummies(self.attributes, list(self.versions.values()))
        error = KnownError.of(run, "wording_error", arms, readers.sources)
        terms = [(name, level, levels[0]) for name, levels in self.attributes.items() for level in levels[1:]]
        rows, whole = [], math.prod(len(each) for each in self.attributes.values())
        for each in readers.groups:
            effects, variances = _regression(design, each, whole)
            halves = Z * np.sqrt(variances + error.of_wording(effects))
            for (name, level, first), effect, half in zip(terms, effects, halves, strict=True):
                if np.isnan(effect):
                    continue
                estimate = Estimate(*np.clip([effect, effect - half, effect + half], *CHANGE).tolist())
                row = score_row("marginal_effect", estimate, attribute=name, option=level, baseline_name=first)
                rows.append(row | {"by": each.by, "group": each.group, "n": each.counts.max()})
        about = {"question": outcome.question.id, "round": 1, "outcome": outcome.words, "baseline": 0.0}
        basis = "the model, whose error for vignettes has not been measured"
        return score_frame(rows, [_BORROWED, error.note, *readers.notes], evaluator="vignettes", basis=basis, **about)


def dummies(attributes: Mapping[str, Sequence[str]], versions: Sequence[Mapping[str, str]]) -> np.ndarray:
    """Versions by terms: a constant, and then each level but its attribute's first."""
    terms = [(name, level) for name, levels in attributes.items() for level in levels[1:]]
    if lacking := [name for name in attributes if any(name not in each for each in versions)]:
        raise InputError(f"a version has no level for the attribute {lacking[0]!r}.")
    return np.array([[1.0, *(each[name] == level for name, level in terms)] for each in versions])


def _regression(design: np.ndarray, moves: Moves, whole: int) -> tuple[np.ndarray, np.ndarray]:
    """Each level's effect and its variance. An effect is NaN if the usable versions do not tell it from the others."""
    usable = np.flatnonzero(~np.isnan(moves.values))
    own, outcomes = design[usable], moves.values[usable]
    inverse = np.linalg.pinv(own)
    effects, variances = inverse @ outcomes, np.diag(inverse @ moves.covariance[np.ix_(usable, usable)] @ inverse.T)
    if len(usable) < whole:  # other versions would have given other effects, if the attributes interact
        left = ((outcomes - own @ effects) ** 2).sum() / max(len(own) - own.shape[1], 1)
        variances = variances + left * (inverse**2).sum(axis=1)
    return np.where(np.isclose(np.diag(inverse @ own), 1), effects, np.nan)[1:], variances[1:]

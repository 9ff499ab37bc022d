"""The marginal effect of each attribute of a factorial vignette."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import Estimate
from simworld.core.text import require
from simworld.evaluate.base import score_frame, score_row
from simworld.evaluate.effect_error import KnownError, Z
from simworld.evaluate.readers import Readers, asked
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
        readers, design = Readers(run, outcome, arms), dummies(self.attributes, list(self.versions.values()))
        error = KnownError.of(run, "wording_error", arms, readers.sources)
        effects, noise = _regressions(design, readers.moves)
        terms = [(name, level, levels[0]) for name, levels in self.attributes.items() for level in levels[1:]]
        is_whole = len(arms) == np.prod([len(each) for each in self.attributes.values()])
        rows = []
        for each, spread in zip(readers.means(effects, self.by), readers.means(noise, self.by), strict=True):
            variances = np.diag(each.covariance) + error.of_wording(each.values) + (0 if is_whole else spread.values)
            for n, (name, level, first) in enumerate(terms):
                ends = np.clip(each.values[n] + Z * np.sqrt(variances[n]) * np.array([0, -1, 1]), -1, 1)
                row = score_row("marginal_effect", Estimate(*ends.tolist()), attribute=name, option=level)
                rows.append(row | {"by": each.by, "group": each.group, "n": each.counts[n], "baseline_name": first})
        about = {"question": outcome.question.id, "round": 1, "outcome": outcome.words, "baseline": 0.0}
        basis = "the model, whose error for vignettes has not been measured"
        return score_frame(rows, [_BORROWED, error.note], evaluator="vignettes", basis=basis, **about)


def dummies(attributes: Mapping[str, Sequence[str]], versions: Sequence[Mapping[str, str]]) -> np.ndarray:
    """Versions by terms: a constant, and then each level but its attribute's first."""
    terms = [(name, level) for name, levels in attributes.items() for level in levels[1:]]
    if lacking := [name for name in attributes if any(name not in each for each in versions)]:
        raise InputError(f"a version has no level for the attribute {lacking[0]!r}.")
    return np.array([[1.0, *(each[name] == level for name, level in terms)] for each in versions])


def _regressions(design: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Personas by terms: each one's own effects, and their variance if the versions are only a sample of all.

    Both are NaN for a persona who has too few usable answers to tell the attributes apart.
    """
    effects, noise = np.full((2, len(outcomes), design.shape[1]), np.nan)
    patterns, kinds = np.unique(~np.isnan(outcomes), axis=0, return_inverse=True)
    for number, usable in enumerate(patterns):
        if usable.any() and np.linalg.matrix_rank(own := design[usable]) == design.shape[1]:
            rows, inverse = kinds.ravel() == number, np.linalg.pinv(own)
            effects[rows] = outcomes[rows][:, usable] @ inverse.T
            squares = ((outcomes[rows][:, usable] - effects[rows] @ own.T) ** 2).sum(axis=1, keepdims=True)
            noise[rows] = squares / max(len(own) - own.shape[1], 1) * (inverse**2).sum(axis=1)
    return effects[:, 1:], noise[:, 1:]

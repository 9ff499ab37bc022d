"""Fitting a grounded mind's influence, and the persistence of draws, to real people's later answers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

from simworld.core.errors import InputError
from simworld.core.intervals import jackknifed
from simworld.core.text import require
from simworld.core.wavering import following
from simworld.evaluate.base import expected, plan_of, tidy
from simworld.evaluate.moves import each, last_rounds, single_items, usable
from simworld.evaluate.replay import real_answers
from simworld.evaluate.units import units
from simworld.minds.grounded import ground
from simworld.minds.settings import MindSettings
from simworld.store.reader import StoredRun
from simworld.survey.survey import Survey

_MOST_INFLUENCE = 5.0
_FOLDS = 10


class _Case(NamedTuple):
    """One question's people."""

    first: np.ndarray
    last: np.ndarray
    before: np.ndarray
    after: np.ndarray
    weights: np.ndarray
    units: np.ndarray


class ChangeFit:
    """The `influence` and `persistence` under which the real people's later answers are likeliest, given their first.

    It rescales the moves that the run stored, so it makes no call. A run that no model moved fits persistence alone.
    """

    def __init__(self, after: Survey | None = None, arm: str | None = None) -> None:
        self.after, self.arm = after, arm

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rounds = last_rounds(run, "fitting change")
        name = require(self.arm or next(iter(rounds), ""), rounds, "arm")
        arm, round = plan_of(run).arm(name), rounds[name]
        if arm.rule or arm.flip:
            raise InputError(f"arm {name!r} follows a rule or a flipped start. Name an `arm` that does neither.")
        used = MindSettings.checked(influence=(run.mind.get("settings", {}) | arm.mind).get("influence")).influence
        cases = self._cases(run, name, round)
        moved = any(not np.allclose(case.first, case.last) for case in cases)
        clusters = np.concatenate([case.units for case in cases])

        def best(rows: np.ndarray) -> dict[str, float]:
            masks = np.split(rows, np.cumsum([len(case.units) for case in cases])[:-1])
            kept = [_Case(*(column[mask] for column in case)) for case, mask in zip(cases, masks, strict=True)]
            bounds = [(0, _MOST_INFLUENCE if moved else 0), (0, 0.999)]
            scale, persistence = optimize.minimize(_loss, [0.5 * moved, 0.5], (kept,), bounds=bounds).x
            return ({"influence": scale * used} if moved else {}) | {"persistence": persistence ** (1 / round)}

        current = {"influence": used, "persistence": arm.persistence}
        rows = [
            {"metric": metric, "value": value, "low": np.maximum(low, 0), "baseline": current[metric]}
            | {"high": np.minimum(high, 1) if metric == "persistence" else high}
            for metric, (value, low, high) in jackknifed(best, clusters, _FOLDS).items()
        ]
        basis = f"real answers, in {len(set(clusters)):,} groups; in-sample"
        return tidy(rows, evaluator="fit", arm=name, round=round, n=len(clusters), basis=basis, baseline_name="as run")

    def _cases(self, run: StoredRun, arm: str, round: int) -> list[_Case]:
        cases, unit = [], units(run, arm, together=True)
        for item in single_items(run):
            first, last = usable(run, item, arm, 0).align(usable(run, item, arm, round), join="inner", axis=0)
            before, after = (choices[first["persona"]] for choices in real_answers(run, self.after, item))
            rows = (before >= 0) & (after >= 0) & ~last["given"].to_numpy(bool)
            about = first["weight"].to_numpy(), each(unit, first)
            columns = expected(item, first), expected(item, last), before, after, *about
            cases += [_Case(*(column[rows] for column in columns))] * bool(rows.any())
        if not cases:
            raise InputError("no persona has a real answer both before and after. Give both surveys the same ids.")
        return cases


def _loss(point: np.ndarray, cases: list[_Case]) -> float:
    scale, persistence = point
    total = 0.0
    for case in cases:
        start, end = (ground(case.first, case.first, case.last, each) for each in (0, scale))
        chances = following(start, case.before, end, persistence)[np.arange(len(end)), case.after]
        total -= case.weights @ np.log(np.maximum(chances, 1e-9))
    return total / sum(case.weights.sum() for case in cases)

"""Simulated opinion change against what the same real people did, and the settings that fit it best."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

from simworld.core.errors import InputError
from simworld.core.intervals import jackknifed
from simworld.core.random import transition_probabilities
from simworld.core.text import require
from simworld.evaluate.base import expected, score_frame
from simworld.evaluate.change import (
    analysis_clusters,
    change_scores,
    groups,
    last_rounds,
    lookup_rows,
    scale_items,
    single_items,
    usable,
)
from simworld.evaluate.group_dynamics import group_changes
from simworld.minds.grounded import ground
from simworld.minds.settings import MindSettings
from simworld.simulation.answers import recorded_choices
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import answers_by_id
from simworld.survey.question import Item
from simworld.survey.survey import Survey

_ERRORS = ("start_error", "person_rmse", "mean_error", "group_mean_error")
_MOST_INFLUENCE = 5.0
_FOLDS = 10


def real_answers(run: StoredRun, after: Survey | None, item: Item) -> tuple[np.ndarray, np.ndarray]:
    """The options that the personas' real people chose before and after, or -1."""
    real = run.comparison if after is None else after
    if not isinstance(real, Survey):
        raise InputError("this needs the same people's later survey. Pass it, or give it as `compare_with`.")
    return recorded_choices(run.people, item.question), answers_by_id(real.people, item, run.people.source_ids)


class RealChange:
    """Each arm's end against the personas' own later answers, matched by id. `after` defaults to `compare_with`.

    Errors stand beside "no change", and the rest beside what the real people did. `by` is a field such as party.
    """

    def __init__(self, after: Survey | None = None, by: str | None = None) -> None:
        self.after, self.by = after, by

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows = []
        for arm, round in last_rounds(run, "a comparison with real change").items():
            table = self.table(run, arm, round)
            baselines = scores(as_real(table))
            for metric, estimate in jackknifed(partial(_of_rows, table), table["unit"]).items():
                about = {"metric": metric, "arm": arm, "round": round, "n": len(table), "baseline": baselines[metric]}
                about |= {"baseline_name": "no change" if metric in _ERRORS else "the real people"}
                about |= {"by": self.by if metric == "group_mean_error" else ""}
                low = (
                    np.maximum(estimate.low, 0) if metric in (*_ERRORS, "share_changed", "mean_move") else estimate.low
                )
                basis = f"{table['persona'].nunique():,} real people in {table['unit'].nunique():,} groups"
                rows.append(about | estimate._asdict() | {"low": low, "basis": basis})
        return score_frame(rows, evaluator="replay")

    def applies(self, run: StoredRun) -> bool:
        """Whether the comparison holds the same people, with other answers than they began with."""
        pairs = (real_answers(run, self.after, item) for item in scale_items(run))
        return any(((before >= 0) & (after >= 0) & (before != after)).any() for before, after in pairs)

    def table(self, run: StoredRun, arm: str, round: int) -> pd.DataFrame:
        """A row per persona, replicate and question, for those with a place on the scale both times."""
        parts = []
        for item in scale_items(run):
            part, places = change_scores(run, item, arm, round), np.append(item.values, np.nan)
            before, after = (places[choices[part["persona"]]] for choices in real_answers(run, self.after, item))
            parts.append(part.assign(question=item.question.id, real_before=before, real_after=after).dropna())
        if not sum(map(len, parts)):
            raise InputError(
                "no persona has a real answer on a scale both before and after. Take the people from the first "
                "survey, and give both surveys the same ids, texts and options."
            )
        table = pd.concat(parts, ignore_index=True)
        table["group"], table["unit"] = (
            lookup_rows(groups(run, arm), table),
            lookup_rows(analysis_clusters(run, arm, together=True), table),
        )
        if self.by:
            kinds = run.people.column(require(self.by, run.people.fields, "field", "`by`"))
            table["kind"] = kinds.cat.codes.to_numpy()[table["persona"]]
        return table.astype({"question": "category"})


def as_real(table: pd.DataFrame) -> pd.DataFrame:
    """The real people's answers in place of the drawn ones, and "no change" in place of the expected ones."""
    before, after = table["real_before"], table["real_after"]
    return table.assign(before=before, after=after, changed=before != after, end=before)


def _of_rows(table: pd.DataFrame, rows: np.ndarray) -> dict[str, float]:
    return scores(table[rows])


def scores(table: pd.DataFrame) -> dict[str, float]:
    """Of a table from `RealChange.table`, or several joined."""
    weights, missed = table["weight"], table["end"] - table["real_after"]

    def mean(values: pd.Series) -> float:
        return float(np.average(values, weights=weights))

    def means(values: pd.Series, *keys: str) -> pd.Series:
        cells = [table[key] for key in keys]
        return (values * weights).groupby(cells).sum() / weights.groupby(cells).sum()

    found = {
        "start_error": mean((table["before"] - table["real_before"]).abs()),
        "person_rmse": np.sqrt(mean(missed**2)),
        "mean_error": means(missed, "question").abs().mean(),
    }
    if "kind" in table:
        found["group_mean_error"] = means(missed, "question", "kind").drop(-1, level=1, errors="ignore").abs().mean()
    within = group_changes(table, ["question", "replicate", "group"]).mean()
    return found | {
        "share_changed": mean(table["changed"]),
        "mean_move": means(table["after"] - table["before"], "question").abs().mean(),
        "homogenisation": within["homogenisation"],
        "polarisation": within["polarisation"],
        "room_pull": _room_pull(table),
    }


def _room_pull(table: pd.DataFrame) -> float:
    """The slope of a last answer on the rest of the room's first ones, given one's own and the question.

    Holding one's own first answer fixed takes out regression to the mean, which otherwise looks like influence.
    """
    room = table.groupby(["question", "replicate", "group"])["before"]
    others = (room.transform("sum") - table["before"]) / (room.transform("size") - 1).replace(0, np.nan)
    columns = table[["after", "before"]].assign(others=others).dropna()
    centred = columns - columns.groupby(table["question"]).transform("mean")
    if len(centred) < 3 or np.linalg.matrix_rank(centred[["before", "others"]]) < 2:
        return np.nan
    return float(np.linalg.lstsq(centred[["before", "others"]], centred["after"])[0][1])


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
        arm, round = run.plan.arm(name), rounds[name]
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
        return score_frame(
            rows, evaluator="fit", arm=name, round=round, n=len(clusters), basis=basis, baseline_name="as run"
        )

    def _cases(self, run: StoredRun, arm: str, round: int) -> list[_Case]:
        cases, unit = [], analysis_clusters(run, arm, together=True)
        for item in single_items(run):
            first, last = usable(run, item, arm, 0).align(usable(run, item, arm, round), join="inner", axis=0)
            before, after = (choices[first["persona"]] for choices in real_answers(run, self.after, item))
            rows = (before >= 0) & (after >= 0) & ~last["given"].to_numpy(bool)
            about = first["weight"].to_numpy(), lookup_rows(unit, first)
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
        chances = transition_probabilities(start, case.before, end, persistence)[np.arange(len(end)), case.after]
        total -= case.weights @ np.log(np.maximum(chances, 1e-9))
    return total / sum(case.weights.sum() for case in cases)

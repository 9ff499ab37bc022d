"""Simulated opinion change against what the same real people did, and the settings that fit it best."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize

from simworld.core.errors import InputError
from simworld.core.intervals import jackknifed
from simworld.core.random import transition_probabilities
from simworld.core.text import require
from simworld.evaluate import change
from simworld.evaluate.answers import expected
from simworld.evaluate.base import ScoreRow, clipped, score_frame, score_row
from simworld.evaluate.effect_error import calibration_of
from simworld.evaluate.group_dynamics import group_changes
from simworld.minds.grounded import ground
from simworld.simulation.answers import recorded_choices
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import answers_by_id
from simworld.survey.question import Item
from simworld.survey.survey import Survey

_ERRORS = ("start_error", "person_rmse", "mean_error", "group_mean_error")
_NEVER_NEGATIVE = (*_ERRORS, "share_changed", "mean_move")
_MOST_INFLUENCE = 5.0
_FOLDS = 10


class RealChange:
    """Measures each arm's end against the later answers of the personas' own real people, who are matched by id.

    The personas must come from the first survey. It uses ordered and two-way questions, on a scale of 0 to 1. The
    four errors stand beside "no change", and the other metrics beside what the real people did.

    Metrics:
        start_error: The mean distance of a persona's first answer from its person's.
        person_rmse: The root mean square distance of a persona's expected last answer from its person's.
        mean_error: The absolute error in a question's mean last answer.
        group_mean_error: The same within each group of `by`.
        share_changed: The share whose answer changed.
        mean_move: The absolute move of a question's mean.
        homogenisation, polarisation: As in `GroupChange`.
        room_pull: The slope of a last answer on the rest of the room's first ones, given one's own.

    Args:
        after: The same people's later survey. The default is the run's `compare_with`.
        by: A field such as party, for `group_mean_error`.
    """

    def __init__(self, after: Survey | None = None, by: str | None = None) -> None:
        self.after, self.by = after, by

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rows: list[ScoreRow] = []
        for arm, round in change.last_rounds(run, "a comparison with real change").items():
            rows += self._rows(self.table(run, arm, round), arm=arm, round=round)
        return score_frame(rows, evaluator="replay")

    def applies(self, run: StoredRun) -> bool:
        """Say whether the later survey holds the run's people, with other answers than they began with.

        Args:
            run: The run to check.
        """
        pairs = (_real_answers(run, self.after, item) for item in change.scale_items(run))
        return any(((before >= 0) & (after >= 0) & (before != after)).any() for before, after in pairs)

    def table(self, run: StoredRun, arm: str, round: int) -> pd.DataFrame:
        """Set the simulated answers beside the real ones, for those with a place on the scale both times.

        Args:
            run: A deliberation.
            arm: The name of an arm.
            round: The round to take as the end.

        Returns:
            A row per persona, replicate and question. `before` and `after` are the drawn places on the scale, `start`
            and `end` the expected ones, and `real_before` and `real_after` the real person's.
        """
        parts = []
        for item in change.scale_items(run):
            part, places = change.change_scores(run, item, arm, round), np.append(item.values, np.nan)
            before, after = (places[choices[part["persona"]]] for choices in _real_answers(run, self.after, item))
            parts.append(part.assign(real_before=before, real_after=after).dropna())
        if not sum(map(len, parts)):
            raise InputError(
                "no persona has a real answer on a scale both before and after. Take the people from the first "
                "survey, and give both surveys the same ids, texts and options."
            )
        table = change.with_groups(run, arm, parts)
        if self.by:
            kinds = run.people.column(require(self.by, run.people.fields, "field", "`by`"))
            table["kind"] = kinds.cat.codes.to_numpy()[table["persona"]]
        return table.astype({"question": "category"})

    def _rows(self, table: pd.DataFrame, **about: Any) -> Iterator[ScoreRow]:
        baselines = scores(as_real(table))
        basis = f"{table['persona'].nunique():,} real people in {table['unit'].nunique():,} groups"
        for metric, estimate in jackknifed(lambda rows: scores(table[rows]), table["unit"]).items():
            if metric in _NEVER_NEGATIVE:
                estimate = clipped(estimate, np.inf)
            row = score_row(metric, estimate, n=len(table), baseline=baselines[metric], basis=basis, **about)
            row["baseline_name"] = "no change" if metric in _ERRORS else "the real people"
            yield row | {"by": self.by if metric == "group_mean_error" else ""}


def as_real(table: pd.DataFrame) -> pd.DataFrame:
    """The real people's answers in place of the drawn ones, and "no change" in place of the expected ones."""
    before, after = table["real_before"], table["real_after"]
    return table.assign(before=before, after=after, changed=before != after, end=before)


def scores(table: pd.DataFrame) -> dict[str, float]:
    """The value of each metric, for a table from `RealChange.table`, or several joined."""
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


class _RepeatAnswers(NamedTuple):
    """The people who answered one question twice: their simulated probabilities, and their real choices."""

    first: np.ndarray
    last: np.ndarray
    before: np.ndarray
    after: np.ndarray
    weights: np.ndarray
    clusters: np.ndarray

    def take(self, rows: np.ndarray) -> "_RepeatAnswers":
        return _RepeatAnswers(*(column[rows] for column in self))


class ChangeFit:
    """Finds the settings under which the real people's later answers are likeliest, given their first.

    It rescales the moves that the run stored, so it makes no call. Over several rounds that is an approximation, since
    other moves would have led to other speech. Each metric stands beside the value that the run used.

    Metrics:
        influence: The best value of the mind's `influence`. It is left out if nothing moved the probabilities.
        persistence: The best value of the deliberation's `persistence`, for one round.

    Args:
        after: The same people's later survey, matched by id. The default is the run's `compare_with`.
        arm: The arm to fit, which must have no rule and no flipped start. The default is the first.
    """

    def __init__(self, after: Survey | None = None, arm: str | None = None) -> None:
        self.after, self.arm = after, arm

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        rounds = change.last_rounds(run, "fitting change")
        name = require(self.arm or next(iter(rounds), ""), rounds, "arm")
        arm, round = run.plan.arm(name), rounds[name]
        if arm.rule or arm.flip:
            raise InputError(f"arm {name!r} follows a rule or a flipped start. Name an `arm` that does neither.")
        used = _influence_used(run, name)
        cases = self._cases(run, name, round)
        moved = any(not np.allclose(case.first, case.last) for case in cases)
        clusters = np.concatenate([case.clusters for case in cases])

        def best(rows: np.ndarray) -> dict[str, float]:
            masks = np.split(rows, np.cumsum([len(case.clusters) for case in cases])[:-1])
            taken = [case.take(mask) for case, mask in zip(cases, masks, strict=True)]
            bounds = [(0, _MOST_INFLUENCE if moved else 0), (0, 0.999)]
            guess = [0.5 if moved else 0.0, 0.5]
            scale, persistence = optimize.minimize(_loss, guess, (taken,), bounds=bounds).x
            found = {"influence": scale * used} if moved else {}
            return found | {"persistence": persistence ** (1 / round)}

        kept = math.prod(arm.persistence_in(each) for each in range(1, round + 1)) ** (1 / round)
        current, highest = {"influence": used, "persistence": kept}, {"influence": np.inf, "persistence": 1}
        rows = [
            score_row(metric, clipped(estimate, highest[metric]), baseline=current[metric], baseline_name="as run")
            for metric, estimate in jackknifed(best, clusters, _FOLDS).items()
        ]
        basis = f"real answers, in {len(set(clusters)):,} groups; in-sample"
        return score_frame(rows, evaluator="fit", arm=name, round=round, n=len(clusters), basis=basis)

    def _cases(self, run: StoredRun, arm: str, round: int) -> list[_RepeatAnswers]:
        cases, clusters = [], change.analysis_clusters(run, arm, together=True)
        for item in change.single_items(run):
            first, last = change.first_and_last(run, item, arm, round)
            before, after = (choices[first["persona"]] for choices in _real_answers(run, self.after, item))
            weights, own = first["weight"].to_numpy(), change.lookup_rows(clusters, first)
            everyone = _RepeatAnswers(expected(item, first), expected(item, last), before, after, weights, own)
            if (rows := (before >= 0) & (after >= 0) & ~last["given"].to_numpy(bool)).any():
                cases.append(everyone.take(rows))
        if not cases:
            raise InputError("no persona has a real answer both before and after. Give both surveys the same ids.")
        return cases


def _influence_used(run: StoredRun, arm: str) -> float:
    """Where it was calibrated, that of talk if the arm has any, and otherwise that of reading."""
    own = run.plan.arm(arm)
    if (given := (run.mind.get("settings", {}) | own.mind).get("influence")) is not None:
        return float(given)
    return float(calibration_of(run, arm).get("talk_influence" if own.speaks else "influence", 1.0))


def _loss(point: np.ndarray, cases: list[_RepeatAnswers]) -> float:
    scale, persistence = point
    total = 0.0
    for case in cases:
        start, end = (ground(case.first, case.first, case.last, each) for each in (0, scale))
        chances = transition_probabilities(start, case.before, end, persistence)[np.arange(len(end)), case.after]
        total -= case.weights @ np.log(np.maximum(chances, 1e-9))
    return total / sum(case.weights.sum() for case in cases)


def _real_answers(run: StoredRun, after: Survey | None, item: Item) -> tuple[np.ndarray, np.ndarray]:
    """The options that the personas' real people chose before and after, or -1."""
    real = run.comparison if after is None else after
    if not isinstance(real, Survey):
        raise InputError("this needs the same people's later survey. Pass it, or give it as `compare_with`.")
    return recorded_choices(run.people, item.question), answers_by_id(real.people, item, run.people.source_ids)

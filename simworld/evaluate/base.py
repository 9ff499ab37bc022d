"""What evaluators share: the frame of scores that they return, and the arms and rounds that they score."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.intervals import Estimate, resampled
from simworld.store.reader import StoredRun

Evaluator = Callable[[Any], pd.DataFrame]  # it is given a `Run`, which is a `StoredRun` with more methods
ScoreRow = dict[str, Any]

ALL = "all"  # in the question and group columns: the mean over questions, or everyone
COLUMNS: ScoreRow = {
    "evaluator": "",
    "metric": "",
    "arm": ALL,
    "round": np.nan,
    "question": ALL,
    "item": "",
    "by": "",
    "group": ALL,
    "value": np.nan,
    "low": np.nan,
    "high": np.nan,
    "baseline": np.nan,
    "baseline_name": "",
    "floor": np.nan,
    "n": np.nan,
    "basis": "",
}


def evaluate(run: StoredRun, evaluators: Iterable[Evaluator]) -> pd.DataFrame:
    """Join the evaluators' scores in one frame. A run that has not begun has none."""
    if not run.steps:
        return score_frame([])
    rows, notes = [], []
    for evaluator in evaluators:
        frame = evaluator(run)
        name = getattr(evaluator, "__name__", type(evaluator).__name__)
        rows += [{"evaluator": name} | row for row in frame.to_dict("records")]
        notes += frame.attrs.get("notes", [])
    return score_frame(rows, notes)


def score_frame(rows: Iterable[ScoreRow], notes: Iterable[str] = (), **shared: Any) -> pd.DataFrame:
    """Rows with the standard columns first. `shared` fills what a row leaves out, and notes go in `attrs["notes"]`."""
    filled = [COLUMNS | shared | row for row in rows]
    frame = pd.DataFrame(filled) if filled else pd.DataFrame(columns=list(COLUMNS))
    frame = frame.astype({"round": "Int64"})
    frame.attrs["notes"] = list(dict.fromkeys(notes))
    return frame


def score_row(metric: str, estimate: Estimate, **columns: Any) -> ScoreRow:
    """One row for `score_frame`, with the estimate as its `value`, `low` and `high`."""
    return {"metric": metric, **estimate._asdict(), **columns}


def bootstrapped(values: np.ndarray, lowest: float = 0.0, highest: float = 1.0) -> Estimate:
    """The estimate from a score against the real answers as observed, followed by one for each resample of them."""
    return resampled(float(values[0]), values[1:], lowest, highest)


def clipped(estimate: Estimate, highest: float = 1.0) -> Estimate:
    """The estimate of something that cannot be negative, with its interval cut to what is possible."""
    return Estimate(estimate.value, np.maximum(estimate.low, 0), np.minimum(estimate.high, highest))


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The first less the second. Their errors add as if they were independent, each on the side where it counts."""
    gap = first.value - second.value
    below = np.hypot(first.value - first.low, second.high - second.value)
    above = np.hypot(first.high - first.value, second.value - second.low)
    return Estimate(gap, gap - below, gap + above)


def by_question(table: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    """Each question's rows, after the whole table as `ALL` if it has several questions."""
    parts = list(table.groupby("question", sort=False))
    return [(ALL, table), *parts] if len(parts) > 1 else parts


def endpoints(run: StoredRun) -> list[tuple[str, int]]:
    """Arms and rounds: the start, from the first arm that leaves it as it is, and then each arm's last round."""

    def changes_start(name: str) -> tuple[bool, bool]:
        arm = run.plan.arm(name)
        return arm.flip, bool(arm.wording or arm.mind or arm.context)

    last = run.reached or {step.arm: 0 for step in run.steps}
    if not last:
        return []
    return [(min(last, key=changes_start), 0)] + [(arm, round) for arm, round in last.items() if round]

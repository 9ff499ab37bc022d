"""Which of a backtest's methods is best, in sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simworld.core.intervals import clustered_mean
from simworld.report.summary import quoted
from simworld.report.tables import with_interval

FLOOR = "sampling floor"
SHOWN = ", shown the answers"  # ends the name of a predictor that was
_BLIND = "uniform guess"


def is_reference(predictors: pd.Series) -> pd.Series:
    """Whether each shows only what could be reached with the answers in hand, and so is no method to rank."""
    return (predictors == FLOOR) | predictors.str.endswith(SHOWN)


def ranking(scores: pd.DataFrame, details: pd.DataFrame) -> Iterator[str]:
    """Two methods tie if the interval of their difference, question by question, holds zero."""
    for metric, where, whom in (("tv", "Among everyone", "people"), ("group_tv", "Within groups", "people in a group")):
        own = scores[(scores["metric"] == metric) & ~is_reference(scores["predictor"])].dropna(subset="value")
        if own.empty:
            continue
        rows = own.sort_values("value", kind="stable").set_index("predictor")
        misses = details.pivot_table(metric, ["block", "question", "item"], "predictor")
        blocks, (best, *others) = misses.index.get_level_values("block"), rows.index
        leads = {name: clustered_mean(misses[name] - misses[best], np.ones(len(misses)), blocks) for name in others}
        text = f"{where}, “{best}” is best"
        if tied := [name for name, lead in leads.items() if lead.low <= 0 or abs(lead.value) < 1e-9]:
            text = f"{where}, {quoted([best, *tied])} tie for best, as far as this test can tell"
        elif any(pd.isna(lead.low) for lead in leads.values()):
            text += ", though with so few blocks of questions that may be chance"
        elif others:
            text += f", ahead of “{others[0]}” by {_points(*leads[others[0]])} in 100"
        text += f". With “{best}”, {_miss(rows.loc[best])} of 100 simulated {whom} would have to answer differently"
        text += " to match the real ones"
        if best != "simworld" and "simworld" in rows.index:
            text += f", and with “simworld” {_miss(rows.loc['simworld'])}"
        if best != _BLIND:
            text += f"; a blind guess misses by {_miss(rows.loc[_BLIND])}"
        yield f"{text}. Basis: real answers that these methods were not shown."


def _miss(row: pd.Series) -> str:
    return _points(*row[["value", "low", "high"]])


def _points(value: float, low: float, high: float) -> str:
    return with_interval(100 * value, 100 * low, 100 * high, ".1f")

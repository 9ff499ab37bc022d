"""Saying in words whether a trained adapter is any good."""

from typing import Any

import numpy as np
import pandas as pd

from simworld.core.intervals import Estimate
from simworld.evaluate.base import ScoreRow, score_row
from simworld.validation.labels_only import NAME as LABELS_ONLY

UNTRAINED = "untrained"
_CONTROLS = {UNTRAINED: "the untrained model", LABELS_ONLY: "a guess from the options' labels alone"}
_BASELINES = {"baseline": "giving everyone the overall shares", "fit": "a fit to the same people"}
_MEASURES = {"group_tv": "TV within groups", "tv": "TV", "open": "share of open replies in character"}


def lead_over(control: str, metric: str, lead: Estimate) -> ScoreRow:
    """The row that says by how much the adapter is better than a control, on the same cases."""
    return score_row(_lead(control, metric), lead, baseline=0.0, baseline_name=control)


def verdict(scores: pd.DataFrame) -> list[str]:
    """From the scores of one check."""
    found = {row["metric"]: row for row in scores.to_dict("records")}
    if not (metric := next((each for each in _MEASURES if each in found), None)):
        return []
    row, lines = found[metric], []
    for control, name in _CONTROLS.items():
        if lead := found.get(_lead(control, metric)):
            interval = "" if pd.isna(lead["low"]) else f" ({lead['low']:+.3f} to {lead['high']:+.3f})"
            word = _comparison(lead["low"], lead["high"])
            lines.append(
                f"The adapter is {word} {name}: its lead in {_MEASURES[metric]} is {lead['value']:+.3f}{interval}."
            )
    if lines or metric == "open":
        return lines
    for key, name in _BASELINES.items():
        if pd.notna(other := row.get(key, np.nan)):
            word = _comparison(other - row["high"], other - row["low"])
            lines.append(
                f"The adapter is {word} {name}: its {_MEASURES[metric]} is {row['value']:.3f}, against {other:.3f}."
            )
    if row["value"] >= row.get("fit", np.inf):
        lines.append("For these questions, use the survey as a mind's `fit`, which needs no language model.")
    return lines


def _lead(control: str, metric: str) -> str:
    return f"{metric}_lead_over_{control.replace(' ', '_')}"


def _comparison(low: Any, high: Any) -> str:
    """From the interval of the adapter's lead."""
    return "better than" if low > 0 else "worse than" if high < 0 else "not clearly better or worse than"

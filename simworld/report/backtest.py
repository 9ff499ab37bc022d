"""A backtest's report and figures."""

from pathlib import Path

import pandas as pd

from simworld.report import plots
from simworld.report.figures import Figures
from simworld.report.html import write_page
from simworld.report.ranking import FLOOR, is_reference, ranking
from simworld.report.summary import quoted
from simworld.report.tables import MEANINGS, with_interval


def write_backtest(
    title: str, scores: pd.DataFrame, details: pd.DataFrame, table: pd.DataFrame, settings: dict[str, str], path: Path
) -> Path:
    """Write a backtest's report, from its attributes of the same names."""
    cells = [with_interval(mid, low, high, "z.3f") for mid, low, high in scores[["value", "low", "high"]].to_numpy()]
    shown = scores.assign(cell=cells).pivot(index="predictor", columns="metric", values="cell").reindex_like(table)
    references, notes = table.index[is_reference(table.index.to_series())], []
    if len(told := references.drop(FLOOR, errors="ignore")):
        notes.append(f"{quoted(told)} were fitted to the answers that they are scored on, so they are not ranked.")
    if FLOOR in references:
        notes.append("The sampling floor is no method. It is the error that the real sample's own chance would leave.")
    return write_page(
        "backtest.html.jinja",
        path,
        title=title,
        findings=list(ranking(scores, details)),
        notes=notes,
        frame=shown.fillna("").reset_index(),
        caption=" ".join(f"{metric}: {MEANINGS[metric]}." for metric in table),
        figures=backtest_figures(scores),
        settings=settings,
    )


def backtest_figures(scores: pd.DataFrame) -> Figures:
    """A figure that ranks the predictors, for each of the main metrics."""
    scores = scores.assign(reference=is_reference(scores["predictor"]))
    shown = [metric for metric in ("tv", "group_tv", "log_loss") if metric in set(scores["metric"])]
    return Figures({metric: plots.ranked(scores[scores["metric"] == metric], MEANINGS[metric]) for metric in shown})

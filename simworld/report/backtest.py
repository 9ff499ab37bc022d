"""A backtest in words and charts, and as one HTML file."""

from pathlib import Path

import pandas as pd

from simworld.report import plots
from simworld.report.figures import Figures
from simworld.report.html import write_page
from simworld.report.tables import MEANINGS


def backtest_figures(scores: pd.DataFrame) -> Figures:
    shown = [metric for metric in ("tv", "group_tv", "log_loss") if metric in set(scores["metric"])]
    return Figures({metric: plots.ranked(scores[scores["metric"] == metric], MEANINGS[metric]) for metric in shown})


def backtest_findings(table: pd.DataFrame) -> list[str]:
    found = []
    for metric, where in (("tv", "Of 100 simulated people"), ("group_tv", "Of 100 in a group")):
        if metric in table and pd.notna((misses := 100 * table[metric])["simworld"]):
            text = f"{where}, about {misses['simworld']:.0f} would have to answer differently to match the real ones"
            text += f"; a blind guess misses by {misses['uniform guess']:.0f}"
            if "logistic regression" in misses.dropna():
                text += f", and logistic regression by {misses['logistic regression']:.0f}"
            found.append(f"{text}. Basis: real answers that the mind was not shown.")
    return found


def write_backtest(title: str, scores: pd.DataFrame, table: pd.DataFrame, settings: dict[str, str], path: Path) -> Path:
    return write_page(
        "backtest.html.jinja",
        path,
        title=title,
        findings=backtest_findings(table),
        frame=table.round(3).astype(object).fillna("").reset_index(),
        caption=" ".join(f"{metric}: {MEANINGS[metric]}." for metric in table),
        figures=backtest_figures(scores),
        settings=settings,
    )

"""A backtest as one HTML file."""

from pathlib import Path

import pandas as pd

from simworld.report import plots
from simworld.report.html import write_page
from simworld.report.tables import MEANINGS


def write_backtest(title: str, scores: pd.DataFrame, table: pd.DataFrame, path: Path) -> Path:
    shown = [metric for metric in ("tv", "group_tv", "log_loss") if metric in table]
    return write_page(
        "backtest.html.jinja",
        path,
        title=title,
        frame=table.round(3).astype(object).fillna("").reset_index(),
        caption=" ".join(f"{metric}: {MEANINGS[metric]}." for metric in table),
        figures={MEANINGS[metric]: plots.ranked(scores[scores["metric"] == metric]) for metric in shown},
    )

"""Reports that set things side by side: the runs of a sweep, an audit or a comparison, or a backtest's methods."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd

from simworld.evaluate.base import endpoints
from simworld.evaluate.toplines import toplines
from simworld.report import methods, plots, summary
from simworld.report.figures import MOST_PATHS, MOST_ROWS, Figures
from simworld.report.html import write_page
from simworld.report.tables import MEANINGS, headlines, labels, score_tables
from simworld.store.reader import StoredRun

_MOST_FIGURES, _MOST_BARS = 40, 12
_WHAT = ["metric", "question", "item", "option", "by"]


def score_figures(scores: pd.DataFrame, names: Mapping[str, str]) -> Figures:
    shown, found = headlines(scores), Figures()
    shown = shown[shown["run_id"].isin(list(names)[:MOST_ROWS]) & shown["value"].notna()]
    shown = shown.assign(
        **{key: shown[key].astype(object).fillna("") if key in shown else "" for key in (*_WHAT, "control")}
    )
    for key, part in list(shown.groupby(_WHAT, sort=False))[:_MOST_FIGURES]:
        metric, *rest = map(str, key)
        where = [each for each in rest[:-1] if each not in ("", "all")] + [f"by {rest[-1]}"] * bool(rest[-1])
        series = [
            ", ".join(
                [arm, *[f"against {control}"] * bool(control), *["at the start"] * bool(arm != "main" and at == 0)]
            )
            for arm, control, at in zip(part["arm"], part["control"], part["round"].fillna(-1), strict=True)
        ]
        rows = part.assign(label=part["run_id"].map(names), series=series)
        found[", ".join([metric, *where])] = plots.estimates(rows, MEANINGS.get(metric, metric))
    return found


def share_figures(runs: Sequence[StoredRun], names: Mapping[str, str]) -> Figures:
    """Each question as the first arm ended on it. Only runs that ask it with the same options stand together."""
    bars: dict[tuple[str, tuple[str, ...]], dict[str, pd.DataFrame]] = {}
    questions = {}
    for run in (each for each in runs[:_MOST_BARS] if each.steps):
        arm, round = (*endpoints(run)[1:], endpoints(run)[0])[0]
        shares = toplines(run).query("arm == @arm and round == @round")
        for id, part in shares.groupby("question", sort=False):
            question = run.questions[id]
            key = question.id, (question.text, *question.options, *question.items()[0].options)
            questions[key] = question
            bars.setdefault(key, {})[names[run.id] + f", after {arm}" * bool(round)] = part
    found = Figures()
    for key, rows in list(bars.items())[:MOST_PATHS]:
        found[f"{key[0]} ({len(found) + 1}: {key[1][0][:60]})" if key[0] in found else key[0]] = plots.answers(
            questions[key], rows
        )
    return found


def write_several(
    path: Path, title: str, runs: Sequence[StoredRun], settings: Mapping[str, Mapping[str, Any]], **parts: Any
) -> Path:
    """`parts` are its `findings`, `notes`, `scores` and `figures`, and an audit's table of `variants`."""
    names, rows = labels(runs, settings), []
    for run in runs:
        counts = summary.counts(run)
        cost = {key: f"{counts[key]:,}" for key in ("personas", "failed", "calls", "tokens")}
        own = {key: shorten(str(value), 200) for key, value in settings[run.id].items()}
        rows.append(
            {"run": run.id, "name": run.name, **own, "status": run.status, **cost, "money": f"{summary.spent(run):.4g}"}
        )
    table = pd.DataFrame(rows).fillna("")
    shown = headlines(parts.pop("scores"))
    return write_page(
        "several.html.jinja",
        path,
        title=title,
        runs=table.loc[:, (table != "0").any()],
        tables=score_tables(shown.assign(run=shown["run_id"].map(names))) if len(shown) else {},
        most=(MOST_ROWS, _MOST_BARS),
        methods=methods.paragraph(runs[0]),
        settings=methods.settings(runs[0]),
        **{"variants": None} | parts,
    )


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

"""Runs side by side: a sweep, an audit or a comparison."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd

from simworld.evaluate.base import ends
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
        arm, round = (*ends(run)[1:], ends(run)[0])[0]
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

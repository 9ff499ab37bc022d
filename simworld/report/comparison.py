"""Reports that set things side by side: the runs of a sweep, an audit or a comparison."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import shorten
from typing import Any

import pandas as pd

from simworld.evaluate.base import ALL, endpoints
from simworld.evaluate.toplines import toplines
from simworld.report import methods, plots, summary
from simworld.report.figures import MOST_PATHS, MOST_ROWS, Figures
from simworld.report.html import write_page
from simworld.report.tables import MEANINGS, headlines, score_tables
from simworld.store.reader import StoredRun
from simworld.survey.question import Question

_LEADING_FIGURES, _MOST_FIGURES, _MOST_BARS = 3, 40, 12
_SCORE_KEYS = ["metric", "question", "item", "option", "by"]


def write_several(
    path: Path,
    title: str,
    runs: Sequence[StoredRun],
    settings: Mapping[str, Mapping[str, Any]],
    names: Mapping[str, str],
    scores: pd.DataFrame,
    **parts: Any,
) -> Path:
    """Write a report on several runs. `parts` are its `findings`, `notes` and `figures`, and an audit's `variants`."""
    rows = []
    for run in runs:
        counts = summary.counts(run)
        own = {key: shorten(str(value), 200) for key, value in settings[run.id].items()}
        columns = ("personas", "failed", "failed_speeches", "calls", "tokens")
        cost = {key.replace("_", " "): f"{counts[key]:,}" for key in columns}
        cost["money"] = f"{summary.spent(run):.4g}"
        rows.append({"run": names[run.id], "id": run.id, **own, "status": run.status, **cost})
    table = pd.DataFrame(rows).fillna("")
    shown = headlines(scores)
    return write_page(
        "several.html.jinja",
        path,
        title=title,
        runs=table.loc[:, (table != "0").any()],
        tables=score_tables(shown.assign(run=shown["run_id"].map(names))) if len(shown) else {},
        most_scored=MOST_ROWS,
        most_bars=_MOST_BARS,
        most_questions=MOST_PATHS if max(len(run.questions) for run in runs) > MOST_PATHS else None,
        methods=methods.paragraph(runs[0]),
        settings=methods.settings(runs[0]),
        **parts,
    )


def score_figures(scores: pd.DataFrame, names: Mapping[str, str]) -> Figures:
    """A figure for each headline score, with a row for each run. `names` has the runs' labels, by id."""
    shown, found = headlines(scores), Figures()
    shown = shown[shown["run_id"].isin(list(names)[:MOST_ROWS]) & shown["value"].notna()]
    for key in (*_SCORE_KEYS, "control"):
        shown = shown.assign(**{key: shown[key].astype(object).fillna("") if key in shown else ""})
    for keys, part in list(shown.groupby(_SCORE_KEYS, sort=False))[:_MOST_FIGURES]:
        metric, *where, by = map(str, keys)
        name = ", ".join([metric, *(each for each in where if each not in ("", ALL))])
        series = list(map(_series_name, part["arm"], part["control"], part["round"].fillna(-1)))
        rows = part.assign(label=part["run_id"].map(names), series=series)
        found[f"{name}, by {by}" if by else name] = plots.estimates(rows, MEANINGS.get(metric, metric))
    return found


def _series_name(arm: str, control: str, round: int) -> str:
    name = f"{arm}, against {control}" if control else arm
    return f"{name}, at the start" if arm != "main" and round == 0 else name


def leading_shares(runs: Sequence[StoredRun]) -> dict[StoredRun, pd.DataFrame]:
    """The shares of the first runs, which are all that a report has room to chart."""
    return {run: toplines(run) for run in runs[:_MOST_BARS]}


def all_figures(scores: pd.DataFrame, shares: Mapping[StoredRun, pd.DataFrame], names: Mapping[str, str]) -> Figures:
    """The first few figures of scores, then those of shares, and then the rest."""
    of_scores = score_figures(scores, names)
    leading = dict(list(of_scores.items())[:_LEADING_FIGURES])
    return Figures({**leading, **share_figures(shares, names), **of_scores})


def share_figures(shares: Mapping[StoredRun, pd.DataFrame], names: Mapping[str, str]) -> Figures:
    """Each question as the first arm ended on it. Only runs that ask it with the same options stand together."""
    charts: dict[tuple[str, ...], tuple[Question, dict[str, pd.DataFrame]]] = {}
    for run in (each for each in shares if each.steps):
        start, *ends = endpoints(run)
        arm, round = ends[0] if ends else start
        label = f"{names[run.id]}, after {arm}" if round else names[run.id]
        for id, part in shares[run].query("arm == @arm and round == @round").groupby("question", sort=False):
            question = run.questions[id]
            key = (question.id, question.text, *question.options, *question.items()[0].options)
            bars = charts[key][1] if key in charts else {}
            charts[key] = question, bars | {label: part}
    found = Figures()
    for question, bars in list(charts.values())[:MOST_PATHS]:
        name = f"{question.id} ({len(found) + 1}: {question.text})" if question.id in found else question.id
        found[name] = plots.answers(question, bars)
    return found

"""One run as one HTML file that works offline."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from simworld.evaluate.base import ALL, ends
from simworld.evaluate.match import DistributionMatch
from simworld.evaluate.pretest import pretest
from simworld.evaluate.toplines import toplines
from simworld.evaluate.units import groups
from simworld.panel.result import Panel
from simworld.report import plots, summary
from simworld.report.html import write_page
from simworld.report.tables import score_table
from simworld.store.reader import StoredRun
from simworld.survey.population import records
from simworld.survey.question import Question

_MOST_QUESTIONS = 100
_MOST_REMARKS = 1000
_MOST_TEXTS = 10


def write_report(run: StoredRun, scores: pd.DataFrame, path: Path) -> Path:
    counts, shares = summary.counts(run), toplines(run)
    real, panel = _real_shares(run, scores), Panel(run) if run.study["panel"] else None
    return write_page(
        "run.html.jinja",
        path,
        title=run.name,
        run=run,
        panel=panel,
        viewpoints=panel and plots.viewpoints(panel.map, run.people),
        overview=summary.overview(run, counts),
        findings=summary.findings(scores),
        notes=[*summary.notes(run) * (panel is None), *scores.attrs.get("notes", [])],
        tables={name: score_table(part) for name, part in summary.headline(scores).groupby("evaluator", sort=False)},
        agreement={by: (plots.agreement(part)) for by, part in real[real["round"] == 0].groupby("by", sort=False)},
        paths=list(_paths(scores)),
        questions=[_question(run, each, shares, real[real["by"] == ""]) for each in run.questions[:_MOST_QUESTIONS]],
        pretest=None
        if run.study["deliberation"]
        else pretest(run).round(2).dropna(axis=1, how="all").astype(object).fillna(""),
        transcript=_transcript(run),
        counts=counts,
        sources=summary.sources(run),
        settings=json.dumps(run.study["source"] or run.mind.get("settings", {}), indent=1, ensure_ascii=False),
    )


def _real_shares(run: StoredRun, scores: pd.DataFrame) -> pd.DataFrame:
    if run.comparison is None or not run.steps:
        return pd.DataFrame(columns=["round", "by", "question"])
    match = DistributionMatch.by_shared_fields(run)
    scored = [field for field in match.by if field in set(scores["by"])]
    return DistributionMatch(by=scored).shares(run)


def _question(run: StoredRun, question: Question, shares: pd.DataFrame, real: pd.DataFrame) -> dict[str, Any]:
    shown: dict[str, Any] = {
        "question": question,
        "basis": run.basis.get(question.id),
        "figure": None,
        "texts": [],
        "margin": None,
    }
    if question.type == "open":
        sql = "SELECT DISTINCT answer FROM v_answers WHERE run_id = :run_id AND question_id = :id"
        sql += " AND status = 'ok' LIMIT :n"
        return shown | {"texts": run.query(sql, id=question.id, n=_MOST_TEXTS)["answer"].tolist()}
    shares, real = (
        shares[shares["question"] == question.id],
        real[(real["question"] == question.id) & (real["round"] == 0)],
    )
    if (widths := (shares["high"] - shares["low"]).dropna()).size:
        shown["margin"] = f"{50 * widths.max():.0f}"
    bars = {}
    for arm, round in ends(run):
        if len(part := shares[(shares["arm"] == arm) & (shares["round"] == round)]):
            bars[f"after {arm}" if round else "simulated" if arm == "main" else "at the start"] = part
    if len(real):
        bars["real"] = real.assign(share=real["real"])
    if not bars:
        return shown
    item = question.items()[0]
    if not item.name:
        return shown | {"figure": (plots.stacked(item, {k: v.set_index("option")["share"] for k, v in bars.items()}))}
    values = dict(zip(item.options, item.values, strict=True))
    means = {k: (v["share"] * v["option"].map(values)).groupby(v["item"], sort=False).sum() for k, v in bars.items()}
    return shown | {"figure": (plots.ticked(means, "Share selecting" if question.type == "multi" else "Mean rank"))}


def _paths(scores: pd.DataFrame) -> Iterator[tuple[str, list[Any]]]:
    titles = {"changed": "Share who changed", "expected_shift": "Shift towards the last option"}
    drift = scores[scores["metric"].isin(titles) & (scores["item"] == "") & (scores["question"] != ALL)]
    for question, part in list(drift.groupby("question", sort=False))[:_MOST_QUESTIONS]:
        yield question, [(plots.paths(each, titles[name])) for name, each in part.groupby("metric", sort=False)]


def _transcript(run: StoredRun) -> list[tuple[str, list[dict[str, Any]]]]:
    said = run.query(
        "SELECT * FROM v_utterances WHERE run_id = :run_id ORDER BY replicate, arm, question_id, round, turn LIMIT :n",
        n=_MOST_REMARKS,
    )
    if said.empty:
        return []
    personas, seats = said["persona_id"].clip(0), {arm: groups(run, arm) + 1 for arm in set(said["arm"])}
    who = [", ".join(profile.values()) for profile in records(run.people.profiles.iloc[personas])]
    group = [seats[arm][n, persona] for arm, n, persona in zip(said["arm"], said["replicate"], personas, strict=True)]
    said = said.assign(group=group, who=who, stance=said["stance"].fillna(""))
    said.loc[said["persona_id"] < 0, "group"] = 0
    return [
        (
            f"{arm}, {question}, "
            + (f"group {group}" if group else "briefings and plenary")
            + f", replicate {replicate}" * bool(replicate),
            part.to_dict("records"),
        )
        for (replicate, arm, question, group), part in said.groupby(["replicate", "arm", "question_id", "group"])
    ]

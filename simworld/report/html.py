"""A run's report, and the writing of any report as one HTML file that works offline."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from plotly.offline import get_plotlyjs

from simworld.core.errors import InputError
from simworld.core.io import replacing
from simworld.evaluate.arguments import argument_map
from simworld.evaluate.crosstab import Banners, banners_of
from simworld.evaluate.questionnaire import pretest
from simworld.panel.result import Panel
from simworld.report import figures, methods, summary
from simworld.report.crosstab import CAPTION, Block, blocks, crosstab
from simworld.report.explorer import Explorer
from simworld.report.findings import findings, validation_caveats
from simworld.report.tables import headline, margin, score_tables, vote_table
from simworld.store.reader import StoredRun
from simworld.survey.question import Question

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("simworld.report"), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.filters["plot_data"] = lambda figure: json.loads(figure.to_json())
_TEMPLATES.filters["numbers"] = lambda figure: pd.DataFrame(**figure.layout.meta["table"])
_MOST_TEXTS, _MOST_ARGUMENTS = 10, 10
_TEXTS = "SELECT DISTINCT answer FROM v_answers WHERE run_id = :run_id AND question_id = :id AND status = 'ok' LIMIT :n"
_FAILURES = """SELECT purpose AS what, count(*) AS times, substr(error, 1, 300) AS cause FROM v_failures
WHERE run_id = :run_id GROUP BY purpose, substr(error, 1, 30) ORDER BY 2 DESC LIMIT 20"""
_COST = """SELECT kind AS "kind of call", sum(attempts) AS sent, sum(max(attempts - 1, 0)) AS "of which repeated",
sum(attempts = 0) AS "from earlier runs", sum(tokens) AS tokens, round(total(money), 6) AS money
FROM v_calls WHERE run_id = :run_id GROUP BY 1"""


def write_report(run: StoredRun, scores: pd.DataFrame, path: Path, by: Banners | None = None) -> Path:
    """Write one run's report, with its answers broken down by the banners `by`."""
    plan, counts = run.plan, summary.counts(run)
    banners = banners_of(run, by or ())
    charts = figures.Charts(run, scores, banners[0][0] if banners else None)
    panel = Panel(run) if plan.panel else None
    closed = [each.id for each in charts.questions if not (each.kind.is_text or panel)]
    tables = list(blocks(crosstab(run, banners or charts.by or (), closed))) if closed else []
    explorer = Explorer(run) if plan.deliberation and run.steps else None
    caveats = list(validation_caveats(run, scores))
    found = [each for each in findings(run, scores, charts.shares) if each not in caveats]
    notes = [*caveats, *(panel.notes if panel else summary.notes(run))]
    notes += scores.attrs.get("notes", [])
    try:
        arguments = list(_arguments(run, explorer.said)) if explorer else []
    except InputError as error:  # the embedder may not load, and the rest of the report does without it
        arguments = []
        notes.append(f"The arguments are missing: {error}")
    cost = run.query(_COST)
    items = pd.DataFrame() if plan.deliberation else pretest(run)
    return write_page(
        "run.html.jinja",
        path,
        title=run.name,
        run=run,
        panel=panel,
        findings=[panel.synthesis, *found] if panel else found or [summary.overview(run, counts)],
        overview=summary.overview(run, counts),
        notes=list(dict.fromkeys(notes)),
        charts=charts,
        limits=figures,
        arms={name: methods.arm_in_words(plan.arm(name), plan.classes) for name in plan.arms},
        tables=score_tables(headline(scores)),
        questions=[_question(run, each, charts, tables) for each in charts.questions],
        crosstab_caption=CAPTION,
        pretest=items.round(2).dropna(axis=1, how="all").astype(object).fillna(""),
        explorer=explorer,
        votes=vote_table(run),
        arguments=arguments,
        counts=counts,
        failures=run.query(_FAILURES),
        cost=cost if cost["money"].any() else cost.drop(columns="money"),
        methods=methods.paragraph(run),
        rerun=methods.rerun_advice(run),
        settings=methods.settings(run),
    )


def write_page(template: str, path: Path, **values: Any) -> Path:
    """Render a template to the path, with Plotly inside it."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report is an HTML file, so its name must end in .html.")
    page = _TEMPLATES.get_template(template).render(plotly=get_plotlyjs(), **values)
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path


def _question(run: StoredRun, question: Question, charts: figures.Charts, tables: list[Block]) -> dict[str, Any]:
    shares = charts.shares[charts.shares["question"] == question.id]
    written = run.query(_TEXTS, id=question.id, n=_MOST_TEXTS)["answer"].tolist() if question.kind.is_text else []
    return {
        "question": question,
        "basis": run.basis.get(question.id),
        "margin": margin(shares),
        "figure": charts.shares_of(question),
        "groups": charts.groups_of(question),
        "tables": [(each.title, each.text()) for each in tables if each.question == question.id],
        "texts": [text[:1000] for text in written],
    }


def _arguments(run: StoredRun, said: pd.DataFrame) -> Iterator[dict[str, Any]]:
    if not (spoken := said[said["kind"] == "speech"]["utterance_id"].tolist()):
        return
    for id, part in argument_map(run, only=spoken).groupby("question_id", sort=False):
        listed = [
            {"example": rows["example"].iloc[0][:1000], "side": rows["side"].iloc[0], "round": rows["round"].min()}
            | {"times": rows["arm"].value_counts().to_dict()}
            for _, rows in part[part["argument"] <= _MOST_ARGUMENTS].groupby("argument")
        ]
        yield {"question": run.questions[id], "listed": listed, "count": part["argument"].max(), "speeches": len(part)}

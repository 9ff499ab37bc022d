"""Printing for people and for programs."""

import json
import math
import re
import sys
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from simworld.report import summary
from simworld.report.tables import score_table

if TYPE_CHECKING:
    from simworld.study.estimating import Estimate
    from simworld.study.run import Run
    from simworld.study.sweeping import Sweep

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # stored text must not be able to drive the terminal
_MOST_ROWS = 24


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)


def say(text: str = "", style: str | None = None) -> None:
    _console().print(_CONTROL.sub(" ", text), style=style, soft_wrap=not sys.stdout.isatty())


def print_table(frame: pd.DataFrame, caption: str = "", most: int | None = None, digits: int | None = 3) -> None:
    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if math.isnan(cell) else f"{cell:.0f}" if cell.is_integer() else str(round(cell, digits or 15))
        return "" if cell is None else _CONTROL.sub(" ", str(cell))

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in frame.columns:
        table.add_column(text(name), overflow="fold")
    for row in frame.iloc[:most].itertuples(index=False):
        table.add_row(*map(text, row))
    _console().print(table)
    if most is not None and len(frame) > most:
        caption = f"The first {most} of {len(frame):,} rows; --json and the report have the rest. {caption}"
    if caption:
        say(caption, "dim")


def print_json(value: Any) -> None:
    def plain(each: Any) -> Any:
        if isinstance(each, pd.DataFrame):
            return [plain(dict(zip(each.columns, row, strict=True))) for row in each.astype(object).to_numpy()]
        if isinstance(each, dict):
            return {key: plain(inner) for key, inner in each.items()}
        return None if each is pd.NA or (isinstance(each, float) and not math.isfinite(each)) else each

    print(json.dumps(plain(value), default=str, indent=1))


def describe(run: "Run", scores: pd.DataFrame) -> dict[str, Any]:
    """All that `print_run` shows, in full."""
    return {
        "run_id": run.id,
        "name": run.name,
        "status": run.status,
        "seed": run.seed,
        "created_at": run.created_at,
        "counts": summary.counts(run),
        "questions": run.mind["questions"],
        "findings": summary.findings(scores),
        "notes": [*run.notes, *scores.attrs["notes"]],
        "shares": run.shares(),
        "scores": scores,
    }


def print_run(run: "Run", scores: pd.DataFrame, answers: bool = True) -> None:
    say(f"{run.name}: run {run.id}, {run.status}", "bold")
    say(f"{summary.overview(run, summary.counts(run))} {summary.sources(run)}")
    if answers and len(shares := _share_table(run)):
        say()
        print_table(shares, most=_MOST_ROWS)
    for name, part in summary.headline(scores).groupby("evaluator", sort=False):
        say(f"\n{str(name).capitalize()}", "bold")
        print_table(*score_table(part), most=_MOST_ROWS)
    if len(votes := _vote_table(run)):
        say("\nClosing vote", "bold")
        print_table(votes, most=_MOST_ROWS)
    say()
    for text in summary.findings(scores):
        say(text)
    for text in (*run.notes, *scores.attrs["notes"]):
        say(f"Note: {text}", "yellow")


def print_estimate(estimate: "Estimate", as_json: bool) -> None:
    print_json(vars(estimate) | {"tokens": estimate.tokens}) if as_json else say(str(estimate))


def print_sweep(sweep: "Sweep", as_json: bool) -> None:
    from simworld.study.auditing import Audit

    about: dict[str, Any] = {"sweep_id": sweep.id, "name": sweep.name, "kind": sweep.kind}
    if isinstance(sweep, Audit):
        about |= {"stable": sweep.stable, "verdict": sweep.verdict, "variants": sweep.table, **sweep.about}
    else:
        scores = sweep.evaluate()
        about |= {"runs": sweep.settings, "scores": scores, "notes": scores.attrs["notes"]}
    if as_json:
        return print_json(about)
    unfinished = sum(run.status != "finished" for run in sweep.runs)
    say(
        f"{sweep.name}: {sweep.kind} {sweep.id}, {len(sweep.settings)} runs"
        + f", {unfinished} unfinished" * bool(unfinished),
        "bold",
    )
    if isinstance(sweep, Audit):
        print_table(sweep.table)
        return say("\n" + "\n".join(sweep.verdict))
    shown = (
        pd.concat(summary.headline(part) for _, part in scores.groupby("run_id", sort=False)) if len(scores) else scores
    )
    for name, part in shown.groupby("evaluator", sort=False):
        table, caption = score_table(part)
        say(f"\n{str(name).capitalize()}", "bold")
        settings = pd.DataFrame([sweep.settings[id] for id in part["run_id"]])
        print_table(pd.concat([settings, table], axis=1), caption, most=2 * _MOST_ROWS)
    for text in about["notes"]:
        say(f"Note: {text}", "yellow")


def _vote_table(run: "Run") -> pd.DataFrame:
    if run.query("SELECT 1 FROM v_votes WHERE run_id = :run_id LIMIT 1").empty:
        return pd.DataFrame()
    votes = run.votes()
    overall = votes[votes["group"] == "all"].groupby(["question", "arm", "vote"], sort=False)["votes"].sum()
    won = votes[votes["group"] != "all"].groupby(["question", "arm", "vote"])["wins"].sum()
    return overall.to_frame().assign(**{"groups won": won}).reset_index()


def _share_table(run: "Run") -> pd.DataFrame:
    rows = []
    for (id, arm, round), part in run.shares().groupby(["question", "arm", "round"], sort=False):
        item = run.questions[id].items()[0]
        if item.name:
            values = part["share"] * part["option"].map(dict(zip(item.options, item.values, strict=True)))
            form = "{} {:.0%}" if item.question.type == "multi" else "{} (mean rank {:.1f})"
            parts = [form.format(*pair) for pair in values.groupby(part["item"], sort=False).sum().items()]
        else:
            parts = [f"{row.option} {row.share:.0%}" for row in part.itertuples()]
        when = {"when": f"after {arm}" if round else "start"} if run.study["deliberation"] else {}
        margin = (part["high"] - part["low"]).max() / 2
        precision = {
            "95% within": "" if pd.isna(margin) else f"±{100 * margin:.0f}",
            "rests on": "" if round else run.basis.get(id, ""),
        }
        rows.append({"question": id, **when, "simulated shares": " | ".join(parts), **precision})
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]

"""Printing results, for people and for programs."""

import json
import math
import sys
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

import simworld as sw
from simworld.core.printable import printable
from simworld.evaluate.toplines import By, fields_of
from simworld.report import summary
from simworld.report.crosstab import CAPTION, Crosstab, blocks
from simworld.report.findings import findings
from simworld.report.tables import (
    group_table,
    headline,
    headlines,
    score_table,
    score_tables,
    share_table,
    theme_table,
    vote_table,
)
from simworld.validation.effect_scores import MEANINGS as EFFECT_MEANINGS

if TYPE_CHECKING:
    from simworld.experiments.cost import CostEstimate
    from simworld.train.folder import Adapter
    from simworld.validation.character.check import CharacterTest
    from simworld.validation.experiments import ExperimentBacktest

_MOST_ROWS = 24


def say(text: str = "", style: str | None = None) -> None:
    console = _console()
    console.print(printable(text, console.encoding), style=style, soft_wrap=not sys.stdout.isatty())


def print_table(frame: pd.DataFrame, caption: str = "", most: int | None = None, digits: int | None = 3) -> None:
    """Print the first `most` rows, with floats rounded to `digits` places."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    console = _console()
    for name in frame.columns:
        table.add_column(printable(_cell_text(name, digits), console.encoding), overflow="fold")
    for row in frame.iloc[:most].itertuples(index=False):
        table.add_row(*(printable(_cell_text(cell, digits), console.encoding) for cell in row))
    console.print(table)
    if most is not None and len(frame) > most:
        caption = f"The first {most} of {len(frame):,} rows; --json and the report have the rest. {caption}"
    if caption:
        say(caption, "dim")


def print_json(value: Any) -> None:
    """Print frames as lists of rows, and missing or infinite numbers as null. It is ASCII, with all else escaped."""

    def plain(each: Any) -> Any:
        if isinstance(each, pd.DataFrame):
            return [plain(dict(zip(each.columns, row, strict=True))) for row in each.astype(object).to_numpy()]
        if isinstance(each, dict):
            return {key: plain(inner) for key, inner in each.items()}
        if isinstance(each, list | tuple):
            return [plain(inner) for inner in each]
        return None if each is pd.NA or (isinstance(each, float) and not math.isfinite(each)) else each

    print(json.dumps(plain(value), default=str, indent=1))


def describe(run: "sw.Run", scores: pd.DataFrame, by: By = None) -> dict[str, Any]:
    """All that `print_run` shows, in full."""
    return {
        "run_id": run.id,
        "name": run.name,
        "status": run.status,
        "seed": run.seed,
        "created_at": run.created_at,
        "counts": summary.counts(run),
        "questions": run.mind["questions"],
        "findings": findings(run, scores),
        "notes": [*run.notes, *scores.attrs["notes"]],
        "shares": run.shares(by),
        "scores": scores,
    }


def print_run(run: "sw.Run", scores: pd.DataFrame, answers: bool = True, by: By = None) -> None:
    say(f"{run.name}: run {run.id}, {run.status}", "bold")
    say(f"{summary.overview(run, summary.counts(run))} {summary.sources(run)}")
    if answers and len(shares := share_table(run, run.shares())):
        say()
        print_table(shares, most=_MOST_ROWS)
    if by and len(grouped := run.shares(by)):
        fields = fields_of(run.people, by)
        say(f"\nBy {' and '.join(fields)}, in percent, with any 95% intervals", "bold")
        unknown = int(pd.concat(map(run.people.column, fields), axis=1).isna().any(axis=1).sum())
        caption = f"Left out, with no value: {unknown:,}." if unknown else ""
        _print_wide(group_table(grouped), -grouped["group"].nunique(), caption, 8 * _MOST_ROWS)
    _print_scores(headline(scores), _MOST_ROWS)
    if len(votes := vote_table(run)):
        say("\nClosing vote", "bold")
        print_table(votes, most=_MOST_ROWS)
    say()
    for text in findings(run, scores):
        say(text)
    _print_notes([*run.notes, *scores.attrs["notes"]])


def print_crosstab(tables: Crosstab) -> None:
    for block in blocks(tables):
        say(f"\n{block.title}", "bold")
        _print_wide(block.text(), 1)
    say(f"\n{CAPTION}", "dim")
    _print_notes(tables.notes)


def _print_wide(table: pd.DataFrame, first: int, caption: str = "", most: int | None = None) -> None:
    """Print a few of the groups at a time, so that no cell is folded. They start at the column `first`."""
    first, at_once = first % len(table.columns), max(_console().width // 16 - 1, 3)
    for start in range(first, len(table.columns), at_once):
        is_last = start + at_once >= len(table.columns)
        part = pd.concat([table.iloc[:, :first], table.iloc[:, start : start + at_once]], axis=1)
        print_table(part, caption if is_last else "", most)


def print_asked(asked: "sw.AskedQuestion", as_json: bool) -> None:
    run = asked.run
    if as_json:
        about = {"run_id": run.id, "question": run.questions[0].text, "context": run.plan.context}
        return print_json(
            about | {"shares": asked.shares, "notes": asked.notes, **run.mind["questions"][run.questions[0].id]}
        )
    say(asked.heading, "bold")
    if len(table := asked.table()):
        has_intervals = asked.shares["low"].notna().any()
        say()
        print_table(
            table.rename_axis("").reset_index(), f"In percent{', with 95% intervals' if has_intervals else ''}."
        )
    say()
    _print_notes(asked.notes)
    say(f"Stored as run {run.id}.")


def print_experiment(result: "sw.TextExperiment", as_json: bool) -> int:
    """Returns the exit status, which is 1 if no effect could be measured."""
    run = result.run
    if as_json:
        about = {"run_id": run.id, "question": run.questions[0].text, "findings": result.findings}
        print_json(about | {"effects": result.effects, "notes": result.notes})
    else:
        say(f"{run.questions[0].text}\n", "bold")
        if len(table := result.table()):
            first = list(table.columns).index("everyone")
            _print_wide(table, first, f"In points of 100, with 95% intervals, for {len(run.people):,} personas.")
        say("\n" + "\n".join(result.findings))
        _print_notes(result.notes)
        say(f"Stored as run {run.id}.")
    return 0 if result.effects["value"].notna().any() else 1


def print_experiment_backtest(result: "ExperimentBacktest", as_json: bool) -> None:
    calibration = result.calibration.model_dump(exclude_none=True)
    if as_json:
        about = {"title": result.title, "scores": result.scores, "details": result.details}
        return print_json(about | {"calibration": calibration, "notes": result.notes})
    say(result.title, "bold")
    scores = result.scores
    cells = [
        f"{x.value:z.3f}" + ("" if pd.isna(x.low) else f" ({x.low:z.2f} to {x.high:z.2f})") for x in scores.itertuples()
    ]
    table = scores.assign(cell=cells).pivot(index="predictor", columns="metric", values="cell")
    table = table.reindex_like(result.table).fillna("")
    _print_wide(table.reset_index(), 1, " ".join(f"{metric}: {EFFECT_MEANINGS[metric]}." for metric in table))
    _print_notes(result.notes)
    say("To use what these experiments show, give the mind this setting:")
    say(f"calibration: {json.dumps(calibration)}")


def print_themes(scores: pd.DataFrame, as_json: bool) -> None:
    if as_json:
        return print_json({"scores": scores, "notes": scores.attrs["notes"]})
    table = theme_table(scores)
    _print_wide(table, list(table.columns).index("theme") + 1, "In percent, with 95% intervals.")
    say("\nEach theme's most central answer", "bold")
    for row in scores[scores["example"] != ""].drop_duplicates(["question", "option"]).itertuples():
        say(f"{row.option}: {shorten(row.example, 200)}")
    _print_scores(scores[scores["metric"] == "theme_tv"].drop(columns="option"), _MOST_ROWS)
    _print_notes(scores.attrs["notes"])


def print_forecaster(forecaster: "sw.Forecaster", folder: str, as_json: bool) -> None:
    card = forecaster.card
    if as_json:
        return print_json({"folder": folder, **card.model_dump(include={"model", "sources", "error", "scores"})})
    say(f"Trained on {forecaster.trained_on}.", "bold")
    print_table(
        forecaster.scores, "Each row's questions were held out. TV is the share who would have to answer differently."
    )
    say(f"Use it as: simworld ask --forecaster {folder}, or in a study's mind as `forecaster: {folder}`.")


def print_estimate(estimate: "CostEstimate", as_json: bool) -> None:
    if as_json:
        return print_json(vars(estimate) | {"tokens": estimate.tokens})
    say(str(estimate))


def print_sweep(sweep: "sw.Sweep", as_json: bool) -> None:
    about: dict[str, Any] = {"sweep_id": sweep.id, "name": sweep.name, "kind": sweep.kind}
    if isinstance(sweep, sw.Audit):
        about |= {"stable": sweep.stable, "verdict": sweep.verdict, "variants": sweep.table, **sweep.about}
    else:
        scores = sweep.evaluate(progress=True)
        about |= {"runs": sweep.settings, "scores": scores, "notes": sweep.all_notes(scores)}
    if as_json:
        return print_json(about)
    title = f"{sweep.name}: {sweep.kind} {sweep.id}, {len(sweep.settings)} runs"
    if unfinished := sum(run.status != "finished" for run in sweep.runs):
        title += f", {unfinished} unfinished"
    say(title, "bold")
    if isinstance(sweep, sw.Audit):
        print_table(sweep.table)
        return say("\n" + "\n".join(sweep.verdict))
    _print_side_by_side(sweep, scores)
    _print_notes(about["notes"])


def print_comparison(comparison: "sw.Comparison", as_json: bool) -> None:
    scores, shares = comparison.evaluate(progress=True), comparison.shares()
    notes = comparison.all_notes(scores)
    if as_json:
        return print_json({"runs": comparison.settings, "shares": shares, "scores": scores, "notes": notes})
    say("What differs", "bold")
    names = comparison.labels
    titles = {run.id: f"{run.name} ({run.id})" for run in comparison.runs}
    differing = pd.DataFrame(comparison.settings).rename(columns=titles).map(lambda cell: shorten(str(cell), 70))
    if len(differing):
        print_table(differing.rename_axis("setting").reset_index())
    else:
        say("No setting.")
    tables = [share_table(run, shares[shares["run_id"] == run.id]).assign(run=names[run.id]) for run in comparison.runs]
    if len(answers := pd.concat(tables).fillna("")):
        say()
        answers = answers.iloc[np.argsort(pd.factorize(answers["question"])[0], kind="stable")]
        print_table(answers[["run", *answers.columns.drop("run")]], most=2 * _MOST_ROWS)
    _print_side_by_side(comparison, scores)
    _print_notes(notes)


def print_character(result: "CharacterTest", as_json: bool) -> None:
    if as_json:
        return print_json({"scores": result.scores, "notes": result.scores.attrs["notes"], "failures": result.failures})
    print_table(result.table(), "Rates of answers that are in character, with 95% intervals. Score is from 1 to 5.")
    if len(topics := result.table(by_topic=True)):
        say("\nBy topic", "bold")
        print_table(topics)
    say("\nOut of character", "bold")
    failures = result.failures
    replies = failures["reply"].where(failures["open"] == 0, "(only the self-report)")
    print_table(failures[["mind", "id", "faithful"]].assign(reply=replies), most=20)
    for text in result.scores.attrs["notes"]:
        say(text)


def print_adapter(adapter: "Adapter", as_json: bool) -> None:
    if as_json:
        return print_json(
            {"model": adapter.model, "data": adapter.card.data, "scores": adapter.scores, "verdict": adapter.verdict}
        )
    say(f"Trained by {adapter.card.method} on {adapter.card.data}.", "bold")
    print_table(*score_table(adapter.scores[adapter.scores["step"] == adapter.scores["step"].max()]))
    for text in adapter.verdict:
        say(text, "bold")
    say(f"Use it as: model: {adapter.model}")


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160)


def _cell_text(cell: Any, digits: int | None) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() else str(round(cell, digits or 15))
    return str(cell)


def _print_scores(scores: pd.DataFrame, most: int) -> None:
    for name, table in score_tables(scores).items():
        say(f"\n{name.capitalize()}", "bold")
        print_table(*table, most=most)


def _print_side_by_side(runs: "sw.Sweep | sw.Comparison", scores: pd.DataFrame) -> None:
    shown = headlines(scores)
    _print_scores(shown.assign(run=shown["run_id"].map(runs.labels)), 2 * _MOST_ROWS)
    say("\n" + "\n".join(runs.findings(scores=scores)))


def _print_notes(notes: list[str]) -> None:
    for text in notes:
        say(f"Note: {text}", "yellow")

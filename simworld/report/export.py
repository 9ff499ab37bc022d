"""A run's answers, transcript or graph in other programs' formats. Text stays text, and labels stay labels."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.io import replacing
from simworld.core.text import require
from simworld.store.reader import StoredRun
from simworld.survey.population import records
from simworld.survey.question_types import SELECTION

_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_575, 16_384
_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?$)(\s*[=+\-@]|[\t\r])")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
# Names that SPSS or Stata keeps for itself.
_RESERVED = re.compile(
    r"all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with|byte|double|float|if|in|int|long|using|str\d*l?|aggregate|array|"
    r"boolean|break|case|catch|class|colvector|complex|const|continue|default|delegate|delete|do|else|eltypedef|end|"
    r"enum|explicit|export|external|for|friend|function|global|goto|inline|local|na|null|pragma|protected|quad|"
    r"rowvector|short|typedef|typename|virtual",
    re.IGNORECASE,
)


def export(run: StoredRun, path: Path, wide: bool | None = None) -> Path:
    """Write a run in the format of the path's ending. Answers are long by default, but wide for SPSS and Stata."""
    ending = path.suffix.lower()
    if ending not in (*_WRITERS, ".jsonl", ".graphml"):
        formats = f"{', '.join(_WRITERS)} for answers, .jsonl for the transcript or .graphml for the graph"
        raise InputError(f"{path}: end the name in {formats}.")
    if ending not in _WRITERS and not run.plan.deliberation:
        raise InputError(
            f"run {run.id} is a plain survey, so it has no transcript or graph. Export its answers as .csv."
        )
    with replacing(path) as temporary:
        if ending == ".jsonl":
            _transcript(run, temporary)
        elif ending == ".graphml":
            _graph(run, temporary)
        elif wide or (wide is None and ending in (".sav", ".dta")):
            _WRITERS[ending](*_wide(run), temporary)
        else:
            answers = run.answers(profiles=True).astype({"value": float, "order_gap": float})
            if not run.plan.deliberation:
                del answers[run.group_column]
            _WRITERS[ending](answers, {}, temporary)
    return path


def write_table(path: Path) -> Callable[[pd.DataFrame], None]:
    """A function that writes a frame to the path. The ending is checked now, before the frame is paid for."""
    writer = _WRITERS[require(path.suffix, _WRITERS, "file ending", str(path))]

    def write(frame: pd.DataFrame) -> None:
        with replacing(path) as temporary:
            writer(frame, {}, temporary)

    return write


def _wide(run: StoredRun) -> tuple[pd.DataFrame, dict[str, str]]:
    """One row per persona, in each arm, replicate and round, and the wording of each column's question.

    A skipped or failed answer is an empty cell.
    """
    people, frames, wording = run.personas(), [], {}
    for step in run.steps:
        columns = {}
        for item in (item for question in run.questions for item in question.items()):
            question, answers = item.question, run.columns(item, step)
            name = f"{question.id}_{question.options.index(item.name) + 1}" if item.name else question.id
            while name in people or name in (*step._fields, run.group_column) or name in columns:
                name += "_answer"
            wording[name] = f"{item.name}: {question.text}" if item.name else question.text
            values = answers.coded(question.kind)
            if question.kind.has_shares:
                values = pd.Categorical.from_codes(values, item.options, ordered=item.ordered)
            elif question.kind.has_options:  # ranks are numbers
                values = answers.values
            columns[name] = pd.Series(values, index=answers.personas).reindex(people.index)
        where = pd.DataFrame(step._asdict(), index=people.index)
        if len(groups := run.groups(step)):
            where[run.group_column] = groups
        who = where.merge(people, left_index=True, right_index=True, suffixes=("", "_field"))
        frames.append(pd.concat([who, pd.DataFrame(columns)], axis=1))
    return pd.concat(frames, ignore_index=True) if frames else people, wording


def _transcript(run: StoredRun, path: Path) -> None:
    listeners = run.heard().groupby("utterance_id")["listener_id"].agg(list).to_dict()
    profiles = records(run.people.profiles)
    with path.open("w", encoding="utf-8") as file:
        for row in (
            run.utterances()
            .astype({run.group_column: "Int64"})
            .astype(object)
            .replace({np.nan: None})
            .to_dict("records")
        ):
            row["profile"] = profiles[row["persona_id"]] if row["persona_id"] >= 0 else {}
            row["heard_by"] = listeners.get(row["utterance_id"], [])
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def _graph(run: StoredRun, path: Path) -> None:
    graph = run.graph.copy()
    if all(graph.get_edge_data(b, a) == tie for a, b, tie in graph.edges(data=True)):
        graph = graph.to_undirected()
    people, groups = run.people, run.groups(run.steps[0]) if run.steps else ()
    for persona, group in enumerate(groups):
        graph.nodes[persona][run.group_column] = int(group)
    for persona, fields in enumerate(records(people.profiles.join(people.extra))):
        about = fields | {"source_id": people.source_ids[persona]}
        texts = {_printable(name): _printable(value) for name, value in about.items()}
        graph.nodes[persona].update(texts, weight=float(people.weights[persona]))
    nx.write_graphml(graph, path)


def _printable(text: str) -> str:
    """XML cannot hold control characters."""
    return _UNPRINTABLE.sub(" ", text)


def _delimited(table: pd.DataFrame, wording: dict[str, str], path: Path) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""

    def defused(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    frame = table.rename(columns=defused)
    for name in frame.select_dtypes(exclude="number"):
        cells = frame[name].astype(object)
        frame[name] = cells.map({cell: defused(cell) for cell in cells.dropna().unique()})
    # Excel needs the byte order mark to read UTF-8, and other readers stumble on it, so plain ASCII goes without.
    text = frame.to_csv(sep="\t" if path.suffix.lower() == ".tsv" else ",", index=False, lineterminator="\r\n")
    path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _excel(table: pd.DataFrame, wording: dict[str, str], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    rows, columns = table.shape
    if rows > _EXCEL_ROWS or columns > _EXCEL_COLUMNS:
        raise InputError(f"{rows:,} rows by {columns:,} columns do not fit in Excel. Use .csv or .parquet, or --wide.")
    book = Workbook(write_only=True)

    def add(title: str, frame: pd.DataFrame) -> None:
        sheet = book.create_sheet(title)

        def cell(value: Any) -> Any:
            if not isinstance(value, str):
                return None if pd.isna(value) else value
            text = WriteOnlyCell(sheet, _printable(value))
            text.data_type = "s"  # or openpyxl takes a leading = for a formula
            return text

        sheet.append([cell(name) for name in frame])
        for row in frame.itertuples(index=False):
            sheet.append([cell(value) for value in row])

    add("answers", table)
    if wording:
        add("questions", pd.DataFrame(wording.items(), columns=["column", "question"]))
    book.save(path)


def _labelled(table: pd.DataFrame, wording: dict[str, str], path: Path) -> None:
    """Choices become codes from 1 with value labels. A multi-select's are 0 and 1."""
    import pyreadstat

    stata = path.suffix.lower() == ".dta"
    columns: dict[str, pd.Series] = {}
    texts: dict[str, str | None] = {}
    labels: dict[str, dict[float, str]] = {}
    for name, cells in table.items():
        variable = _variable(name, {each.lower() for each in columns}, 32 if stata else 64)
        text = wording.get(name, name)
        texts[variable] = text[:80] if stata else _cut(text, 255)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            options = tuple(cells.cat.categories)
            first = 0 if options == SELECTION else 1
            labels[variable] = {n: each if stata else _cut(each, 120) for n, each in enumerate(options, first)}
            cells = (cells.cat.codes.astype(float) + first).where(cells.notna())
        elif not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype(object).fillna("")
        columns[variable] = cells
    write = pyreadstat.write_dta if stata else pyreadstat.write_sav
    write(pd.DataFrame(columns), str(path), column_labels=texts, variable_value_labels=labels)


def _variable(name: str, taken: set[str], length: int) -> str:
    """A name that SPSS and Stata accept, and that is not taken."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    if not stem[:1].isalpha() or _RESERVED.fullmatch(stem):
        stem = f"v_{stem}".rstrip("_")
    variable, number = stem[:length].rstrip("_"), 1
    while variable.lower() in taken:
        number += 1
        variable = f"{stem[: length - 6]}_{number}"
    return variable


def _cut(text: str, size: int) -> str:
    """At most this many bytes, without half a character at the end."""
    return text.encode()[:size].decode(errors="ignore")


_WRITERS: dict[str, Callable[[pd.DataFrame, dict[str, str], Path], None]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _excel,
    ".parquet": lambda table, wording, path: table.to_parquet(path, index=False),
    ".sav": _labelled,
    ".dta": _labelled,
}

"""Writing a table in other programs' formats. Text stays text, labels stay labels, and codes stay codes."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simworld.core.errors import InputError
from simworld.core.io import replacing
from simworld.core.text import as_text, require
from simworld.survey.codebook import Coding
from simworld.survey.question_types import SELECTION

EXCEL_ROWS, EXCEL_COLUMNS = 1_048_575, 16_384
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


class Table(NamedTuple):
    """A frame, and what a file can hold beside it."""

    frame: pd.DataFrame
    wording: Mapping[str, str] = {}  # by column
    codings: Mapping[str, Coding] = {}  # by column
    about: Sequence[str] = ()  # sentences on the whole file. The first is its label.
    mark: str | pd.Series = ""  # the column `simulated`, for a format that has no place for `about`


def writer_for(path: Path) -> Callable[[Table, Path], None]:
    """The function that writes the format of the path's ending."""
    return WRITERS[require(path.suffix, WRITERS, "file ending", str(path))]


def write_table(path: Path) -> Callable[[pd.DataFrame], None]:
    """A function that writes a frame to the path. The ending is checked now, before the frame is paid for."""
    writer = writer_for(path)

    def write(frame: pd.DataFrame) -> None:
        with replacing(path) as temporary:
            writer(Table(frame), temporary)

    return write


def xml_text(text: str) -> str:
    """XML cannot hold control characters."""
    return _UNPRINTABLE.sub(" ", text)


def excel_cell(sheet: Any, value: Any, styled: bool = False) -> Any:
    """What to append to a write-only sheet. With `styled` it is always a cell, which can be given a style."""
    from openpyxl.cell import WriteOnlyCell

    if not isinstance(value, str):
        value = None if pd.isna(value) else value
        return WriteOnlyCell(sheet, value) if styled else value
    text = WriteOnlyCell(sheet, xml_text(value))
    text.data_type = "s"  # or openpyxl takes a leading = for a formula
    return text


def _delimited(table: Table, path: Path) -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""

    def defused(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    frame = table.frame.rename(columns=defused)
    if table.about:
        name = "simulated"
        while name in frame:
            name += "_note"
        frame[name] = table.mark
    for name in frame.select_dtypes(exclude="number"):
        cells = frame[name].astype(object)
        frame[name] = cells.map({cell: defused(cell) for cell in cells.dropna().unique()})
    # Excel needs the byte order mark to read UTF-8, and other readers stumble on it, so plain ASCII goes without.
    text = frame.to_csv(sep="\t" if path.suffix.lower() == ".tsv" else ",", index=False, lineterminator="\r\n")
    path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))


def _parquet(table: Table, path: Path) -> None:
    frame = table.frame.copy(deep=False)
    frame.attrs = {"about": list(table.about)} if table.about else {}
    frame.to_parquet(path, index=False)


def _excel(table: Table, path: Path) -> None:
    from openpyxl import Workbook

    rows, columns = table.frame.shape
    if rows > EXCEL_ROWS or columns > EXCEL_COLUMNS:
        raise InputError(f"{rows:,} rows by {columns:,} columns do not fit in Excel. Use .csv or .parquet, or --wide.")
    book = Workbook(write_only=True)

    def add(title: str, frame: pd.DataFrame) -> None:
        sheet = book.create_sheet(title)
        sheet.append([excel_cell(sheet, name) for name in frame])
        for row in frame.itertuples(index=False):
            sheet.append([excel_cell(sheet, value) for value in row])

    def codes(name: str) -> str:
        labels = _value_labels(table.frame[name], table.codings.get(name), written=False)
        return "; ".join(f"{as_text(code)} = {label}" for code, label in labels.items())

    add("answers", table.frame)
    if table.wording:
        listed = [(name, text, codes(name)) for name, text in table.wording.items()]
        add("questions", pd.DataFrame(listed, columns=["column", "question", "codes"]))
    if table.about:
        add("about", pd.DataFrame({"about": table.about}))
        book.properties.description = xml_text(table.about[0])
    book.save(path)


def _value_labels(cells: pd.Series, coding: Coding | None, written: bool = True) -> dict[float, str]:
    """A column's labels by their codes, in the order of its categories, and then those of any missing codes.

    Without codes from the source they run from 1, or for a tick from 0, and are given only if they are `written`.
    """
    labels: dict[float, str] = {}
    if isinstance(cells.dtype, pd.CategoricalDtype):
        options = tuple(cells.cat.categories)
        if codes := coding and coding.numbers(options):
            labels = dict(zip(codes, options, strict=True))
        else:
            return dict(enumerate(options, 0 if options == SELECTION else 1)) if written else {}
    return labels | {code: label for code, label in (coding.missing if coding else ()) if label and code not in labels}


def _labelled(table: Table, path: Path) -> None:
    """Choices become codes with value labels."""
    import pyreadstat

    stata = path.suffix.lower() == ".dta"
    columns: dict[str, pd.Series] = {}
    texts: dict[str, str | None] = {}
    labels: dict[str, dict[Any, str]] = {}
    missing: dict[str, list[Any]] = {}
    measures: dict[str, str] = {}
    taken: set[str] = set()
    for name, cells in table.frame.items():
        variable, coding = _variable(name, taken, 32 if stata else 64), table.codings.get(name)
        taken.add(variable.lower())
        text = table.wording.get(name, name)
        texts[variable] = text[:80] if stata else _cut(text, 255)
        if stata and coding and any(code % 1 for code in (*coding.codes.values(), *dict(coding.missing))):
            coding = None  # Stata labels only whole numbers
        own = _value_labels(cells, coding)
        measures[variable] = "scale" if pd.api.types.is_numeric_dtype(cells) else "nominal"
        if isinstance(cells.dtype, pd.CategoricalDtype):
            measures[variable] = "ordinal" if cells.cat.ordered else "nominal"
            coding = coding if coding and coding.numbers(cells.cat.categories) else None
            cells = cells.cat.rename_categories(list(own)[: len(cells.cat.categories)]).astype(float)
        elif not pd.api.types.is_numeric_dtype(cells):
            cells = cells.astype(object).fillna("")
        elif isinstance(cells.dtype, pd.Int64Dtype):
            cells = cells.astype(float)
        if own:
            labels[variable] = {int(n) if stata else n: each if stata else _cut(each, 120) for n, each in own.items()}
        if coding and coding.missing:
            missing[variable] = _missing_ranges(coding, cells)
        columns[variable] = cells
    label = _cut(table.about[0], 80 if stata else 64) if table.about else ""
    shared: dict[str, Any] = {"column_labels": texts, "variable_value_labels": labels, "file_label": label}
    if not stata:
        lines = [_cut(line, 80) for text in table.about for line in textwrap.wrap(xml_text(text), 72)]
        shared |= {"missing_ranges": missing, "variable_measure": measures, "note": lines or None}
    try:
        (pyreadstat.write_dta if stata else pyreadstat.write_sav)(pd.DataFrame(columns), str(path), **shared)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise OSError(f"{error}. Is the disk full?") from None


def _missing_ranges(coding: Coding, cells: pd.Series) -> list[Any]:
    """SPSS takes three missing codes, or one and a range. Those that the column holds matter most."""
    codes = list(dict(coding.missing))
    valid = {*coding.codes.values(), *cells.dropna().unique()} - set(codes)
    if len(codes) > 3:
        for single, rest in ((codes[0], codes[1:]), (codes[-1], codes[:-1])):
            if not any(rest[0] <= code <= rest[-1] for code in valid):
                return [{"lo": rest[0], "hi": rest[-1]}, single]
    return sorted(sorted(codes, key=lambda code: not (cells == code).any())[:3])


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


WRITERS: dict[str, Callable[[Table, Path], None]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _excel,
    ".parquet": _parquet,
    ".sav": _labelled,
    ".dta": _labelled,
}

"""Reading a table from delimited text, Excel, SPSS, Stata, SAS, Parquet or a frame."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.io import check_file, read_text
from simworld.core.text import as_text, normalise_label, normalise_name, normalise_whitespace, require
from simworld.survey.binning import as_numbers
from simworld.survey.io.layout import ROWS_SEARCHED, Header, find_header, footer_rows, repeated_headers
from simworld.survey.io.table import MAX_COLUMNS, Column, Heading, Table

MAX_MB = 2000
MAX_UNZIPPED_MB = 2000
_MOST_FAULTS = 20  # columns that cannot be read. With more, it is the file or its encoding.
_NO_SEPARATOR = "\x1f"
_UNREAD = ".xls .xlsb .ods .numbers .rds .rdata .rda .json .yaml .yml .xml .html .htm .zip .gz .7z .pdf .doc .docx .odt"
_UNREAD += " .rtf .pptx .qsf .lss .sps .spv .do .sas .sas7bcat .mdb .accdb .db .sqlite .feather .pkl"
_LABELLED = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".por": "por", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
# How some of those begin, which tells them under another name too.
_NOT_TEXT = re.compile(
    rb"PK\x03\x04|\$FL[23]|<stata_dta>|%PDF|\xd0\xcf\x11\xe0|HEADER RECORD\*|PAR1|\{\\rtf|.{0,500}SPSS PORT FILE", re.S
)


def read_table(
    source: str | Path | pd.DataFrame,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    expected: Collection[str] = (),
) -> Table:
    """Read CSV, TSV, Excel, Parquet, SPSS, Stata or a frame. `expected` column names help to find the header."""
    if isinstance(source, pd.DataFrame):
        return _from_frame("the frame", source)
    path = Path(source)
    check_file(path, MAX_MB)
    ending = path.suffix.lower()
    if ending in _UNREAD.split():
        formats = listing([".csv", ".xlsx", ".parquet", *_LABELLED], 10)
        raise InputError(f"{path}: {ending} files are not read as tables. Save the answers as one of {formats}.")
    try:
        if ending in (".xlsx", ".xlsm"):
            return _read_excel(path, sheet, expected)
        if ending in _LABELLED:
            return _read_labelled(path, encoding)
        if ending in (".parquet", ".pq"):
            return _from_frame(str(path), pd.read_parquet(path))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"{path}: cannot be read as a {ending} file ({error}). Save it again, or as CSV.") from None
    return _read_delimited(path, encoding, expected)


def _read_delimited(path: Path, encoding: str | None, expected: Collection[str]) -> Table:
    with path.open("rb") as file:
        is_binary = _NOT_TEXT.match(file.read(1000))
    data = b"" if is_binary else re.sub(r"\r\n?", "\n", read_text(path, encoding)).encode()
    if is_binary or b"\0" in data:
        raise InputError(f"{path}: this is not a text table. Give the file the ending of its real format.")
    return _split_table(path, data, max(",;\t|", key=lambda each: _regularity(data, each)), expected)


def _split_table(path: Path, data: bytes, separator: str, expected: Collection[str]) -> Table:
    try:
        rows, ends = zip(*_first_rows(data, separator), strict=True) if data.strip() else ((), ())
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as a table ({error}). Look for an unclosed quote.") from None
    hint = rows and separator.join(rows[0]).lower().startswith("sep=")  # Excel's note of the separator
    header = _checked_header(path, find_header([[], *rows[1:]] if hint else list(rows), expected))
    width = max(map(len, rows))
    above = len(header.rows)
    if separator == "," and width > 1 and len(rows[above - 1]) == 1:
        # Where Excel separates with semicolons, it leaves the commas of a single column unquoted.
        return _split_table(path, data, _NO_SEPARATOR, expected)
    body = io.BytesIO(data)
    body.seek(ends[above - 1])
    try:
        frame = pd.read_csv(
            body,
            sep=separator,
            names=range(width),
            dtype=str,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=separator != "\t",
        )
    except pd.errors.ParserError as error:
        offsets = {"line": above, "row": above + 1}  # pandas counts lines from 1 and rows from 0
        cause = re.sub(r"(line|row) (\d+)", lambda found: f"row {int(found[2]) + offsets[found[1]]}", str(error))
        raise InputError(
            f"{path}: {cause.rpartition('error: ')[2].strip()}. Put quotes around a cell that holds {separator!r}, "
            "and close every quote."
        ) from None
    table = _table(str(path), header, frame)
    table.decimal_commas = separator == ";" or (separator == "\t" and bool(re.search(rb"\t\d+,\d\d?\s", data)))
    _check_quotes(table, data, separator)
    return table


def _first_rows(data: bytes, separator: str) -> Iterator[tuple[list[str], int]]:
    """The first rows, each with the offset at which it ends."""
    stream = io.BytesIO(data)
    lines = (line.decode() for line in iter(stream.readline, b""))
    for row in islice(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"), ROWS_SEARCHED):
        yield row, stream.tell()


def _regularity(data: bytes, separator: str) -> tuple[bool, int, bool, int]:
    """How well a separator cuts the rows into one number of cells.

    Decimal commas or commas within answers can cut the rows evenly too, but seldom the header as well. Where
    they do, and so does another separator, that one is no accident.
    """
    try:
        widths = [len(row) for row, _ in _first_rows(data, separator) if row]
    except csv.Error:
        return False, 0, False, 0
    width, count = Counter(widths).most_common(1)[0] if widths else (0, 0)
    return width > 1 and count * 2 >= len(widths), count if width > 1 else 0, width > 1 and separator != ",", width


def _check_quotes(table: Table, data: bytes, separator: str) -> None:
    """An unclosed quote takes in the rows up to the next quote, and pandas lets that pass."""
    for column in table.columns.values():
        least = len(table.columns) - 1
        swallowing = [at for at, value in enumerate(column.values) if "\n" in value and value.count(separator) >= least]
        if swallowing:
            try:
                deque(csv.reader(io.StringIO(data.decode()), delimiter=separator, strict=True), maxlen=0)
            except csv.Error:
                table.refuse(column, swallowing, "a cell runs on into the next rows", "Close its quote.")
            return


def _read_excel(path: Path, sheet: str | None, expected: Collection[str]) -> Table:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNZIPPED_MB * 1e6:
            raise InputError(f"{path}: unpacked, this is past the limit of {MAX_UNZIPPED_MB:,} MB. Save it as CSV.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles, which we do not read
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    try:
        names = [require(sheet, book.sheetnames, "sheet", str(path))] if sheet else book.sheetnames
        sheets = {name: book[name] for name in names if hasattr(book[name], "iter_rows")}
        for each in sheets.values():
            each.reset_dimensions()  # exporters often record a wrong size
        headers = {name: find_header(_texts(each.values), expected) for name, each in sheets.items()}
        # A workbook often opens with notes, so take the sheet that has the wanted columns, or else the widest.
        columns = {name: [normalise_name(each.name) for each in header.headings] for name, header in headers.items()}
        wanted = set(map(normalise_name, expected))
        name = max(columns, key=lambda each: (len(wanted.intersection(columns[each])), len(columns[each])))
        header = _checked_header(path, headers[name])
        if len(alike := [each for each in columns if columns[each] == columns[name]]) > 1:
            raise InputError(
                f"{path}: the sheets {listing(alike)} have the same columns. "
                "Name one (`sheet:` in a survey file, `--sheet` for inspect and init)."
            )
        frame = pd.DataFrame(list(islice(sheets[name].values, len(header.rows), None)), dtype=object)
    finally:
        book.close()
    return _table(f"{path} (sheet {name!r})" if len(sheets) > 1 else str(path), header, frame)


def _texts(rows: Iterator[tuple[object, ...]]) -> list[list[str]]:
    return [["" if cell is None else as_text(cell) for cell in row] for row in islice(rows, ROWS_SEARCHED)]


def _read_labelled(path: Path, encoding: str | None) -> Table:
    """Read SPSS, Stata or SAS, with the file's own texts, value labels, levels of measurement and missing codes."""
    import pyreadstat

    kind = _LABELLED[path.suffix.lower()]
    # Without user_missing, a labelled "Don't know" would arrive as an empty cell.
    settings: dict[str, Any] = {"user_missing": True} if kind in ("sav", "dta", "sas7bdat") else {}
    read = partial(
        getattr(pyreadstat, f"read_{kind}"), str(path), **settings | ({"encoding": encoding} if kind != "por" else {})
    )
    meta, faults = read(metadataonly=True)[1], {}

    def readable(names: list[str]) -> list[pd.DataFrame]:
        """One bad cell fails a whole reading, so halve the columns until it is alone."""
        try:
            return [read(usecols=names)[0]]
        except (pyreadstat.ReadstatError, OverflowError, ValueError) as error:
            if len(names) > 1:
                return readable(names[: len(names) // 2]) + readable(names[len(names) // 2 :])
            faults[names[0]] = str(error)
            if len(faults) > min(_MOST_FAULTS, len(meta.column_names) - 1):
                raise ValueError(f"{error}, in {listing(faults, 4)}") from None
            return []

    frame, columns = pd.concat(readable(meta.column_names), axis=1).reindex(columns=meta.column_names), []
    for name in frame:
        column = Column.of(name, frame[name])
        column.fault, column.measure = faults.get(name, ""), meta.variable_measure.get(name, "")
        column.text = normalise_whitespace(meta.column_names_to_labels.get(name) or "")
        for code, label in meta.variable_value_labels.get(name, {}).items():
            if label.strip():
                column.labels[normalise_label(as_text(code))] = normalise_whitespace(label)
        codes = [*column.values, *column.labels]
        missing = [as_text(code) for code in meta.missing_user_values.get(name, [])]
        if kind != "sav" and meta.readstat_variable_types.get(name) != "string":  # such as Stata's .a and SAS's .R
            missing += [code for code in codes if re.fullmatch(r"[A-Za-z_]", code)]
        spans: list[Any] = meta.missing_ranges.get(name, [])
        for span in spans:
            if isinstance(span["lo"], str):
                missing.append(span["lo"])
            else:
                numbers = as_numbers(codes)
                missing += [code for code, n in zip(codes, numbers, strict=True) if span["lo"] <= n <= span["hi"]]
        column.missing = frozenset(map(normalise_label, missing))
        columns.append(column)
    return Table(str(path), columns)


def _from_frame(source: str, frame: pd.DataFrame) -> Table:
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for name, cells in frame.items():
        # A list in a cell is a multi-select or a ranking.
        if cells.dtype == object:
            cells = cells.map(lambda cell: ";".join(map(as_text, cell)) if pd.api.types.is_list_like(cell) else cell)
        column = Column.of(as_text(name), cells)
        if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered:
            column.labels = {normalise_label(as_text(label)): as_text(label) for label in cells.cat.categories}
            column.measure = "ordinal"
        columns.append(column)
    return Table(source, columns)


def _checked_header(path: Path, header: Header) -> Header:
    if not header.headings:
        raise InputError(f"{path}: the file is empty.")
    if len(header.headings) > MAX_COLUMNS:
        raise InputError(f"{path}: there are {len(header.headings):,} columns and the limit is {MAX_COLUMNS:,}.")
    return header


def _table(source: str, header: Header, frame: pd.DataFrame) -> Table:
    """The respondents in the cells under a header, without repeated headers and footers."""
    frame = frame.reindex(columns=range(max(frame.shape[1], len(header.headings))))
    headings = chain(header.headings, repeat(Heading("")))
    columns = [replace(Column.of("", frame[n]), **vars(heading)) for n, heading in zip(frame, headings, strict=False)]
    named = max(n for n, heading in enumerate(header.headings, 1) if heading.name or n == 1)
    skip = repeated_headers(columns, header.rows)
    skip |= footer_rows(source, columns, skip, len(header.rows) + 1)
    table = Table(source, columns, len(header.rows) + 1, header.tool, skip)
    for column in columns[named:]:
        # Cells beyond the header mean that a row has slipped, and its other cells are then in the wrong columns.
        if column.name in table.columns:
            filled = [at for at, value in enumerate(column.values) if value]
            fix = "Name that column, or put quotes around the cell that holds a separator."
            table.refuse(column, filled, "there are cells beyond the header", fix)
    return table

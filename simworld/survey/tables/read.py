"""One way in for every kind of table."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from simworld.core.errors import InputError
from simworld.core.files import check_file
from simworld.core.text import as_text, fold
from simworld.survey.tables.labelled import read_labelled
from simworld.survey.tables.sheets import read_delimited, read_excel
from simworld.survey.tables.table import Column, Table

MAX_MB = 2000
_UNREAD = (".xls", ".ods", ".numbers", ".sas7bdat", ".rds", ".rdata", ".json", ".yaml", ".yml", ".zip", ".gz", ".pdf")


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
    if ending in _UNREAD:
        raise InputError(f"{path}: {ending} files are not read as tables. Use .csv, .xlsx, .parquet, .sav or .dta.")
    try:
        if ending in (".xlsx", ".xlsm"):
            return read_excel(path, sheet, expected)
        if ending in (".sav", ".zsav", ".dta"):
            return read_labelled(path, encoding)
        if ending in (".parquet", ".pq"):
            return _from_frame(str(path), pd.read_parquet(path))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"{path}: cannot be read as a {ending} file ({error}). Save it again, or as CSV.") from None
    return read_delimited(path, encoding, expected)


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
            column.labels = {fold(as_text(label)): as_text(label) for label in cells.cat.categories}
        columns.append(column)
    return Table(source, columns)

"""SPSS and Stata files, which carry their own labels and missing codes."""

from pathlib import Path
from typing import Any

from simworld.core.text import as_text, fold, tidy
from simworld.survey.bands import as_numbers
from simworld.survey.tables.table import Column, Table


def read_labelled(path: Path, encoding: str | None) -> Table:
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    # Without user_missing, a labelled "Don't know" would arrive as an empty cell.
    frame, meta = read(str(path), user_missing=True, encoding=encoding)
    columns = []
    for name in frame:
        column = Column.of(name, frame[name])
        column.text = tidy(meta.column_names_to_labels.get(name) or "")
        labels = meta.variable_value_labels.get(name, {})
        column.labels = {fold(as_text(code)): tidy(label) for code, label in labels.items() if label.strip()}
        codes = [*column.values, *column.labels]
        missing = [as_text(code) for code in meta.missing_user_values.get(name, [])]
        spans: list[Any] = meta.missing_ranges.get(name, [])
        for span in spans:
            if isinstance(span["lo"], str):
                missing.append(span["lo"])
            else:
                numbers = as_numbers(codes)
                missing += [code for code, n in zip(codes, numbers, strict=True) if span["lo"] <= n <= span["hi"]]
        column.missing = frozenset(map(fold, missing))
        columns.append(column)
    return Table(str(path), columns)

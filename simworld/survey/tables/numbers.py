"""Numbers as they are written in different places: 1234.5, 1,234.5 and 1.234,5."""

import re

import numpy as np

from simworld.survey.tables.table import Column, Table


def _written_with(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups} '\u00a0\u202f]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d{{1,2}})?")


_FORMS = {".": _written_with(".", ","), ",": _written_with(",", ".")}
_WIDE = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")  # the minus sign, and marks as East Asian keyboards type them


def parse(value: str, decimal: str) -> float:
    """The number, or NaN if the value is not one when written with this decimal mark."""
    value = value.translate(_WIDE)
    if len(value) > 40 or not _FORMS[decimal].fullmatch(value):
        return np.nan
    return float(re.sub(rf"[^\d{decimal}eE+-]", "", value).replace(",", "."))


def is_number(value: str) -> bool:
    return not all(np.isnan(parse(value, mark)) for mark in _FORMS)


def read_numbers(table: Table, column: Column, missing: np.ndarray, decimal: str | None, fix: str) -> np.ndarray:
    """Each distinct value as a number. One decimal mark must serve the whole column."""

    def read(mark: str) -> np.ndarray:
        pairs = zip(column.values, missing, strict=True)
        return np.array([np.nan if absent else parse(value, mark) for value, absent in pairs])

    numbers = read(decimal or ".")
    if not decimal and (table.decimal_commas or any("," in value for value in column.values)):
        commas = read(",")
        if np.isnan(commas).sum() < np.isnan(numbers).sum():
            numbers = commas
        elif np.isnan(commas).sum() == np.isnan(numbers).sum():
            table.refuse(
                column,
                np.flatnonzero(np.abs(numbers - commas) > 0),
                "the mark here could be for decimals or thousands",
                'Say which with `decimal: ","` or `decimal: "."` in the survey file.',
            )
    table.refuse(column, np.flatnonzero(np.isnan(numbers) & ~missing), "not a number", fix)
    return numbers

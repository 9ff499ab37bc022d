"""Reading a table of cell counts, such as a census gives, as people to post-stratify to."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.text import as_text, lookup, normalise_label, normalise_name
from simworld.survey.io.decode import Decoder
from simworld.survey.io.readers import read_table
from simworld.survey.io.spec import FieldSpec, SurveySpec
from simworld.survey.io.table import Column, Table, parse
from simworld.survey.population import Population, numbered_ids

Source: TypeAlias = str | Path | pd.DataFrame

_COUNT = re.compile(
    r"(.*[ _.])?(n|counts?|weights?|wt|pop|population|freq|frequency|persons|people|adults|total|estimate)"
)
_EMPTY = ("", "-", "na", "n/a", "nan", ".", "(x)")
_TOTAL = re.compile(r"((sub|grand )?totals?|all( (persons|people|adults|ages))?|both sexes|overall):?")
_LEAST_AREAS = 5


def read_cells(table: Source, count: str | None = None, areas: Source | None = None) -> Population:
    """Read a table with a row for each kind of person and a count of them, as one weighted persona for each row.

    A survey of these personas post-stratifies the fit to the table. A column that has one value in each area, such as
    a state's past vote, is an area-level predictor. The fit uses it even though the survey does not have it.

    Args:
        table: A file or a frame. Every column but the count is a field. Rows of totals, and rows whose count is 0 or
            empty, are left out.
        count: The column of counts. By default it is the only column of numbers, or the only one with a name such as
            n, count or population.
        areas: More area-level predictors: a file or a frame with a row for each area, and a column that is named
            like the table's own column of areas.

    Raises:
        InputError: If the count column is unclear or has something other than counts, or `areas` lacks an area.

    Example:
        >>> import pandas as pd
        >>> counts = pd.DataFrame({"age": ["<35", "35+", "<35"], "town": ["Ash", "Ash", "Elm"], "n": [120, 300, 0]})
        >>> sw.read_cells(counts).weights.tolist()
        [120.0, 300.0]
    """
    cells = read_table(table, expected=[count] if count else ())
    counted = cells[count] if count else _count_column(cells)
    counts = _numbers(cells, counted, prefer_whole=True)
    absent = np.array([normalise_label(value) in _EMPTY for value in counted.values])
    fix = "Give each cell a count of 0 or more, or leave it empty."
    cells.refuse(counted, np.flatnonzero(~(counts >= 0) & ~absent), "not a count", fix)
    weights, fields = np.nan_to_num(counts[counted.codes]), _fields(cells, counted.name)
    if fields.columns.empty:
        raise InputError(f"{cells.source} has only counts. Add a column for each field that defines a cell.")
    totals = np.any([own.isin(list(filter(_is_total, own.cat.categories))) for _, own in fields.items()], axis=0)
    kept = (weights > 0) & ~totals
    if not kept.any():
        raise InputError(f"{cells.source}, column {counted.name!r}: no cell but a total has a count above 0.")
    known = _areas(fields[~totals & fields.notna().any(axis=1)], areas)
    for name in (name for name in fields if known is None or name not in known.columns[1:]):
        if (blank := cells.row_numbers[kept & fields[name].isna()]).size:
            raise InputError(
                f"{cells.source}, column {name!r}: {len(blank):,} rows have no value, first at row {blank[0]}. "
                "If cells are merged, repeat the value on each row. If these are subtotals, delete them."
            )
    people = fields[kept].reset_index(drop=True).apply(lambda each: each.cat.remove_unused_categories())
    if known is not None:
        area = known.columns[0]
        more = known.drop(columns=list(people), errors="ignore").set_index(known[area])
        people = people.join(more.reindex(people[area].astype(object)).reset_index(drop=True).astype("category"))
    # A persona is not told the statistics of its area.
    hidden = [name for name in people if name not in fields or _is_amount(people[name], known)]
    names = ", ".join(people.drop(columns=hidden))
    note = f"The personas are {kept.sum():,} cells of {names}, weighted by {counted.name}."
    for what, rows in (("empty cells", ~kept & ~totals), ("rows of totals", totals)):
        note += f" Left out as {what}: {rows.sum():,}." if rows.any() else ""
    note += " Exports, rankings and skip logic get one draw from each cell, so for those draw a `size` of personas."
    ids = numbered_ids(len(people))
    whole = Population(people.drop(columns=hidden), weights[kept], ids, people[hidden], notes=(note,), numbered=True)
    return replace(whole, areas=known)


def _is_total(label: str) -> bool:
    return bool(_TOTAL.fullmatch(normalise_label(label)))


def _numbers(table: Table, column: Column, prefer_whole: bool = False) -> np.ndarray:
    """Each distinct value as a number, by the decimal mark that reads more of them. A count of 1,250 is no fraction."""
    marks = ",." if table.decimal_commas else ".,"
    readings = (np.array([parse(value.rstrip("% "), mark) for value in column.values]) for mark in marks)
    return min(readings, key=lambda numbers: (np.isnan(numbers).sum(), prefer_whole and (numbers % 1 > 0).any()))


def _unread(table: Table, column: Column) -> np.ndarray | None:
    """The positions of the few values that are no numbers, or None if it is no column of numbers."""
    given = np.array([normalise_label(value) not in _EMPTY and not _is_total(value) for value in column.values])
    unread = np.flatnonzero(given & np.isnan(_numbers(table, column)))
    return unread if given.any() and not column.labels and len(unread) <= given.sum() / 10 else None


def _count_column(table: Table) -> Column:
    def is_of_areas(name: str) -> bool:
        """As a state's whole population is."""
        rows = pd.DataFrame({key: column.codes for key, column in table.columns.items()})
        others = (key for key in rows if key != name and 1 < rows[key].nunique() <= len(rows) / 2)
        return rows[name].nunique() > 1 and any(rows.groupby(key)[name].nunique().max() == 1 for key in others)

    numeric = [name for name, column in table.columns.items() if _unread(table, column) is not None]
    named = [name for name in table.columns if _COUNT.fullmatch(normalise_name(name)) and not is_of_areas(name)]
    # A field's codes stand on many rows, and row numbers run on by one.
    varied = [name for name in numeric if 2 * (table[name].counts > 0).sum() > len(table) + 1]
    if len(varied) == 1 and not (np.diff(_numbers(table, own := table[varied[0]])[own.codes]) == 1).all():
        numeric = [name for name in numeric if name in (*varied, *named)]
    candidates = (named if len(named) == 1 else [name for name in named if name in numeric]) or numeric
    if len(candidates) != 1:
        found = f"It could be {listing(candidates)}" if candidates else "None holds only numbers"
        raise InputError(f"{table.source}: the column of counts is unclear. {found}. Name it with `count`.")
    return table[candidates[0]]


def _fields(table: Table, but: str = "") -> pd.DataFrame:
    """The columns as labels. Fractions are all written one way, whatever the file's decimal mark."""
    decoder, columns = Decoder(table, SurveySpec(missing=_EMPTY[1:])), {}
    for name, column in table.columns.items():
        if name != but and (unread := _unread(table, column)) is not None:
            numbers = _numbers(table, column)
            if (numbers % 1 > 0).any():  # whole numbers may well end in a label, such as 85+
                table.refuse(column, unread, "not a number", "Correct it, or leave it empty.")
            pairs = zip(column.values, numbers.tolist(), strict=True)
            texts = [value if np.isnan(number) else as_text(number) for value, number in pairs]
            table.columns[name] = Column.of(name, pd.Series(np.array(texts, object)[column.codes]))
        if name != but:
            columns[name] = decoder.field(name, FieldSpec())
    return pd.DataFrame(columns, index=range(len(table)))


def _is_amount(values: pd.Series, areas: pd.DataFrame | None) -> bool:
    """Whether a field is a fraction that describes an area. A whole number may be the area's code."""
    numbers = pd.to_numeric(values.cat.categories.to_series(), errors="coerce")
    return areas is not None and values.name in areas and bool(numbers.notna().all() and (numbers % 1).any())


def _areas(fields: pd.DataFrame, source: Source | None) -> pd.DataFrame | None:
    """A row for each area, with the area first and then all that is the same throughout it."""

    def settled_by(area: str) -> list[str]:
        varies = fields.groupby(area, observed=True).nunique().max() > 1
        return [name for name in fields if name != area and not varies[name] and fields[name].nunique() > 1]

    def is_number(name: str) -> bool:
        return bool(pd.to_numeric(fields[name].cat.categories.to_series(), errors="coerce").notna().all())

    largest_first = sorted(fields, key=lambda name: (-fields[name].nunique(), is_number(name)))
    if source is None:
        area = next((name for name in largest_first if fields[name].nunique() >= _LEAST_AREAS and settled_by(name)), "")
    else:
        table = read_table(source)
        if not (area := next((name for name in largest_first if lookup(name, table.columns)), "")):
            raise InputError(f"{table.source} has no column of areas. Name one like one of {listing(largest_first)}.")
    if not area:
        return None
    known = fields[[area, *settled_by(area)]].groupby(area, observed=True).first().reset_index().astype(object)
    if source is not None:
        more = _fields(table).astype(object)
        keys, own = more[table[area].name].map(normalise_label), known[area].map(normalise_label)
        if (again := more[table[area].name][keys.duplicated() & keys.isin(own)]).size:
            raise InputError(f"{table.source} has several rows for {listing(again.unique())}. Keep one for each area.")
        if (lacking := known[area][~own.isin(keys)]).size:
            raise InputError(f"{table.source} has no row for {listing(lacking)}. Add one, or label the areas alike.")
        more = more.set_index(keys)[keys.isin(own).to_numpy()].loc[own].reset_index(drop=True)
        known = known.join(more[[name for name in more if not lookup(name, fields)]])
    return known.where(known.notna(), None)

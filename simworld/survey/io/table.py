"""A table of respondents in which every cell is still text, and the reading of its numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.text import as_text, lookup, normalise_label, normalise_whitespace, require

MAX_COLUMNS = 20_000


@dataclass
class Heading:
    """What a table's header says of one column."""

    name: str
    text: str = ""  # the question or variable label, where the file has one
    kind: str = ""  # what the export says this column is: "metadata", "embedded", "text", "item" or nothing
    item: str = ""  # for an "item" column, the option or grid row that it stands for
    block: str = ""  # and the export's name for its whole question


@dataclass(kw_only=True)
class Column(Heading):
    """One column as its distinct values and each row's position among them, so that work follows the former."""

    values: list[str]
    codes: np.ndarray
    labels: dict[str, str] = field(default_factory=dict)  # the file's value labels, by normalised code
    missing: frozenset[str] = frozenset()  # normalised codes that the file itself marks as missing
    measure: str = ""  # "nominal" or "ordinal", where the file says
    fault: str = ""  # why its cells could not be read, if they could not
    parts: dict[str, str] = field(default_factory=dict)  # if it was put together from ticks: their labels, by column

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> "Column":
        codes, distinct = pd.factorize(cells)
        # A missing cell has code -1, which lands on the "" appended here.
        merged, values = pd.factorize(np.array([*map(as_text, distinct.tolist()), ""], object))
        return cls(name, values=values.tolist(), codes=merged.astype(np.min_scalar_type(len(values)))[codes])

    @property
    def wording(self) -> str:
        """The question's text, with the option or grid row that this column stands for."""
        return f"{self.text} {self.item}".strip()

    @property
    def counts(self) -> np.ndarray:
        """How many rows hold each of the values."""
        return np.bincount(self.codes, minlength=len(self.values))

    @property
    def commonest(self) -> list[str]:
        """The values that rows hold, most common first, without the empty one."""
        counts = self.counts
        return [self.values[at] for at in np.argsort(-counts, kind="stable") if counts[at] and self.values[at]]

    @property
    def filled(self) -> np.ndarray:
        return np.array([value != "" for value in self.values])[self.codes]

    def cells(self) -> np.ndarray:
        return np.array(self.values, object)[self.codes]

    def keep(self, rows: np.ndarray) -> None:
        """Drop the other rows, and the values that only they held."""
        self.codes = self.codes[rows]
        held = self.counts > 0
        held[self.values.index("")] = True
        if not held.all():
            self.values = list(compress(self.values, held))
            self.codes = (np.cumsum(held) - 1).astype(self.codes.dtype)[self.codes]

    def spellings(self, value: str) -> tuple[str, str]:
        """A cell's value and the file's label for it, as they are compared. A survey file may give either."""
        return normalise_label(value), normalise_label(self.label(value))

    def label(self, value: str) -> str:
        """The file's label for a value, or else the value."""
        return self.labels.get(normalise_label(value), value) if self.labels else value

    def tally(self) -> dict[str, int]:
        """Rows per label, most first, without the empty cells. Spellings of one value count together."""
        shown: dict[str, str] = {}
        tally: Counter[str] = Counter()
        for count, value in sorted(zip(self.counts.tolist(), self.values, strict=True), key=lambda pair: -pair[0]):
            if count and value:
                tally[shown.setdefault(normalise_label(self.label(value)), self.label(value))] += count
        return dict(tally.most_common())


class Table:
    """Named columns. Rows in which every cell is empty are dropped, as are those that `skip` marks."""

    def __init__(
        self, source: str, columns: list[Column], first_row: int = 1, tool: str = "", skip: np.ndarray | None = None
    ) -> None:
        self.source = source
        self.tool = tool  # the survey tool whose header rows were recognised
        self.decimal_commas = False  # whether the file may come from where 1.250 is over a thousand
        filled = [column.filled if skip is None else column.filled & ~skip for column in columns]
        keep = np.logical_or.reduce(filled) if columns else np.zeros(0, bool)
        if not keep.any():
            raise InputError(f"{source}: there are no respondents under the header.")
        self.row_numbers = np.flatnonzero(keep) + first_row  # as a spreadsheet shows them
        names = [normalise_whitespace(column.name) for column in columns]
        self._repeated = {name for name, count in Counter(names).items() if name and count > 1}
        self.columns: dict[str, Column] = {}
        for number, (name, column, cells) in enumerate(zip(names, columns, filled, strict=True), 1):
            if name or cells.any():
                column.keep(keep)
                column.name = f"{name} (column {number})".strip() if name in self._repeated or not name else name
                self.columns[column.name] = column

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, name: str) -> Column:
        if (column := self.columns.get(name) or self._spelt_otherwise(name)).fault:
            raise InputError(
                f"{self.source}, column {column.name!r}: it cannot be read ({column.fault}). Leave it out, or correct "
                "it in the program that made the file."
            )
        return column

    def holding(self, values: Mapping[str, Iterable[str]]) -> np.ndarray:
        """Which rows have any of these values or labels, which are given by column."""
        found = np.zeros(len(self), bool)
        for name, listed in values.items():
            column, wanted = self[name], set(map(normalise_label, listed))
            found |= np.array([not wanted.isdisjoint(column.spellings(each)) for each in column.values])[column.codes]
        return found

    def leave_out(self, rows: np.ndarray) -> None:
        """Drop the rows that are marked."""
        if rows.all():
            raise InputError(f"{self.source}: all {len(rows):,} rows are left out, so there are no respondents.")
        self.row_numbers = self.row_numbers[~rows]
        for column in self.columns.values():
            column.keep(~rows)

    def _spelt_otherwise(self, name: str) -> Column:
        if twice := lookup(name, self._repeated):
            choices = [each for each in self.columns if each.startswith(f"{twice} (column ")]
            raise InputError(f"{self.source} has several columns named {twice!r}. Name one of {choices}.")
        return self.columns[require(name, self.columns, "column", self.source)]

    def refuse(self, column: Column, positions: Iterable[int], problem: str, fix: str) -> None:
        """Raise for any of these distinct values that a row holds, giving each one's count and first row."""
        counts = column.counts
        found = sorted((position for position in positions if counts[position]), key=lambda at: -counts[at])
        if not found:
            return
        shown = []
        for at in found[:5]:
            value = repr(column.values[at][:60]) if column.values[at] else "an empty cell"
            rows = "1 row" if counts[at] == 1 else f"{counts[at]:,} rows"
            shown.append(f"{value} ({rows}, first at row {self.row_numbers[np.argmax(column.codes == at)]})")
        more = f" and {len(found) - 5:,} more values" if len(found) > 5 else ""
        raise InputError(f"{self.source}, column {column.name!r}: {problem}: {', '.join(shown)}{more}. {fix}")


def _written_with(point: str, groups: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups} '\u00a0\u202f]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d{{1,2}})?")


_FORMS = {".": _written_with(".", ","), ",": _written_with(",", ".")}
_SAY_WHICH = 'Say which with `decimal: ","` or `decimal: "."` in the survey file.'
_WIDE = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")  # the minus sign, and marks as East Asian keyboards type them


def parse(value: str, decimal: str) -> float:
    """The number, or NaN if the value is not one when written with this decimal mark."""
    value = value.translate(_WIDE)
    if len(value) > 40 or not _FORMS[decimal].fullmatch(value):
        return np.nan
    return float(re.sub(rf"[^\d{decimal}eE+-]", "", value).replace(",", "."))


def is_negative(value: str) -> bool:
    """Whether the value is a number with a minus sign, as the codes for no answer often are."""
    return is_number(value) and value.startswith("-")


def is_number(value: str) -> bool:
    """Whether the value is a number with either decimal mark."""
    return not all(np.isnan(parse(value, mark)) for mark in _FORMS)


def read_numbers(
    table: Table, column: Column, missing: np.ndarray, decimal: str | None, fix: str, unclear: str = _SAY_WHICH
) -> np.ndarray:
    """Each distinct value as a number. One decimal mark must serve the whole column, or `unclear` says what to do."""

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
                unclear,
            )
    table.refuse(column, np.flatnonzero(np.isnan(numbers) & ~missing), "not a number", fix)
    return numbers

"""Turning a table's text into ids, weights, profile fields and answers. Nothing unexpected is dropped."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing
from simworld.core.metrics import normalise
from simworld.core.text import first_spellings, normalise_label, normalise_whitespace
from simworld.survey.binning import in_bands, limits
from simworld.survey.codebook import Coding
from simworld.survey.io.spec import FieldSpec, QuestionSpec, SurveySpec
from simworld.survey.io.table import Column, Table, is_negative, is_number, read_numbers
from simworld.survey.non_answers import is_blank
from simworld.survey.population import numbered_ids
from simworld.survey.question import MAX_TEXT, Question

Positions = Mapping[str, int]  # by normalised cell value, the position of its option

TICKED = ("1", "yes", "true", "x", "selected", "checked")
UNTICKED = ("0", "no", "false", "not selected", "unchecked")
_MISSING, _UNKNOWN = -1, -2
_DECLARE = "or list it under `missing:`."


class Decoder:
    """Reads a table's columns as a survey file says. A value that it cannot place is an error."""

    def __init__(self, table: Table, spec: SurveySpec) -> None:
        self.table = table
        self.spec = spec

    def ids(self) -> np.ndarray:
        if not self.spec.id:
            return numbered_ids(len(self.table))
        column = self.table[self.spec.id]
        fix = "Give each respondent their own id, or remove `id:` to number the rows."
        self.table.refuse(column, [column.values.index("")], "an id is missing", fix)
        self.table.refuse(column, np.flatnonzero(column.counts > 1), "duplicate id", fix)
        return column.cells()

    def leave_out_rows(self) -> Iterator[str]:
        """Drop the rows that are excluded or have no weight, and say how many."""
        if (marked := self.table.holding(self.spec.exclude)).any():
            self.table.leave_out(marked)
            yield f"`exclude` leaves out {marked.sum():,} of the {len(marked):,} rows."
        if self.spec.weight:
            column = self.table[self.spec.weight]
            # A code such as 0 or 99 for no answer is still a weight.
            absent = self._missing(column, ()) & [not is_number(x) or is_negative(x) for x in column.values]
            if (marked := absent[column.codes]).any():
                self.table.leave_out(marked)
                yield f"those with no {column.name} are left out: {marked.sum():,} of the {len(marked):,} rows."

    def weights(self) -> np.ndarray:
        if not self.spec.weight:
            return np.ones(len(self.table))
        column = self.table[self.spec.weight]
        fix = "Give every respondent a weight of 0 or more, or none to leave them out."
        weights = read_numbers(self.table, column, column.counts == 0, self.spec.decimal, fix)
        self.table.refuse(column, np.flatnonzero(weights < 0), "a weight is negative", fix)
        if not weights[column.codes].any():
            raise InputError(f"{self.table.source}, column {column.name!r}: every weight is 0. {fix}")
        return weights[column.codes]

    def field(self, name: str, spec: FieldSpec) -> pd.Categorical:
        if spec.columns:
            return pd.Categorical.from_codes(self._one_ticked(spec.columns), list(spec.columns.values()))
        column = self.table[spec.column or name]
        if spec.bands:
            return in_bands(self._numbers(column, spec.missing)[column.codes], spec.bands)
        if spec.labels:
            labels = list({normalise_label(label): label for label in spec.labels.values()}.values())
            codes = self._choices(column, _positions(spec.labels, labels), spec.missing, "labels")
            return pd.Categorical.from_codes(codes, labels)
        missing = self._missing(column, spec.missing)
        self._check_length(column)
        # Spellings that differ only in case or spacing are one value, shown as it is most often written.
        given = compress(column.values, ~missing)
        written = {value: normalise_whitespace(column.label(value)) for value in given}
        shown = first_spellings(written[value] for value in column.commonest if value in written)
        order = {key: n for n, key in enumerate(sorted(shown, key=_numbers_first))}
        positions = {value: order.get(normalise_label(text), _MISSING) for value, text in written.items()}
        codes = np.array([positions.get(value, _MISSING) for value in column.values])[column.codes]
        return pd.Categorical.from_codes(codes, [shown[key] for key in order])

    def answers(self, spec: QuestionSpec, question: Question) -> list[np.ndarray]:
        """The recorded answers to each of the question's items."""
        cells = question.kind.cells
        if spec.columns and cells == "choice":
            return [self._one_ticked(spec.columns, (*(spec.not_selected or ()), *spec.missing))]
        if spec.columns:
            return self._ticks(spec) if cells == "ticks" else self._ranks(spec, question)
        column = self.table[spec.column or spec.id]
        if cells == "text":
            self._check_length(column)
            return [np.where(self._missing(column, spec.missing), "", np.array(column.values, object))[column.codes]]
        if cells == "number":
            numbers = self._numbers(column, spec.missing)
            low, high = limits(question)
            outside = np.flatnonzero((numbers < low) | (numbers > high))
            self.table.refuse(column, outside, "outside `min` and `max`", f"Widen the range, {_DECLARE}")
            return [numbers[column.codes]]
        positions = _positions(spec.options or {}, question.options)
        if cells == "choice":
            return [self._choices(column, positions, spec.missing, "options")]
        return self._lists(column, positions, spec, question)

    def distribution(self, spec: QuestionSpec) -> np.ndarray:
        """People by options, from counts, shares or percentages. An empty cell is 0, and an empty row is NaN."""
        columns = []
        for column in map(self.table.__getitem__, spec.distribution or {}):
            numbers = self._numbers(column, spec.missing)
            self.table.refuse(column, np.flatnonzero(numbers < 0), "a share is negative", f"Correct it, {_DECLARE}")
            columns.append(np.nan_to_num(numbers[column.codes]))
        return normalise(np.column_stack(columns))

    def coding(self, name: str, labels: Mapping[str, str] | None, missing: Iterable[str | None]) -> Coding:
        """A column's codes: those of the survey file's `labels`, or else the table's own."""
        column, labels = self.table[name], labels or {}
        if not labels or not all(map(is_number, labels)):
            theirs = {normalise_label(label): code for code, label in column.labels.items()}
            renamed = {theirs.get(normalise_label(key), key): label for key, label in labels.items()}
            labels = renamed or column.labels
        held = compress(column.values, self._missing(column, missing))
        codes = column.missing | (set(map(normalise_label, held)) - set(map(normalise_label, labels)))
        return Coding.of(labels, ((code, column.labels.get(code, "")) for code in codes))

    def _missing(self, column: Column, also: Iterable[str | None]) -> np.ndarray:
        codes = {"", *column.missing, *(normalise_label(code or "null") for code in self._declared(also))}
        return np.array([not codes.isdisjoint(column.spellings(value)) for value in column.values])

    def _declared(self, also: Iterable[str | None]) -> tuple[str | None, ...]:
        return *self.spec.missing, *self.spec.always_missing, *also

    def _one_ticked(self, columns: Mapping[str, str], also: Iterable[str | None] = ()) -> np.ndarray:
        """The position of each row's one column that is filled in, with anything but a mark for no tick."""
        ticked = []
        for name, label in columns.items():
            column = self.table[name]
            unticked = self._missing(column, (*UNTICKED, *also))
            unticked |= [is_blank(value) or is_negative(value) for value in column.values]
            unticked &= [normalise_label(value) != normalise_label(label) for value in column.values]
            ticked.append(~unticked[column.codes])
        counts = np.sum(ticked, axis=0)
        if (several := self.table.row_numbers[counts > 1]).size:
            raise InputError(
                f"{self.table.source}, row {several[0]}: more than one of {listing(columns, 4)} is ticked, as in "
                f"{len(several):,} rows. For a question that allows it, write `type: multi`."
            )
        return np.where(counts > 0, np.argmax(ticked, axis=0), _MISSING).astype(np.int16)

    def _numbers(self, column: Column, missing: Iterable[str | None]) -> np.ndarray:
        fix = f"Correct it, {_DECLARE}"
        return read_numbers(self.table, column, self._missing(column, missing), self.spec.decimal, fix)

    def _check_length(self, column: Column) -> None:
        long = [at for at, value in enumerate(column.values) if len(value) > MAX_TEXT]
        self.table.refuse(column, long, f"longer than the limit of {MAX_TEXT:,} characters", "Shorten it.")

    def _choices(self, column: Column, positions: Positions, missing: Iterable[str | None], key: str) -> np.ndarray:
        """Each row's position. A declared option wins over a missing code, so `NA` or `None` can be an answer."""
        spellings = (column.spellings(value) for value in column.values)
        found = np.array([positions.get(code, positions.get(label, _UNKNOWN)) for code, label in spellings])
        found[(found == _UNKNOWN) & self._missing(column, missing)] = _MISSING
        always = set(map(normalise_label, self.spec.always_missing))
        found[[not always.isdisjoint(column.spellings(value)) for value in column.values]] = _MISSING
        problem = f"neither in `{key}` nor declared missing"
        self.table.refuse(column, np.flatnonzero(found == _UNKNOWN), problem, f"Add it to `{key}:`, {_DECLARE}")
        return found.astype(np.int16)[column.codes]

    def _ticks(self, spec: QuestionSpec) -> list[np.ndarray]:
        """A column per option. An empty cell is not selected, unless the person has nothing in any of the columns."""
        ticks = []
        for name, label in (spec.columns or {}).items():
            column = self.table[name]
            marks = dict.fromkeys(spec.not_selected or UNTICKED, 0)
            if spec.selected:
                marks |= dict.fromkeys(spec.selected, 1)
            else:
                marks = dict.fromkeys((*TICKED, label, column.item or label), 1) | marks
            if set(map(normalise_label, column.values)) == {"", normalise_label(label)}:  # such as the option "No"
                marks = {label: 1}
            positions = {normalise_label(mark): n for mark, n in marks.items()}
            ticks.append(self._choices(column, positions, spec.missing, "selected"))
        asked = np.max(ticks, axis=0) >= 0
        return [np.where(asked, np.maximum(each, 0), _MISSING).astype(np.int16) for each in ticks]

    def _ranks(self, spec: QuestionSpec, question: Question) -> list[np.ndarray]:
        ranks = {str(rank + 1): rank for rank in range(len(question.options))}
        key = f"ranks 1 to {len(ranks)}"
        return [self._choices(self.table[name], ranks, spec.missing, key) for name in spec.columns or {}]

    def _lists(self, column: Column, positions: Positions, spec: QuestionSpec, question: Question) -> list[np.ndarray]:
        """One cell that lists the chosen options, in order of rank if they are ranked."""
        decoded = np.full((len(column.values), len(question.options)), _MISSING, np.int16)
        missing = self._missing(column, spec.missing)
        unknown = []
        for at, value in enumerate(column.values):
            chosen = _split(value, positions) or _split(";".join(value.split()), positions)  # Kobo parts them by spaces
            if chosen and question.kind.cells == "ticks":
                decoded[at] = np.isin(np.arange(len(question.options)), chosen)
            elif chosen:
                decoded[at, chosen] = np.arange(len(chosen))
            elif not missing[at]:
                unknown.append(at)
        self.table.refuse(column, unknown, "not a list of the `options`", f"Add the option to `options:`, {_DECLARE}")
        return list(decoded[column.codes].T)


def _positions(codes: Mapping[str, str], labels: Iterable[str]) -> Positions:
    """Where each cell value leads. Cells may hold the code or the label, but a number is always read as a code."""
    position = {normalise_label(label): n for n, label in enumerate(labels)}
    by_label = {label: n for label, n in position.items() if not is_number(label)}
    return by_label | {normalise_label(code): position[normalise_label(label)] for code, label in codes.items()}


def _split(cell: str, positions: Positions) -> list[int]:
    """The options listed in a cell, or none if any part is not an option. Labels may hold commas themselves."""
    pieces = re.split(r"([,;|\n])", cell.strip(",;| "))
    reach = 2 * max(len(re.findall(r"[,;|]", label)) for label in positions) + 1
    chosen, start = [], 0
    while start < len(pieces):
        ends = range(min(len(pieces), start + reach), start, -2)
        end = next((end for end in ends if normalise_label("".join(pieces[start:end])) in positions), None)
        if end is None:
            return []
        chosen.append(positions[normalise_label("".join(pieces[start:end]))])
        start = end + 1
    return list(dict.fromkeys(chosen))


def _numbers_first(label: str) -> tuple[int, float, str]:
    try:
        return 0, float(label) if label[-1].isdigit() else np.inf, label
    except ValueError:
        return 1, 0, label

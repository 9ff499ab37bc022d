"""Rows under the header that are not respondents: the header again, and notes at the foot."""

import re

import numpy as np

from simworld.core.errors import InputError
from simworld.core.text import fold
from simworld.survey.tables.numbers import is_number
from simworld.survey.tables.table import Column

_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average")
_KEY = re.compile(r"\S*\d\S*|\d.*|")  # an id, a code, a date or nothing
_PROSE = re.compile(r"\D\S*\s.*|\W+", re.DOTALL)
_NOTE = re.compile(r"(notes?|sources?|base) ?:|[*#]+ ")
_MOST_NOTES = 20


def repeats(columns: list[Column], rows: list[list[str]]) -> np.ndarray:
    """Where one of these header rows stands again, as it does in files that were joined."""
    found = np.zeros(len(columns[0].codes), bool)
    for row in rows:
        if sum(bool(cell) and not is_number(cell) for cell in row) < 2:
            continue  # a respondent could have given these answers
        same = np.ones_like(found)
        # A column with few values rules out most rows, and cheaply.
        for column, cell in sorted(zip(columns, map(fold, row), strict=False), key=lambda pair: len(pair[0].values)):
            held = np.unique(column.codes[same])
            same &= np.isin(column.codes, [at for at in held if fold(column.values[at]) == cell])
            if not same.any():
                break
        found |= same
    return found


def notes(source: str, columns: list[Column], skipped: np.ndarray, first_row: int) -> np.ndarray:
    """The last rows, where they hold only a remark. One that could also be a respondent is an error."""
    found = np.zeros_like(skipped)
    sizes = sum((column.filled for column in columns), np.zeros(len(skipped), int)) * ~skipped
    rows = np.flatnonzero(sizes)
    used = [column for column in columns if column.filled.any()]
    if len(used) < 2 or len(rows) < 2:
        return found
    first = used[0]
    counts = first.counts
    foot: list[tuple[int, str]] = []
    for row in rows[:0:-1][:_MOST_NOTES]:
        cell = fold(first.values[first.codes[row]])
        if counts[first.codes[row]] > 1 or not (_PROSE.fullmatch(cell) or _SUMMARY.fullmatch(cell)):
            break
        foot.insert(0, (row, cell))
    above = rows[: len(rows) - len(foot)]
    # Words at the foot of a column of ids or codes are not one of its values.
    keys = bool(foot) and all(_KEY.fullmatch(first.values[at]) for at in np.unique(first.codes[above]))
    ids = keys and len(np.unique(first.codes[above])) == len(above)
    for row, cell in foot:
        apart = not sizes[above[-1] + 1 : row].all() and sizes[above[0] : above[-1]].all()
        if sizes[row] == 1 and (ids or (keys and apart) or _NOTE.match(cell)):
            found[row] = True
        elif (apart and (keys or sizes[row] == 1)) or _NOTE.match(cell) or (keys and _SUMMARY.fullmatch(cell)):
            raise InputError(
                f"{source}, row {row + first_row}: {first.values[first.codes[row]][:60]!r} looks like a note or a "
                "total. Delete the row, or if it is a respondent, move it up among the others."
            )
    return found

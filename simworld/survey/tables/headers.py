"""Finding the header in the first rows of a sheet, and reading the extra header rows that survey tools write."""

import html
import re
from collections.abc import Collection
from dataclasses import dataclass

from simworld.core.text import fold, tidy
from simworld.survey.tables.table import Column

ROWS_SEARCHED = 50

_MARKUP = re.compile(r"</?(br|p|div|span|b|i|u|em|strong|a|li|ul|font)\b[^<>]*>", re.IGNORECASE)
_OPEN = "open-ended response"


@dataclass
class Heading:
    name: str
    text: str = ""
    kind: str = ""
    item: str = ""

    def describe(self, column: Column) -> Column:
        column.text, column.kind, column.item = self.text, self.kind, self.item
        return column


@dataclass
class Header:
    headings: list[Heading]
    rows: int  # how many rows come before the first respondent
    tool: str = ""


def find_header(rows: list[list[str]], expected: Collection[str] = ()) -> Header:
    """The header among a sheet's first rows, below any title. `expected` holds column names, where some are known."""
    rows = [[cell.strip() for cell in row] for row in rows]
    width = max((max((n + 1 for n, cell in enumerate(row) if cell), default=0) for row in rows), default=0)
    rows = [(row + [""] * width)[:width] for row in rows]
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        return Header([], 0)
    for at, number in enumerate(filled):
        above = [rows[each] for each in filled[:at]]
        if at >= 2 and any(cell.startswith('{"ImportId"') for cell in rows[number]):
            return Header(list(map(_qualtrics, above[-2], above[-1], rows[number])), number + 1, "Qualtrics")
        if at >= 1 and _is_surveymonkey(above[-1], rows[number]):
            return Header(_surveymonkey(above[-1], rows[number]), number + 1, "SurveyMonkey")
        # Qualtrics leaves the third row out of its Excel and legacy exports.
        if at >= 1 and (fold(above[-1][0]), fold(rows[number][0])) in (
            ("startdate", "start date"),
            ("v1", "responseid"),
        ):
            following = rows[filled[at + 1]] if at + 1 < len(filled) else []
            if not any(cell.startswith('{"ImportId"') for cell in following):
                return Header(list(map(_qualtrics, above[-1], rows[number], [""] * width)), number + 1, "Qualtrics")
    number = _plain_header(rows, filled, expected)
    forms = fold(rows[number][0]) == "timestamp"
    headings = [Heading(cell, tidy(cell) if forms else "") for cell in rows[number]]
    return Header(headings, number + 1, "Google Forms" if forms else "")


def _plain_header(rows: list[list[str]], filled: list[int], expected: Collection[str]) -> int:
    wanted = set(map(fold, expected))
    hits = [len(wanted & set(map(fold, rows[number]))) for number in filled] if wanted else [0]
    if max(hits):
        return filled[hits.index(max(hits))]
    # A title leaves most cells empty. A header leaves at most an index column unnamed.
    sizes = [sum(map(bool, rows[number])) for number in filled]
    needed = max(min(max(sizes), 2), 0.7 * max(sizes))
    return next(number for number, size in zip(filled, sizes, strict=True) if size >= needed)


def _plain(text: str) -> str:
    return tidy(html.unescape(_MARKUP.sub(" ", text)))


def _qualtrics(name: str, text: str, about: str) -> Heading:
    source = re.search(r'"ImportId":\s*"([^"]*)', about)
    kind = ""
    if source:
        kind = "text" if source[1].endswith("_TEXT") else "" if source[1].startswith("QID") else "metadata"
    return Heading(name, _plain(text).removesuffix(" - Selected Choice"), kind)


def _is_surveymonkey(first: list[str], second: list[str]) -> bool:
    marked = any(fold(cell) in ("response", _OPEN) for cell in second)
    return (
        not second[0]
        and bool(first[0])
        and (marked or fold(first[0]).replace(" ", "") == "respondentid")
        and (sum(map(bool, first)) > 1)
    )


def _surveymonkey(first: list[str], second: list[str]) -> list[Heading]:
    """The first row holds a question once, above all of its columns, and the second each column's option or row."""
    headings, question = [], ""
    for top, below in zip(map(_plain, first), map(_plain, second), strict=True):
        question = top or question
        if not below:
            headings.append(Heading(top, kind="metadata"))
        elif fold(below) in ("response", _OPEN):
            headings.append(Heading(question, question, "text" if fold(below) == _OPEN else ""))
        else:
            headings.append(Heading(f"{question} - {below}", question, "item", below))
    return headings

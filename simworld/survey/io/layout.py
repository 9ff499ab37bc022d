"""Finding the respondents in a sheet: the header and its extra rows, repeated headers, and footers."""

import html
import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from simworld.core.errors import InputError
from simworld.core.text import normalise_label, normalise_name, normalise_whitespace
from simworld.survey.io.table import Column, Heading, is_number
from simworld.survey.non_answers import is_blank

ROWS_SEARCHED = 50

_MARKUP = re.compile(r"</?(br|p|div|span|b|i|u|em|strong|a|li|ul|font)\b[^<>]*>", re.IGNORECASE)
_OPEN = "open-ended response"
_QUALTRICS = {("startdate", "start date"), ("responseid", "response id"), ("v1", "responseid")}
_QUALTRICS_OWN = re.compile(
    r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration \(in seconds\)|Finished|ResponseId|Recipient\w+"
    r"|ExternalReference|Location(Lat|Long)itude|DistributionChannel|UserLanguage"
    r"|.+_(DO(_.+)?|NPS_GROUP|First Click|Last Click|Page Submit|Click Count)"  # display order, and timers
)
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average")
_KEY = re.compile(r"\S*\d\S*|\d.*|")  # an id, a code, a date or nothing
_PROSE = re.compile(r"\D\S*\s.*|\W+", re.DOTALL)
_NOTE = re.compile(r"(notes?|sources?|base) ?:|[*#]+ ")
_MOST_NOTES = 20


@dataclass
class Header:
    """The headings of a sheet's columns, and the survey tool that wrote them, if it is recognised."""

    headings: list[Heading]
    rows: list[list[str]]  # all those before the first respondent
    tool: str = ""


def find_header(rows: list[list[str]], expected: Collection[str] = ()) -> Header:
    """The header among a sheet's first rows, below any title. `expected` holds column names, where some are known."""
    rows = [[cell.strip() for cell in row] for row in rows]
    width = max((max((n + 1 for n, cell in enumerate(row) if cell), default=0) for row in rows), default=0)
    rows = [(row + [""] * width)[:width] for row in rows]
    filled = [number for number, row in enumerate(rows) if any(row)]
    if not filled:
        return Header([], [])
    for at, number in enumerate(filled):
        above = [rows[each] for each in filled[:at]]
        if at >= 2 and any(cell.startswith('{"ImportId"') for cell in rows[number]):
            return Header(list(map(_qualtrics, above[-2], above[-1], rows[number])), rows[: number + 1], "Qualtrics")
        if at >= 1 and _is_surveymonkey(above[-1], rows[number]):
            return Header(_surveymonkey(above[-1], rows[number]), rows[: number + 1], "SurveyMonkey")
        # Qualtrics leaves the third row out of its Excel and legacy exports.
        if at >= 1 and _is_qualtrics(above[-1], rows[number]):
            following = rows[filled[at + 1]] if at + 1 < len(filled) else []
            if not any(cell.startswith('{"ImportId"') for cell in following):
                return Header(list(map(_qualtrics, above[-1], rows[number])), rows[: number + 1], "Qualtrics")
    number = _plain_header(rows, filled, expected)
    below = [rows[each] for each in filled if each > number]
    if len(below) > 3 and _holds_texts(below[0], below[1:]):
        second = next(each for each in filled if each > number)
        return Header(list(map(Heading, rows[number], map(_without_markup, below[0]))), rows[: second + 1])
    forms = normalise_name(rows[number][0]) == "timestamp"
    headings = list(map(_google_forms if forms else Heading, rows[number]))
    return Header(headings, rows[: number + 1], "Google Forms" if forms else "")


def repeated_headers(columns: list[Column], rows: list[list[str]]) -> np.ndarray:
    """Where one of these header rows stands again, as it does in files that were joined."""
    found = np.zeros(len(columns[0].codes), bool)
    for row in rows:
        if sum(bool(cell) and not is_number(cell) for cell in row) < 2:
            continue  # a respondent could have given these answers
        same = np.ones_like(found)
        # A column with few values rules out most rows, and cheaply.
        pairs = zip(columns, map(normalise_label, row), strict=False)
        for column, cell in sorted(pairs, key=lambda pair: len(pair[0].values)):
            held = np.unique(column.codes[same])
            same &= np.isin(column.codes, [at for at in held if normalise_label(column.values[at]) == cell])
            if not same.any():
                break
        found |= same
    return found


def footer_rows(source: str, columns: list[Column], skipped: np.ndarray, first_row: int) -> np.ndarray:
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
        cell = normalise_label(first.values[first.codes[row]])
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


def _plain_header(rows: list[list[str]], filled: list[int], expected: Collection[str]) -> int:
    wanted = set(map(normalise_name, expected))
    hits = [len(wanted & set(map(normalise_name, rows[number]))) for number in filled] if wanted else [0]
    if max(hits):
        return filled[hits.index(max(hits))]
    # A title leaves most cells empty. A header leaves at most an index column unnamed.
    sizes = [sum(map(bool, rows[number])) for number in filled]
    most = max(sizes[:-1] or sizes)  # the last row may be a note that commas cut up
    at = next(at for at, size in enumerate(sizes) if size >= max(min(most, 2), 0.7 * most))

    def is_data(at: int) -> bool:
        """Whether a row starts with a number, or holds a value that comes again further down."""
        cells = [(n, cell) for n, cell in enumerate(rows[filled[at]]) if cell]
        # A whole row that comes again is the header of a joined file, unless it is too short to tell.
        below = [rows[number] for number in filled[at + 1 :] if rows[number] != rows[filled[at]] or len(cells) < 3]
        again = any(row[n] == cell and not is_number(cell) for n, cell in cells for row in below)
        return again or is_number(cells[0][1])

    # Rows can be wider than their header, and the first of them must not be taken for it.
    if at and filled[at - 1] + 1 == filled[at] and is_data(at):
        return filled[at - 1]
    # A title can be as wide as the table, and then an empty row sets it apart.
    apart = at + 2 < len(filled) and filled[at] + 1 < filled[at + 1] == filled[at + 2] - 1
    words = apart and not any(map(is_number, rows[filled[at + 1]]))
    if words and sizes[at + 1] >= sizes[at] and not is_data(at + 1) and any(map(is_number, rows[filled[at + 2]])):
        return filled[at + 1]
    return filled[at]


def _holds_texts(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row under a header holds the questions' texts: words that are no value of any of their columns."""
    closed = 0
    for n, cell in enumerate(row):
        others = [each[n] for each in below if each[n] and each != row]
        if cell and (is_number(cell) or is_blank(cell) or normalise_label(cell) in map(normalise_label, others)):
            return False
        closed += bool(cell and others) and (all(map(is_number, others)) or len(set(others)) <= len(others) / 3)
    texts = [cell for cell in row if cell]
    # One respondent may have given rare answers throughout, but those do not read as questions.
    asks = any(cell.endswith("?") for cell in texts) or sum(len(cell.split()) > 2 for cell in texts) > len(texts) / 2
    numbers = sum(bool(cell) and all(is_number(each[n]) for each in below if each[n]) for n, cell in enumerate(row))
    return closed >= max(2, len(row) / 2) and (asks or numbers >= 2)


def _without_markup(text: str) -> str:
    return normalise_whitespace(html.unescape(_MARKUP.sub(" ", text)))


def _is_qualtrics(names: list[str], texts: list[str]) -> bool:
    return not _QUALTRICS.isdisjoint(zip(map(normalise_name, names[:20]), map(normalise_name, texts), strict=False))


def _qualtrics(name: str, text: str, about: str = "") -> Heading:
    source = found[1] if (found := re.search(r'"ImportId":\s*"([^"]*)', about)) else ""
    text = _without_markup(text).replace(" - Selected Choice", "")
    if _QUALTRICS_OWN.fullmatch(name):
        return Heading(name, text, "metadata")
    if (source or name).endswith("_TEXT"):
        return Heading(name, text, "text")
    if source and not source.startswith("QID"):
        return Heading(name, text, "embedded")
    # The columns of a grid, a ranking or a split multi-select are named Q4_1, Q4_2 and headed "Question - Part".
    part = re.fullmatch(r"(.+)_\d+", name)
    question, _, item = text.partition(" - ")
    return Heading(name, question, "item", item, part[1]) if part and item else Heading(name, text)


def _google_forms(name: str) -> Heading:
    if row := re.fullmatch(r"(.+) \[(.+)\]", normalise_whitespace(name)):
        return Heading(name, row[1], "item", row[2])
    return Heading(name, normalise_whitespace(name))


def _is_surveymonkey(first: list[str], second: list[str]) -> bool:
    if normalise_name(second[0]) not in ("", "response", _OPEN) or not first[0] or sum(map(bool, first)) < 2:
        return False
    marked = any(normalise_name(cell) in ("response", _OPEN) for cell in second)
    return marked or normalise_name(first[0]).replace(" ", "") == "respondentid"


def _surveymonkey(first: list[str], second: list[str]) -> list[Heading]:
    """The first row holds a question once, above all of its columns, and the second each column's option or row."""
    headings, question = [], ""
    for top, below in zip(map(_without_markup, first), map(_without_markup, second), strict=True):
        question = top or question
        if not below:
            headings.append(Heading(top, kind="embedded"))
        elif normalise_name(below) in ("response", _OPEN):
            headings.append(Heading(question, question, "text" if normalise_name(below) == _OPEN else ""))
        elif normalise_name(below).endswith("(please specify)"):
            headings.append(Heading(f"{question} - {below}", f"{question} {below}", "text"))
        else:
            headings.append(Heading(f"{question} - {below}", question, "item", below))
    return headings

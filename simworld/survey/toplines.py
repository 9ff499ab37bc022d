"""Questions with their real shares, overall and by group: from published tables, or added up from respondents."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from simworld.core.errors import InputError, listing, located
from simworld.core.metrics import normalise
from simworld.core.text import normalise_label, normalise_name
from simworld.survey import first_scales
from simworld.survey.dates import readings
from simworld.survey.io.survey_file import read_survey
from simworld.survey.question import Question, Questions
from simworld.survey.scales import is_scale
from simworld.survey.shares import Line, Shares, holds_shares, read_shares
from simworld.survey.subgroups import Subgroups, cross_tabulate, indicators
from simworld.survey.survey import Fieldwork, Survey

Group = tuple[str, str]  # a field and one of its values
EVERYONE: Group = ("", "")

# The columns of a table that describe a question, and so are no field of the people, by the key that each stands for.
_ABOUT = {"text": "text", "wording": "text", "date": "date", "year": "date", "place": "place", "country": "place"}
_ABOUT |= {"source": "source", "survey": "source", "block": "block", "ordered": "ordered"}
_PRIOR = 5  # a small group's shares lean on everyone's, as if on this many people


class Row(NamedTuple):
    shares: np.ndarray
    n: float | None


@dataclass(frozen=True, eq=False)
class Topline:
    """One asking of a single-choice question. `rows` always has `EVERYONE`."""

    question: Question
    rows: dict[Group, Row]
    date: str = ""
    place: str = ""
    source: str = ""

    def table(self, groups: Sequence[Group]) -> np.ndarray:
        """Groups by options, with NaN for a group that has no shares. Names match in any letter case."""
        own = {group_key(group): row.shares for group, row in self.rows.items()}
        blank = np.full(len(self.question.options), np.nan)
        return np.array([own.get(group_key(group), blank) for group in groups])


def group_key(group: Group) -> Group:
    """The form in which groups are compared."""
    return normalise_name(group[0]), normalise_label(group[1])


def read_real(source: Survey | Shares | str | Path) -> Survey | Shares:
    """Respondents or published shares, whichever a file holds."""
    if isinstance(source, Survey | Shares):
        return source
    return read_shares(source) if holds_shares(Path(source)) else read_survey(source)


def of_respondents(survey: Survey, questions: Iterable[Question], groups: Subgroups) -> list[Topline]:
    """Some of a survey's single choices, added up with its weights."""
    people, found = survey.people, []
    members = groups.members(people)
    for question in questions:
        answers = indicators(people.recorded[question.id], len(question.options))
        shares, sizes = cross_tabulate(members, people.weights, answers)
        smooth = normalise(np.nan_to_num(shares) * sizes[:, None] + _PRIOR * shares[0])
        rows = {group: Row(own, float(n)) for group, own, n in zip(groups.labels, smooth, sizes, strict=True) if n > 0}
        date = survey.fieldwork.get(question.id, Fieldwork()).date or ""
        found.append(Topline(question, rows, date, source=survey.name))
    return found


def of_shares(shares: Shares) -> list[Topline]:
    """Each asking of each question. A line about a group of two fields at once is of no use here, and is left out."""
    askings: dict[tuple[str, ...], list[Line]] = {}
    with located(shares.name):
        for line in map(_described, shares.lines):
            key = (line.question, line.date, line.place, line.source)
            askings.setdefault(tuple(normalise_name(each or "") for each in key), []).append(line)
    if not askings:
        raise InputError(f"{shares.name} has no shares. Give it a row for each option of each question.")
    return [_topline(shares, lines) for lines in askings.values()]


def with_texts(shares: Shares, questions: Questions) -> Shares:
    """With the wording filled in, where a line gives only the id of one of these questions."""
    texts = {normalise_name(each.id): each.text for each in questions}
    found = ((line, line.text or texts.get(normalise_name(line.question))) for line in shares.lines)
    return replace(shares, lines=tuple(line.model_copy(update={"text": text}) for line, text in found))


def blocks_of(questions: Sequence[Question]) -> list[str]:
    """Each one's block. The askings of one text are in the same block, or each would give the others away."""
    texts = [normalise_name(each.text) for each in questions]
    named = {text: each.block for text, each in zip(texts, questions, strict=True) if each.block}
    return [f"block {named[text]}" if text in named else f"question {text}" for text in texts]


def year_in(text: str) -> int | None:
    """The last year that a date or a setting names."""
    years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", text)
    return int(years[-1]) if years else None


def latest_of(toplines: Sequence[Topline]) -> Topline:
    """The one with the latest date. A date that cannot be read counts by its year alone."""
    dates = pd.Series([each.date for each in toplines], dtype=object)
    keys = []
    for text, day in zip(dates, pd.to_datetime(dates, format="mixed", errors="coerce", utc=True), strict=True):
        if year := year_in(text):
            keys.append((year, 0, 0) if pd.isna(day) else (year, day.month, day.day))
        else:  # perhaps with two digits for it
            keys.append(next(iter(readings(text)), (0, 0, 0)))
    return toplines[keys.index(max(keys))]


def groups_of(toplines: Iterable[Topline]) -> Subgroups:
    """Every group that has shares in any of them, as it is first spelt."""
    fields: dict[str, str] = {}
    labels = {EVERYONE: EVERYONE}
    for field, value in (group for each in toplines for group in each.rows):
        labels.setdefault(group_key((field, value)), (fields.setdefault(normalise_name(field), field), value))
    return Subgroups(list(labels.values()), dict.fromkeys(fields.values(), ()))


def with_fields_of(topline: Topline, groups: Subgroups) -> Topline:
    """With the field's name put right where a table gives only a value, as in a column headed Democrat."""
    known = {normalise_name(name) for name in groups.fields}

    def named(group: Group) -> Group:
        same = [each for each in groups.labels[1:] if normalise_label(each[1]) == normalise_label(group[1])]
        return same[0] if normalise_name(group[0]) == "group" and "group" not in known and len(same) == 1 else group

    return replace(topline, rows={named(group): row for group, row in topline.rows.items()})


def _described(line: Line) -> Line:
    """The line with what describes its question taken out of its group."""
    about = {_ABOUT[key]: value for name, value in line.group.items() if (key := normalise_name(name)) in _ABOUT}
    group = {name: value for name, value in line.group.items() if normalise_name(name) not in _ABOUT}
    return Line.checked(**line.model_dump() | about | {"group": group}) if about else line


def _topline(shares: Shares, lines: list[Line]) -> Topline:
    first = next((line for line in lines if not line.group), lines[0])
    place = f"{shares.name}, question {first.question[:60]!r}"
    texts = list(dict.fromkeys(line.text for line in lines if line.text))
    if len({normalise_name(text) for text in texts}) > 1:
        raise InputError(f"{place} has the texts {listing(texts, 2)}. Give each its own `question` or `date`.")
    text = texts[0] if texts else first.question
    if not texts and text.isascii() and " " not in text and not text.endswith("?"):
        raise InputError(f"{place}: a model needs the question's wording. Give it as `question`, or add `text`.")
    options = list(first.shares)
    guess = first_scales.is_scale(options) if shares.by_first_scales else is_scale(options)
    ordered = next((line.ordered for line in lines if line.ordered is not None), guess)
    block = next((line.block for line in lines if line.block), None)
    with located(place):
        question = Question(id=first.question[:200], text=text, options=options, ordered=ordered, block=block)
    rows: dict[Group, Row] = {}
    for line in (line for line in lines if len(line.group) < 2):
        group = next(iter(line.group.items()), EVERYONE)
        if group_key(group) in map(group_key, rows):
            raise InputError(f"{place} has two sets of shares for {' '.join(group).strip() or 'everyone'}. Keep one.")
        rows[group] = Row(shares.fractions(line, question), line.n)
    rows = {EVERYONE: rows.get(EVERYONE) or _added_up(rows, place)} | rows
    return Topline(question, rows, first.date or "", first.place or "", first.source or shares.name)


def _added_up(rows: dict[Group, Row], place: str) -> Row:
    """Everyone's shares, from the field whose groups have the most people."""
    names = dict.fromkeys(name for name, _ in rows)
    fields = [[row for (own, _), row in rows.items() if own == name] for name in names]
    counted = [own for own in fields if len(own) > 1 and all(row.n for row in own)]
    if not counted:
        raise InputError(f"{place} has no shares for everyone. Add them, or give each group's `n`.")
    most = max(counted, key=lambda own: sum(row.n or 0 for row in own))
    sizes = np.array([row.n for row in most], float)
    return Row(normalise(sizes @ np.array([row.shares for row in most])), float(sizes.sum()))

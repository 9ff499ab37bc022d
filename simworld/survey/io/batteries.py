"""Finding the columns that belong to one question: the rows of a grid, the ranks, or a column for each option."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile

import numpy as np

from simworld.core.text import normalise_label, repeated
from simworld.survey.io.decode import TICKED, UNTICKED
from simworld.survey.io.table import Column, is_negative, is_number
from simworld.survey.io.values import held
from simworld.survey.non_answers import is_blank, is_declined

# How tools name the parts of a question, in a heading and then in a bare name.
_WORDED = [
    re.compile(r"(?P<question>.+) \(choice=(?P<item>.+)\)"),  # REDCap
    re.compile(r"(?:\w+\[\w+\]\. )?(?P<question>.+?) ?\[(?P<item>[^\[\]]+)\]"),  # Google Forms and LimeSurvey
    re.compile(r"(?P<question>.+?) - (Selected Choice\W*)?(?P<item>.+)"),  # Qualtrics and SurveyMonkey
    re.compile(r"(?P<question>.+\?)[.:]? ?(?P<item>\w.*)"),  # Microsoft Forms, and SPSS files
]
_NAMED = re.compile(
    r"(?P<question>\S+?)(___|[_.]|(?<=\d)r)(?P<item>\d+|(?<=___)\w+)(_W\d+)?|(?!(\S+/)?(has|is|ever|any|had)_)(?P<stem>\S+)_(?P<word>[^\W_]+)"
)
_WRITE_IN = re.compile(r"(please )?specify\W*$|_(text|other|oth|specify)$|\[(other|comment)\]$|other - text$", re.I)
_SAYS_SEVERAL = re.compile(r"all that apply|up to \w+|as many as|more than one", re.IGNORECASE)
_LEAST_FOR_SINGLE = 10  # people who each tick only one. Fewer may do so by chance.


@dataclass
class Battery:
    """Columns that stand side by side, and are parts of one question. Each has its `item`."""

    name: str
    text: str
    columns: list[Column]
    is_declared: bool  # whether their headings say so, and not only their names
    marks: list[str] = field(default_factory=list)  # the values that tick an option, if these are ticks
    blanks: list[str] = field(default_factory=list)  # and the unusual ones that do not

    @property
    def labels(self) -> dict[str, str]:
        return {column.name: column.item for column in self.columns}

    def are_ranks(self) -> bool:
        places = {str(place): place for place in range(1, len(self.columns) + 1)}
        if len(places) < 3 or repeated(self.labels.values(), key=normalise_label):
            return False
        values = [[normalise_label(x) for x in held(column) if not _is_nothing(x)] for column in self.columns]
        if all(len(each) < 2 for each in values) or not all(x in places for each in values for x in each):
            return False
        given = [np.array([places.get(normalise_label(x), 0) for x in c.values])[c.codes] for c in self.columns]
        ranks = np.sort(given, axis=0)
        if not self.is_declared and ((ranks > 0).sum(axis=0) > 1).sum() < _LEAST_FOR_SINGLE:
            return False
        return bool(ranks.max() > 1 and not ((ranks[1:] == ranks[:-1]) & (ranks[1:] > 0)).any())

    def as_one_choice(self) -> Column | None:
        """Ticks of which nobody has two, as one column that holds each person's option."""
        ticked = np.array([np.isin(column.values, _marks(column) or [])[column.codes] for column in self.columns])
        counts = ticked.sum(axis=0)
        if counts.max() > 1 or counts.sum() < _LEAST_FOR_SINGLE or _SAYS_SEVERAL.search(self.text):
            return None
        codes = np.where(counts > 0, ticked.argmax(axis=0), len(ticked))
        return Column(self.name, self.text, values=[*self.labels.values(), ""], codes=codes, parts=self.labels)


def is_write_in(column: Column) -> bool:
    """Whether it holds what people typed beside an option such as "Other"."""
    is_named = any(map(_WRITE_IN.search, (column.name, column.text, column.item)))
    return is_named and not column.labels and not all(map(is_number, held(column))) and not _marks(column)


def grouped(columns: list[Column]) -> Iterator[Column | Battery]:
    """The columns in order, with those of one question together, and its ticks apart from its other parts."""
    for key, members in groupby(((_part(each), each) for each in columns), lambda pair: pair[0][0]):
        parts, own = zip(*members, strict=True)
        if key is None or (len(own) < 2 and own[0].kind != "item"):
            yield from own
            continue
        name, is_declared = key
        texts = [column.text for column in own]
        text = parts[0][1] or _stem(texts)
        items = [item if words else _rest(c, text) or item for (_, words, item), c in zip(parts, own, strict=True)]
        named = [replace(column, item=item) for column, item in zip(own, items, strict=True)]
        marks = [_marks(column) for column in named]
        ticks = [column for column, mark in zip(named, marks, strict=True) if mark is not None]
        if len(ticks) > 1 and any(marks) and not repeated([each.item for each in ticks], key=normalise_label):
            found = list(dict.fromkeys(value for mark in marks for value in mark or ()))
            blanks = list(
                dict.fromkeys(x for column in ticks for x in held(column) if x not in found and is_negative(x))
            )
            yield Battery(name, text, ticks, is_declared, found, blanks)
            named = [column for column, mark in zip(named, marks, strict=True) if mark is None]
        if named:
            yield Battery(name, text, named, is_declared)


def _part(column: Column) -> tuple[tuple[str, bool] | None, str, str]:
    """The question that a column may be a part of and whether that is declared, its text, and the part."""
    if column.kind == "item":
        return (column.block or column.text, True), column.text, column.item
    named = _NAMED.fullmatch(column.name)
    stem = named and (named["question"] or named["stem"])
    for pattern in _WORDED:
        if found := pattern.fullmatch(column.text or column.name):
            return (stem or found["question"], True), found["question"], found["item"]
    # Kobo names a question's options as it does a group's questions.
    question, slash, option = column.name.rpartition("/")
    if slash and _marks(column) is not None and not re.match(r"(has|is)_", option):
        return (question, True), question, option
    # Names such as income_cat and income_source are parts only if they are ticks.
    if named and stem and (named["item"] or _marks(column) is not None):
        return (stem, False), "", named["word"] or (f"{stem} {named['item']}" if "___" in column.name else column.name)
    return None, "", ""


def _stem(texts: list[str]) -> str:
    """The words with which they all begin."""
    words = zip(*map(str.split, texts), strict=False)
    return " ".join(each[0] for each in takewhile(lambda each: len(set(each)) == 1, words))


def _rest(column: Column, stem: str) -> str:
    """What a column's label adds to its battery's, or the label of its tick."""
    own = [label for label in _own_labels(column) if normalise_label(label) not in (*TICKED, "mentioned", "marked")]
    return own[0] if len(own) == 1 and _marks(column) else column.text.removeprefix(stem).strip(" -:")


def _marks(column: Column) -> list[str] | None:
    """The value that ticks a column, or none if nobody ticked it. None if it holds other answers."""
    values = held(column)
    if list(map(normalise_label, values)) == [normalise_label(column.item)]:  # even if the option is "No" or "0"
        return values
    marks = [value for value in values if not (_is_nothing(value) or is_declined(column.label(value)))]
    labels = {normalise_label(column.label(value)) for value in (*values, *column.labels)}
    # Where people say yes or no to each, it is a grid. So it is where they chose among other labels.
    is_other = "0" in column.labels and not re.match(r"(not|un)", normalise_label(column.labels["0"]))
    if len(marks) > 1 or "no" in labels or is_other or len(_own_labels(column)) > 1:
        return None
    is_mark = all(is_number(x) or normalise_label(x) in (*TICKED, "y", normalise_label(column.item)) for x in marks)
    return (
        marks
        if is_mark or (marks and normalise_label(marks[0]) in normalise_label(column.text or column.name))
        else None
    )


def _own_labels(column: Column) -> list[str]:
    return [label for code, label in column.labels.items() if not (_is_nothing(code) or is_declined(label))]


def _is_nothing(value: str) -> bool:
    return is_negative(value) or is_blank(value) or normalise_label(value) in UNTICKED

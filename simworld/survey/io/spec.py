"""The keys of a survey file."""

from collections.abc import Iterable
from itertools import compress, pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from simworld.core.config import Keyword, OneOrMore, Spec
from simworld.core.errors import InputError, listing
from simworld.core.text import Key, first_spellings, lookup, normalise_label, normalise_name, repeated
from simworld.survey.conditions import Condition
from simworld.survey.question import Question, Text
from simworld.survey.question_types import TYPES, TypeName

_BY_COLUMNS = [name for name, kind in TYPES.items() if kind.cells in ("choice", "ticks", "ranks")]


def _by_code(options: Any, key: Key) -> Any:
    """A list of labels stands for cells that hold those labels."""
    if not isinstance(options, list | tuple | dict):
        raise ValueError("give a list such as [Yes, No], or codes and labels such as {1: Yes, 2: No}.")
    labels = options.values() if isinstance(options, dict) else options
    if not all(isinstance(label, str | int | float) for label in labels):
        raise ValueError("every option needs a plain label. Quote a label that holds a comma or a colon.")
    if again := repeated(map(str, options), key):
        raise ValueError(f"{listing(again)} stands twice. Keep one.")
    return options if isinstance(options, dict) else {label: label for label in options}


Labels = Annotated[dict[str, Text], BeforeValidator(lambda value: _by_code(value, normalise_label))]
Columns = Annotated[dict[str, Text], BeforeValidator(lambda value: _by_code(value, normalise_name))]


class FieldSpec(Spec):
    """A profile or extra field, and how its column is read.

    Args:
        column: The table's column. By default it has the field's name.
        bands: For a column of numbers, where each new band starts. `[35, 50]` gives <35, 35-49 and 50+.
        labels: Each code's label, or a list of the labels where the cells hold them. Any other value is an error.
            Without `labels` or `bands`, the cells are taken as they are.
        columns: Where each value has a column of its own that is ticked or not, each column's label.
        missing: Values that mean no answer in this column, besides those of the whole survey.
    """

    column: str | None = None
    bands: tuple[float, ...] = ()
    labels: Labels | None = None
    columns: Columns | None = None
    missing: OneOrMore[str | None] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(low >= high for low, high in pairwise(self.bands)):
            raise ValueError("`bands` must rise, such as [35, 50, 65].")
        if self.bands and self.labels:
            raise ValueError("give `bands` or `labels`, not both.")
        if self.columns and (self.column or self.bands or self.labels):
            raise ValueError("`columns` replaces `column`, `bands` and `labels`.")
        return self


class QuestionSpec(Spec):
    """A question, and where its answers stand in the table. Keys that are not described here are as for `Question`.

    Args:
        type: `single` for one choice, `multi` for any number of them, `ranking`, `numeric`, `open` for free text, or
            `grid` for several single choices with the same options. By default a question with options is a single
            choice, and one without is open.
        column: The table's column. By default it has the question's id as its name.
        options: Each code's label, such as `{1: Yes, 2: No}`, or a list of the labels where the cells hold them.
            Several codes may share a label.
        columns: Where each option has a column of its own, each column's label. It replaces `options`, and needs a
            `type`: `multi`, `ranking`, or `single` if nobody ticks two.
        distribution: For a single choice on which people spread their belief, each option's column and its label.
            The cells hold counts, shares or percentages. It replaces `column` and `options`.
        rows: For a grid, each row's id, which is also its column, and the text that follows the question's own.
        selected: The values that mean a tick under `columns`. By default they are 1, yes, true, x, selected, checked
            and the option's label.
        not_selected: The values that mean no tick under `columns`. By default they are 0, no, false, not selected and
            unchecked.
        missing: Values that mean no answer to this question, besides those of the whole survey.
    """

    id: str
    text: Text
    type: Annotated[Literal[TypeName, "grid"], Keyword] | None = None
    column: str | None = None
    options: Labels | None = None
    columns: Columns | None = None
    distribution: Columns | None = None
    rows: Columns | None = None
    selected: OneOrMore[str] | None = None
    not_selected: OneOrMore[str] | None = None
    missing: OneOrMore[str | None] = ()
    ordered: bool = False
    off_scale: OneOrMore[str] | None = None
    statements: tuple[Text, ...] = ()
    block: str | None = None
    same_as: str | None = None
    ask_if: OneOrMore[Condition] = ()
    skip_if: OneOrMore[Condition] = ()
    exclusive: OneOrMore[str] = ()
    max_choices: int | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        name = f"question {self.id!r}"
        if (self.type == "grid") != bool(self.rows):
            raise ValueError(f"{name}: `type: grid` and `rows` go together.")
        if self.columns and (self.options or self.type not in _BY_COLUMNS):
            raise ValueError(f"{name}: `columns` replaces `options`, with `type: multi`, `ranking` or `single`.")
        if self.distribution and (self.options or self.columns or self.column or self.type not in (None, "single")):
            raise ValueError(f"{name}: `distribution` replaces `column` and `options` in a single choice.")
        try:
            for each in self.expanded():
                each.question()
        except InputError as error:
            raise ValueError(str(error)) from None  # at this entry, since the file may not have the Question's keys
        return self

    def expanded(self) -> list["QuestionSpec"]:
        """A grid as one single-choice question per row, all in one block. Any other question stands for itself."""
        if not self.rows:
            return [self]
        shared = {"type": "single", "rows": None, "column": None, "block": self.block or self.id}
        texts = {id: f"{self.text} {row}" for id, row in self.rows.items()}
        return [self.model_copy(update={"id": id, "text": text, **shared}) for id, text in texts.items()]

    def without(self, codes: Iterable[str]) -> "QuestionSpec":
        """Without the options that have any of these codes or labels, which become missing."""
        gone, options = set(map(normalise_label, codes)), self.options or {}
        kept = [gone.isdisjoint(map(normalise_label, pair)) for pair in options.items()]
        if all(kept):
            return self
        left = dict(compress(options.items(), kept))
        labels = list(first_spellings(options.values()))
        stays = [label in first_spellings(left.values()) for label in labels]
        changes: dict[str, Any] = {"options": left, "statements": tuple(compress(self.statements, stays))}
        changes["missing"] = (*self.missing, *(x for pair in options.items() if pair[0] not in left for x in pair))
        for key in ("off_scale", "exclusive"):
            if listed := getattr(self, key):
                changes[key] = tuple(each for each in listed if lookup(each, left.values(), normalise_label))
        return self.model_copy(update=changes)

    def question(self) -> Question:
        """The question as it is asked, without what concerns the table."""
        labels = first_spellings((self.options or {}).values())
        settings = self.model_dump(include=set(Question.model_fields))
        settings["type"] = self.type or ("open" if self.options is None and not self.distribution else "single")
        settings["options"] = list((self.columns or self.distribution or labels).values())
        return Question(**settings)

    @property
    def column_names(self) -> list[str]:
        return list(self.columns or self.distribution or self.rows or [self.column or self.id])


class SurveySpec(Spec):
    """A survey file, which describes a table of respondents.

    Args:
        data: The table, relative to this file: CSV, TSV, Excel, SPSS, Stata, SAS or Parquet.
        name: What reports call the survey. By default it is this file's name.
        date: When the survey was in the field. Estimates say that they hold for this date.
        wave: In a table of several waves, the column that has each respondent's date or year. It replaces `date`, and
            becomes an `extra` field.
        design_effect: The design effect of the whole design, weighting included. It widens intervals.
        encoding: The table's encoding, such as cp1250, if it is not UTF-8, UTF-16, cp1252, cp1251 or cp949.
        sheet: The sheet of an Excel workbook. By default it is the one with the wanted columns, or else the widest.
        decimal: The decimal mark, for numbers such as 1,250 that could be read both ways.
        id: The column of respondents' ids. Without it, the rows are numbered from 1.
        weight: The column of survey weights. Without it, everyone has the weight 1. Those whose weight is empty or
            missing are left out.
        missing: Values that mean no answer in any question or field. An empty cell always does. A question that lists
            such a value among its options keeps it as an answer.
        always_missing: Values that mean no answer everywhere, even in a question that lists them among its options.
        exclude: By column, the values whose rows are no respondents, such as {Status: [Survey Preview, Spam]}.
        profile: What a persona knows of itself. Give each field's column or its settings, or a list of columns.
        extra: More fields, written as for `profile`. They serve to group and filter, and are never shown to a mind.
        questions: The questions, in the order in which they were asked.
    """

    data: str | None = None
    name: str | None = None
    date: str | None = None
    wave: str | None = None
    design_effect: Annotated[float, Field(ge=1)] = 1.0
    encoding: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    id: str | None = None
    weight: str | None = None
    missing: OneOrMore[str | None] = ()
    always_missing: OneOrMore[str] = ()
    exclude: dict[str, OneOrMore[str]] = {}
    profile: dict[str, FieldSpec] = {}
    extra: dict[str, FieldSpec] = {}
    questions: tuple[QuestionSpec, ...] = ()

    @field_validator("profile", "extra", mode="before")
    @classmethod
    def _short_forms(cls, fields: Any) -> Any:
        if isinstance(fields, list):
            return {str(name): {} for name in fields}
        if isinstance(fields, dict):
            return {name: {"column": each} if isinstance(each, str) else each or {} for name, each in fields.items()}
        return fields

    @model_validator(mode="after")
    def _distinct_fields(self) -> Self:
        if again := repeated([*self.profile, *self.extra]):
            raise ValueError(f"the field {listing(again)} stands twice under `profile` and `extra`. Keep one.")
        if self.wave and self.date:
            raise ValueError("give `date` for one wave or `wave` for a column of dates, and not both.")
        if self.wave and lookup(self.wave, self.profile):
            raise ValueError(f"{self.wave} is the `wave`, which is no part of a person. Take it out of `profile`.")
        return self

    @property
    def column_names(self) -> list[str]:
        fields = [x for name, own in (self.profile | self.extra).items() for x in own.columns or [own.column or name]]
        asked = [name for question in self.questions for name in question.column_names]
        return [name for name in (self.id, self.weight, self.wave, *fields, *asked) if name]

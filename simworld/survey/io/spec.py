"""The keys of a survey file."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from simworld.core.config import Keyword, OneOrMore, Spec
from simworld.core.errors import InputError, listing
from simworld.core.text import Key, normalise_label, normalise_name, repeated
from simworld.survey.conditions import Condition
from simworld.survey.question import Question, Text
from simworld.survey.question_types import TYPES, TypeName

_BY_COLUMNS = [name for name, kind in TYPES.items() if kind.cells in ("ticks", "ranks")]


def _by_code(options: Any, key: Key) -> Any:
    """A list of labels stands for cells that hold those labels."""
    if not isinstance(options, list | tuple | dict):
        raise ValueError("give a list such as [Yes, No], or codes and labels such as {1: Yes, 2: No}.")
    if not all(
        isinstance(each, str | int | float) for each in (options.values() if isinstance(options, dict) else options)
    ):
        raise ValueError("every option needs a plain label. Quote a label that holds a comma or a colon.")
    if again := repeated(map(str, options), key):
        raise ValueError(f"{listing(again)} stands twice. Keep one.")
    return options if isinstance(options, dict) else {label: label for label in options}


Labels = Annotated[dict[str, Text], BeforeValidator(lambda value: _by_code(value, normalise_label))]
Columns = Annotated[dict[str, Text], BeforeValidator(lambda value: _by_code(value, normalise_name))]


class FieldSpec(Spec):
    column: str | None = None
    bands: tuple[float, ...] = ()
    labels: Labels | None = None
    missing: OneOrMore[str | None] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(low >= high for low, high in pairwise(self.bands)):
            raise ValueError("`bands` must rise, such as [35, 50, 65].")
        if self.bands and self.labels:
            raise ValueError("give `bands` or `labels`, not both.")
        return self


class QuestionSpec(Spec):
    """A question, and where its answers stand in the table."""

    id: str
    text: Text
    type: Annotated[Literal[TypeName, "grid"], Keyword] | None = None
    column: str | None = None
    options: Labels | None = None
    columns: Columns | None = None  # multi-select or ranking with a column per option: each column's label
    distribution: Columns | None = None  # a column per option, for how much of each person's belief it has
    rows: Columns | None = None  # grid: each row's id and text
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
        if (self.type == "grid") != bool(self.rows):
            raise ValueError(f"question {self.id!r}: `type: grid` and `rows` go together.")
        if self.columns and (self.options or self.type not in _BY_COLUMNS):
            raise ValueError(f"question {self.id!r}: `columns` replaces `options`, with `type: multi` or `ranking`.")
        if self.distribution and (self.options or self.columns or self.column or self.type not in (None, "single")):
            raise ValueError(
                f"question {self.id!r}: `distribution` replaces `column` and `options` in a single choice."
            )
        try:
            for each in self.expanded():
                each.question()
        except InputError as error:
            raise ValueError(str(error)) from None  # at this entry, since the file may not have the Question's keys
        return self

    def expanded(self) -> list["QuestionSpec"]:
        """A grid as one single-choice question per row, all in one block."""
        shared = {"type": "single", "rows": None, "column": None, "block": self.block or self.id}
        rows = (self.rows or {}).items()
        return [self.model_copy(update={"id": id, "text": f"{self.text} {row}", **shared}) for id, row in rows] or [
            self
        ]

    def question(self) -> Question:
        labels: dict[str, str] = {}
        for label in (self.options or self.columns or {}).values():
            labels.setdefault(normalise_label(label), label)
        settings = self.model_dump(include=set(Question.model_fields))
        kind = self.type or ("open" if self.options is None and not self.distribution else "single")
        options = list((self.columns or self.distribution or labels).values())
        return Question.checked(**settings | {"type": kind, "options": options})

    @property
    def column_names(self) -> list[str]:
        return list(self.columns or self.distribution or self.rows or [self.column or self.id])


class SurveySpec(Spec):
    data: str | None = None
    name: str | None = None
    date: str | None = None
    design_effect: Annotated[float, Field(ge=1)] = 1.0
    encoding: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    id: str | None = None
    weight: str | None = None
    missing: OneOrMore[str | None] = ()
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
        return self

    @property
    def column_names(self) -> list[str]:
        fields = [each.column or name for name, each in (self.profile | self.extra).items()]
        asked = [name for question in self.questions for name in question.column_names]
        return [name for name in (self.id, self.weight, *fields, *asked) if name]

"""Questions, and the single-choice items that minds answer."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict, Unpack

import numpy as np
from pydantic import Field, model_validator

from simworld.core.config import Keyword, OneOrMore, Spec
from simworld.core.errors import InputError, listing
from simworld.core.text import normalise_label, normalise_name, repeated, require
from simworld.survey.conditions import Condition
from simworld.survey.question_types import TYPES, QuestionType, TypeName

MAX_OPTIONS = 300
MAX_TEXT = 10_000
PIPE = re.compile(r"\{([^{}]+)\}")

# "Unsure" and "Neither" are absent on purpose: they are usually the middle of a scale.
_NON_ANSWER = re.compile(
    r"(i )?(don'?t|do not) know|dk|refused?|(i )?prefer not to (say|answer)|no answer|not applicable|n/a"
    r"|can'?t (choose|say)|no opinion|decline to (state|answer)"
)

Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]


class QuestionSettings(TypedDict, total=False):
    """The arguments of `Question` as users write them, for editors and type checkers."""

    id: str
    text: str
    type: TypeName
    options: Sequence[str | float]
    ordered: bool
    off_scale: Sequence[str] | None
    statements: Sequence[str]
    block: str | None
    same_as: str | None
    ask_if: Mapping[str, Any] | Sequence[Mapping[str, Any]]
    skip_if: Mapping[str, Any] | Sequence[Mapping[str, Any]]
    exclusive: Sequence[str]
    max_choices: int | None
    min: float | None
    max: float | None
    bins: Sequence[Sequence[float]]


class Question(Spec):
    """One question. With options it is a single choice, and without them it is open, unless `type` says otherwise.

    Args:
        id: The name by which results, conditions and piping refer to the question.
        text: The wording. `{id}` in it, with an earlier question's id as it is spelt, is replaced by that answer.
        type: `single` for one choice, `multi` for any number of them, `ranking`, `numeric`, or `open` for free text.
        options: The answers to choose among or rank, from 2 to 300.
        ordered: Whether the options are a scale, listed from one end to the other.
        off_scale: The options that have no place on the scale. If this is left out, English options such as
            "Don't know" and "Refused" are recognised.
        statements: Each option as a sentence that a person could say, in the same order. Local models speak and
            listen in these words, and speech is checked against them.
        block: The name of a set of related questions, which a study can ask together by that name.
        same_as: The id of a question in the fit or the comparison that this one is, though it is worded differently.
        ask_if: Ask only those who meet this condition on fields or earlier answers, such as `{"vote": "No"}` or
            `{"age": {"min": 65}}`. All names in a condition must hold, and any one condition in a list will do.
        skip_if: Do not ask those who meet this condition, which is written as for `ask_if`.
        exclusive: The options of a multi-select that rule out the others, such as "None of these".
        max_choices: The most options that a person may tick in a multi-select.
        min: The lowest answer to a numeric question.
        max: The highest answer to a numeric question.
        bins: For each bin of a numeric question, the values that its answers are drawn from. A mind fills this in.

    Raises:
        InputError: If a setting is unknown or invalid, or does not suit the type.

    Example:
        >>> tax = sw.Question(id="tax", text="Raise taxes?", options=["No", "Maybe", "Yes", "Don't know"], ordered=True)
        >>> tax.type, tax.non_answers
        ('single', ("Don't know",))
        >>> sw.Question(id="why", text="Why do you say {tax}?", ask_if={"tax": ["No", "Yes"]}).type
        'open'
    """

    id: Annotated[str, Field(min_length=1, max_length=200)]
    text: Text
    type: Annotated[TypeName, Keyword] = "single"
    options: tuple[Text, ...] = ()
    ordered: bool = False
    off_scale: OneOrMore[str] | None = None
    statements: tuple[Text, ...] = ()
    block: str | None = None
    same_as: str | None = None
    ask_if: OneOrMore[Condition] = ()
    skip_if: OneOrMore[Condition] = ()
    exclusive: OneOrMore[str] = ()
    max_choices: Annotated[int, Field(ge=1)] | None = None
    min: float | None = None
    max: float | None = None
    bins: tuple[tuple[float, ...], ...] = ()

    if TYPE_CHECKING:  # going by the fields, a type checker would refuse a list of options

        def __init__(self, **settings: Unpack[QuestionSettings]) -> None: ...

    @model_validator(mode="before")
    @classmethod
    def _open_without_options(cls, data: Any) -> Any:
        if isinstance(data, dict) and not {"options", "type"} & {str(key).lower() for key in data}:
            return {**data, "type": "open"}
        return data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        name, count = f"question {self.id!r}", len(self.options)
        if not self.kind.has_options:
            if count or self.ordered:
                raise ValueError(f"{name} is {self.type}, so it takes no `options` or `ordered`.")
        elif count < 2:
            raise ValueError(f"{name} needs at least two options, and has {count}. For free text, leave `options` out.")
        if count > MAX_OPTIONS:
            raise ValueError(f"{name} has {count} options and the limit is {MAX_OPTIONS}.")
        if again := repeated(self.options, key=normalise_label):
            raise ValueError(f"{name} lists the option {listing(again)} twice. Keep one.")
        for label in (*(self.off_scale or ()), *self.exclusive):
            require(label, self.options, "option", name, key=normalise_label)
        if self.statements and len(self.statements) != count:
            raise ValueError(f"{name} has {count} options, so it needs {count} statements, in the same order.")
        if self.ordered and count - len(self.non_answers) < 2:
            raise ValueError(f"{name} is ordered, so it needs at least two options on the scale.")
        for other, kind in TYPES.items():
            if any(getattr(self, key) not in (None, ()) for key in set(kind.own_keys) - set(self.kind.own_keys)):
                raise ValueError(f"{name}: `{'` and `'.join(kind.own_keys)}` need `type: {other}`.")
        self.kind.check()
        return self

    def __hash__(self) -> int:
        # pydantic would hash every field, and conditions are dicts.
        return hash((self.id, self.text, self.options))

    @property
    def non_answers(self) -> tuple[str, ...]:
        """The "don't know" and refusal options, which stay off an ordered scale."""
        if self.off_scale is None:
            return tuple(filter(is_non_answer, self.options))
        return tuple(self.options[self.position(label)] for label in self.off_scale)

    @property
    def kind(self) -> QuestionType:
        """The object that holds all that depends on the question's `type`."""
        return TYPES[self.type](self)

    def position(self, label: str) -> int:
        """Return where an option stands among the options, from 0.

        Args:
            label: The option, in any letter case.
        """
        return self.options.index(require(label, self.options, "option", self.id, key=normalise_label))

    def items(self) -> list["Item"]:
        """Return what is asked of a mind: one item, or one for each option of a multi-select or ranking."""
        return [Item(self, *parts) for parts in self.kind.items()]

    def worded(self, wording: str | None, piped: Mapping[str, str]) -> str:
        """Return the text as one persona is asked it.

        Args:
            wording: A form's text for the question, or None for its own.
            piped: By question id, the earlier answer to put in place of each `{id}`.
        """
        return PIPE.sub(lambda found: piped.get(found[1], found[0]), wording or self.text)

    def changed(self, **settings: Unpack[QuestionSettings]) -> "Question":
        """Return a copy with some settings replaced.

        Args:
            **settings: Any of the arguments of `Question`.
        """
        merged: dict[str, Any] = {**self.model_dump(), **settings}
        return Question(**merged)


@dataclass(frozen=True)
class Item:
    """One choice within a question. An open question is one item with no options.

    Attributes:
        question: The question that the item belongs to.
        name: The option that is being ticked or ranked. It is empty if the question has only this item.
        options: What a mind chooses among: the question's options, a tick or none, the ranks, or a number's bins.
        ordered: Whether those options are a scale.
    """

    question: Question
    name: str
    options: tuple[str, ...]
    ordered: bool

    @property
    def key(self) -> str:
        """The item's name among all the questions' items: the question's id, or `id[option]`."""
        return f"{self.question.id}[{self.name}]" if self.name else self.question.id

    @cached_property
    def on_scale(self) -> np.ndarray:
        """For each option, whether it is a real answer and not one such as "Don't know"."""
        off = self.question.non_answers if self.question.kind.one_choice else ()
        return np.array([label not in off for label in self.options], bool)

    @cached_property
    def mirror(self) -> np.ndarray:
        """The position of each option's opposite. Those off the scale stay where they are."""
        positions = np.arange(len(self.options))
        positions[self.on_scale] = positions[self.on_scale][::-1]
        return positions

    @cached_property
    def points(self) -> np.ndarray:
        """A row for each option: its place on a scale, with "Don't know" in the middle, or a corner of its own."""
        values = self.values
        if np.isnan(values).all():
            return np.eye(len(values)) / np.sqrt(2)
        low, high = np.nanmin(values), np.nanmax(values)
        return np.nan_to_num((values - low) / (high - low or 1), nan=0.5)[:, None]

    @cached_property
    def values(self) -> np.ndarray:
        """Each option as a number: a stance from 0 to 1, a rank, a tick or a bin's mean. NaN where it has none."""
        return self.question.kind.values(self.on_scale)


class Questions:
    """Questions in the order in which they are asked. Index them by id, position or slice.

    Args:
        questions: One question or several, each with an id of its own.
    """

    def __init__(self, questions: "Iterable[Question] | Question" = ()) -> None:
        self._all = [questions] if isinstance(questions, Question) else list(questions)
        if others := [each for each in self._all if not isinstance(each, Question)]:
            raise InputError(f"expected Question objects, such as survey.questions['id'], not {listing(others, 3)}.")
        if again := repeated(question.id for question in self._all):
            raise InputError(f"duplicate question id {listing(again)}. Give each question its own id.")
        self._by_id = {question.id: question for question in self._all}

    @property
    def ids(self) -> list[str]:
        """The questions' ids, in order."""
        return list(self._by_id)

    def worded_like(self, question: Question) -> list[Question]:
        """Return those that have the same type, text and options as a question, in any letter case and order.

        Args:
            question: The question to look for.
        """
        return self._by_wording.get(wording(question), [])

    @cached_property
    def _by_wording(self) -> dict[tuple[object, ...], list[Question]]:
        found: dict[tuple[object, ...], list[Question]] = {}
        for question in self._all:
            found.setdefault(wording(question), []).append(question)
        return found

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, str):
            return self._by_id.get(key) or self._by_id[require(key, self._by_id, "question")]
        return Questions(self._all[key]) if isinstance(key, slice) else self._all[key]

    def __iter__(self) -> Iterator[Question]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def __contains__(self, question_id: object) -> bool:
        return question_id in self._by_id

    def __repr__(self) -> str:
        return f"Questions({listing(self.ids)})"


def is_non_answer(label: str) -> bool:
    """Whether a label is an English way to say "don't know" or to refuse."""
    text = normalise_label(label)
    return any(_NON_ANSWER.fullmatch(part.strip(" .()")) for part in [text, *text.split("/")])


def wording(question: Question) -> tuple[object, ...]:
    """What two questions share if they read the same, in any letter case and order of the options."""
    return question.type, normalise_name(question.text), frozenset(map(normalise_label, question.options))

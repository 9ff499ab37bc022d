"""All that differs between types of question. Other code asks `question.kind`, and never tests a type's name.

A mind knows nothing of types. It answers items: it gives probabilities for an item's options, or writes a text. A type
says which items a question becomes (`items`), how their probabilities become one persona's answer (`choose`), and what
that answer means (`values`, `answer`, `matches`).

To add a type:

1. Subclass `QuestionType`. Set `cells` and the flags that hold, and override the methods whose defaults, which are
   those of a single choice, do not suit. `Multi` is a full example.
2. Put its name in `TypeName` and its class in `TYPES`, and describe it under `type` in the docstrings of
   `Question` and `io.spec.QuestionSpec`.
3. If it has settings of its own, add them to both of those classes and to `QuestionSettings`, list them in
   `own_keys`, and refuse bad values in `check`.
4. If it has several items, set `item_template`. A new template goes in `minds/llm/english.yaml`, and its variables in
   `minds/llm/prompts.py`.
5. If a table holds its answers in a new way, or not every answer in an old way is valid, add a value for `cells` and
   read it in `io.decode.Decoder.answers`. For `simworld inspect` to guess the type, teach `io/answers.py` too.
6. Run `python tools/schemas.py`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.random import choose
from simworld.core.text import as_text
from simworld.survey.conditions import holds

if TYPE_CHECKING:
    from simworld.survey.question import Question

TypeName = Literal["single", "open", "multi", "numeric", "ranking"]
SELECTION = ("Not selected", "Selected")
PerItem = list[np.ndarray]  # an array for each of a question's items
ItemParts = tuple[str, tuple[str, ...], bool]  # an item's name, its options, and whether they are ordered


class QuestionType:
    """The behaviour of one question, according to its type.

    The answers to an item are held as an array of codes, one for each person: option positions, numbers or texts.

    Attributes:
        question: The question.
        cells: How a table of real people holds the answers: as one `choice`, `text` or `number`, or as `ticks` or
            `ranks`, which are a list in one cell or a column for each option.
        own_keys: The settings that this type takes. They are an error with a type that does not list them.
        missing: The code for no answer. Its dtype is that of all the codes.
        is_text: Whether the answer is written, so that there are no options and no probabilities.
        is_number: Whether the answer is a number. The item's options are then bins, and the number is drawn from one.
        one_choice: Whether the answer is exactly one of the question's options, so that a persona can argue for it,
            vote for it or be committed to it.
        has_shares: Whether each option has a share of people who chose it, such as a poll would publish. An export
            then holds the options' labels, and otherwise their `values`.
        can_be_discussed: Whether the question can be on the agenda of a deliberation.
        joint_items: Whether one item's answer limits the others', as a rank does. The items are then scored by
            their draws, serve the fit as one number each, and are left out of `coherent` draws and of `Coherence`.
        item_template: The prompt template that puts one item to a language model. It is required with several items.
        option_templates: The names of the prompt templates for an item's options, if those are not the user's words.
        mean_title: With several items, the title of a report's axis for each item's mean of `values`.
        mean_format: How a report's table writes an item's name and that mean, for `str.format`.
        axis_format: The format of that axis's ticks, in Plotly's notation, or "" for Plotly's own.
    """

    cells: Literal["choice", "text", "number", "ticks", "ranks"]
    own_keys: tuple[str, ...] = ()
    missing: Any = np.int16(-1)
    is_text = False
    is_number = False
    one_choice = False
    has_shares = False
    can_be_discussed = False
    joint_items = False
    item_template = ""
    option_templates: tuple[str, ...] = ()
    mean_title = mean_format = axis_format = ""

    def __init__(self, question: "Question") -> None:
        self.question = question

    @property
    def has_options(self) -> bool:
        """Whether the question must list its `options`."""
        return not (self.is_text or self.is_number)

    @property
    def has_scale(self) -> bool:
        """Whether a persona's answer is a place on one scale, along which it can move."""
        return self.one_choice and not np.isnan(self.question.items()[0].values).all()

    @property
    def rests_on_draws(self) -> bool:
        """Whether rules across the items bend each one's shares away from its probabilities."""
        return self.joint_items or bool(self.question.max_choices)

    def check(self) -> None:
        """Raise `ValueError` for settings that do not suit this type. `Question` checks what all types share."""

    def blank(self, count: int) -> np.ndarray:
        """One item's coded answers for people who gave none."""
        return np.full(count, self.missing)

    def items(self) -> list[ItemParts]:
        """The name, options and orderedness of each item. The name is empty if there is only one item."""
        return [("", self.question.options, self.question.ordered)]

    def values(self, on_scale: np.ndarray) -> np.ndarray:
        """Each of an item's options as a number, or NaN. `on_scale` is false for those such as "Don't know"."""
        values = np.full(len(on_scale), np.nan)
        if self.question.ordered or on_scale.sum() == 2:
            values[on_scale] = np.linspace(0, 1, on_scale.sum())
        return values

    def draw_key(self, number: int) -> tuple[object, ...]:
        """What sets the draw for the item at this position apart. It is hashed, so changing it changes answers."""
        return ()

    def choose(self, probabilities: PerItem, draws: PerItem, shared: Callable[[], np.ndarray]) -> np.ndarray:
        """Turn probabilities into answers.

        Args:
            probabilities: For each item, personas by options.
            draws: For each item, a uniform number for each persona.
            shared: Gives one more uniform number for each persona, for a choice that concerns all the items.

        Returns:
            Items by personas: the position of the chosen option.
        """
        return choose(probabilities[0], draws[0])[None]

    def answer(self, coded: Sequence[Any]) -> Any:
        """One person's answer as a user would write it, from the code for each item. None if there is none."""
        return self.question.options[coded[0]] if coded[0] >= 0 else None

    def matches(self, coded: PerItem, wanted: Any) -> np.ndarray:
        """Who gave an answer that a condition wants, from each item's coded answers."""
        return holds(self.question.id, pd.Series(pd.Categorical.from_codes(coded[0], self.question.options)), wanted)


class Single(QuestionType):
    """One choice among the options."""

    cells = "choice"
    one_choice = has_shares = can_be_discussed = True


class Open(QuestionType):
    """Free text."""

    cells, missing = "text", np.array("", object)
    is_text = can_be_discussed = True

    def answer(self, coded: Sequence[Any]) -> Any:
        return coded[0] or None

    def matches(self, coded: PerItem, wanted: Any) -> np.ndarray:
        raise InputError(f"{self.question.id} is an open question, so a condition cannot test it.")


class Numeric(QuestionType):
    """A number, asked as a choice among bins."""

    cells, missing = "number", np.nan
    own_keys = ("min", "max")
    is_number = True

    def check(self) -> None:
        question = self.question
        if question.min is not None and question.max is not None and question.min >= question.max:
            raise ValueError(f"question {question.id!r}: `min` must be below `max`.")

    def items(self) -> list[ItemParts]:
        ends = (dict.fromkeys(map(as_text, (values[0], values[-1]))) for values in self.question.bins)
        return [("", tuple(" – ".join(end) for end in ends), True)]

    def values(self, on_scale: np.ndarray) -> np.ndarray:
        return np.array([np.mean(values) for values in self.question.bins])

    def answer(self, coded: Sequence[Any]) -> Any:
        return None if np.isnan(coded[0]) else float(coded[0])

    def matches(self, coded: PerItem, wanted: Any) -> np.ndarray:
        return holds(self.question.id, pd.Series(coded[0]), wanted)


class _ItemPerOption(QuestionType):
    """A type with an item for each option. A condition on an option holds if its item's code is `picked`."""

    picked: int

    def matches(self, coded: PerItem, wanted: Any) -> np.ndarray:
        named = super().matches([np.arange(len(self.question.options))], wanted)
        return (np.array(coded)[named] == self.picked).any(axis=0)


class Multi(_ItemPerOption):
    """Any number of the options. Each is an item, which is ticked or not."""

    cells, picked = "ticks", 1
    own_keys = ("exclusive", "max_choices")
    has_shares = True
    item_template, option_templates = "tick", ("unticked", "ticked")
    mean_title, mean_format, axis_format = "Share selecting", "{} {:.0%}", ".0%"

    def items(self) -> list[ItemParts]:
        return [(label, SELECTION, False) for label in self.question.options]

    def values(self, on_scale: np.ndarray) -> np.ndarray:
        return np.array([0.0, 1.0])

    def draw_key(self, number: int) -> tuple[object, ...]:
        return (self.question.options[number],)

    def choose(self, probabilities: PerItem, draws: PerItem, shared: Callable[[], np.ndarray]) -> np.ndarray:
        """An option such as "None of these" is settled first, and the rest keep their overall chances."""
        question = self.question
        chances = np.column_stack([each[:, 1] for each in probabilities])
        alone = np.isin(range(len(question.options)), [question.position(label) for label in question.exclusive])
        open_to_rest = np.maximum(1 - chances[:, alone].sum(axis=1, keepdims=True), 1e-12)
        only = choose(np.hstack([chances[:, alone], open_to_rest]), shared())
        strength = np.where(alone, np.inf, (1 - np.column_stack(draws)) * open_to_rest / np.maximum(chances, 1e-300))
        ticked = (strength < 1) & (only == alone.sum())[:, None]
        if question.max_choices:
            ticked &= strength.argsort(axis=1).argsort(axis=1) < question.max_choices
        ticked[:, alone] = only[:, None] == np.arange(alone.sum())
        return ticked.astype(int).T

    def answer(self, coded: Sequence[Any]) -> Any:
        return [self.question.options[n] for n in np.flatnonzero(coded)] if coded[0] >= 0 else None


class Ranking(_ItemPerOption):
    """All the options in order. Each is an item, whose options are the ranks."""

    cells, picked = "ranks", 0
    joint_items = True
    item_template = "rank"
    mean_title, mean_format = "Mean rank", "{} (mean rank {:.1f})"

    def items(self) -> list[ItemParts]:
        ranks = tuple(str(rank + 1) for rank in range(len(self.question.options)))
        return [(label, ranks, True) for label in self.question.options]

    def values(self, on_scale: np.ndarray) -> np.ndarray:
        return np.arange(1.0, len(on_scale) + 1)

    def draw_key(self, number: int) -> tuple[object, ...]:
        return (number,)

    def choose(self, probabilities: PerItem, draws: PerItem, shared: Callable[[], np.ndarray]) -> np.ndarray:
        """Fill the ranks from first to last, each by the items' chances of that rank given that they are still left."""
        chances = np.stack(probabilities, axis=1) + 1e-12
        hazard = chances / np.cumsum(chances[..., ::-1], axis=2)[..., ::-1]
        ranks = np.full(chances.shape[:2], -1)
        for rank, draw in enumerate(draws):
            ranks[np.arange(len(ranks)), choose(np.where(ranks < 0, hazard[..., rank], 0), draw)] = rank
        return ranks.T

    def answer(self, coded: Sequence[Any]) -> Any:
        return [self.question.options[n] for n in np.argsort(coded)] if coded[0] >= 0 else None


TYPES: dict[TypeName, type[QuestionType]] = {
    "single": Single,
    "open": Open,
    "multi": Multi,
    "numeric": Numeric,
    "ranking": Ranking,
}

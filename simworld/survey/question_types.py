"""All that differs between types of question. Other code asks `question.kind`, and never tests a type's name.

To add a type, subclass `QuestionType`, and put its name in `TypeName` and `TYPES`.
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
ItemParts = tuple[str, tuple[str, ...], bool]  # an item's name, its options, and whether they are ordered


class QuestionType:
    """One question's behaviour. A mind only ever answers items, each a choice among options, or else writes a text.

    An item's answers are coded as option positions with -1 for none, as numbers with NaN, or as texts with "".
    """

    cells: Literal["choice", "text", "number", "ticks", "ranks"]  # how a table holds the answers
    own_keys: tuple[str, ...] = ()  # settings that no other type takes
    missing: Any = np.int16(-1)  # the code for no answer, which also gives the type of the codes
    is_text = False  # the answer is written, so there are no probabilities
    is_number = False  # the answer is a number, drawn from a bin
    one_choice = False  # the answer is one of the options, so a persona can argue for it, vote for it or be held to it
    has_shares = False  # people choose options, so each option has a share, such as a poll would publish
    can_be_discussed = False
    joint_items = False  # the items are drawn together, so an item's shares are not its probabilities
    item_template = ""  # the prompt template that puts one of several items
    option_templates: tuple[str, ...] = ()  # the templates for an item's options, if those are not the user's words
    mean_title, mean_format, axis_format = "", "", ""  # how a report shows the mean of each of several items

    def __init__(self, question: "Question") -> None:
        self.question = question

    @property
    def has_options(self) -> bool:
        return not (self.is_text or self.is_number)

    @property
    def has_scale(self) -> bool:
        """Whether a persona's answer is a place on one scale, along which it can move."""
        return self.one_choice and not np.isnan(self.question.items()[0].values).all()

    def blank(self, count: int) -> np.ndarray:
        """One item's coded answers for people who gave none."""
        return np.full(count, self.missing)

    def items(self) -> list[ItemParts]:
        return [("", self.question.options, self.question.ordered)]

    def values(self, on_scale: np.ndarray) -> np.ndarray:
        """Each of an item's options as a number, or NaN. `on_scale` is false for those such as "Don't know"."""
        values = np.full(len(on_scale), np.nan)
        if self.question.ordered or on_scale.sum() == 2:
            values[on_scale] = np.linspace(0, 1, on_scale.sum())
        return values

    def draw_key(self, number: int) -> tuple[object, ...]:
        """What sets the draw for this item apart from the others'. It is hashed, so changing it changes answers."""
        return ()

    def choose(
        self, probabilities: list[np.ndarray], draws: list[np.ndarray], shared: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """Items by personas: the options that each item's draws land on. `shared` gives one more draw per persona."""
        return choose(probabilities[0], draws[0])[None]

    def answer(self, coded: Sequence[Any]) -> Any:
        """One person's answer as a user would write it, from the code for each item. None if there is none."""
        return self.question.options[coded[0]] if coded[0] >= 0 else None

    def matches(self, coded: list[np.ndarray], wanted: Any) -> np.ndarray:
        """Who gave an answer that a condition wants, from each item's coded answers."""
        question = self.question
        return holds(question.id, pd.Series(pd.Categorical.from_codes(coded[0], question.options)), wanted)


class Single(QuestionType):
    cells = "choice"
    one_choice = has_shares = can_be_discussed = True


class Open(QuestionType):
    cells, missing = "text", np.array("", object)
    is_text = can_be_discussed = True

    def answer(self, coded: Sequence[Any]) -> Any:
        return coded[0] or None

    def matches(self, coded: list[np.ndarray], wanted: Any) -> np.ndarray:
        raise InputError(f"{self.question.id} is an open question, so a condition cannot test it.")


class Numeric(QuestionType):
    cells, missing = "number", np.nan
    own_keys = ("min", "max")
    is_number = True

    def items(self) -> list[ItemParts]:
        ends = (dict.fromkeys(map(as_text, (values[0], values[-1]))) for values in self.question.bins)
        return [("", tuple(" – ".join(end) for end in ends), True)]

    def values(self, on_scale: np.ndarray) -> np.ndarray:
        return np.array([np.mean(values) for values in self.question.bins])

    def answer(self, coded: Sequence[Any]) -> Any:
        return None if np.isnan(coded[0]) else float(coded[0])

    def matches(self, coded: list[np.ndarray], wanted: Any) -> np.ndarray:
        return holds(self.question.id, pd.Series(coded[0]), wanted)


class _ItemPerOption(QuestionType):
    picked: int  # the code that a condition takes for choosing the item

    def matches(self, coded: list[np.ndarray], wanted: Any) -> np.ndarray:
        named = holds(self.question.id, pd.Series(self.question.options, dtype="category"), wanted)
        return (np.array(coded)[named] == self.picked).any(axis=0)


class Multi(_ItemPerOption):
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

    def choose(
        self, probabilities: list[np.ndarray], draws: list[np.ndarray], shared: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """An option such as "None of these" is settled first, and the rest keep their overall chances."""
        question, chances = self.question, np.column_stack([each[:, 1] for each in probabilities])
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

    def choose(
        self, probabilities: list[np.ndarray], draws: list[np.ndarray], shared: Callable[[], np.ndarray]
    ) -> np.ndarray:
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

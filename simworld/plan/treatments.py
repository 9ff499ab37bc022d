"""What an experiment does to chosen people."""

from collections.abc import Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from simworld.core.config import Document, OneOrMore, Share, Spec
from simworld.core.errors import InputError, listing
from simworld.core.random import shuffled
from simworld.core.text import normalise_name
from simworld.survey.conditions import Condition
from simworld.survey.population import Population
from simworld.survey.question import Text


class Selector(Spec):
    """Some of the people.

    Args:
        where: Only those who meet this condition, such as {party: Democrat}.
        ids: Only those with these source ids.
        share: Only this share of them, drawn at random.
    """

    where: Condition | None = None
    ids: OneOrMore[str] = ()
    share: Share | None = None

    def personas(self, people: Population, *key: object, free: np.ndarray | None = None) -> np.ndarray:
        """A `share` is drawn from those who are still `free`, so that two minorities do not overlap."""
        chosen = people.meets_all(self.where or {})
        if self.ids:
            known = [normalise_name(id) for id in people.source_ids]
            wanted_ids = {normalise_name(id) for id in self.ids}
            if unknown := wanted_ids - set(known):
                raise InputError(
                    f"nobody has the id {listing(sorted(unknown))}. `ids` are source ids, not row numbers."
                )
            chosen &= np.array([id in wanted_ids for id in known])
        rows = np.flatnonzero(chosen)
        if self.share is not None:
            count = int(self.share * len(rows) + 0.5)
            if free is not None:
                rows = rows[free[rows]]
            rows = np.sort(shuffled(rows, *key)[:count])
        if not rows.size and self.share != 0:
            raise InputError("this chooses nobody. Loosen `where`, or raise `share`.")
        return rows


class Message(Selector):
    """A text that some people read before anyone speaks.

    Args:
        question: The agenda item that it is read with. The default is every one.
        text: What they read.
        rounds: The rounds in which they read it.
    """

    question: str | None = None
    text: Text
    rounds: Annotated[OneOrMore[Annotated[int, Field(ge=1)]], Field(min_length=1)] = (1,)


class Committed(Selector):
    """People who always give and argue one answer. They are left out of measures of change.

    Args:
        question: The single choice that they are committed on. The default is the first agenda item.
        answer: The option that they hold to.
    """

    question: str | None = None
    answer: str

    @model_validator(mode="after")
    def _not_everyone(self) -> Self:
        if not (self.where or self.ids) and self.share is None:
            raise ValueError("say who is committed, with `share`, `where` or `ids`.")
        return self


@cache
def _small_talk() -> tuple[str, ...]:
    return tuple(Document(Path(__file__).with_name("small_talk.yaml")).data["sentences"])


def off_topic(length: int, sentences: Sequence[str], seed: int) -> str:
    """Small talk of `length` characters, to the nearest word. The last sentence is the one that fits best."""
    bank = sentences or _small_talk()
    order = [bank[n] for n in shuffled(len(bank), seed)]
    text = ""
    for sentence in islice(cycle(order), length):
        if length - len(text) <= max(map(len, bank)):
            break
        text += f"{sentence} "
    left = length - len(text)
    text += min((each for each in order if len(each) >= left), key=len, default="")
    if len(text) - length <= 3:
        return text.strip()
    cut = min((n for n, letter in enumerate(f"{text} ") if letter == " "), key=lambda n: abs(n + 1 - length))
    return text[: cut if abs(cut + 1 - length) <= 8 else max(length - 1, 1)].rstrip(" ,.") + "."

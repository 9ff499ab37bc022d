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
from simworld.core.random import uniforms
from simworld.core.text import normalise_name
from simworld.survey.conditions import Condition
from simworld.survey.population import Population
from simworld.survey.question import Text


class Selector(Spec):
    """Those who meet `where` and have one of the `ids`, or a random `share` of them."""

    where: Condition | None = None
    ids: OneOrMore[str] = ()
    share: Share | None = None
    question: str | None = None

    def personas(self, people: Population, *key: object, free: np.ndarray | None = None) -> np.ndarray:
        """A `share` is drawn from those who are still `free`, so that two minorities do not overlap."""
        chosen = people.meets_all(self.where or {})
        if self.ids:
            known, wanted_ids = (
                [normalise_name(id) for id in people.source_ids],
                {normalise_name(id) for id in self.ids},
            )
            if strays := wanted_ids - set(known):
                raise InputError(f"nobody has the id {listing(sorted(strays))}. `ids` are source ids, not row numbers.")
            chosen &= np.array([id in wanted_ids for id in known])
        rows = np.flatnonzero(chosen)
        if self.share is not None:
            count, rows = int(self.share * len(rows) + 0.5), rows if free is None else rows[free[rows]]
            rows = np.sort(rows[np.argsort(uniforms(rows, *key))[:count]])
        if not rows.size and self.share != 0:
            raise InputError("this chooses nobody. Loosen `where`, or raise `share`.")
        return rows


class Message(Selector):
    """Heard before anyone speaks in these rounds, on every agenda item unless `question` names one."""

    text: Text
    rounds: Annotated[OneOrMore[Annotated[int, Field(ge=1)]], Field(min_length=1)] = (1,)


class Committed(Selector):
    """They always give and argue this answer, to the first agenda item unless `question` names another."""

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
    order = [bank[n] for n in np.argsort(uniforms(np.arange(len(bank)), seed))]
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

"""What an experiment's effect is an effect on: a mean place on a scale, or the share who give some answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simworld.core.errors import InputError
from simworld.survey.question import Question

Goal = str | Sequence[str] | None


class Outcome(NamedTuple):
    """`values` has each option's worth from 0 to 1, or NaN for one that is off the scale."""

    question: Question
    values: np.ndarray
    words: str

    @classmethod
    def of(cls, question: Question, goal: Goal) -> "Outcome":
        """One end of a scale stands for the mean place towards it. A list, or any other option, stands for a share."""
        if not question.kind.one_choice:
            raise InputError(f"{question.id} is not a single choice, and an effect is measured on one of those.")
        if not goal and not question.kind.has_scale:
            raise InputError(
                f"the options of {question.id} are not a scale, so name the one that counts with `goal`, as in "
                f"{question.options[0]!r}."
            )
        places = question.items()[0].values
        named = [goal] if isinstance(goal, str) else list(goal or ())
        chosen = [question.position(str(each)) for each in named] or [int(np.nanargmax(places))]
        label = " or ".join(f"“{question.options[n]}”" for n in chosen)
        if question.kind.has_scale and (isinstance(goal, str) or not goal) and places[chosen[0]] in (0, 1):
            off = " and ".join(f"“{question.options[n]}”" for n in np.flatnonzero(np.isnan(places)))
            words = f"the move towards {label}" + (f", leaving out {off}" if off else "")
            return cls(question, places if places[chosen[0]] else 1 - places, words)
        return cls(question, np.isin(np.arange(len(places)), chosen).astype(float), f"the share who answer {label}")

    def sums(self, probabilities: np.ndarray) -> np.ndarray:
        """By row: the chance of an answer that has a value, and the expectations of that value and its square."""
        on = ~np.isnan(self.values)
        return probabilities[:, on] @ self.values[on, None] ** np.arange(3)

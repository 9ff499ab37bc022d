"""What each family of methods brings to the loop: its data, its courses and its check on held-out people."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from simworld.character import asking, scoring
from simworld.character.items import Item
from simworld.character.judging import Judge
from simworld.core.draws import uniforms
from simworld.core.errors import InputError
from simworld.core.text import require
from simworld.evaluate.base import ALL
from simworld.minds.base import Assignment, BaseMind
from simworld.minds.language import weights
from simworld.minds.language.mind import LanguageMind
from simworld.minds.ledger import Ledger
from simworld.minds.mind import Mind
from simworld.minds.trained.card import Card
from simworld.survey.matching import counterpart, same_people
from simworld.survey.question import Questions
from simworld.survey.survey import Survey
from simworld.train import preferences
from simworld.train.folder import Folder
from simworld.train.loop import Course
from simworld.train.settings import Training
from simworld.train.surveys import SurveyCourses, trainable
from simworld.train.validation import survey_scores


class Teaching(Protocol):
    data: bytes  # all that it learns from and is checked on
    asked: Questions

    def prepare(
        self, mind: LanguageMind, length: Callable[[str], int], folder: Folder
    ) -> tuple[list[Course], dict[str, Any]]:
        """The courses, and what the card says of the data."""

    def check(self, mind: LanguageMind, card: Card) -> list[dict[str, Any]]: ...


class FromAnswers:
    def __init__(self, survey: Survey, held_out: Survey | None, training: Training, embedder: str) -> None:
        if held_out is None:
            held_out, survey = survey.split(training.held_out, training.seed)
        # Row numbers match by chance, but not for nearly everyone.
        elif (shared := len(set(same_people(survey.people, held_out.people)[1]))) > 0.9 * len(
            held_out
        ) * survey.people.numbered:
            raise InputError(f"{shared:,} of the held-out people are in the training data. Remove them.")
        self._survey, self._training, self._embedder = survey, training, embedder
        self.asked = Questions(trainable(survey.people, training))
        if not any(counterpart(each, held_out.questions) for each in self.asked):
            raise InputError(f"{held_out.name} has none of the questions that are trained on.")
        some = np.argsort(uniforms(np.arange(len(held_out)), training.seed, "held out"))[
            : max(training.check_size // len(self.asked), 1)
        ]
        for name in training.by:
            require(name, held_out.people.fields, "field", f"{held_out.name}, `by`")
        self._held_out = held_out.people.take(np.sort(some))
        self.data = survey.to_bytes() + held_out.to_bytes()

    def prepare(
        self, mind: LanguageMind, length: Callable[[str], int], folder: Folder
    ) -> tuple[list[Course], dict[str, Any]]:
        made = SurveyCourses(self._survey.people, mind, self._training, self._embedder)
        return made.courses(), made.card | {"data": f"{len(self._survey):,} people of {self._survey.name}"}

    def check(self, mind: LanguageMind, card: Card) -> list[dict[str, Any]]:
        return survey_scores(mind, card, self._held_out, self._training.by)


class FromVerdicts:
    asked = asking.QUESTIONS

    def __init__(self, items: list[Item], training: Training, judge: Judge, ledger: Ledger, student: Mind) -> None:
        personas = list(dict.fromkeys(each.persona for each in items))
        order = np.argsort(uniforms(np.arange(len(personas)), training.seed, "held out"))
        held = {personas[n] for n in order[: round(len(personas) * training.held_out)]}
        self._items, self._held_out = (
            [each for each in items if (each.persona in held) == side] for side in (False, True)
        )
        if not (self._items and self._held_out):
            raise InputError(f"{len(personas)} personas are too few to hold {training.held_out:.0%} of them out.")
        self._training, self._judge, self._ledger = training, judge, ledger
        self._minds = [student, *(Mind(model=name, templates=student.templates) for name in training.teachers)]
        self.data = "".join([judge.name, *(each.model_dump_json() for each in items)]).encode()

    def prepare(
        self, mind: LanguageMind, length: Callable[[str], int], folder: Folder
    ) -> tuple[list[Course], dict[str, Any]]:
        training, items = self._training, self._items
        if "pairs" not in folder.progress and training.steps:
            own, *others = (
                preferences.sampled(self._ready(each), items, self._judge, training) for each in self._minds
            )
            if not (found := preferences.pairs(own, others, training.seed)):
                raise InputError(
                    "no item had both a satisfactory and an unsatisfactory reply, so there is nothing to learn from. "
                    "Raise `samples`, or add a stronger model under `teachers`."
                )
            folder.keep(pairs=found)
            weights.release()
        found = [preferences.Pair(*each) for each in folder.progress.get("pairs", ())]
        calls = mind.text_calls(asking.batch(items, asking.OPEN))
        learnt = {"items": [each.fingerprint for each in items], "pairs": len(found)}
        data = f"{len(found):,} pairs of replies to {len(items):,} items, judged by {self._judge.name}"
        return [preferences.course(found, calls, length, training)], {"data": data, "learnt": learnt}

    def check(self, mind: LanguageMind, card: Card) -> list[dict[str, Any]]:
        rates = scoring.rates(scoring.judged(mind, self._held_out, self._judge, self._training.seed))
        return [row | {"basis": "held-out personas"} for row in rates if row["group"] == ALL]

    def _ready(self, mind: Mind) -> BaseMind:
        job = Assignment(asking.cast(self._items), Questions(asking.OPEN), self._ledger)
        return mind.prepare(replace(job, language=self._training.language, context=self._training.context))

"""What each family of methods brings to the loop: its data, its datasets and its check on held-out people."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from simworld.core.errors import InputError
from simworld.core.intervals import jackknifed
from simworld.core.metrics import person_scores, total_variation
from simworld.core.random import uniforms
from simworld.core.text import require
from simworld.evaluate.base import ALL
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.hf import load
from simworld.minds.base import BaseMind, Batch, Context, RunRequest
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.mind import Mind
from simworld.survey.harmonise import matching_question, recorded_answers, same_people
from simworld.survey.population import Population
from simworld.survey.question import Questions
from simworld.survey.subgroups import Subgroups, cross_tabulate, indicators
from simworld.survey.survey import Survey
from simworld.train import orpo
from simworld.train.folder import Folder
from simworld.train.loop import Dataset
from simworld.train.settings import Training
from simworld.train.supervised import SurveyDatasets, trainable
from simworld.validation.character import check
from simworld.validation.character.items import OPEN, QUESTIONS, CharacterItem, item_batch, item_personas
from simworld.validation.character.judge import Judge


def survey_scores(mind: BaseMind, card: ModelCard, people: Population, by: tuple[str, ...]) -> list[dict[str, Any]]:
    """Each beside giving everyone the training people's overall shares."""
    members, cases = Subgroups.of(people, list(by or people.profiles), least=1 if by else 30).members(people), []
    for lesson in card.lessons:
        item, own = lesson.question.items()[0], matching_question(lesson.question, people.questions)
        truth = recorded_answers(people, item, own) if own else np.full(len(people), -1)
        if (rows := np.flatnonzero((truth >= 0) & (people.weights > 0))).size:
            reading = mind.probabilities(Batch(item, people, rows, [Context()] * len(rows)))
            chances = np.asarray(getattr(reading, "probabilities", reading))
            usable = ~np.isnan(chances[:, 0])
            cases.append((item, rows[usable], truth[rows[usable]], chances[usable], np.array(lesson.shares)))

    def scores(kept: np.ndarray, overall: bool = False) -> dict[str, float]:
        found: dict[str, list[float]] = {}
        for item, rows, truth, chances, shares in cases:
            p, weights = np.tile(shares, (len(rows), 1)) if overall else chances, (people.weights * kept)[rows]
            if weights.any():
                ours, theirs = (
                    cross_tabulate(members[:, rows], weights, each).shares
                    for each in (p, indicators(truth, len(shares)))
                )
                gaps = total_variation(ours, theirs)
                own = {"tv": gaps[:1], "group_tv": gaps[1:]}
                for name, values in own.items():
                    found.setdefault(name, []).extend(values[~np.isnan(values)])
                for name, values in person_scores(p, truth, item.values if item.ordered else None).items():
                    if (known := ~np.isnan(values) & (weights > 0)).any():
                        found.setdefault(name, []).append(np.average(values[known], weights=weights[known]))
        return {name: float(np.mean(values)) for name, values in found.items() if values}

    baselines = scores(np.ones(len(people), bool), overall=True)
    about = {"baseline_name": "overall shares", "n": len(people), "basis": "held-out people"}
    return [
        {"metric": name, **estimate._asdict(), "low": np.maximum(estimate.low, 0), "baseline": baselines[name], **about}
        for name, estimate in jackknifed(scores, np.arange(len(people)), 20).items()
    ]


class Task(Protocol):
    data: bytes  # all that it learns from and is checked on
    asked: Questions

    def prepare(
        self, mind: LanguageMind, length: Callable[[str], int], folder: Folder
    ) -> tuple[list[Dataset], dict[str, Any]]:
        """The courses, and what the card says of the data."""

    def check(self, mind: LanguageMind, card: ModelCard) -> list[dict[str, Any]]: ...


class SurveyTask:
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
        if not any(matching_question(each, held_out.questions) for each in self.asked):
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
    ) -> tuple[list[Dataset], dict[str, Any]]:
        made = SurveyDatasets(self._survey.people, mind, self._training, self._embedder)
        return made.courses(), made.card | {"data": f"{len(self._survey):,} people of {self._survey.name}"}

    def check(self, mind: LanguageMind, card: ModelCard) -> list[dict[str, Any]]:
        return survey_scores(mind, card, self._held_out, self._training.by)


class PreferenceTask:
    asked = QUESTIONS

    def __init__(
        self, items: list[CharacterItem], training: Training, judge: Judge, call_log: CallLog, student: Mind
    ) -> None:
        personas = list(dict.fromkeys(each.persona for each in items))
        order = np.argsort(uniforms(np.arange(len(personas)), training.seed, "held out"))
        held = {personas[n] for n in order[: round(len(personas) * training.held_out)]}
        self._items, self._held_out = (
            [each for each in items if (each.persona in held) == side] for side in (False, True)
        )
        if not (self._items and self._held_out):
            raise InputError(f"{len(personas)} personas are too few to hold {training.held_out:.0%} of them out.")
        self._training, self._judge, self._call_log = training, judge, call_log
        self._minds = [student, *(Mind(model=name, templates=student.templates) for name in training.teachers)]
        self.data = "".join([judge.name, *(each.model_dump_json() for each in items)]).encode()

    def prepare(
        self, mind: LanguageMind, length: Callable[[str], int], folder: Folder
    ) -> tuple[list[Dataset], dict[str, Any]]:
        training, items = self._training, self._items
        if "pairs" not in folder.progress and training.steps:
            own, *others = (orpo.sampled(self._ready(each), items, self._judge, training) for each in self._minds)
            if not (found := orpo.pairs(own, others, training.seed)):
                raise InputError(
                    "no item had both a satisfactory and an unsatisfactory reply, so there is nothing to learn from. "
                    "Raise `samples`, or add a stronger model under `teachers`."
                )
            folder.keep(pairs=found)
            load.release()
        found = [orpo.Pair(*each) for each in folder.progress.get("pairs", ())]
        calls = mind.text_calls(item_batch(items, OPEN))
        learnt = {"items": [each.fingerprint for each in items], "pairs": len(found)}
        data = f"{len(found):,} pairs of replies to {len(items):,} items, judged by {self._judge.name}"
        return [orpo.preference_dataset(found, calls, length, training)], {"data": data, "learnt": learnt}

    def check(self, mind: LanguageMind, card: ModelCard) -> list[dict[str, Any]]:
        rates = check.rates(check.judged(mind, self._held_out, self._judge, self._training.seed))
        return [row | {"basis": "held-out personas"} for row in rates if row["group"] == ALL]

    def _ready(self, mind: Mind) -> BaseMind:
        job = RunRequest(item_personas(self._items), Questions(OPEN), self._call_log)
        return mind.prepare(replace(job, language=self._training.language, context=self._training.context))

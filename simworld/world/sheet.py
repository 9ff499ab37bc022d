"""Everyone's latest answers, and what follows from them for the next question."""

from typing import Any

import numpy as np
import pandas as pd

from simworld.core.text import as_text, lookup
from simworld.store.records import Answers
from simworld.survey.population import Population, answered, blank_answers, labelled
from simworld.survey.question import Item, Question, Questions


class Sheet:
    def __init__(self, people: Population, questions: Questions) -> None:
        self._people = people
        self._questions = questions
        self._items = {question.id: question.items() for question in questions}
        self._answers: dict[str, np.ndarray] = {}  # by item key, coded as a population's recorded answers are
        self._places: dict[str, np.ndarray] = {}  # by single choice's id. A rule leaves people between the options.
        for question in questions:
            self._answers |= {item.key: blank_answers(question, len(people)) for item in self._items[question.id]}

    def enter(self, item: Item, answers: Answers) -> None:
        column = {"open": answers.texts, "numeric": answers.values}.get(item.question.type, answers.choices)
        self._answers[item.key][answers.personas] = (
            np.where(pd.isna(column), "", column) if column.dtype == object else column
        )
        if item.question.type == "single":
            self._places.setdefault(item.key, np.full(len(self._people), np.nan))[answers.personas] = answers.values

    def places(self, question: Question) -> np.ndarray:
        """Each persona's place on a single choice's scale, from 0 to 1, or NaN."""
        return self._places[question.id].copy() if question.id in self._places else np.full(len(self._people), np.nan)

    def opinions(self, question: Question) -> np.ndarray:
        """A number for each persona's option, in the scale's order. NaN for none."""
        choices = self.choices(question)
        return np.where(np.append(question.items()[0].on_scale, False)[choices], choices, np.nan)

    def choices(self, question: Question) -> np.ndarray:
        """Each persona's option in a single choice, or -1."""
        return self._answers[question.id] if question.type == "single" else np.full(len(self._people), -1)

    def answer(self, question_id: str, persona: int) -> Any:
        """A label, number or text, or a list for a multi-select or ranking. None if there is no answer."""
        question = self._questions[question_id]
        coded = [self._answers[item.key][persona] for item in self._items[question.id]]
        if question.type == "open":
            return coded[0] or None
        if question.type == "numeric":
            return None if np.isnan(coded[0]) else float(coded[0])
        if coded[0] < 0:
            return None
        if question.type == "single":
            return question.options[coded[0]]
        return [question.options[n] for n in (np.flatnonzero(coded) if question.type == "multi" else np.argsort(coded))]

    def stance(self, question_id: str, persona: int) -> float:
        id = self._questions[question_id].id
        return float(self._places[id][persona]) if id in self._places else np.nan

    def quoted(self, question_id: str, persona: int) -> str:
        """The answer as it is piped into a later question, or "" if there is none."""
        answer = self.answer(question_id, persona)
        return "" if answer is None else ", ".join(answer) if isinstance(answer, list) else as_text(answer)

    def reaches(self, question: Question, pipes: list[str], personas: np.ndarray) -> np.ndarray:
        """Which of these personas are asked the question. One that quotes a missing answer is skipped."""
        asked = self._any(question.ask_if, personas) if question.ask_if else np.ones(len(personas), bool)
        asked &= ~self._any(question.skip_if, personas)
        for id in pipes:
            asked &= np.array([bool(self.quoted(id, persona)) for persona in personas], bool)
        return asked

    def _any(self, rules: tuple[dict[str, Any], ...], personas: np.ndarray) -> np.ndarray:
        met = np.zeros(len(personas), bool)
        for rule in rules:
            met |= np.all([self._meets(name, wanted)[personas] for name, wanted in rule.items()], axis=0)
        return met

    def _meets(self, name: str, wanted: Any) -> np.ndarray:
        """A question that this run asks is judged by the simulated answer, never by a recorded one."""
        if not (id := lookup(name, self._items)):
            return self._people.meets(name, wanted)
        items = self._items[id]
        return answered(items, [labelled(item, self._answers[item.key]) for item in items], wanted)

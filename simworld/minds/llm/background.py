"""What a persona knows of itself beyond its profile: its related views, and the parts of its biography that matter."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simworld.core import embeddings
from simworld.core.text import as_text
from simworld.minds.base import Batch
from simworld.minds.regression.coverage import non_leaking_features
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions

_PASSAGE = 700  # characters, which an embedder reads whole
_GAP = "[…]"
_BREAK = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])")
_INTERVIEWER = re.compile(r"\W*(Q\d*|Question|Interviewer|Int|I)\W{0,2}[:.]\W", re.IGNORECASE)


class Background(NamedTuple):
    """One persona's, for one question."""

    biography: str = ""
    views: tuple[tuple[str, str], ...] = ()  # pairs of a question and its recorded answer. A statement stands alone.


class Backgrounds:
    """Chooses them for a run. An embedder is loaded only if there is more to show than there is room for."""

    def __init__(self, asked: Questions, views: int, tokens: int, embedder: str) -> None:
        self._asked, self._views, self._tokens, self._embedder = asked, views, tokens, embedder
        self._related = lru_cache(256)(self._related_questions)
        self._shortened = lru_cache(4096)(self._relevant_part)

    def of(self, batch: Batch) -> list[Background]:
        """For each persona in the batch."""
        people, question = batch.people, batch.question
        related = self._related(people, question) if self._views else []
        if not related and people.biographies is None:
            return [Background()] * len(batch)
        found = []
        for persona in batch.personas.tolist():
            life = "" if people.biographies is None else people.biographies[persona]
            views = [view for each in related if (view := _view(people, each, persona))][: self._views]
            found.append(Background(self._shortened(life, question.text), tuple(views)))
        return found

    def _related_questions(self, people: Population, question: Question) -> list[Question]:
        """The nearest first. None gives away an answer to this question, or to any that the run asks."""
        asked = [question, *(each for each in self._asked if each.id.lower() != question.id.lower())]
        safe = shown_questions(people, Questions(asked))
        if question.id in self._asked and self._asked[question.id] != question:  # a probe may borrow an id
            safe = [each for each in safe if each in shown_questions(people, self._asked)]
        if len(safe) <= self._views:
            return safe
        return [safe[n] for n in self._ranked([each.text for each in safe], question.text)]

    def _relevant_part(self, biography: str, topic: str) -> str:
        """The passages nearest to the topic that fit, in their own order."""
        if fits(biography, self._tokens):
            return biography
        parts, room, kept = _passages(biography, min(_PASSAGE, self._tokens)), 4 * self._tokens, set()
        for number in self._ranked(parts, topic):
            if (size := len(parts[number].encode()) + len(_GAP) + 2) <= room:
                kept.add(number)
                room -= size
        lines = [part if n in kept else _GAP for n, part in enumerate(parts) if n in kept or not n or n - 1 in kept]
        return "\n".join(lines)

    def _ranked(self, texts: list[str], topic: str) -> list[int]:
        vectors = embeddings.embed([topic, *texts], self._embedder)
        return np.argsort(-(vectors[1:] @ vectors[0]).round(4), kind="stable").tolist()


def shown_questions(people: Population, asked: Questions) -> list[Question]:
    """The closed questions whose recorded answers a persona may be told while it is asked these."""
    return [each for each in non_leaking_features(people.questions, people, asked) if "{" not in each.text]


def fits(biography: str, tokens: int) -> bool:
    """A token is counted as four bytes, as in memory."""
    return len(biography.encode()) <= 4 * tokens


def _view(people: Population, question: Question, persona: int) -> tuple[str, str] | None:
    answer = question.kind.answer([people.recorded[item.key][persona] for item in question.items()])
    if answer is None or answer == [] or answer in question.non_answers:
        return None
    if question.kind.one_choice and question.statements:
        return "", question.statements[question.position(answer)]
    return question.text, ", ".join(answer) if isinstance(answer, list) else as_text(answer)


def _passages(text: str, size: int) -> list[str]:
    """Paragraphs, with long ones split between sentences. An interviewer's question stays with its answer."""
    passages: list[str] = []
    asking = False
    for line in filter(None, map(str.strip, text.splitlines())):
        pieces = [each[at : at + size] for each in _BREAK.split(line) for at in range(0, len(each), size)]
        # A file may be wrapped at a margin, in the middle of a sentence.
        goes_on = asking or bool(passages and re.search(r"[\w,]$", passages[-1]) and line[0].islower())
        for number, piece in enumerate(pieces):
            if (number == 0 and asking) or ((number or goes_on) and len(passages[-1]) + len(piece) < size):
                passages[-1] += f" {piece}"
            else:
                passages.append(piece)
        asking = not asking and (line.endswith(("?", "？")) or bool(_INTERVIEWER.match(line)))
    return passages

"""Forecasts from a local model and its forecaster, with warnings where a question is far from those it knows."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from simworld.core.embeddings import is_english
from simworld.core.errors import listing
from simworld.core.text import normalise_name
from simworld.minds.backends import states
from simworld.minds.backends.base import Call
from simworld.minds.backends.scheduler import CachingClient
from simworld.minds.forecast.base import Advance, Case, Forecast, Source, shares_of
from simworld.minds.forecast.demographics import mixtures
from simworld.minds.forecast.forecaster import Forecaster
from simworld.survey.question import Question
from simworld.survey.subgroups import Subgroups
from simworld.survey.toplines import year_in

_AT_ONCE = 24  # questions between two reports of progress
_LEAST_FAMILIAR = 0.3  # of a question's letters, the share in words that the forecaster has often seen
_MOST_OPTIONS = 8
_DATE_WORD = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
    r"|spring|summer|autumn|fall|winter"
)
_UNTESTED = "so its tested error may not hold."


class States(NamedTuple):
    """How a model read one question."""

    key: str
    error: str
    subject: np.ndarray  # the mean state over the prompt
    options: np.ndarray  # options by features, less their mean


def read_states(
    client: CachingClient, calls: Sequence[Call], counts: Sequence[int], advance: Advance
) -> Iterator[States]:
    """For each call, whose question has that many options."""
    for start in range(0, len(calls), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        for call, count, (key, reply) in zip(calls[part], counts[part], client.send(calls[part]), strict=True):
            if not reply.get("states"):
                yield States(key, reply.get("error", ""), np.zeros(0), np.zeros((count, 0)))
                continue
            rows = states.decode(reply["states"], 1 + len(call.continuations))
            options = rows[1:].reshape(count, -1)
            yield States(key, "", rows[0], options - options.mean(axis=0))
        advance(len(calls[part]) / len(calls))


def words_of(question: Question) -> list[str]:
    return re.findall(r"[^\W\d_]+", normalise_name(" ".join([question.text, *question.options])))


def likeness(subjects: np.ndarray, centre: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Each question's cosine with the nearest cluster."""
    own = subjects - centre
    return (own @ clusters.T).max(axis=-1) / np.maximum(np.linalg.norm(own, axis=-1), 1e-9)


@dataclass
class LaptopSource(Source):
    """`context` is the run's setting, of which only a known place and a year reach the model."""

    forecaster: Forecaster
    client: CachingClient
    groups: Subgroups
    context: str

    def __post_init__(self) -> None:
        margins = self.forecaster.card.margins
        self.name = basis(self.forecaster)
        sizes = np.array([1.0, *(share for shares in margins.values() for share in shares.values())])
        self._mixtures = mixtures(self.groups.labels, self.forecaster.groups, sizes)
        self._words = set(self.forecaster.card.words.split())

    def forecast(self, cases: Sequence[Case], examples: Sequence[Sequence[Case]], advance: Advance) -> list[Forecast]:
        card = self.forecaster.card
        calls = []
        for case in cases:
            place = card.asked_in(case.place or self.context) or card.places[0]
            calls.append(card.reading.call(case.question, place, year_in(case.date or self.context) or card.years[1]))
        read = read_states(self.client, calls, [len(case.question.options) for case in cases], advance)
        return [self._forecast(case, each) for case, each in zip(cases, read, strict=True)]

    def tested(self) -> dict[str, Any]:
        """The card's error, under the run's own names for the fields."""
        card, known = self.forecaster.card, self.forecaster.groups
        fields = {}
        for name in self.groups.fields:
            used = np.flatnonzero(np.nansum(self._mixtures[self.groups.within(name)], axis=0))
            if len(used) and (error := card.error["fields"].get(known[used[0]][0])):
                fields[name] = error
        how = f"on {card.error['tested_on']:,} of those questions, with {card.held_out} held out"
        return card.error | {"fields": fields, "forecaster": how}

    def warnings(self, language: str, places: Sequence[str]) -> Iterator[str]:
        """What sets a whole run apart from the forecaster's questions. `places` are those of the fit."""
        card = self.forecaster.card
        if language != card.language and not (is_english(language) and is_english(card.language)):
            yield f"The language is {language}, and the forecaster knows only {card.language}, {_UNTESTED}"
        words = re.findall(r"[^\W\d_]+", normalise_name(self.context))
        settings = [self.context] if not all(map(_DATE_WORD.fullmatch, words)) else []
        if far := [each for each in dict.fromkeys([*settings, *places]) if each and not card.asked_in(each)]:
            yield (
                f"The forecaster knows only the people of {listing(card.places, 3)}, and takes no account of "
                f"{listing(far, 3)}. For other people, use a chat model or `simworld train forecaster`."
            )

    def _forecast(self, case: Case, read: States) -> Forecast:
        own = self.forecaster
        if read.error:
            return Forecast(np.full((len(self._mixtures), len(read.options)), np.nan), read.error, (read.key,))
        if not read.options.size:  # as in a dry run
            read = read._replace(subject=own.centre, options=np.zeros((len(read.options), len(own.scales))))
        features = read.options * own.scales
        ratios = (features @ own.weights).T.astype(float)
        ratios[0] += features @ own.products @ ((read.subject - own.centre) @ own.axes)
        ratios[1:] += ratios[0]
        shares = self._mixtures @ shares_of(ratios)
        shares[[n for n in range(1, len(shares)) if n not in case.groups]] = np.nan
        return Forecast(shares, "", (read.key,), features, tuple(self._far(case.question, read)))

    def _far(self, question: Question, read: States) -> Iterator[str]:
        own, words = self.forecaster, words_of(question)
        if sum(len(word) for word in words if word in self._words) < _LEAST_FAMILIAR * sum(map(len, words)):
            yield f"its words seem not to be in the forecaster's language, {own.card.language}, {_UNTESTED}"
        elif likeness(read.subject, own.centre, own.subjects) < own.card.least_likeness:
            yield f"its subject is far from those of the forecaster's questions, {_UNTESTED}"
        if len(question.options) > _MOST_OPTIONS:
            yield f"it has more than {_MOST_OPTIONS} options, as few polls do, {_UNTESTED}"


def basis(forecaster: Forecaster) -> str:
    """What its forecasts rest on, in words."""
    return f"a forecaster trained on {forecaster.trained_on}"

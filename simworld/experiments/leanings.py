"""Which side each of a pool's personas takes on a yes-or-no prompt, decided before any of them speaks.

Left to itself, a model has nearly everyone give one hedged answer, so there is no disagreement for a panel to stand
for. A leaning is one seeded draw, from the forecast for the persona's groups and its own answer to a related question.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from simworld.core.errors import RunStopped
from simworld.core.random import uniforms
from simworld.minds.backends.call_log import CallLog
from simworld.minds.base import Batch, Context, RunRequest
from simworld.minds.forecast.mind import ForecastMind
from simworld.minds.llm.adapters import recalled
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.mind import Mind
from simworld.plan.plan import leaning_id
from simworld.survey.population import Population
from simworld.survey.question import Item, Question, Questions

_YES_OR_NO = re.compile(
    r"(should|do|does|did|is|are|was|were|will|would|can|could|must|has|have)\b(?!.*\bor\b)[^?]*\?", re.I
)
_REQUEST = re.compile(r"\w+ you (please )?(tell|describe|explain|share|list|name|give|say (what|why|how))\b", re.I)
_SUREST = 1e-3  # the least probability that either side is given

Reminders = dict[str, list[str]]


class Leanings(NamedTuple):
    people: Population  # with each leaning as a recorded answer
    reminders: Reminders  # with a leaning in place of related answers
    warnings: Sequence[str] = ()  # of the forecast


def with_leanings(
    people: Population,
    mind: Mind,
    prompts: Sequence[Question],
    reminders: Mapping[str, list[str]],
    call_log: CallLog,
    seed: int,
    context: str,
) -> Leanings:
    """Draw everyone's leaning on those of the prompts that ask for a yes or a no."""
    chosen = [each for each in prompts if _YES_OR_NO.fullmatch(text := each.text.strip()) and not _REQUEST.match(text)]
    if not chosen:
        return Leanings(people, dict(reminders))
    asked = [
        Question.checked(id=leaning_id(each), text=each.text, options=["No", "Yes"], ordered=True) for each in chosen
    ]
    unanswered = replace(people, questions=Questions(), recorded={})
    # With `recall`, a local model is loaded as it is for the replies, and so only once.
    ready = mind.changed(readout="forecast").prepare(
        RunRequest(unanswered, Questions(asked), call_log, recall=True, context=context)
    )
    ready.calibrate(lambda share: None)
    assert ready.language and isinstance(ready.estimator, ForecastMind)
    everyone, drawn = np.arange(len(people)), {}
    for prompt, question in zip(chosen, asked, strict=True):
        item = question.items()[0]
        start = ready.probabilities(Batch(item, unanswered, everyone, [Context()] * len(people)))
        if np.isnan(start.probabilities).any():
            raise RunStopped(f"there is no forecast for {prompt.text!r}: {start.details[0]['error']}")
        chances = np.clip(start.probabilities[:, 1], _SUREST, 1 - _SUREST)
        for id in reminders.get(prompt.id, ())[-1:]:  # the nearest
            shifts = _shifts(ready.language, item, people.questions[id], people.recorded[id])
            chances = _moved(chances, shifts, people.weights)
        drawn[question.id] = (uniforms(everyone, seed, "leaning", prompt.text) < chances).astype(np.int16)
    people = replace(people, questions=Questions([*people.questions, *asked]), recorded=people.recorded | drawn)
    warnings = [re.sub(r"^leaning_\w+: ", "", each) for each in ready.estimator.warnings]
    return Leanings(people, {**reminders, **{each.id: [leaning_id(each)] for each in chosen}}, warnings)


def _shifts(language: LanguageMind, item: Item, related: Question, answers: np.ndarray) -> np.ndarray:
    """For each person, how their answer to a related question moves the model's log odds of a yes."""
    count = len(related.options)
    contexts = [Context(earlier=(recalled(related, choice),)) for choice in range(count)]
    found = language.probabilities(Batch(item, Population.of([{}] * count), np.arange(count), contexts))
    odds = np.append(logit(np.clip(found.probabilities[:, 1], _SUREST, 1 - _SUREST)), np.nan)[answers]
    known = ~np.isnan(odds)
    return np.where(known, odds - odds[known].mean(), 0) if known.any() else np.zeros(len(odds))


def _moved(chances: np.ndarray, shifts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Own answers decide who says yes, and the forecast still decides how many do."""
    odds = logit(chances) + shifts
    return np.asarray(expit(odds + brentq(lambda by: weights @ (expit(odds + by) - chances), -40, 40)))

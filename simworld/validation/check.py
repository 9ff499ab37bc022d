"""A first try of a language model: what works, how its answers will be read, and how fast it is."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from simworld.core.errors import InputError, RunStopped
from simworld.minds.backends.call_log import CallLog
from simworld.minds.backends.http import object_name
from simworld.minds.base import BaseMind, Batch, Context, RunRequest
from simworld.minds.mind import Mind
from simworld.simulation.answers import answer, generate_texts
from simworld.store.records import Answers
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions

_READS_PROFILE = 0.5  # the least mean probability of the right answer
_RETRIES = 2  # someone is waiting
_NUMBERS = ["None", "One", "Two", "Three"]
_PEOPLE = [{"age": 34 + 11 * n, "children": number.lower()} for n, number in enumerate(_NUMBERS)]
# Some servers list only five log-probs, which is enough for the choice and too few for the scale.
_CHOICE = Question.checked(id="choice", text="How many children do you have?", options=_NUMBERS, ordered=True)
_SCALE = Question.checked(
    id="scale",
    text="How satisfied are you with the parks in your town?",
    options=["Not at all", "Hardly", "Slightly", "Moderately", "Mostly", "Very", "Completely"],
    ordered=True,
)
_TOPIC = Question.checked(id="topic", text="Should the town centre be closed to cars?", options=["No", "Yes"])
_READ_FROM = {
    "words": "the probability of each option's words",
    "letters": "the probability of each option's letter",
    "logprobs": "the log-probs of each option's letter",
    "stated": "probabilities that the model writes out",
    "picked": "the one option that the model names, with no probabilities",
    "similarity": "how like each option the model's own words are",
}


class Trial(NamedTuple):
    """One thing that was tried, whether it works, and what was seen."""

    name: str
    works: bool
    detail: str


@dataclass
class ModelCheck:
    """What `check_model` found. Printing it gives a summary.

    Attributes:
        model: The model's name.
        trials: For a seven-point scale, a choice of four and a speech: its `name`, whether it `works`, and a `detail`.
            If the server stops the check, the last one holds the cause.
        readouts: How the answers to the `scale` and to the `choice` were read, such as logprobs or stated.
        speed: `load_seconds`, and where they could be measured, `answers_per_second`, `speeches_per_second` and
            `written_tokens_per_second`.
        notes: What was changed because the server turned something down.
        calls: The calls that the check made.
        tokens: The tokens that they took, in and out together.
        warnings: What makes the model a poor respondent, even if it works.
    """

    model: str
    trials: list[Trial] = field(default_factory=list)
    readouts: dict[str, str] = field(default_factory=dict)
    speed: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    calls: int = 0
    tokens: int = 0
    warnings: list[str] = field(default_factory=list)

    @property
    def works(self) -> bool:
        """Whether every trial worked."""
        return all(each.works for each in self.trials)

    def as_json(self) -> dict[str, Any]:
        """Return all of it as plain values."""
        return vars(self) | {"works": self.works, "trials": [each._asdict() for each in self.trials]}

    def __str__(self) -> str:
        verdict = ", but ".join(["works", *self.warnings]) if self.works else "has problems"
        lines = [f"{self.model} {verdict}."]
        lines += [f"{'ok' if each.works else 'FAILED':<7}{each.name}: {each.detail}" for each in self.trials]
        rates = [
            f"{rate:,.{0 if rate >= 100 else 2}f} {name.removesuffix('_per_second').replace('_', ' ')} a second"
            for name, rate in self.speed.items()
            if name.endswith("_per_second")
        ]
        if rates:
            lines.append(f"Speed, on these few short prompts: {', '.join(rates)}.")
        lines += [f"Note: {each}" for each in self.notes]
        return "\n".join([*lines, f"The check took {self.calls} calls and {self.tokens:,} tokens."])


def check_model(model: Any) -> ModelCheck:
    """Make about a dozen calls to a language model, and say what works, how it will be read and how fast it is.

    The calls are made as a run makes them. None is stored or taken from the cache.

    Args:
        model: A name such as "openai:NAME" or "hf:NAME", a langchain-core chat model, or a `Mind` with its settings.

    Raises:
        InputError: If the settings are wrong, a key is missing or a local model cannot be loaded.
    """
    mind = model if isinstance(model, Mind) else Mind(model=model)
    if mind.model is None:
        raise InputError("this mind has no language model to check.")
    retries = mind.settings.retries if "retries" in mind.settings.model_fields_set else _RETRIES
    checker = _Checker(mind.changed(fit=None, coherent=None, segments=None, retries=retries))
    # The scale goes first and is not timed, since a server loads its model then, and any adaptation is made.
    return checker.run({"scale": checker.scale, "choice": checker.choice, "speech": checker.speech})


class _Checker:
    def __init__(self, mind: Mind) -> None:
        self._people, self._log, began = Population.of(_PEOPLE), CallLog(), time.perf_counter()
        request = RunRequest(self._people, Questions([_SCALE, _CHOICE, _TOPIC]), self._log)
        self._mind: BaseMind = mind.prepare(request)
        self._known_notes = list(self._mind.account().notes)
        self._found = ModelCheck(mind.settings.model or object_name(mind.model))
        self._found.speed["load_seconds"] = time.perf_counter() - began

    def run(self, trials: dict[str, Callable[[], tuple[bool, str]]]) -> ModelCheck:
        found = self._found
        for name, trial in trials.items():
            try:
                found.trials.append(Trial(name, *trial()))
            except RunStopped as stop:
                found.trials.append(Trial(name, False, str(stop)))
                break
        found.notes = [each for each in self._mind.account().notes if each not in self._known_notes]
        found.calls, found.tokens = self._log.spent.calls, self._log.spent.tokens
        return found

    def scale(self) -> tuple[bool, str]:
        ((_, answers),) = answer(self._mind, self._batch(_SCALE, 1))
        return self._read("scale", answers)

    def choice(self) -> tuple[bool, str]:
        began = time.perf_counter()
        ((_, answers),) = answer(self._mind, self._batch(_CHOICE, len(_PEOPLE)))
        seconds = time.perf_counter() - began
        works, detail = self._read("choice", answers)
        if works:
            self._found.speed["answers_per_second"] = len(_PEOPLE) / seconds
            right = answers.probabilities.diagonal().mean()
            detail += f" Asked for a fact in the persona's profile, it is right {right:.0%} of the time; chance is 25%."
            if right < _READS_PROFILE:
                self._found.warnings.append("it seems not to read the profile, so its answers will say little")
        return works, detail

    def speech(self) -> tuple[bool, str]:
        # The first speech finds out what the server takes, so only the others are timed.
        (first,) = generate_texts(self._mind, self._batch(_TOPIC, 1, speak=True))
        if first.error:
            return False, first.error
        began = time.perf_counter()
        others = generate_texts(self._mind, self._batch(_TOPIC, 3, speak=True).take(np.arange(1, 3)))
        seconds = time.perf_counter() - began
        if error := next((each.error for each in others if each.error), None):
            return False, error
        replies = self._log.replies([each.call for each in others if each.call], None).values()
        self._found.speed["speeches_per_second"] = len(others) / seconds
        self._found.speed["written_tokens_per_second"] = sum(each.get("output_tokens", 0) for each in replies) / seconds
        return True, f"“{first.text[:200]}{'…' if first.text[200:] else ''}”"

    def _batch(self, question: Question, size: int, speak: bool = False) -> Batch:
        stances = np.ones(size, int) if speak else None
        return Batch(question.items()[0], self._people, np.arange(size), [Context()] * size, stances=stances)

    def _read(self, name: str, answers: Answers) -> tuple[bool, str]:
        details = list(answers.details.values())
        if errors := [each["error"] for each in details if "error" in each]:
            return False, f"{len(errors)} of {len(details)} answers failed: {errors[0]}"
        source = self._found.readouts[name] = str(answers.sources[0])
        detail = f"read as `{source}`, from {_READ_FROM[source]}."
        if source in ("logprobs", "letters") and (masses := [each["mass"] for each in details if "mass" in each]):
            detail += f" The letters hold at least {min(masses):.0%} of the probability."
        if any(each.get("uninformative") for each in details):
            detail += " The order of the options sways its answers."
        return True, detail

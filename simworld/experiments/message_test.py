"""Message tests: their arms, and their results."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from simworld.core.config import Document
from simworld.core.display import NotebookDisplay, Summary
from simworld.core.errors import InputError
from simworld.core.text import lookup, normalise_name, repeated
from simworld.evaluate.base import ALL
from simworld.evaluate.messages import CONTROL, MessageEffect
from simworld.evaluate.toplines import By, fields_of
from simworld.minds.base import BaseMind
from simworld.minds.mind import Mind
from simworld.report.findings import effect_findings
from simworld.report.tables import effect_table
from simworld.study.run import Run
from simworld.survey.effects import Source
from simworld.survey.io.readers import read_table
from simworld.survey.outcome import Goal, Outcome
from simworld.survey.population import Population
from simworld.survey.question import Question

Messages: TypeAlias = Mapping[str, str] | Sequence[str] | Source
MOST_TEXTS = 1000


@dataclass(repr=False)
class TextExperiment(NotebookDisplay):
    """The results of `World.message_test` or `World.vignettes`.

    Args:
        run: The stored run, which can be shown, exported and reported like any other.
        evaluator: What measures its effects. The default is the one that the run was made with.
    """

    run: Run
    evaluator: MessageEffect | None = None

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A row for each effect in each group, as `MessageEffect` or `VignetteEffect` describes them."""
        if not (self.evaluator or {"messages", "vignettes"} & {name for x in self.run.plan.evaluate for name in x}):
            raise InputError(f"run {self.run.id} is not a message test or a vignette experiment.")
        return self.run.evaluate(self.evaluator) if self.evaluator else self.run.evaluate()

    @property
    def findings(self) -> list[str]:
        """The main results, in sentences."""
        return list(effect_findings(self.effects))

    @property
    def notes(self) -> list[str]:
        """What the intervals hold, how the model was calibrated, and any warnings."""
        return [*self.effects.attrs["notes"], *self.run.notes]

    def table(self) -> pd.DataFrame:
        """Return the effects in points of 100 with their 95% intervals, with a column for each group."""
        return effect_table(self.effects)

    def corrected(self, real: Source, *, goal: Goal = None, scale: float | None = None) -> "TextExperiment":
        """Return a message test's results as corrected by a real experiment. It makes no call.

        Args:
            real: The real results, as for `MessageEffect`. They need not cover every message.
            goal: The answer that real effects are towards, if the test was given none.
            scale: As for `MessageEffect`.
        """
        given = self.run.plan.evaluator_settings("messages")
        if given is None and not self.evaluator:
            raise InputError(f"run {self.run.id} is not a message test, so real results cannot correct it.")
        if self.evaluator and self.evaluator.real is not None:
            raise InputError("these results are corrected already. Correct the first ones, with all the real results.")
        evaluator = copy.copy(self.evaluator) or MessageEffect(**given or {})
        evaluator.goal, evaluator.real, evaluator.scale = goal or evaluator.goal, real, scale
        result = replace(self, evaluator=evaluator)
        result.effects  # noqa: B018 (a fault in the table is raised here, where it was given)
        return result

    def __repr__(self) -> str:
        lines = [self.run.questions[0].text, self.table().to_string(index=False), *self.findings, *self.notes]
        return "\n".join([*lines, f"Stored as run {self.run.id}."])

    def _summary(self) -> Summary:
        return Summary(self.run.questions[0].text, [*self.findings, *self.notes], [self.table()])


def message_settings(people: Population, question: Question, messages: Messages, goal: Goal, by: By) -> dict[str, Any]:
    """The keywords of the deliberation that is a message test."""
    texts = _named(messages)
    control = lookup(CONTROL, texts)
    texts = {CONTROL: texts.pop(control) if control else ""} | texts
    if len(texts) < 2:
        raise InputError("a message test needs at least one message besides the control.")
    if empty := [name for name, text in texts.items() if not text and name != CONTROL]:
        raise InputError(f"the message {empty[0]!r} has no text. Only the one named {CONTROL} may have none.")
    return reading_settings(texts, "messages", scoring(people, question, goal, by))


def scoring(people: Population, question: Question, goal: Goal, by: By) -> dict[str, Any]:
    """An evaluator's settings, checked before anything is paid for."""
    if not isinstance(question, Question):
        raise InputError(f"`question` takes one Question, and was given a {type(question).__name__}.")
    Outcome.of(question, goal)
    return {"goal": goal if isinstance(goal, str | None) else list(goal), "by": fields_of(people, by)}


def reading_settings(texts: Mapping[str, str], evaluator: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """An arm for each text. Every persona is in all of them with one draw, so that only the text differs."""
    if len(texts) > MOST_TEXTS:
        raise InputError(f"there are {len(texts):,} texts, and one run takes at most {MOST_TEXTS:,}.")
    arms = {name: {"like": "silent", "briefing": text or None} for name, text in texts.items()}
    return {"rounds": 1, "arms": arms, "persistence": 1, "graph": None, "evaluate": [{evaluator: dict(settings)}]}


def with_start(mind: BaseMind) -> BaseMind:
    """The mind, set to forecast where people start if it has no real answers. Only a start can be calibrated."""
    if isinstance(mind, Mind) and mind.settings.new_questions is None:
        mind = copy.copy(mind)  # `changed` would lose a subclass
        mind.settings = mind.settings.model_copy(update={"new_questions": "estimate"})
    return mind


def _named(messages: Messages) -> dict[str, str]:
    if isinstance(messages, str | Path):
        pairs = _read(Path(messages))
    elif isinstance(messages, pd.DataFrame):
        pairs = _rows(messages)
    elif isinstance(messages, Mapping | pd.Series):
        pairs = list(messages.items())
    else:
        pairs = [(f"message {number}", text) for number, text in enumerate(messages, 1)]
    names = [str(name).strip() for name, _ in pairs]
    if again := repeated(names):
        raise InputError(f"two messages are named {again[0]!r}. Give each its own name.")
    if any(normalise_name(name) in ("", ALL) for name in names):
        raise InputError(f"each message needs a name, and {ALL!r} cannot be one.")
    if wrong := [name for name, text in pairs if not isinstance(text, str | None)]:
        raise InputError(f"the message {wrong[0]!r} must be a text. In a YAML file, quote it or write it under `|`.")
    return {name: (text or "").strip() for name, (_, text) in zip(names, pairs, strict=True)}


def _read(path: Path) -> list[tuple[str, Any]]:
    if not path.suffix[1:].isalnum() or len(str(path)) > 1000 or (" " in path.name and not path.is_file()):
        raise InputError('`messages` takes texts by name, as in {"costs": "..."}, a list of texts, or a file of them.')
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return list(Document(path).data.items())
    return _rows(path)


def _rows(source: Source) -> list[tuple[str, Any]]:
    table = read_table(source, expected=("message", "name", "text"))
    names = table[lookup("name", table.columns) or "message"]
    return list(zip(names.cells(), table["text"].cells(), strict=True))

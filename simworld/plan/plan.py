"""What happens in a run. The plan is stored with the run, and is all that `resume` needs besides people and mind."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from simworld.core.config import OneOrMore, Spec
from simworld.core.errors import InputError
from simworld.core.text import require
from simworld.plan.arms import Arm, Deliberation, Setting
from simworld.plan.probes import Probes
from simworld.survey.population import Population
from simworld.survey.question import Question, Text

FORMAT_VERSION = 1
_SURVEY = Arm(hears="nobody")

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Recall = Annotated[
    int, Field(ge=0, le=100), BeforeValidator(lambda value: {"true": 10, "false": 0}.get(str(value).lower(), value))
]


class Form(Spec):
    """One version of the questionnaire, in a wording or order experiment."""

    text: dict[str, Text] = {}  # by question id
    order: OneOrMore[str] = ()  # these questions change places, into this order
    reverse: OneOrMore[str] = ()  # these questions show their options in reverse


Forms = Annotated[
    dict[str, Form],
    BeforeValidator(lambda forms: {k: v or {} for k, v in forms.items()} if isinstance(forms, dict) else forms),
]


class ForkPoint(Spec):
    """The run that a fork was copied from, and the settings that held up to its last shared round."""

    run: str
    round: int
    deliberation: Deliberation


class PoolSettings(Spec):
    """What a pool keeps of how it was made."""

    drawn_from: int | None = None  # the population's size, unless that was itself a sample
    embedder: str
    judge: str | None = None
    digest: str | None = None  # of its people, prompts and mind, by which the same pool is found again


class Plan(Spec):
    version: int = FORMAT_VERSION
    name: str
    seed: Seed = 0
    language: str = "en"
    context: Setting = ""
    questions: tuple[Question, ...]
    replicates: Annotated[int, Field(ge=1, le=10_000)] = 1
    recall: Recall = 0
    forms: Forms = {}
    deliberation: Deliberation | None = None
    probes: Probes = Probes()
    only: tuple[int, ...] | None = None  # the personas who are asked, if not all
    reminders: dict[str, tuple[str, ...]] = {}  # by question id: recorded answers that are shown with it
    pool: PoolSettings | None = None
    panel: dict[str, Any] | None = None  # read by `panel.seats.Seating`
    past: tuple[ForkPoint, ...] = ()
    graphs: tuple[str, ...] = ()  # the names of the user's own graphs
    protocols: tuple[str, ...] = ()  # and protocols
    agent: str | None = None  # the user's own agent class, if any
    mind: dict[str, dict[str, Any]] | None = None  # another package's mind by name, with its settings
    evaluate: tuple[dict[str, dict[str, Any]], ...] = ()  # evaluators by name, with their settings
    source: dict[str, Any] | None = None  # the study file as it was written

    @property
    def arms(self) -> tuple[str, ...]:
        return tuple(self.deliberation.arms) if self.deliberation else ("main",)

    @property
    def needs_words(self) -> bool:
        """Whether any arm speaks, or has something to read."""
        arms = map(self.arm, self.arms)
        return any(arm.speaks or arm.all_messages or arm.wording or arm.start == "prompted" for arm in arms)

    def arm(self, name: str, round: int | None = None) -> Arm:
        """An arm's settings in a round, or at the end."""
        earlier = (past.deliberation for past in self.past if round is not None and round <= past.round)
        deliberation = next(earlier, self.deliberation)
        return deliberation.resolved[name] if deliberation else _SURVEY

    def rounds(self, arm: str) -> int:
        return self.arm(arm).rounds if self.deliberation else 0

    def question(self, name: str) -> Question:
        by_id = {question.id: question for question in self.questions}
        return by_id[require(name, by_id, "question")]

    def agenda(self, arm: Arm) -> list[Question]:
        """The questions that are talked about. The others are only asked."""
        if arm.agenda:
            return list({question.id: question for question in map(self.question, arm.agenda)}.values())
        return [question for question in self.questions if question.kind.can_be_discussed]

    def wording(self, arm: Arm) -> dict[str, str]:
        return {self.question(name).id: text for name, text in arm.wording.items()}

    def committed_answers(self, arm: Arm, people: Population, replicate: int) -> dict[str, np.ndarray]:
        """By question id: the option that each persona is committed to, or -1."""
        found: dict[str, np.ndarray] = {}
        for number, each in enumerate(arm.committed):
            try:
                question = self.question(each.question or (self.agenda(arm) or self.questions)[0].id)
                if not question.kind.one_choice:
                    raise InputError(f"{question.id} is not a single choice. Name another `question`.")
                option = question.position(each.answer)
                pledged = found.setdefault(question.id, np.full(len(people), -1))
                pledged[each.personas(people, self.seed, replicate, "committed", number, free=pledged < 0)] = option
            except InputError as error:
                raise InputError(f"`committed`: {error}") from None
        return found

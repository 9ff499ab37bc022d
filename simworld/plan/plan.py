"""What happens in a run. The plan is stored with the run, and is all that `resume` needs besides people and mind."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from simworld.core.config import OneOrMore, Spec
from simworld.core.errors import InputError, located
from simworld.core.text import require
from simworld.plan.arms import Arm, ContextText, Deliberation
from simworld.plan.probes import Probes
from simworld.survey.population import Population
from simworld.survey.question import Question, Text

FORMAT_VERSION = 2
_SURVEY = Arm(hears="nobody")

Seed = Annotated[int, Field(ge=0, lt=2**63)]
Recall = Annotated[
    int, Field(ge=0, le=100), BeforeValidator(lambda value: {"true": 10, "false": 0}.get(str(value).lower(), value))
]


def _named_plugin(value: Any) -> Any:
    if isinstance(value, str):
        return {value: {}}
    return {name: settings or {} for name, settings in value.items()} if isinstance(value, dict) else value


# A plug-in's name, alone or as the one key above its settings.
Plugin = Annotated[dict[str, dict[str, Any]], BeforeValidator(_named_plugin), Field(min_length=1, max_length=1)]


class Form(Spec):
    """One version of the questionnaire, in a wording or order experiment.

    Args:
        text: Other texts for questions, by question id.
        order: These questions change places, into this order. It matters only with `recall`.
        reverse: These questions show their options in reverse.
    """

    text: dict[str, Text] = {}
    order: OneOrMore[str] = ()
    reverse: OneOrMore[str] = ()


Forms = Annotated[
    dict[str, Form],
    BeforeValidator(lambda forms: {k: v or {} for k, v in forms.items()} if isinstance(forms, dict) else forms),
]


class ForkPoint(Spec):
    """The run that a fork was copied from, and the settings that held up to its last shared round.

    A past is `restored` from the store, and not replayed, if the fork goes on with other classes of the user's.
    """

    run: str
    round: int
    deliberation: Deliberation
    restored: bool = False


def leaning_id(prompt: Question) -> str:
    """The id under which a pool's leanings on a prompt are among its people's recorded answers."""
    return f"leaning_{prompt.id}"


class PoolSettings(Spec):
    """What a pool keeps of how it was made."""

    drawn_from: int | None = None  # the population's size, unless that was itself a sample
    embedder: str
    judge: str | None = None
    digest: str | None = None  # of its people, prompts and mind, by which the same pool is found again
    leanings: bool = False  # whether personas take a side on a yes-or-no prompt before they reply


class Plan(Spec):
    """All that a run does, with every default filled in. Its first keys are a study file's.

    Args:
        version: In version 1, briefings share the memory's budget, nobody passes, and changes to the model are ignored.
        only: The personas who are asked, if not all.
        reminders: By question id, the questions whose recorded answers are shown with it.
        pool: Set if the run prepares a pool.
        panel: Set if the run asks a panel. `panel.seats.Seating` reads it.
        past: For a fork, each run that it goes on from, the oldest first.
        graphs: The names under which the user's own graphs are stored.
        protocols: The names given to the user's own protocols.
        agent: The name of the user's own agent class.
        agents: The names given to the agent classes of single arms.
        classes: For each of those names, and for `agent`: the `class` and its `parameters`.
        mind: Another package's mind by name, with its settings.
        local_models: False if the run does without the default embedder and judge.
        source: The study file as it was written.
    """

    version: int = FORMAT_VERSION
    name: str
    seed: Seed = 0
    language: str = "en"
    context: ContextText = ""
    questions: tuple[Question, ...]
    replicates: Annotated[int, Field(ge=1, le=10_000)] = 1
    recall: Recall = 0
    forms: Forms = {}
    deliberation: Deliberation | None = None
    probes: Probes = Probes()
    only: tuple[int, ...] | None = None
    reminders: dict[str, tuple[str, ...]] = {}
    pool: PoolSettings | None = None
    panel: dict[str, Any] | None = None
    past: tuple[ForkPoint, ...] = ()
    graphs: tuple[str, ...] = ()
    protocols: tuple[str, ...] = ()
    agent: str | None = None
    agents: tuple[str, ...] = ()
    classes: dict[str, dict[str, Any]] = {}
    mind: dict[str, dict[str, Any]] | None = None
    evaluate: OneOrMore[Plugin] = ()
    local_models: bool | None = None
    source: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_it_began(cls, data: Any) -> Any:
        """Version 1 had no `decay`, and carried no opinion forward."""

        def filled(holder: Any) -> Any:
            talk = holder.get("deliberation") if isinstance(holder, dict) else None
            return holder | {"deliberation": {"decay": 1} | talk} if isinstance(talk, dict) else holder

        if isinstance(data, dict) and data.get("version") == 1:
            return filled(data) | {"past": [filled(each) for each in data.get("past", ())]}
        return data

    @property
    def arms(self) -> tuple[str, ...]:
        """The arms' names. A plain survey has one, called main."""
        return tuple(self.deliberation.arms) if self.deliberation else ("main",)

    @property
    def needs_words(self) -> bool:
        """Whether any arm speaks, or has something to read."""
        return any(arm.speaks or arm.reads for arm in map(self.arm, self.arms))

    def arm(self, name: str, round: int | None = None) -> Arm:
        """An arm's settings in a round, or at the end."""
        earlier = (past.deliberation for past in self.past if round is not None and round <= past.round)
        deliberation = next(earlier, self.deliberation)
        return deliberation.resolved[name] if deliberation else _SURVEY

    def rounds(self, arm: str) -> int:
        """How many rounds follow round 0 in an arm."""
        return self.arm(arm).rounds if self.deliberation else 0

    def with_rounds(self, rounds: int) -> "Plan":
        """The same deliberation, with this many rounds in every arm."""
        talk = self.model_dump()["deliberation"]
        arms = {
            name: changes | {"rounds": rounds} if "rounds" in changes else changes
            for name, changes in talk["arms"].items()
        }
        return self.model_copy(update={"deliberation": Deliberation.checked(**talk | {"rounds": rounds, "arms": arms})})

    def question(self, name: str) -> Question:
        """The question with this id, in any letter case."""
        by_id = {question.id: question for question in self.questions}
        return by_id[require(name, by_id, "question")]

    def agenda(self, arm: Arm) -> list[Question]:
        """The questions that are talked about. The others are only asked."""
        if arm.agenda:
            return list({question.id: question for question in map(self.question, arm.agenda)}.values())
        return [question for question in self.questions if question.kind.can_be_discussed]

    def wording(self, arm: Arm) -> dict[str, str]:
        """An arm's own texts, by question id."""
        return {self.question(name).id: text for name, text in arm.wording.items()}

    def evaluator_settings(self, name: str) -> dict[str, Any] | None:
        """The settings with which `evaluate` first names an evaluator, or None if it does not."""
        return next((each[name] for each in self.evaluate if name in each), None)

    def changed_by(self, form: Form) -> set[str]:
        """The ids of the questions that a form may change the answers to. With `recall`, a change can reach any."""
        named = {self.question(name).id for name in (*form.text, *form.reverse)}
        return {each.id for each in self.questions} if self.recall and (named or form.order) else named

    def committed_answers(self, arm: Arm, people: Population, replicate: int) -> dict[str, np.ndarray]:
        """By question id: the option that each persona is committed to, or -1."""
        found: dict[str, np.ndarray] = {}
        for number, each in enumerate(arm.committed):
            with located("`committed`"):
                question = self.question(each.question or (self.agenda(arm) or self.questions)[0].id)
                if not question.kind.one_choice:
                    raise InputError(f"{question.id} is not a single choice. Name another `question`.")
                option = question.position(each.answer)
                options = found.setdefault(question.id, np.full(len(people), -1))
                options[each.personas(people, self.seed, replicate, "committed", number, free=options < 0)] = option
        return found

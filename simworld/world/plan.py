"""What happens in a run. The plan is stored with the run, and is all that `resume` needs besides people and mind."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from simworld.core.documents import Keyword, OneOrMore, Spec
from simworld.survey.question import Question, Text

FORMAT_VERSION = 1
ARMS = ("debate", "monologue", "silent")

Arm = Annotated[Literal["debate", "monologue", "silent"], Keyword]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Setting = Annotated[
    str, BeforeValidator(lambda value: ", ".join(map(str, value.values())) if isinstance(value, dict) else value)
]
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


class Deliberation(Spec):
    rounds: Annotated[int, Field(ge=1, le=10_000)] = 2
    arms: Annotated[OneOrMore[Arm], Field(min_length=1)] = ARMS  # type: ignore[assignment]
    memory: Annotated[int, Field(ge=1, le=1000)] = 12  # the remarks that a persona keeps, for each question

    @field_validator("arms")
    @classmethod
    def _distinct(cls, arms: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(arms)) < len(arms):
            raise ValueError("an arm is listed twice. Keep one.")
        return arms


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
    agent: str | None = None  # the user's own agent class, if any
    mind: dict[str, dict[str, Any]] | None = None  # another package's mind by name, with its settings
    evaluate: tuple[dict[str, dict[str, Any]], ...] = ()  # evaluators by name, with their settings
    source: dict[str, Any] | None = None  # the study file as it was written

    @property
    def arms(self) -> tuple[str, ...]:
        return self.deliberation.arms if self.deliberation else ("main",)

    @property
    def rounds(self) -> int:
        return self.deliberation.rounds if self.deliberation else 0

    @property
    def agenda(self) -> list[Question]:
        """The questions that personas talk about. Other kinds are only asked."""
        return [question for question in self.questions if question.type in ("single", "open")]

    @property
    def talks(self) -> bool:
        return bool(self.deliberation) and self.arms != ("silent",)

"""Further askings that test consistency. They are stored beside a run's answers, and change none of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field

from simworld.core.config import OneOrMore, Spec
from simworld.core.errors import InputError
from simworld.core.text import lookup, require
from simworld.minds.base import Batch
from simworld.survey.population import Population
from simworld.survey.question import Question, Questions, Text

_MOST_VALUES = 20


def _by_field(value: Any) -> Any:
    return value if isinstance(value, dict) else dict.fromkeys([value] if isinstance(value, str) else value)


class Probe(NamedTuple):
    """One further asking."""

    kind: str  # paraphrase, repeat, format or profile
    number: int
    question: Question  # as it is put. Its id is the run's question's, or for a profile the field's name.
    changes: dict[str, Any]  # to each persona's context

    def put(self, batch: Batch) -> Batch:
        """The batch, with this probe in place of its question."""
        contexts = [each._replace(**self.changes) for each in batch.contexts]
        return replace(
            batch, item=self.question.items()[0], contexts=contexts, key=(*batch.key, self.kind, self.number)
        )


class Probes(Spec):
    """Further askings that test consistency.

    Args:
        paraphrase: Other texts for single-choice questions, by question id.
        repeat: How many more times each single choice is asked, without the cache.
        format: Whether each single choice is also asked as an open question.
        profile: Profile fields that personas are asked about in every round, each perhaps with the question to ask.
    """

    paraphrase: dict[str, OneOrMore[Text]] = {}
    repeat: Annotated[int, Field(ge=0, le=100)] = 0
    format: bool = False
    profile: Annotated[dict[str, Text | None], BeforeValidator(_by_field)] = {}

    def __bool__(self) -> bool:
        return bool(self.paraphrase or self.repeat or self.format or self.profile)

    def of(self, question: Question) -> Iterator[Probe]:
        """The probes of one question."""
        if question.kind.one_choice:
            for number, text in enumerate(self.paraphrase.get(lookup(question.id, self.paraphrase) or "", ()), 1):
                yield Probe("paraphrase", number, question, {"wording": text})
            yield from (Probe("repeat", number, question, {"repeat": number}) for number in range(1, self.repeat + 1))
            if self.format:
                yield Probe("format", 1, Question(id=question.id, text=question.text, type="open"), {})

    def of_profile(self, people: Population) -> Iterator[Probe]:
        """A question for each profile field that is probed."""
        for typed, text in self.profile.items():
            name = require(typed, people.profiles, "profile field", "`probes`")
            values = people.column(name).cat.categories.tolist()
            if not 2 <= len(values) <= _MOST_VALUES:
                raise InputError(
                    f"`probes`: {name} has {len(values)} values, and needs 2 to {_MOST_VALUES} to be asked."
                )
            question = Question.checked(id=name, text=text or f"What is your {name}?", options=values)
            yield Probe("profile", 1, question, {"wording": None, "reverse": None})

    def check(self, questions: Questions, people: Population) -> None:
        """Raise `InputError` for a question or field that cannot be probed."""
        single = [each.id for each in questions if each.kind.one_choice]
        for name in self.paraphrase:
            require(name, single, "single-choice question", "`probes`")
        list(self.of_profile(people))

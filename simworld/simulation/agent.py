"""The persona agent. Subclass it to change when a persona speaks, what it takes in or what it remembers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import mesa

from simworld.minds.base import BRIEFING, Utterance
from simworld.simulation.memory import KEPT
from simworld.survey.question import Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel


class PersonaAgent(mesa.Agent):
    """An agent never calls a mind. It says what it has heard, and the model asks for everyone in batches."""

    model: "SimulationModel"

    def __init__(self, model: "SimulationModel", persona_id: int) -> None:
        super().__init__(model)
        self.persona_id = persona_id
        self.memory: dict[str, list[Utterance]] = {}  # by question id, oldest first
        self.state: dict[str, Any] = {}  # yours to use. It is stored as JSON after each round.

    @property
    def profile(self) -> dict[str, str]:
        return self.model.profiles[self.persona_id]

    @property
    def weight(self) -> float:
        return float(self.model.people.weights[self.persona_id])

    def answer(self, question_id: str | None = None) -> Any:
        """The latest answer to a question, by default the first one."""
        return self.model.responses.answer(question_id or self.model.plan.questions[0].id, self.persona_id)

    def stance(self, question_id: str | None = None) -> float:
        """The latest answer as a place on its scale, from 0 to 1, or NaN."""
        return self.model.responses.stance(question_id or self.model.plan.questions[0].id, self.persona_id)

    def wants_to_speak(self, question: Question) -> bool:
        return True

    def public_answer(self, question: Question) -> str | None:
        """The option that the persona argues for. Others hear only this, and never its private answer."""
        return self.answer(question.id)

    def listen(
        self, question: Question, remarks: Sequence[Utterance], weights: Mapping[int, float]
    ) -> Sequence[Utterance]:
        """Take in a turn's remarks, which come over ties of these weights. What this returns is stored as heard."""
        held = self.memory.setdefault(question.id, [])
        briefed = remarks[0].speaker == BRIEFING
        heard = remarks if briefed else self.model.memory.take_in(self.persona_id, remarks, held, weights)
        held += heard
        held[:-KEPT] = [remark for remark in held[:-KEPT] if remark.speaker == BRIEFING]
        return heard

    def recall(self, question: Question) -> Sequence[Utterance]:
        """What the persona has in mind. For a question that is off the agenda, it draws on all of the talk."""
        if not self.memory:
            return ()
        held = self.memory.get(question.id, [])
        if all(each.id != question.id for each in self.model.agenda):
            held = sorted((each for remarks in self.memory.values() for each in remarks), key=lambda each: each.round)
        return self.model.memory.recall(self.persona_id, held, self.model.round, question.text)

    def vote(self, question: Question) -> str | None:
        """On a scale, the end that the persona's last answer leans to, and otherwise that answer. None abstains."""
        sides = [label for label in question.options if label not in question.non_answers]
        if question.ordered:
            stance = self.stance(question.id)
            return sides[0] if stance < 0.5 else sides[-1] if stance > 0.5 else None
        return answer if (answer := self.answer(question.id)) in sides else None

    def step(self) -> None:
        """Called at the end of each round, once everyone has answered."""

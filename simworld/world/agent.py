"""The persona agent. Subclass it to change when a persona speaks, what it takes in or what it remembers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import mesa

from simworld.minds.base import Remark
from simworld.survey.question import Question

if TYPE_CHECKING:
    from simworld.world.society import Society


class PersonaAgent(mesa.Agent):
    """An agent never calls a mind. It says what it has heard, and the model asks for everyone in batches."""

    model: "Society"

    def __init__(self, model: "Society", persona_id: int) -> None:
        super().__init__(model)
        self.persona_id = persona_id
        self.memory: dict[str, list[Remark]] = {}  # by question id, oldest first
        self.state: dict[str, Any] = {}  # yours to use. It is stored as JSON after each round.

    @property
    def profile(self) -> dict[str, str]:
        return self.model.profiles[self.persona_id]

    @property
    def weight(self) -> float:
        return float(self.model.people.weights[self.persona_id])

    def answer(self, question_id: str | None = None) -> Any:
        """The latest answer to a question, by default the first one."""
        return self.model.sheet.answer(question_id or self.model.plan.questions[0].id, self.persona_id)

    def stance(self, question_id: str | None = None) -> float:
        """The latest answer as a place on its scale, from 0 to 1, or NaN."""
        return self.model.sheet.stance(question_id or self.model.plan.questions[0].id, self.persona_id)

    def wants_to_speak(self, question: Question) -> bool:
        return True

    def listen(self, question: Question, remarks: Sequence[Remark]) -> Sequence[Remark]:
        """Take in a round's remarks, its own among them. What this returns is stored as heard."""
        room = self.model.memory_size
        own = [remark for remark in remarks if remark.speaker == self.persona_id]
        others = [remark for remark in remarks if remark.speaker != self.persona_id]
        kept = {*own, *others[max(len(others) + len(own) - room, 0) :]}
        heard = [remark for remark in remarks if remark in kept]
        self.memory[question.id] = [*self.memory.get(question.id, ()), *heard][-room:]
        return heard

    def recall(self, question: Question) -> Sequence[Remark]:
        """What the persona has in mind when it speaks or answers."""
        return self.memory.get(question.id, ())

    def step(self) -> None:
        """Called at the end of each round, once everyone has answered."""

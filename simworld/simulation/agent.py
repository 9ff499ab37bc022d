"""The persona agent. Subclass it to change when a persona speaks, what it takes in or what it remembers."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import mesa

from simworld.minds.base import BRIEFING, Utterance
from simworld.simulation.memory import KEPT
from simworld.survey.question import Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel


class PersonaAgent(mesa.Agent):
    """One persona in the Mesa model. Subclass it to change when a persona speaks, what it hears or how it votes.

    An agent never calls a mind. It says what it has heard, and the model asks for everyone in batches. Resuming a run
    calls its methods again, so take any randomness from `self.model.rng`.

    Args:
        model: The Mesa model of one arm and replicate, which makes the agents itself.
        persona_id: The persona's row in the population, from 0.

    Attributes:
        memory: The remarks that it has taken in, by question id and oldest first.
        state: A dict for your own use, which is stored as JSON after each round.

    Example:
        >>> class Counting(sw.PersonaAgent):
        ...     def step(self):
        ...         self.state["rounds"] = self.model.round
        >>> gss = sw.datasets.gss_spending()
        >>> world = sw.World(gss.people.sample(6), sw.Mind(fit=gss), agent=Counting)
        >>> run = world.deliberate(gss.questions["natarms"], rule="degroot", arms=["debate"])
        >>> run.query("SELECT state FROM v_states WHERE round = 2")["state"][0]
        '{"rounds": 2}'
    """

    model: "SimulationModel"

    def __init__(self, model: "SimulationModel", persona_id: int) -> None:
        super().__init__(model)
        self.persona_id = persona_id
        self.memory: dict[str, list[Utterance]] = {}
        self.state: dict[str, Any] = {}

    @property
    def profile(self) -> dict[str, str]:
        """What the persona knows of itself, by field. A change to this dict reaches its prompts, and is stored."""
        return self.model.profiles[self.persona_id]

    @cached_property
    def name(self) -> str:
        """What the persona is called in prompts, the store and reports."""
        return self.model.people.name(self.persona_id)

    @property
    def weight(self) -> float:
        """The persona's survey weight."""
        return float(self.model.people.weights[self.persona_id])

    def answer(self, question_id: str | None = None) -> Any:
        """The latest answer: a label, a number, a text, a list of labels, or None if there is none.

        Args:
            question_id: The question's id. The default is the run's first question.
        """
        return self.model.responses.answer(question_id or self.model.plan.questions[0].id, self.persona_id)

    def stance(self, question_id: str | None = None) -> float:
        """The latest answer as a place on its scale, from 0 to 1, or NaN if it has none.

        Args:
            question_id: The question's id. The default is the run's first question.
        """
        return self.model.responses.stance(question_id or self.model.plan.questions[0].id, self.persona_id)

    def wants_to_speak(self, question: Question) -> bool:
        """Whether the persona speaks when the protocol calls on it. By default it always does.

        Args:
            question: The agenda item.
        """
        return True

    def public_answer(self, question: Question) -> str | None:
        """The option that the persona argues for. Others hear only this, and never its private answer.

        Args:
            question: The agenda item.
        """
        return self.answer(question.id)

    def listen(
        self, question: Question, remarks: Sequence[Utterance], weights: Mapping[int, float]
    ) -> Sequence[Utterance]:
        """Take in one turn's remarks, as far as they fit in memory. What this returns is stored as heard.

        Args:
            question: The agenda item.
            remarks: All that reaches the persona in this turn, its own remark included.
            weights: The weight of the tie from each speaker, by persona id.
        """
        held = self.memory.setdefault(question.id, [])
        heard = self.model.memory.take_in(self.persona_id, remarks, held, weights)
        held += heard
        if not self.model.memory.is_full:
            held[:-KEPT] = [remark for remark in held[:-KEPT] if remark.speaker == BRIEFING]
        return heard

    def recall(self, question: Question) -> Sequence[Utterance]:
        """The remarks that the persona has in mind, which go into its prompt.

        Args:
            question: What it is about to answer or speak on. One that is off the agenda draws on all of the talk.
        """
        if not self.memory:
            return ()
        held = self.memory.get(question.id, [])
        if all(each.id != question.id for each in self.model.agenda):
            held = sorted((each for remarks in self.memory.values() for each in remarks), key=lambda each: each.round)
        return self.model.memory.recall(self.persona_id, held, self.model.round, question.text)

    def notes(self, question: Question) -> str:
        """Text of the agent's own for its prompt, such as its role or its score so far. By default there is none.

        Args:
            question: What it is about to answer or speak on.
        """
        return ""

    def vote(self, question: Question) -> str | None:
        """The persona's closing vote, or None to abstain.

        On a scale it is the end that the last answer leans to, and otherwise that answer.

        Args:
            question: The agenda item.
        """
        sides = [label for label in question.options if label not in question.non_answers]
        if question.ordered:
            stance = self.stance(question.id)
            if stance < 0.5:
                return sides[0]
            return sides[-1] if stance > 0.5 else None
        return answer if (answer := self.answer(question.id)) in sides else None

    def step(self) -> None:
        """Called at the end of each round, once everyone has answered."""

"""The Mesa model: one arm of one replicate of a run."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any

import mesa
import networkx as nx
import numpy as np

from simworld.core.errors import InputError
from simworld.core.random import seed_for, uniforms
from simworld.graphs.network import Network
from simworld.minds.base import BaseMind
from simworld.plan.plan import Plan
from simworld.rules.classical import Opinions
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.answers import LatentDraws, rule_answers
from simworld.simulation.carry import Carry
from simworld.simulation.contexts import Contexts
from simworld.simulation.events import Events
from simworld.simulation.floor import Floor
from simworld.simulation.interviewer import Interviewer
from simworld.simulation.memory import Memory
from simworld.simulation.own import UserObjects, find_protocol
from simworld.simulation.questionnaire import ResponseMatrix
from simworld.simulation.replay import Replay, heard_in
from simworld.simulation.talk import remember
from simworld.simulation.ties import Ties
from simworld.store.reader import StoredRun
from simworld.store.records import AFTER, BEFORE, DURING, Answers, Event, Step
from simworld.store.writer import RunWriter
from simworld.survey.population import Population, records
from simworld.survey.question import Question, Questions


class SimulationModel(mesa.Model):
    """Round 0 asks everyone. In each later round they talk, or follow a rule, and answer again.

    Whatever the store already holds is read back and not asked again, so resuming a run is replaying it. Up to the
    round `restored`, finished talk is put straight into the agents' memories, and no code of the user's is run on it.
    """

    replay: Replay  # of the round that is being played

    def __init__(
        self,
        plan: Plan,
        people: Population,
        mind: BaseMind,
        own: UserObjects,
        writer: RunWriter,
        start: Step,
        batch_size: int | None = None,
        advance: Callable[[int], None] = lambda count: None,
        restored: float = -1,
    ) -> None:
        self.events, self._is_over = Events(self), False
        super().__init__(rng=seed_for(plan.seed, start.replicate, "model"))
        self.plan, self.people, self.mind, self.writer, self.own = plan, people, mind, writer, own
        self.arm, self.replicate, self.round = start
        self.stored = StoredRun(writer.database, writer.run_id)
        self.stored.people = people
        self.responses = ResponseMatrix(people, Questions(plan.questions))
        self.draws = LatentDraws(len(people), plan.seed, self.replicate)
        self.ties, self.contexts, self.carry = Ties(self), Contexts(self), Carry(self)
        self.interviewer = Interviewer(self, batch_size, advance)
        self.acted: dict[str, set[int]] = defaultdict(set)  # by agenda item, who has spoken or been asked on it
        self.has_answered = False
        self._first_states: list[dict[str, Any]] = []
        self._restored, self._starts = restored, dict[str, np.ndarray]()
        self._take_settings()
        self._agent = own.agent_for(plan.arm(self.arm))
        self.has_own_agents = self._agent is not PersonaAgent
        # Plain agents who never talk have nothing to do, and a million of them would take longer than their answers.
        self.has_agents = self.has_own_agents or plan.needs_words
        self.first_profiles = people.profiles.copy(deep=False)
        if self.has_agents:
            self.personas  # noqa: B018

    @cached_property
    def personas(self) -> list[PersonaAgent]:
        """The agents by persona id, with any that were removed. `agents` has only those who are still there."""
        return [self._agent(self, persona_id) for persona_id in range(len(self.people))]

    def close(self) -> None:
        """Let go of the model. Mesa 3.3 would keep every finished one in memory, under its count of agents."""
        getattr(mesa.Agent, "_ids", {}).pop(self, None)

    @cached_property
    def profiles(self) -> list[dict[str, str]]:
        """Each persona's profile, by persona id."""
        return records(self.people.profiles)

    @property
    def now(self) -> Step:
        """This model's arm, replicate and round."""
        return Step(self.arm, self.replicate, self.round)

    @property
    def network(self) -> Network:
        """This round's ties, as a sparse matrix."""
        return self.ties.network

    @property
    def graph(self) -> nx.DiGraph:
        """The ties from speaker to listener, by persona id. A change to it holds from the next round on."""
        return self.ties.graph

    @graph.setter
    def graph(self, graph: nx.Graph) -> None:
        self.ties.replace(graph)

    @property
    def running(self) -> bool:
        """Whether another round is to come. Set it to False to end the arm with the round that it is in."""
        return not (self.events.ended or self._is_over)

    @running.setter
    def running(self, running: bool) -> None:
        if self.running and not running:
            self.events.add(Event("ended"))
        elif running and not self.running and not self.events.undo_end():
            raise InputError("this arm has ended, and cannot be set running again. Fork the run to go on with it.")

    @property
    def is_restoring(self) -> bool:
        """Whether this round is taken from the store, as far as it is finished there."""
        return self.round <= self._restored

    def register_agent(self, agent: mesa.Agent) -> None:
        """Mesa calls this for each new agent. A run's personas are fixed.

        Args:
            agent: The new agent.
        """
        if isinstance(agent, PersonaAgent) and "personas" in vars(self):
            raise InputError("a persona cannot join a run that has begun. Put it among the people, with no ties.")
        super().register_agent(agent)

    def deregister_agent(self, agent: mesa.Agent) -> None:
        """Mesa calls this on `agent.remove()`. The persona then says, hears and answers nothing more.

        Args:
            agent: The agent that leaves.
        """
        super().deregister_agent(agent)
        if isinstance(agent, PersonaAgent) and agent.persona_id not in self.events.removed:
            self.events.add(Event("removed", agent.persona_id))

    def begin(self) -> None:
        """Play round 0, in which everyone is asked and nobody talks."""
        self.replay = Replay(self)
        self.events.close(BEFORE)
        self.interviewer.poll({})
        self.has_answered = True
        if self.plan.deliberation:
            self._starts = {question.id: self.responses.places(question) for question in self.plan.questions}
            self.ties.connect(draw=False)
        self._end_round()

    def step(self) -> None:
        """Play the next round: talk or follow the rule on each agenda item, and then ask everyone again."""
        self.round += 1
        self.replay = Replay(self)
        graph_before = self.settings.graph
        if self.plan.arm(self.arm, self.round) is not self.settings:  # a fork's change begins here
            self._take_settings()
        self.events.close(BEFORE)
        self.ties.connect(draw=self.settings.graph != graph_before or (self.settings.redraw and self.round > 1))
        items = [item for question in self.plan.questions for item in question.items()]
        self.draws.advance(items, self.round, self.settings.persistence_in(self.round))
        if self.is_restoring and self.replay.talk_is_finished:
            self._restore_talk()
        else:
            for question in self.agenda:
                self._discuss(question)
            self.replay.check_all_done()
        self.events.close(DURING)
        self.interviewer.poll(
            {question.id: self._follow_rule(question) for question in self.agenda if self.settings.rule}
        )
        self._end_round()

    def _take_settings(self) -> None:
        self.settings = self.plan.arm(self.arm, self.round)
        self.agenda = self.plan.agenda(self.settings)
        self.memory = Memory(self.settings.memory, self.plan.language, self.plan.version)
        self.committed = self.plan.committed_answers(self.settings, self.people, self.replicate)
        own = self.settings.protocol in self.own.protocols  # any other is made anew for each round
        self._protocol = find_protocol(self.settings, self.own.protocols) if own else None

    def _discuss(self, question: Question) -> None:
        first = -1 if self.settings.briefing else 0  # a message's number seeds who gets it, with or without a briefing
        messages = [
            (each.text, each.personas(self.people, self.plan.seed, self.replicate, "message", number))
            for number, each in enumerate(self.settings.all_messages, first)
            if self.round in each.rounds and (not each.question or self.plan.question(each.question) is question)
        ]
        if messages or self.settings.speaks:
            floor = Floor(self, question)
            if messages:
                floor.brief(messages)
            if self.settings.speaks and (floor.personas or not self.events.out[question.id]):
                (self._protocol or find_protocol(self.settings, {})).round(floor)
                floor._close()

    def _restore_talk(self) -> None:
        stored = self.replay.stored
        self.contexts.remarks |= stored.utterances
        for listener, remark in heard_in(stored, self.plan, len(self.people)):
            self.personas[listener].memory.setdefault(remark.question_id, []).append(remark)
        for remark in (each for each in stored.utterances.values() if each.speaker >= 0):
            self.acted[remark.question_id].add(remark.speaker)
        topics = [question.id for question in self.agenda]
        for action in sorted(stored.actions.values(), key=lambda each: (topics.index(each.topic), each.turn)):
            self.acted[action.topic].add(action.persona)
            remember(self, action)

    def _follow_rule(self, question: Question) -> Answers:
        assert self.settings.rule
        item, start, now = question.items()[0], self._starts[question.id], self.responses.places(question)
        if (committed := self.committed.get(question.id)) is not None:
            start, now = (np.where(committed >= 0, item.values[committed], each) for each in (start, now))
        network = self.network if self.settings.hears == "others" else Network(len(self.people), [], [])
        key = (self.plan.seed, self.replicate, question.id, "rule")
        opinions = Opinions(item, self.people, start, now, network, (*key, self.round, self.settings.order))
        draws = uniforms(np.arange(len(now)), *key)
        moving = ~np.isnan(start + now)
        return rule_answers(item, self.settings.rule.update(opinions), moving, self.responses.choices(question), draws)

    def _end_round(self) -> None:
        self.interviewer.probe()
        if self.has_agents:
            self._step_agents()
        self.events.close(AFTER)
        self._is_over = self.round >= self.plan.rounds(self.arm) or self._nobody_is_left()
        if not self.running:
            self._vote()

    def _step_agents(self) -> None:
        finished = self.replay.round_is_finished
        if self.is_restoring and finished:
            # A new class may need keys that it began with and the old one never had.
            self._first_states = self._first_states or [agent.state for agent in self.personas]
            for agent, first in zip(self.personas, self._first_states, strict=True):
                agent.state = first | self.replay.stored.states.get(agent.persona_id, {})
            return
        for agent in self.personas:
            if agent.persona_id not in self.events.removed:
                agent.step()
        if not finished:
            self.writer.states(self.now, {agent.persona_id: agent.state for agent in self.personas if agent.state})

    def _nobody_is_left(self) -> bool:
        if not any(self.events.out.values()):
            return False
        reached = ((id, each.id) for each in self.agenda for id in self.interviewer.reached(each).tolist())
        return all(self.events.is_out(*pair) for pair in reached)

    def _vote(self) -> None:
        if self.settings.vote:
            for question in (each for each in self.agenda if each.kind.one_choice):
                voters = (agent for agent in self.personas if agent.persona_id not in self.events.removed)
                self.writer.votes(self.now, question.id, {agent.persona_id: agent.vote(question) for agent in voters})

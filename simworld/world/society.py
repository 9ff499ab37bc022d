"""The Mesa model: one arm of one replicate of a run."""

from collections.abc import Callable, Iterator
from functools import cached_property

import mesa
import networkx as nx
import numpy as np

from simworld.core.draws import seed_for, uniforms
from simworld.minds.base import BaseMind, Batch, Context, Remark
from simworld.store.reader import StoredRun
from simworld.store.records import SKIPPED, Answers, Step, Utterance
from simworld.store.writer import RunWriter
from simworld.survey.population import Population, records
from simworld.survey.question import Question, Questions
from simworld.world.agent import PersonaAgent
from simworld.world.answering import answer, words
from simworld.world.graphs import clusters
from simworld.world.plan import Plan
from simworld.world.routing import Route, routes
from simworld.world.sheet import Sheet

_NOTHING = Context()


class Society(mesa.Model):
    """Round 0 asks everyone. In each later round they speak, listen and answer again.

    Whatever the store already holds is read back and not asked again, so resuming a run is replaying it.
    """

    def __init__(
        self,
        plan: Plan,
        people: Population,
        mind: BaseMind,
        graph: nx.Graph | None,
        writer: RunWriter,
        start: Step,
        agent: type[PersonaAgent] = PersonaAgent,
        batch_size: int | None = None,
        advance: Callable[[int], None] = lambda count: None,
    ) -> None:
        super().__init__(rng=seed_for(plan.seed, start.replicate, "model"))
        self.plan, self.people, self.mind, self.graph = plan, people, mind, graph
        self.arm, self.replicate, self.round = start
        self.memory_size = plan.deliberation.memory if plan.deliberation else 0
        self.sheet = Sheet(people, Questions(plan.questions))
        self.personas = [agent(self, persona_id) for persona_id in range(len(people))]
        self._routes = routes(plan, people)
        self._writer = writer
        self._stored = StoredRun(writer.database, writer.run_id)
        self._batch_size = batch_size or mind.batch_size
        self._advance = advance
        self._cluster = None if graph is None else clusters(graph)

    @cached_property
    def profiles(self) -> list[dict[str, str]]:
        return records(self.people.profiles)

    def step(self) -> None:
        self.round += 1
        if self.arm != "silent":
            for question in self.plan.agenda:
                self._deliver(question, [each for route in self._routes for each in self._speak(question, route)])
        self.poll()

    def poll(self) -> None:
        """Put every question to everyone whom it reaches."""
        for route in self._routes:
            for question in route.questions:
                self._ask(question, route)
        for agent in self.personas:
            agent.step()
        self._writer.states(self._now, {agent.persona_id: agent.state for agent in self.personas if agent.state})

    @property
    def _now(self) -> Step:
        return Step(self.arm, self.replicate, self.round)

    def _ask(self, question: Question, route: Route) -> None:
        items = question.items()
        for item in items:
            stored = self._stored.columns(item, self._now)
            self.sheet.enter(item, stored)
        waiting = np.setdiff1d(route.personas, stored.personas, assume_unique=True)
        reached = self.sheet.reaches(question, route.pipes(question), waiting)
        skipped = [(item, Answers.empty(waiting[~reached], len(item.options), SKIPPED)) for item in items]
        self._writer.answers(self._now, skipped)
        for item, answers in skipped:
            self.sheet.enter(item, answers)
        self._advance(len(route.personas) - int(reached.sum()))
        # The key has no round or arm in it, so that a fresh draw is never mistaken for a change of mind.
        key = (self.plan.seed, self.replicate, question.id)
        for personas in self._batches(waiting[reached]):
            results = answer(
                self.mind, Batch(items[0], self.people, personas, self._contexts(question, route, personas), key)
            )
            self._writer.answers(self._now, results)
            for item, answers in results:
                self.sheet.enter(item, answers)
            self._advance(len(personas))

    def _speak(self, question: Question, route: Route) -> list[Utterance]:
        """Everyone argues for the answer that they last drew, all at once."""
        reached = route.personas[self.sheet.reaches(question, route.pipes(question), route.personas)]
        willing = {persona for persona in reached.tolist() if self.personas[persona].wants_to_speak(question)}
        spoken = [each for each in self._stored.spoken(self._now, question.id, 0) if each.persona in willing]
        waiting = np.array(sorted(willing - {each.persona for each in spoken}), int)
        self._advance(len(route.personas) - len(waiting))
        key = (self.plan.seed, self.replicate, question.id, self.round, 0)
        for personas in self._batches(waiting):
            stances = self.sheet.choices(question)[personas]
            batch = Batch(
                question.items()[0], self.people, personas, self._contexts(question, route, personas), key, stances
            )
            new = [
                Utterance(
                    f"{self.arm}/{self.replicate}/{self.round}/0/{persona}/{question.id}",
                    *(question.id, 0, persona, question.options[stance] if stance >= 0 else None),
                    *(said.text or None, said.opening, said.error, said.call),
                )
                for persona, stance, said in zip(personas.tolist(), stances, words(self.mind, batch), strict=True)
            ]
            self._writer.utterances(self._now, new)
            spoken += new
            self._advance(len(personas))
        return spoken

    def _deliver(self, question: Question, spoken: list[Utterance]) -> None:
        """Remarks arrive in one shuffled order, so that nobody always has the last word."""
        place = uniforms(np.arange(len(self.people)), self.plan.seed, self.replicate, question.id, self.round, "order")
        arriving: dict[int, list[Remark]] = {}
        for each in sorted(spoken, key=lambda each: place[each.persona]):
            if each.text:
                remark = Remark(each.id, each.persona, self.round, each.text)
                audience = self.graph[each.persona] if self.arm == "debate" and self.graph is not None else ()
                for listener in (each.persona, *audience):
                    arriving.setdefault(listener, []).append(remark)
        heard = [
            (listener, remark.id)
            for listener in sorted(arriving)
            for remark in self.personas[listener].listen(question, arriving[listener])
        ]
        self._writer.heard(self._now, 0, heard)

    def _batches(self, personas: np.ndarray) -> Iterator[np.ndarray]:
        if self._cluster is not None:  # a group stays together, since its prompts begin alike
            personas = personas[np.argsort(self._cluster[personas], kind="stable")]
        for start in range(0, len(personas), self._batch_size):
            yield personas[start : start + self._batch_size]

    def _contexts(self, question: Question, route: Route, personas: np.ndarray) -> list[Context]:
        pipes = route.pipes(question)
        wording, reverse = route.wording.get(question.id), route.reverse.get(question.id)
        plain = not (pipes or self.plan.recall or wording or reverse is not None)
        contexts = []
        for persona in personas.tolist():
            heard = self.personas[persona].recall(question)
            if plain and not heard:
                contexts.append(_NOTHING)
            else:
                earlier = self._earlier(question, route, persona) if self.plan.recall else ()
                contexts.append(Context(tuple(heard), earlier, wording, reverse, self._piped(pipes, persona)))
        return contexts

    def _piped(self, pipes: list[str], persona: int) -> tuple[tuple[str, str], ...]:
        return tuple((id, self.sheet.quoted(id, persona)) for id in pipes)

    def _earlier(self, question: Question, route: Route, persona: int) -> tuple[tuple[str, str], ...]:
        earlier: list[tuple[str, str]] = []
        for each in reversed(route.questions[: [each.id for each in route.questions].index(question.id)]):
            if len(earlier) == self.plan.recall:
                break
            if said := self.sheet.quoted(each.id, persona):
                piped = dict(self._piped(route.pipes(each), persona))
                earlier.insert(0, (each.worded(route.wording.get(each.id), piped), said))
        return tuple(earlier)

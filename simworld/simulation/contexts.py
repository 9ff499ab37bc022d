"""What each persona brings to a question or a speech, and the record of that which is stored with its reply."""

import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from simworld.core.errors import InputError
from simworld.minds.base import Context, Scene, Utterance
from simworld.plan.plan import leaning_id
from simworld.simulation import answers
from simworld.simulation.agent import PersonaAgent
from simworld.simulation.questionnaire import Route
from simworld.store.records import Answers
from simworld.survey.question import MAX_TEXT, PIPE, Item, Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel

_NOTHING = Context()
Record = Mapping[str, Any]


class Contexts:
    """Makes them for one model.

    Attributes:
        remarks: All that has been delivered to anyone, by id.
        actions: By persona, the protocol's questions that it has answered, each with its answer.
    """

    def __init__(self, model: "SimulationModel") -> None:
        self._model = model
        self.remarks: dict[str, Utterance] = {}
        self.actions: dict[int, list[tuple[str, str]]] = defaultdict(list)
        self.recorded = cache(lambda id: answers.recorded_choices(model.people, model.plan.question(id)))
        self._first: dict[str, np.ndarray] = {}  # by single choice's id
        self._firmness: dict[str, np.ndarray] = {}

    def enter(self, item: Item, given: Answers) -> None:
        """Keep what a speaker knows of its own private answers."""
        model, id = self._model, item.question.id
        if not (model.plan.needs_words and item.question.kind.one_choice):
            return
        if model.round == 0:
            self._first.setdefault(id, np.full(len(model.people), -1))[given.personas] = given.choices
        # On a scale, a persona who is torn between two degrees of one side is sure of that side.
        side = np.sign(item.values - 0.5)
        same = (side[:, None] == side) | np.eye(len(side), dtype=bool)
        firmness = (given.probabilities * same[given.choices]).sum(axis=1)
        firmness[["picked" in str(each) for each in given.sources]] = np.nan
        self._firmness.setdefault(id, np.full(len(model.people), np.nan))[given.personas] = firmness

    def for_ballot(
        self, question: Question, route: Route, personas: np.ndarray, stored: Sequence[Record] | None = None
    ) -> list[Context]:
        """For one of the run's questions. With each persona's `stored` record, no agent is asked what it recalls."""
        model, pipes = self._model, route.pipes(question)
        wording = self._wording(question, route)
        reverse, prompted = route.reverse.get(question.id), model.settings.start == "prompted"
        reminders = [model.people.questions[id] for id in model.plan.reminders.get(question.id, ())]
        plain = not (pipes or reminders or model.plan.recall or wording or prompted or reverse is not None)
        if plain and not model.has_agents:
            return [_NOTHING] * len(personas)
        contexts = []
        for row, persona in enumerate(personas.tolist()):
            context = self._in_mind(question, persona) if stored is None else self.as_stored(persona, stored[row])
            if plain:
                contexts.append(context)
                continue
            earlier = self._earlier(question, route, persona) if model.plan.recall else ()
            piped = self._piped(pipes, persona)
            for each in reminders:
                given = model.people.recorded[each.id][persona]
                if each.id == leaning_id(question) and each.text == question.text:
                    context = context._replace(scene=Scene("reason", question.text, first_answer=each.options[given]))
                elif given >= 0:
                    earlier += ((each.text, (each.statements or each.options)[given]),)
            if prompted and (own := self.recorded(question.id)[persona]) >= 0:
                if model.settings.flip and question.kind.has_scale:
                    own = question.items()[0].mirror[own]
                earlier += ((question.worded(wording, dict(piped)), question.options[own]),)
            contexts.append(context._replace(earlier=earlier, wording=wording, reverse=reverse, piped=piped))
        return contexts

    def for_speech(
        self, question: Question, route: Route, personas: np.ndarray, stances: np.ndarray, told: Mapping[int, str]
    ) -> list[Context]:
        """`told` has the protocol's instruction to each speaker that has one."""
        model, contexts = self._model, self.for_ballot(question, route, personas)
        for row, persona in enumerate(personas.tolist()):
            seen = question.worded(contexts[row].wording, dict(contexts[row].piped))
            scene = Scene("speech", seen, model.round, instruction=told.get(persona, ""))
            # An agent that argues for what it does not believe is told nothing of its private view.
            if stances[row] >= 0 and stances[row] == model.responses.choices(question)[persona]:
                first, firmness = self._first[question.id][persona], self._firmness[question.id][persona]
                scene = scene._replace(
                    first_answer=question.options[first] if first >= 0 else "",
                    firmness=None if np.isnan(firmness) else float(firmness),
                )
            contexts[row] = self._in_scene(contexts[row], persona, scene)
        return contexts

    def for_action(self, question: Question, topic: Question, personas: np.ndarray) -> list[Context]:
        """For a question that a protocol has made. It may quote the persona's answers to the run's own."""
        model, contexts = self._model, []
        pipes = [id for id in PIPE.findall(question.text) if any(id == each.id for each in model.plan.questions)]
        for persona in personas.tolist():
            route = self._routes[persona]
            seen = topic.worded(self._wording(topic, route), dict(self._piped(route.pipes(topic), persona)))
            context = self._in_mind(question, persona)._replace(piped=self._piped(pipes, persona))
            contexts.append(self._in_scene(context, persona, Scene("action", seen, model.round)))
        return contexts

    def record(self, context: Context) -> dict[str, Any]:
        """What the store keeps of a context. An agent may make up remarks of its own, which have no place in it."""
        if context is _NOTHING:
            return {}
        real = [each for each in context.heard if each.id in self.remarks]
        clipped = {each.id: each.text for each in real if each.text != self.remarks[each.id].text}
        found = {"recalled": [each.id for each in real], "clipped": clipped, "notes": context.notes}
        return {name: value for name, value in found.items() if value}

    def as_stored(self, persona: int, record: Record) -> Context:
        heard = recalled(record, self.remarks)
        return self._context(persona, heard, record.get("notes", ""), self._model.events.edits(persona, look=False))

    @cached_property
    def _routes(self) -> dict[int, Route]:
        return {persona: route for route in self._model.interviewer.routes for persona in route.personas.tolist()}

    def _wording(self, question: Question, route: Route) -> str | None:
        return self._model.plan.wording(self._model.settings).get(question.id, route.wording.get(question.id))

    def _in_mind(self, question: Question, persona: int) -> Context:
        agent = self._model.personas[persona]
        heard = tuple(agent.recall(question))
        notes = (agent.notes(question) or "") if has_notes(type(agent)) else ""
        if not isinstance(notes, str) or len(notes) > MAX_TEXT:
            raise InputError(f"{type(agent).__name__}.notes must give a text of at most {MAX_TEXT:,} characters.")
        return self._context(persona, heard, notes, self._model.events.edits(persona))

    def _context(self, persona: int, heard: tuple[Utterance, ...], notes: str, edits: tuple[Any, ...]) -> Context:
        if not (heard or notes or edits):
            return _NOTHING
        return Context(heard, name=self._model.people.name(persona) if heard else "", notes=notes, edits=edits)

    def _in_scene(self, context: Context, persona: int, scene: Scene) -> Context:
        most = self._model.settings.memory.answers
        actions = self.actions.get(persona, [])[-most:] if most else []
        return context._replace(earlier=(*context.earlier, *actions), scene=scene)

    def _piped(self, pipes: list[str], persona: int) -> tuple[tuple[str, str], ...]:
        return tuple((id, self._model.responses.quoted(id, persona)) for id in pipes)

    def _earlier(self, question: Question, route: Route, persona: int) -> tuple[tuple[str, str], ...]:
        earlier: list[tuple[str, str]] = []
        for each in reversed(route.questions[: [each.id for each in route.questions].index(question.id)]):
            if len(earlier) == self._model.plan.recall:
                break
            if said := self._model.responses.quoted(each.id, persona):
                piped = dict(self._piped(route.pipes(each), persona))
                earlier.insert(0, (each.worded(route.wording.get(each.id), piped), said))
        return tuple(earlier)


def recalled(record: Record, remarks: Mapping[str, Utterance]) -> tuple[Utterance, ...]:
    """The remarks that a stored prompt held, as it held them."""
    clipped, found = record.get("clipped", {}), [remarks[id] for id in record.get("recalled", ()) if id in remarks]
    return tuple(each._replace(text=clipped[each.id]) if each.id in clipped else each for each in found)


def has_notes(agent: type[PersonaAgent]) -> bool:
    """A class from before `notes` was a method may keep something else under that name."""
    if agent.notes is PersonaAgent.notes or not inspect.isfunction(agent.notes):
        return False
    return inspect.unwrap(agent.notes).__code__.co_argcount > 1

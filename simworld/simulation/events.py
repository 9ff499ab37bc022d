"""Changes to a model that no setting foresaw: by a protocol, an agent, or a user between rounds."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

import mesa

from simworld.core.errors import InputError
from simworld.core.text import as_text, lookup
from simworld.minds.grounded import GroundedMind
from simworld.simulation.replay import Diverged
from simworld.store.records import AFTER, Event, as_json, decode_state, encode_state
from simworld.survey.population import records

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel

Edits = tuple[tuple[str, str | None], ...]
_IGNORED = (
    "This run began when changes to the graph, a profile, `running` or the set of agents had no effect. "
    "Your code made such a change, and it still has none."
)


class Events:
    """Each takes effect as it is added, and is stored when its moment of the round closes.

    Attributes:
        removed: The personas who have left.
        out: By question id, those who have left or were stopped on it, in the order in which they went.
        ended: Whether `running` was set to False.
    """

    def __init__(self, model: "SimulationModel") -> None:
        self._model = model
        self.removed: set[int] = set()
        self.out: dict[str, list[int]] = defaultdict(list)
        self._stopped: dict[str, dict[int, int]] = defaultdict(dict)  # by question and persona, the round
        self.ended = False
        self._edits: dict[int, Edits] = {}
        self._pending: dict[tuple[str, int], Event] = {}
        self._first_profiles: list[dict[str, str]] = []

    def is_out(self, persona: int, question_id: str) -> bool:
        return persona in self.removed or persona in self._stopped[question_id]

    def standing(self, question_id: str) -> list[int]:
        """Those who were stopped on a question in an earlier round, so that their answers to it stand."""
        stopped, now = self._stopped[question_id], self._model.round
        return [persona for persona, round in stopped.items() if round < now and persona not in self.removed]

    def stop(self, persona: int, topic: str, topics: Collection[str]) -> None:
        """Stop a persona on one agenda item. Once it is stopped on all of its `topics`, it answers nothing more."""
        ids = [each.id for each in self._model.plan.questions]
        closed = [id for id in ids if id == topic or self.is_out(persona, id)]
        self.add(Event("stopped", persona, as_json({"questions": ids if set(topics) <= set(closed) else closed})))

    def add(self, event: Event) -> None:
        if self._model.plan.version == 1 and event.kind != "stopped":
            self._model.writer.note(_IGNORED)
            return
        self._pending[event[:2]] = event
        self._apply(event)

    def undo_end(self) -> bool:
        """Take back an end that is not stored yet, and return whether there was one."""
        if undone := self._pending.pop(Event("ended")[:2], None) is not None:
            self.ended = False
        return undone

    def edits(self, persona: int, look: bool = True) -> Edits:
        """How a persona's profile differs from the one that it began with. Without `look`, as it last did."""
        model = self._model
        if look and "profiles" in vars(model):  # nobody can have changed what nobody has read
            self._first_profiles = self._first_profiles or records(model.people.profiles)
            first, now = self._first_profiles[persona], model.profiles[persona]
            found: Edits = ()
            if now != first:
                texts = {str(name): None if now.get(name) is None else as_text(now[name]) for name in first | now}
                found = tuple((name, text) for name, text in texts.items() if text != first.get(name))
            if found != self._edits.get(persona, ()):
                self._check_edits(persona, found)
                self.add(Event("profile", persona, as_json(dict(found))))
        return self._edits.get(persona, ())

    def close(self, moment: int) -> None:
        """Store what has changed since the last moment, and make the changes that are stored for this one."""
        model, replay = self._model, self._model.replay
        finished = replay.round_is_finished if moment == AFTER else replay.talk_is_finished
        stored = replay.stored.events[moment]
        if not (finished and model.is_restoring):  # there, what new agents changed waits until the past is over
            self.look()
            if new := [each for each in self._pending.values() if each not in stored]:
                if finished:
                    raise Diverged(model.now, finished=True)
                model.writer.events(model.now, moment, new)
            self._pending, stored = {}, [each for each in stored if each[:2] not in self._pending]
        for event in stored:
            self._apply(event)

    def look(self) -> None:
        """Add the changes that have been made in place, to the graph and to profiles."""
        model = self._model
        if model.has_agents and not model.people.profiles.equals(model.first_profiles):
            raise InputError("`model.people` is shared by all arms, and cannot change. Change `agent.profile` instead.")
        if "profiles" in vars(model):
            for persona in range(len(model.people)):
                self.edits(persona)
        if change := model.ties.change():
            self.add(Event("ties", details=as_json(change)))

    def _check_edits(self, persona: int, edits: Edits) -> None:
        model = self._model
        if model.plan.version == 1:
            return
        if lookup("name", dict(edits)):
            raise InputError(f"the name of persona {persona} was changed, and a persona keeps one name. Leave it.")
        if model.settings.rule or (isinstance(model.mind, GroundedMind) and not model.mind.language):
            raise InputError(
                f"the profile of persona {persona} was changed, and nothing here would read it: a fit and a rule go by "
                "the profiles that a run began with. Deliberate with a language model, or keep it in `agent.state`."
            )

    def _apply(self, event: Event) -> None:
        model, persona, details = self._model, event.persona, json.loads(event.details)
        if event.kind == "stopped":
            for id in (id for id in details["questions"] if not self.is_out(persona, id)):
                self.out[id].append(persona)
                self._stopped[id][persona] = model.round
        elif event.kind == "removed":
            for question in (each for each in model.plan.questions if not self.is_out(persona, each.id)):
                self.out[question.id].append(persona)
            self.removed.add(persona)
            if "personas" in vars(model):
                mesa.Agent.remove(model.personas[persona])
        elif event.kind == "profile":
            self._edits[persona] = tuple(details.items())
            edited = records(model.people.profiles.iloc[[persona]])[0] | details
            profile, kept = model.profiles[persona], {name: text for name, text in edited.items() if text is not None}
            if {str(name): as_text(value) for name, value in profile.items() if value is not None} != kept:
                profile.clear()
                profile.update(kept)
        elif event.kind == "state":
            if encode_state(model.personas[persona].state) != details:
                model.personas[persona].state = decode_state(**details)
        elif event.kind == "ties":
            model.ties.apply(details)
        else:
            self.ended = True

"""Reading back what happened in one round, for a model that replays or restores it."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from sqlalchemy import Select, select

from simworld.minds.base import Utterance
from simworld.store.reader import StoredRun
from simworld.store.records import Action, Event, Step, decode_state
from simworld.store.tables import actions, answers, events, heard, states, steps, utterances

_SAID = utterances.c["id", "persona", "text", "opening", "error", "call", "question_id", "turn", "stance", "kind"]


class StoredRound:
    """What the store held of a step when this was made, or when a part of it was first wanted."""

    def __init__(self, run: StoredRun, step: Step) -> None:
        self._run, self.step = run, step
        self._key = run.database.value(select(steps.c.key).filter_by(**run._at(step)))

    @cached_property
    def has_answers(self) -> bool:
        """Answers come after all of a round's talk, so that talk is then whole."""
        return bool(self._rows(select(answers.c.persona).limit(1), answers))

    @cached_property
    def has_next(self) -> bool:
        """Whether the round after it has begun."""
        after = self._run._at(self.step._replace(round=self.step.round + 1))
        return self._key is not None and self._run.database.value(select(steps.c.graph).filter_by(**after)) is not None

    @cached_property
    def utterances(self) -> dict[str, Utterance]:
        """By id, with those that failed."""
        found = {}
        for id, speaker, text, *rest in self._rows(select(*_SAID), utterances):
            said = Utterance(id, speaker, self.step.round, text or "", *rest)
            found[id] = said._replace(name=self._run.people.name(speaker)) if speaker >= 0 else said
        return found

    @cached_property
    def heard(self) -> list[tuple[int, int, str]]:
        """Each turn, listener and utterance id."""
        return self._rows(select(*heard.c["turn", "listener", "utterance"]), heard)

    @cached_property
    def actions(self) -> dict[tuple[str, int, int], Action]:
        """By agenda item, turn and persona."""
        found = (Action(*row) for row in self._rows(select(*actions.c[Action._fields]), actions))
        return {each[:3]: each for each in found}

    @cached_property
    def events(self) -> dict[int, list[Event]]:
        """By moment."""
        found = defaultdict(list)
        for moment, *event in self._rows(select(events.c.moment, *events.c[Event._fields]), events):
            found[moment].append(Event(*event))
        return found

    @cached_property
    def states(self) -> dict[int, dict[str, Any]]:
        """Each agent's `state` at the round's end, by persona id."""
        rows = self._rows(select(*states.c["persona", "state", "literal"]), states)
        return {id: decode_state(*stored) for id, *stored in rows}

    def _rows(self, columns: Select[Any], table: Any) -> list[Any]:
        return [] if self._key is None else self._run.database.rows(columns.where(table.c.step == self._key))

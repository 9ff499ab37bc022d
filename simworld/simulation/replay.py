"""Holding a model to what is stored. A finished round never changes, whatever objects a run goes on with."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from simworld.core.random import uniforms
from simworld.minds.base import Utterance
from simworld.plan.plan import Plan
from simworld.simulation.failures import last_shared_round
from simworld.store.records import Step
from simworld.store.rounds import StoredRound

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel


class Diverged(BaseException):
    """A protocol or an agent did not do again what is stored. It is no `Exception`, so that neither can catch it.

    If the round's talk was not `finished`, that talk is made anew. Otherwise the past is restored, and not replayed.
    """

    def __init__(self, step: Step, finished: bool) -> None:
        super().__init__(step, finished)
        self.step, self.finished = step, finished


class Replay:
    """One round's rows in the store, and how much of them the model has done again."""

    def __init__(self, model: "SimulationModel") -> None:
        self._model, self.stored = model, StoredRound(model.stored, model.now)
        self.talk_is_finished = self.stored.has_answers
        self.round_is_finished = self.stored.has_next or model.round <= last_shared_round(model.plan)
        self._rows: set[object] = {*self.stored.heard, *(each[:4] for each in self.stored.actions.values())}
        self._rows |= {(id, each.text) for id, each in self.stored.utterances.items()}
        self._done: set[object] = set()

    def said(self, utterances: Iterable[Utterance]) -> None:
        for each in utterances:
            self.did([(each.id, each.text)], clashes=each.id in self.stored.utterances)

    def did(self, rows: Iterable[object], clashes: bool = False) -> None:
        """With `clashes`, the store has a row in the same place, which must be this one."""
        for row in rows:
            if row in self._rows:
                self._done.add(row)
            elif clashes or self.talk_is_finished:
                self.diverge()

    def check_new(self, count: int) -> None:
        """Call this before asking a mind for something that is not stored."""
        if count and self.talk_is_finished:
            self.diverge()

    def check_all_done(self) -> None:
        if self._rows != self._done:
            self.diverge()

    def diverge(self) -> None:
        raise Diverged(self._model.now, self.talk_is_finished)


def order_key(plan: Plan, step: Step, question_id: str) -> tuple[object, ...]:
    """What seeds a round's speaking order. The arm is not in it, so all arms have the same."""
    return plan.seed, step.replicate, question_id, step.round, "order", plan.arm(step.arm, step.round).order


def heard_in(stored: StoredRound, plan: Plan, size: int) -> list[tuple[int, Utterance]]:
    """Each listener with each remark that it took in, in the order in which they came. `size` is the population's."""
    places = {each.id: uniforms(np.arange(size), *order_key(plan, stored.step, each.id)) for each in plan.questions}

    def order(pair: tuple[int, Utterance]) -> tuple[object, ...]:
        said = pair[1]
        return said.turn, places[said.question_id][said.speaker] if said.speaker >= 0 else 0, len(said.id), said.id

    return sorted(((listener, stored.utterances[id]) for _, listener, id in stored.heard), key=order)

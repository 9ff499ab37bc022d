"""Opinion that outlasts the talk that caused it.

A mind answers from what the persona has in mind. When remarks leave that memory, the shift in log odds that they had
caused is measured, by asking with and without them, and is added to every later answer. So nothing is counted twice,
and a run in which nothing is forgotten makes no further call. Where talk has a limit, only the sum is held to it. The
gap between two answers that are both at the limit says nothing of which way the talk went.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simworld.core.metrics import floored_log, softmax
from simworld.minds.base import Batch, Context
from simworld.minds.grounded import GroundedMind
from simworld.simulation.answers import undrawn
from simworld.store.records import OK, Answers
from simworld.survey.question import Question

if TYPE_CHECKING:
    from simworld.simulation.model import SimulationModel

_PICKED = (
    "The model named single options where it was asked for probabilities, so what forgotten talk had done to those "
    "answers could not be measured, and was not carried forward. With `memory: full`, nothing is forgotten."
)


class _Ballot(NamedTuple):
    """A persona's last usable answer to a question."""

    round: int
    context: Context
    shifts: list[list[float] | None]  # by item


class Carry:
    """One model's carried opinions. Each is stored with its answer, under `carried`."""

    def __init__(self, model: "SimulationModel") -> None:
        self._model = model
        self._last: dict[str, dict[int, _Ballot]] = defaultdict(dict)

    def applies_to(self, question: Question) -> bool:
        model = self._model
        decays = (model.settings.decay, model.plan.arm(model.arm).decay)  # a fork may begin to carry
        return (
            bool(model.plan.deliberation) and model.plan.needs_words and min(decays) < 1 and not question.kind.is_text
        )

    def keep(self, question: Question, by_item: Sequence[Answers], contexts: Sequence[Context]) -> None:
        """Take these answers as their personas' last."""
        first = by_item[0]
        for row in np.flatnonzero(first.status == OK).tolist():
            shifts = [each.details.get(row, {}).get("carried") for each in by_item]
            self._last[question.id][int(first.personas[row])] = _Ballot(self._model.round, contexts[row], shifts)

    def complete(self, batch: Batch) -> None:
        """In a replay, add to this round's stored ballots what their agents made up, which no record holds."""
        model, known = self._model, self._last[batch.question.id]
        if model.has_own_agents:
            for persona, context in zip(batch.personas.tolist(), batch.contexts, strict=True):
                last = known.get(persona)
                same_round = last and last.round == model.round
                if last and same_round and model.contexts.record(last.context) == model.contexts.record(context):
                    known[persona] = last._replace(context=context)

    def apply(self, batch: Batch, results: list[Answers]) -> None:
        """Add to each item's probabilities what its personas carry."""
        model, known = self._model, self._last[batch.question.id]
        last = {row: known[each] for row, each in enumerate(batch.personas.tolist()) if each in known}
        if model.settings.decay == 1 or not last:
            return
        shifts = [np.zeros_like(each.probabilities) for each in results]
        for row, ballot in last.items():
            for shift, own in zip(shifts, ballot.shifts, strict=True):
                shift[row] = own or 0
        left = {row: self._still_in_mind(ballot, batch.contexts[row]) for row, ballot in last.items()}
        if rows := [row for row, ballot in last.items() if left[row] != ballot.context]:
            part = batch.take(np.array(rows))
            with_them = undrawn(model.mind, replace(part, contexts=[last[row].context for row in rows]), limit=False)
            without = undrawn(model.mind, replace(part, contexts=[left[row] for row in rows]), limit=False)
            for shift, result, then, now in zip(shifts, results, with_them, without, strict=True):
                # The gap between two single picks is mostly chance, and would add up to a random walk.
                picked = np.array(["picked" in f"{a} {b}" for a, b in zip(then.sources, now.sources, strict=True)])
                gap = floored_log(then.probabilities) - floored_log(now.probabilities)
                shift[rows] += np.where(picked[:, None], 0, gap)
                if picked.any():
                    model.writer.note(_PICKED)
                _add_calls(result, rows, then, now)
        rounds = np.array([model.round - last[row].round if row in last else 0 for row in range(len(batch))])
        for item, shift, result in zip(batch.question.items(), shifts, results, strict=True):
            shift = (shift * (1 - model.settings.decay) ** rounds[:, None]).round(9)
            moved = np.flatnonzero((shift != 0).any(axis=1))
            logs = floored_log(result.probabilities[moved])
            usable = ~np.isnan(logs[:, 0])  # asking a failed answer again would pay for it again
            if usable.any() and isinstance(model.mind, GroundedMind) and model.mind.talk_limit(item):
                carriers = replace(batch.take(moved[usable]), item=item)
                logs[usable], shift[moved[usable]] = _held_to_limit(model.mind, carriers, shift[moved[usable]])
            result.probabilities[moved] = softmax(logs + shift[moved]).round(12)
            for row in moved.tolist():
                result.details.setdefault(row, {})["carried"] = shift[row].tolist()

    def _still_in_mind(self, last: _Ballot, now: Context) -> Context:
        """The last ballot's context, with only those of the remarks up to then that the persona has in mind now."""
        real = self._model.contexts.remarks
        old = tuple(each for each in now.heard if each.id in real and each.round <= last.round)
        if old == tuple(each for each in last.context.heard if each.id in real):
            return last.context
        # What an agent makes up, such as a summary, is replaced from round to round, and never forgotten.
        heard = (*(each for each in last.context.heard if each.id not in real), *old)
        return last.context._replace(heard=heard, name=now.name if heard else "")


def _held_to_limit(mind: GroundedMind, batch: Batch, carried: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logs of the probabilities with no limit, and what is carried on top of those so that the sum is within it.

    What goes past the limit is dropped, or it would pile up unseen and cancel later talk the other way.
    """
    logs = floored_log(mind.probabilities_of([batch], limit=False)[0].probabilities)
    allowed = mind.within_limit(batch, softmax(logs + carried))
    return logs, np.where(np.isnan(allowed), carried, floored_log(allowed) - logs).round(9)


def _add_calls(result: Answers, rows: list[int], *further: Answers) -> None:
    """An answer rests on these calls too, and fails if one of them did."""
    for number, row in enumerate(rows):
        details = result.details.setdefault(row, {})
        for own in (each.details.get(number, {}) for each in further):
            if "error" in own:
                unusable = details.get("unusable", details.get("calls", []) if "error" in details else [])
                details["unusable"] = [*unusable, *own.get("unusable", own.get("calls", ()))]
                details.setdefault("error", own["error"])
            if "calls" in own:
                details["calls"] = list(dict.fromkeys([*details.get("calls", ()), *own["calls"]]))

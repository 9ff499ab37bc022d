"""Stopping a run in which most of the answers to a question, or of the speeches on it, have failed."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from simworld.minds.backends.base import MostlyFailed
from simworld.minds.base import Utterance
from simworld.plan.plan import Plan
from simworld.simulation.answers import COMMITTED
from simworld.store.records import FAILED, SKIPPED, Action, Answers

FEWEST_ANSWERS = 3  # that stop a run by failing. Skip logic may let only one or two personas through to a question.
_ENOUGH = 20  # failures on which a run stops without waiting for the rest of a question's answers


def last_shared_round(plan: Plan) -> int:
    """The last round that a fork shares with its parent, or -1 for a run that is no fork."""
    return plan.past[-1].round if plan.past else -1


class Tally:
    """How many of some answers or speeches have failed, and why. One that is not `strict` never stops a run."""

    def __init__(self, what: str, where: str, strict: bool) -> None:
        self._what, self._where, self._strict = what, where, strict
        self._total = 0
        self._causes: Counter[str] = Counter()

    def add_answers(self, by_item: Sequence[Answers]) -> None:
        """A question's items fail together, and the cause is with one whose own calls were not all good."""
        first = by_item[0]
        self._total += int(((first.status != SKIPPED) & (first.sources != COMMITTED)).sum())
        for row in np.flatnonzero(first.status == FAILED).tolist():
            details = min((each.details.get(row, {}) for each in by_item), key=lambda own: own.get("unusable") == [])
            self._causes[str(details.get("error", ""))] += 1

    def add_speeches(self, speeches: Iterable[Utterance]) -> None:
        for each in speeches:
            self._total += 1
            if not each.text and each.kind != "pass":
                self._causes[each.error or ""] += 1

    def add_actions(self, actions: Iterable[Action]) -> None:
        for each in actions:
            self._total += 1
            if each.status == FAILED:
                self._causes[str(json.loads(each.details).get("error", ""))] += 1

    def add(self, other: "Tally") -> None:
        self._total += other._total
        self._causes += other._causes

    @property
    def mostly_failed(self) -> bool:
        return self._strict and 2 * self._causes.total() > self._total

    def check(self, least: int = _ENOUGH) -> None:
        """Raise `MostlyFailed` if over half have failed, and they are at least this many."""
        failed = self._causes.total()
        if self.mostly_failed and failed >= least:
            ((cause, _),) = self._causes.most_common(1)
            raise MostlyFailed.of(f"{failed:,} of {self._total:,} {self._what} failed{self._where}", cause)

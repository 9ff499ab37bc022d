"""Real answers set where a persona starts, and a language model moves it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simworld.core.metrics import softmax
from simworld.minds.base import Account, BaseMind, Batch, Context, Reading, Words
from simworld.minds.fitted.mind import FittedMind
from simworld.minds.language.mind import LanguageMind

_FLOOR = 1e-4
_BLANK = Context()


def ground(start: np.ndarray, before: np.ndarray, after: np.ndarray, influence: float) -> np.ndarray:
    """log p = log start + influence * (log after - log before), so that the model's standing bias cancels."""
    start, before, after = (np.log(np.maximum(p, _FLOOR)) for p in (start, before, after))
    return softmax(start + influence * (after - before))


class GroundedMind(BaseMind):
    """A `Mind` made ready for one run. It has the parts that the run needs."""

    def __init__(
        self, fitted: FittedMind | None, language: LanguageMind | None, influence: float, account: Account
    ) -> None:
        self._fitted = fitted
        self._language = language
        self._influence = influence
        self._account = account
        self.batch_size = max(64, 16 * language.dispatcher.backend.concurrency) if language else 50_000

    def account(self) -> Account:
        return self._account

    def probabilities(self, batch: Batch) -> Reading:
        if not (self._fitted and self._fitted.knows(batch.item)):
            assert self._language, "Mind.prepare refuses a question that neither part can answer"
            return self._language.probabilities(batch)
        reading = self._fitted.probabilities(batch)
        moved = np.flatnonzero([context != _BLANK and context != context.blank() for context in batch.contexts])
        if self._language and moved.size:
            now = batch.take(moved)
            before = self._language.probabilities(replace(now, contexts=[each.blank() for each in now.contexts]))
            after = self._language.probabilities(now)
            start = reading.probabilities[moved]
            reading.probabilities[moved] = ground(start, before.probabilities, after.probabilities, self._influence)
            for n, row in enumerate(moved.tolist()):
                first, second = before.details[n], after.details[n]
                reading.details[row] = second | {
                    "source": f"fit+{second.get('source', after.source)}",
                    "calls": second["calls"] + first["calls"],
                }
                if "error" in first:
                    reading.details[row].setdefault("error", first["error"])
        return reading

    def text(self, batch: Batch) -> Sequence[Words]:
        assert self._language, "Mind.prepare refuses talk and open questions without a model"
        return self._language.text(batch)

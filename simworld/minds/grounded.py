"""Real answers set where a persona starts, and a language model moves it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simworld.core.metrics import softmax
from simworld.minds.backends.tasks import Tasks
from simworld.minds.base import BaseMind, Batch, Context, MindMetadata, Probabilities, Utterance
from simworld.minds.forecast.mind import ForecastMind
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.regression.predictor import FittedMind
from simworld.minds.unseen.estimator import NewQuestionMind
from simworld.survey.question import Item

_FLOOR = 1e-4
_BLANK = Context()  # most contexts are this, and comparing is quicker than blanking


@dataclass(eq=False, repr=False)
class GroundedMind(BaseMind):
    """A `Mind` made ready for one run. It has the parts that the run needs."""

    fitted: FittedMind | None
    estimator: ForecastMind | NewQuestionMind | None
    language: LanguageMind | None
    influence: float
    metadata: MindMetadata

    def __post_init__(self) -> None:
        self.batch_size = 50_000
        if language := self.language:
            # A local model reads the shared beginning of like profiles once.
            self.likes_together = language.settings.is_local
            # A server's batches overlap, and small ones keep it from waiting while one is read.
            self.batch_size = 128 * language.client.backend.concurrency if self.likes_together else 256

    def account(self) -> MindMetadata:
        found = [*self.language.notes, *self.language.client.adaptations.values()] if self.language else []
        return replace(self.metadata, notes=self.metadata.notes + found)

    def calibrate(self, advance: Callable[[float], None]) -> None:
        if self.language:
            self.language.client.share_adaptations()  # a resumed run keeps their notes, even if it makes no call
        if self.estimator:
            learnt = self.estimator.learn(advance)
            self.metadata.notes += learnt.notes
            for id, about in learnt.questions.items():
                self.metadata.questions[id] |= about

    def draws(self, batch: Batch) -> np.ndarray | None:
        part = self._real(batch.item) or self.language
        return part.draws(batch) if part else None

    def probabilities(self, batch: Batch) -> Probabilities:
        return self.probabilities_of([batch])[0]

    def probabilities_of(self, batches: Sequence[Batch]) -> list[Probabilities]:
        """For the items of one question, put to the same personas. The model is asked all that they need at once."""
        moved = _with_context(batches[0]) if self.language else np.zeros(0, int)
        asked: list[Batch] = []
        for batch in batches:
            if self._real(batch.item) is None:
                asked.append(batch)
            elif moved.size:
                now = batch.take(moved)
                asked += [replace(now, contexts=[each.blank() for each in now.contexts]), now]
        assert self.language or not asked, "preparing refuses a question that no part can answer"
        read = iter(self.language.probabilities_of(asked) if self.language and asked else ())
        results = []
        for batch in batches:
            real = self._real(batch.item)
            results.append(result := real.probabilities(batch) if real else next(read))
            if real and batch.flipped:
                result.probabilities = result.probabilities[:, batch.item.mirror]
            if real and moved.size:
                self._move(result, moved, next(read), next(read))
        return results

    def compose(self, task: str, cases: Sequence[Mapping[str, Any]]) -> Sequence[Utterance] | None:
        return self.language.compose(task, cases) if self.language else None

    def text(self, batch: Batch) -> Sequence[Utterance]:
        assert self.language, "preparing refuses talk and open questions without a model"
        return self.language.text(batch)

    def _real(self, item: Item) -> FittedMind | ForecastMind | NewQuestionMind | None:
        """The part that answers this item from real answers, if any does."""
        if self.fitted and self.fitted.knows(item):
            return self.fitted
        return self.estimator if self.estimator and self.estimator.knows(item) else None

    def _move(self, result: Probabilities, moved: np.ndarray, before: Probabilities, after: Probabilities) -> None:
        """Shift each persona who has a context by as much as that context shifts the model."""
        start = result.probabilities[moved]
        result.probabilities[moved] = ground(start, before.probabilities, after.probabilities, self.influence)
        for n, row in enumerate(moved.tolist()):
            if "error" in result.details.get(row, {}):  # it has no start to be moved from
                continue
            first, second = before.details[n], after.details[n]
            source = f"{result.source}+{second.get('source', after.source)}"
            details = result.details[row] = second | {"source": source, "calls": second["calls"] + first["calls"]}
            if "error" in first:
                details.setdefault("error", first["error"])
                failed = [each.get("unusable", each["calls"]) for each in (first, second) if "error" in each]
                details["unusable"] = [key for keys in failed for key in keys]


def tasks_of(mind: BaseMind) -> Tasks | None:
    """What lets a mind's work overlap. A local model has nothing to gain, and a user's own mind may not allow it."""
    language = mind.language if isinstance(mind, GroundedMind) else None
    return language.tasks if language else None


def _with_context(batch: Batch) -> np.ndarray:
    """The rows of those who have heard or remember something, or see another wording."""
    return np.flatnonzero([context != _BLANK and context != context.blank() for context in batch.contexts])


def ground(start: np.ndarray, before: np.ndarray, after: np.ndarray, influence: float) -> np.ndarray:
    """log p = log start + influence * (log after - log before), so that the model's standing bias cancels."""
    start, before, after = map(floored_log, (start, before, after))
    return softmax(start + influence * (after - before))


def floored_log(probabilities: np.ndarray) -> np.ndarray:
    """A model's zero would otherwise rule an option out for good."""
    return np.log(np.maximum(probabilities, _FLOOR))

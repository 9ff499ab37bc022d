"""Real answers set where a persona starts, and a language model moves it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simworld.core.metrics import floored_log, softmax, tail_log
from simworld.minds.backends.tasks import Tasks
from simworld.minds.base import BaseMind, Batch, MindMetadata, Probabilities, Utterance
from simworld.minds.contrasts import Channel, Contrast, contrasts, whole_contrast, without_talk
from simworld.minds.forecast.mind import ForecastMind
from simworld.minds.influence import Influence, limited
from simworld.minds.llm.respondent import LanguageMind
from simworld.minds.regression.predictor import FittedMind
from simworld.minds.starts import StartsMind
from simworld.minds.unseen.estimator import NewQuestionMind
from simworld.survey.question import Item


@dataclass(eq=False, repr=False)
class GroundedMind(BaseMind):
    """A `Mind` made ready for one run. It has the parts that the run needs.

    `influence` is there if `language` is. `channels` are those that the run is known to use.
    """

    fitted: FittedMind | StartsMind | None
    estimator: ForecastMind | NewQuestionMind | None
    language: LanguageMind | None
    influence: Influence | None
    metadata: MindMetadata
    channels: Sequence[Channel] = ()

    def __post_init__(self) -> None:
        self.batch_size = 50_000
        if language := self.language:
            # A local model reads the shared beginning of like profiles once.
            self.likes_together = language.settings.is_local
            # A server's batches overlap, and small ones keep it from waiting while one is read.
            self.batch_size = 128 * language.client.backend.concurrency if self.likes_together else 256

    def account(self) -> MindMetadata:
        found = [*self.language.notes, *self.language.client.adaptations.values()] if self.language else []
        settings = self.metadata.settings
        if self.influence and "calibration" in settings:
            found += self.influence.notes()
            settings = settings | {"calibration": settings["calibration"] | self.influence.record()}
        return replace(self.metadata, settings=settings, notes=self.metadata.notes + found)

    def calibrate(self, advance: Callable[[float], None]) -> None:
        if self.language:
            self.language.client.share_adaptations()  # a resumed run keeps their notes, even if it makes no call
        if self.estimator:
            learnt = self.estimator.learn(advance)
            self.metadata.notes += learnt.notes
            for id, about in learnt.questions.items():
                self.metadata.questions[id] |= about
        for channel in self.channels:
            assert self.influence
            self.influence.of(channel)

    def draws(self, batch: Batch) -> np.ndarray | None:
        part = self.real_part(batch.item) or self.language
        return part.draws(batch) if part else None

    def probabilities(self, batch: Batch) -> Probabilities:
        return self.probabilities_of([batch])[0]

    def probabilities_of(self, batches: Sequence[Batch], limit: bool = True) -> list[Probabilities]:
        """For the items of one question, put to the same personas. The model is asked all that they need at once.

        Without `limit`, talk takes them as far as the model's scaled shift goes.
        """
        grounded = any(self.real_part(batch.item) for batch in batches)
        parts = self._contrasts(batches[0]) if grounded else []
        asked: list[Batch] = []
        for batch in batches:
            if self.real_part(batch.item) is None:
                asked.append(batch)
                continue
            for part in parts:
                asked += [replace(batch.take(part.rows), contexts=each) for each in (part.before, part.after)]
        assert self.language or not asked, "preparing refuses a question that no part can answer"
        read = iter(self.language.probabilities_of(asked) if self.language and asked else ())
        results = []
        for batch in batches:
            real = self.real_part(batch.item)
            results.append(result := real.probabilities(batch) if real else next(read))
            if real and batch.flipped:
                result.probabilities = result.probabilities[:, batch.item.mirror]
            if real and parts:
                self._move(result, [(part, next(read), next(read)) for part in parts], limit)
        return results

    def talk_limit(self, item: Item) -> float | None:
        """How far talk may move the answers to an item, if it has a limit."""
        return self.influence.talk_limit if self.influence and self.real_part(item) else None

    def within_limit(self, batch: Batch, probabilities: np.ndarray) -> np.ndarray:
        """These probabilities, brought back where they are further from those with no talk than talk may go."""
        start = self.probabilities(replace(batch, contexts=[without_talk(each) for each in batch.contexts]))
        return ground(start.probabilities, start.probabilities, probabilities, 1, self.talk_limit(batch.item))

    def compose(self, task: str, cases: Sequence[Mapping[str, Any]]) -> Sequence[Utterance] | None:
        return self.language.compose(task, cases) if self.language else None

    def text(self, batch: Batch) -> Sequence[Utterance]:
        assert self.language, "preparing refuses talk and open questions without a model"
        return self.language.text(batch)

    def real_part(self, item: Item) -> FittedMind | StartsMind | ForecastMind | NewQuestionMind | None:
        """The part that answers this item from real answers, if any does."""
        if self.fitted and self.fitted.knows(item):
            return self.fitted
        return self.estimator if self.estimator and self.estimator.knows(item) else None

    def _contrasts(self, batch: Batch) -> list[Contrast]:
        if not self.language:
            return []
        return contrasts(batch, self.language.prompts) if self.language.settings.method >= 4 else whole_contrast(batch)

    def _move(
        self, result: Probabilities, parts: list[tuple[Contrast, Probabilities, Probabilities]], limit: bool
    ) -> None:
        """Shift each persona who has a context by as much as each part of that context shifts the model."""
        assert self.influence and self.language
        log = tail_log if self.language.settings.method >= 4 else floored_log
        asked: dict[int, list[dict[str, Any]]] = {}
        for part, before, after in parts:
            most = self.influence.talk_limit if limit and part.channel == "talk" else None
            three = result.probabilities[part.rows], before.probabilities, after.probabilities
            result.probabilities[part.rows] = ground(*three, self.influence.of(part.channel), most, log)
            for n, row in enumerate(part.rows.tolist()):  # the prompt that holds the whole context comes first
                asked[row] = [{"source": after.source} | after.details[n], before.details[n], *asked.get(row, ())]
        for row, own in asked.items():
            if "error" in result.details.get(row, {}):  # it has no start to be moved from
                continue
            calls = [key for each in own for key in each["calls"]]
            details = result.details[row] = own[0] | {"source": f"{result.source}+{own[0]['source']}", "calls": calls}
            if any("error" in each for each in own[1:]):
                failed = [each for each in own if "error" in each]
                details["error"] = failed[0]["error"]
                details["unusable"] = [key for each in failed[::-1] for key in each.get("unusable", each["calls"])]


def tasks_of(mind: BaseMind) -> Tasks | None:
    """What lets a mind's work overlap. A local model has nothing to gain, and a user's own mind may not allow it."""
    language = mind.language if isinstance(mind, GroundedMind) else None
    return language.tasks if language else None


def ground(
    start: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    influence: float,
    limit: float | None = None,
    log: Callable[[np.ndarray], np.ndarray] = floored_log,
) -> np.ndarray:
    """log p = log start + influence * (log after - log before), so that the model's standing bias cancels."""
    shift = influence * (log(after) - log(before))
    return softmax(floored_log(start) + limited(start, shift, limit))

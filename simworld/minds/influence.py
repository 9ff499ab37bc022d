"""How much of a model's shift a persona takes: measured on built-in arguments, and scaled to how people move."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from simworld.core.config import Document
from simworld.core.metrics import floored_log, softmax, tail_log
from simworld.minds.backends.base import MostlyFailed
from simworld.minds.base import Batch, Context
from simworld.minds.calibration import HUMAN_EFFECT, ROOM_PULL, SOURCES, Calibration
from simworld.minds.contrasts import Channel, heard, neutral
from simworld.minds.llm.prompt_sets import is_capable
from simworld.minds.llm.respondent import LanguageMind, Unanswered
from simworld.survey.population import Population
from simworld.survey.question import Question

# A start with about the spread that real answers have, on five options.
TYPICAL_START = np.array([0.12, 0.24, 0.28, 0.24, 0.12])
_PLACES = np.linspace(-0.5, 0.5, 5)
TYPICAL_SPREAD = float(np.sqrt(TYPICAL_START @ _PLACES**2))
_MOST = 5.0  # any more would mainly enlarge a model's noise
_LEAST_TOPICS = 3  # of the six, on which the model's answers can be read
_MOST_WRONG = 1 / 5  # the share of those on which it may move the wrong way, or not at all
_SLIGHT = 1e-3
_STEPS = 40  # of a bisection


class Measured(NamedTuple):
    """A model's influence in one channel."""

    value: float
    target: float  # the move that it was scaled to give
    reached: float | None  # the move that it gives, if the model could be scaled
    right: int  # the topics on which the model moved the right way
    topics: int  # those with usable answers


def is_scaled(record: Mapping[str, Any], channel: Channel) -> bool:
    """Whether a run's stored calibration shows that the model was scaled to the human figure in this channel."""
    return record.get("measured", {}).get(channel, {}).get("reached") is not None


class Influence:
    """The weight of each channel. Reading and talk are measured when first needed. `given` is used as it is in all.

    `language` has the built-in prompts. Measured through a study's own, a treatment in them would be scaled away.
    `earlier` is the `record` of a run that is resumed, which keeps what it measured even if calls are asked again.
    """

    def __init__(
        self,
        language: LanguageMind,
        calibration: Calibration,
        given: float | None,
        earlier: Mapping[str, Any] | None = None,
    ) -> None:
        self._language, self._calibration, self._given = language, calibration, given
        self._effect, self._room_pull = calibration.effect or HUMAN_EFFECT, calibration.room_pull or ROOM_PULL
        self._measured = {channel: Measured(**each) for channel, each in (earlier or {}).get("measured", {}).items()}

    def of(self, channel: Channel) -> float:
        """What a shift in log odds is multiplied by."""
        if self._given is not None:
            return self._given
        if channel == "wording":
            return 1.0 if self._calibration.wording_influence is None else self._calibration.wording_influence
        target = self._effect if channel == "reading" else self._unanimous_room
        if channel not in self._measured or self._measured[channel].target != target:
            # A tiny model follows repeated words, so a long real message moves it further than these short ones do.
            most = _MOST if is_capable(self._language.settings) else 1.0
            self._measured[channel] = _scaled(_shifts(self._language, channel), target, most)
        return self._measured[channel].value

    @property
    def talk_limit(self) -> float | None:
        """The furthest that all talk together may take a persona, as a Kullback-Leibler divergence."""
        return None if self._given is not None else (self._unanimous_room / TYPICAL_SPREAD) ** 2 / 2

    @property
    def _unanimous_room(self) -> float:
        """How far a real room moves someone in the middle if all the rest of it is at one end."""
        return self._room_pull / 2

    def record(self) -> dict[str, Any]:
        """What is stored with the run."""
        if self._given is not None:
            return dict.fromkeys(("influence", "talk_influence", "wording_influence"), self._given)
        found: dict[str, Any] = {"wording_influence": self.of("wording")}
        if reading := self._measured.get("reading"):
            found |= {"influence": reading.value, "effect": self._effect}
        if talk := self._measured.get("talk"):
            found |= {"talk_influence": talk.value, "room_pull": self._room_pull}
        return found | {"measured": {channel: each._asdict() for channel, each in self._measured.items()}}

    def notes(self) -> Iterator[str]:
        """What was used, and where that came from."""
        own = self._calibration
        for channel, key, what in (("reading", "effect", "messages"), ("talk", "room_pull", "one-sided rooms")):
            if (found := self._measured.get(channel)) is None:
                continue
            subject = "Talk" if channel == "talk" else "What personas read"
            source = (own.source or "your `calibration`") if getattr(own, key) else SOURCES[key]
            if found.reached is None:
                text = (
                    f"{subject} has an influence of 1, which is not calibrated: the built-in {what} moved the model "
                    f"the right way on only {found.right} of {found.topics} topics. Check it with `simworld listen`."
                )
            else:
                short = (
                    f", short of the {100 * found.target:.1f} wanted" if found.reached < found.target - _SLIGHT else ""
                )
                text = (
                    f"{subject} has a calibrated influence of {found.value:.2g}, at which the built-in {what} move "
                    f"people by {100 * found.reached:.1f} points in 100{short}."
                )
            if channel == "talk":
                five, two = 100 * found.target, 50 * min(found.target / TYPICAL_SPREAD, 1)
                text += (
                    f" All talk together is limited to about {five:.1f} points on five options, or {two:.0f} on two."
                )
            yield f"{text} Source: {source}." if channel == "talk" or found.reached else text


def limited(start: np.ndarray, shift: np.ndarray, limit: float | None) -> np.ndarray:
    """Each row's shift in log odds, cut down where it would take `start` further than `limit` in KL divergence."""
    if limit is None:
        return shift
    logs = np.log(softmax(floored_log(start)))

    def too_far(share: np.ndarray) -> np.ndarray:
        moved = softmax(logs + share * shift)
        return (moved * (np.log(np.maximum(moved, 1e-300)) - logs)).sum(axis=1, keepdims=True) > limit

    low, high = np.zeros((len(shift), 1)), np.ones((len(shift), 1))
    over = too_far(high)
    for _ in range(_STEPS if over.any() else 0):
        middle = (low + high) / 2
        beyond = too_far(middle)
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return np.where(over, low, 1) * shift


def _shifts(language: LanguageMind, channel: Channel) -> np.ndarray:
    """Topics by sides by options: the shift in log odds from hearing each side, against first, in place of neither."""
    people, topics = _topics()
    batches = []
    for number, (question, sides) in enumerate(topics):
        said = [neutral(language.prompts, channel, len(people)), *(heard(x, channel, len(people)) for x in sides)]
        contexts = [Context(each) for each in said]
        batches.append(Batch(question.items()[0], people, np.full(3, number), contexts, ("calibration", number)))
    try:
        results = language.probabilities_of(batches)
    except Unanswered as unanswered:  # its personas are none of the run's
        raise unanswered.stop from None
    logs = np.array([tail_log(each.probabilities) for each in results])
    usable = np.isfinite(logs).all(axis=(1, 2))
    if usable.sum() < _LEAST_TOPICS and not language.client.call_log.accepts_failures:
        cause = next(own["error"] for each in results for own in each.details.values() if "error" in own)
        raise MostlyFailed.of(
            f"the model's answers failed on {(~usable).sum()} of the 6 topics that calibrate it", cause
        )
    return logs[usable, 1:] - logs[usable, :1]


def _scaled(shifts: np.ndarray, target: float, most: float) -> Measured:
    """The influence at which these shifts move a typical start by `target` on average.

    A move the wrong way counts too. Otherwise a model that both sides pull alike would be enlarged until their small
    difference had the human size, and that pull with it.
    """

    def moves(influence: float) -> np.ndarray:
        return softmax(np.log(TYPICAL_START) + influence * shifts) @ _PLACES

    def size(influence: float) -> float:
        return float(np.abs(moves(influence)).mean())

    right, count = int((np.diff(moves(1)) > _SLIGHT).sum()), len(shifts)
    if count < _LEAST_TOPICS or count - right > _MOST_WRONG * count:
        return Measured(1.0, target, None, right, count)
    enough = next((each for each in np.geomspace(0.01, most, 30) if size(each) >= target), None)
    value = most if enough is None else optimize.brentq(lambda each: size(each) - target, 0, enough)
    return Measured(round(value, 6), target, size(value), right, count)


@cache
def _topics() -> tuple[Population, list[tuple[Question, list[list[str]]]]]:
    """A listener for each topic, and each topic's question with the sentences against it and for it."""
    file = Document(Path(__file__).with_name("arguments.yaml")).data
    topics = []
    for number, each in enumerate(file["topics"]):
        text = file["question"].format(claim=each["claim"])
        question = Question.checked(id=f"calibration_{number}", text=text, options=file["options"], ordered=True)
        topics.append((question, [each["against"], each["favour"]]))
    return Population.of([each["listener"] for each in file["topics"]]), topics

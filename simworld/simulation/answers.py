"""From probabilities to answers: one seeded draw per persona, the same in every arm, unless the answer is fixed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from simworld.core.errors import SimworldError
from simworld.core.metrics import normalise
from simworld.core.random import choose, draw_interval, normal_scores, uniforms
from simworld.core.text import as_text
from simworld.minds.base import BaseMind, Batch, Probabilities, Utterance
from simworld.minds.grounded import GroundedMind
from simworld.store.records import FAILED, OK, Answers
from simworld.survey.harmonise import matching_question, recorded_answers
from simworld.survey.population import Population
from simworld.survey.question import Item, Question

RULE, FITTED_RULE, COMMITTED = "rule", "fitted rule", "committed"


def answer(
    mind: BaseMind,
    batch: Batch,
    moved: Callable[[Item, np.ndarray, np.ndarray], np.ndarray] = lambda item, personas, draws: draws,
    carry: Callable[[Batch, list[Answers]], None] = lambda batch, results: None,
) -> list[tuple[Item, Answers]]:
    """The batch's answers to every item of its question.

    `batch.key` seeds the draws, and `moved` may move them. `carry` may change the probabilities before they are drawn.
    """
    question, kind, personas = batch.question, batch.question.kind, batch.personas
    if kind.is_text:
        return [(batch.item, _written(mind, batch))]
    items, results = question.items(), undrawn(mind, batch)
    carry(batch, results)
    failed = np.any([np.isnan(each.probabilities[:, 0]) for each in results], axis=0)
    probabilities = [np.nan_to_num(each.probabilities, nan=1.0) for each in results]

    def draws(*purpose: object) -> np.ndarray:
        return uniforms(personas, *batch.key, *purpose)

    def own_draws(number: int, item: Item) -> np.ndarray:
        linked = None if kind.joint_items else mind.draws(replace(batch, item=item))
        return moved(item, personas, draws(*kind.draw_key(number)) if linked is None else linked)

    choices = kind.choose(probabilities, [own_draws(*each) for each in enumerate(items)], draws)
    for item, result, chosen in zip(items, results, choices, strict=True):
        result.status[failed] = FAILED
        result.probabilities[failed] = np.nan
        result.choices[~failed] = chosen[~failed]
        result.values[~failed] = item.values[chosen[~failed]]
        for row in np.flatnonzero(failed).tolist():
            if "error" not in (details := result.details.setdefault(row, {})):  # any calls of its own were good
                details |= {"error": "the mind gave no probabilities for this question", "unusable": []}
        if kind.is_number:
            within = draws("within")
            for row in np.flatnonzero(~failed).tolist():
                values = question.bins[chosen[row]]
                result.values[row] = number = values[int(within[row] * len(values))]
                result.texts[row] = as_text(number)
    return list(zip(items, results, strict=True))


def undrawn(mind: BaseMind, batch: Batch, limit: bool = True) -> list[Answers]:
    """The batch's probabilities for every item of its question, with no answer drawn yet. `limit` is that on talk."""
    batches = [replace(batch, item=item) for item in batch.question.items()]
    given = (
        mind.probabilities_of(batches, limit) if isinstance(mind, GroundedMind) else map(mind.probabilities, batches)
    )
    return [_read(mind, *each) for each in zip(batches, given, strict=True)]


def generate_texts(mind: BaseMind, batch: Batch) -> list[Utterance]:
    """One speech or open answer for each persona in the batch. An empty one is marked as failed."""
    return checked_texts(mind.text(batch), len(batch), f"{type(mind).__name__}.text")


def checked_texts(texts: Sequence[Utterance | str], wanted: int, source: str) -> list[Utterance]:
    """What a mind's method `source` wrote, with an empty text marked as failed."""
    if len(texts) != wanted:
        raise SimworldError(f"{source} gave {len(texts)} texts for {wanted} personas.")
    found = [each if isinstance(each, Utterance) else Utterance(text=each or "") for each in texts]
    return [each if each.text else each._replace(error=each.error or "the text is empty") for each in found]


def _written(mind: BaseMind, batch: Batch) -> Answers:
    answers = Answers.empty(batch.personas, 0, OK)
    for row, each in enumerate(generate_texts(mind, batch)):
        answers.texts[row], answers.sources[row] = each.text or None, "text"
        answers.details[row] = {"calls": [each.call] if each.call else []}
        if not each.text:
            answers.status[row] = FAILED
            answers.details[row]["error"] = each.error
    return answers


def _read(mind: BaseMind, batch: Batch, given: Probabilities | np.ndarray) -> Answers:
    result = given if isinstance(given, Probabilities) else Probabilities(np.asarray(given, float))
    shape = (len(batch), len(batch.options))
    if result.probabilities.shape != shape or (result.probabilities < 0).any():
        raise SimworldError(
            f"{type(mind).__name__}.probabilities must give {shape[0]} rows of {shape[1]} numbers, none negative, "
            f"and gave an array of shape {result.probabilities.shape}."
        )
    answers = Answers.empty(batch.personas, shape[1], OK)
    # Rounded, because the last digits of a matrix product depend on the size of the batch.
    answers.probabilities = normalise(result.probabilities).round(12)
    answers.probabilities[np.isnan(answers.probabilities).any(axis=1)] = np.nan
    answers.sources[:] = result.source
    answers.details = {row: dict(details) for row, details in result.details.items()}
    for row, details in answers.details.items():
        answers.sources[row] = details.pop("source", result.source)
    return answers


class LatentDraws:
    """The draws behind each persona's answers over the rounds. They are common random numbers to all arms."""

    def __init__(self, size: int, seed: int, replicate: int) -> None:
        self._size, self._key = size, (seed, replicate)
        self._placed: dict[str, np.ndarray] = {}  # by item key; NaN where the persona has its own draw
        self._kept = 1.0  # the correlation with the first draw
        self._noise: dict[str, np.ndarray] = {}

    def place(self, item: Item, answers: Answers) -> None:
        """Move each draw inside the interval of the answer that was given."""
        if answers.given.any():
            given = answers.take(np.flatnonzero(answers.given))
            low, width = draw_interval(given.probabilities, given.choices)
            placed = self._placed.setdefault(item.key, np.full(self._size, np.nan))
            placed[given.personas] = low + width * uniforms(given.personas, *self._key, item.key, "placed")

    def advance(self, items: Iterable[Item], round: int, persistence: float) -> None:
        """Add a round of AR(1) noise. The arm is not in the key, so the arms' differences stay paired."""
        if persistence == 1:
            return
        self._kept *= persistence
        for item in items:
            fresh = normal_scores(uniforms(np.arange(self._size), *self._key, item.key, round, "waver"))
            self._noise[item.key] = persistence * self._noise.get(item.key, 0.0) + np.sqrt(1 - persistence**2) * fresh

    def of(self, item: Item, personas: np.ndarray, own: np.ndarray) -> np.ndarray:
        """These personas' draws in this round, given their `own` first ones."""
        if item.key in self._placed:
            placed = self._placed[item.key][personas]
            own = np.where(np.isnan(placed), own, placed)
        if item.key not in self._noise:
            return own
        return ndtr(self._kept * normal_scores(own) + self._noise[item.key][personas])


def recorded_choices(people: Population, question: Question) -> np.ndarray:
    """Each persona's own answer to a single choice, or -1."""
    own = matching_question(question, people.questions) if question.kind.one_choice else None
    return recorded_answers(people, question.items()[0], own) if own else np.full(len(people), -1)


def start_from(item: Item, answers: Answers, choices: np.ndarray) -> None:
    """Replace the drawn answers with these. The probabilities stay, so that there is still room to move."""
    rows = (choices >= 0) & (answers.status == OK)
    answers.choices[rows], answers.values[rows], answers.given[rows] = choices[rows], item.values[choices[rows]], True


def flip(item: Item, answers: Answers) -> None:
    """Turn the answers into their mirror image on the scale."""
    answers.probabilities = answers.probabilities[:, item.mirror]
    start_from(item, answers, item.mirror[answers.choices])


def one_hot_answers(item: Item, personas: np.ndarray, choices: np.ndarray, source: str) -> Answers:
    """These choices with no doubt about them. Where there is none, the answer has failed."""
    answers, rows = Answers.empty(personas, len(item.options), OK), np.flatnonzero(choices >= 0)
    answers.choices[:], answers.sources[:], answers.given[:] = choices, source, source == COMMITTED
    answers.probabilities[rows] = np.eye(len(item.options))[choices[rows]]
    answers.values[rows] = item.values[choices[rows]]
    answers.status[choices < 0] = FAILED
    for row in np.flatnonzero(choices < 0).tolist():
        answers.details[row] = {"error": "there was no answer to start from"}
    return answers


def rule_answers(item: Item, result: np.ndarray, moving: np.ndarray, held: np.ndarray, draws: np.ndarray) -> Answers:
    """Everyone's answers. A place on the scale is kept as the value, and its nearest option is the answer."""
    choices, on = held.copy(), np.flatnonzero(item.on_scale)
    if result.ndim == 1:
        # Rounding to even sends a tie each way in turn, where rounding up would push everyone one way.
        choices[moving] = on[np.rint((result[moving] * (len(on) - 1)).round(9)).astype(int)]
        answers = one_hot_answers(item, np.arange(len(held)), choices, RULE)
        answers.values[moving] = result[moving]
    else:
        choices[moving] = choose(result[moving], draws[moving])
        answers = one_hot_answers(item, np.arange(len(held)), choices, FITTED_RULE)
        answers.probabilities[moving] = result[moving].round(12)
    return answers

"""From a mind's probabilities to answers: one seeded draw per persona, the same in every arm."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from simworld.core.draws import choose, uniforms
from simworld.core.errors import SimworldError
from simworld.core.metrics import normalise
from simworld.core.text import as_text, lookup
from simworld.minds.base import BaseMind, Batch, Reading, Words
from simworld.store.records import FAILED, OK, Answers
from simworld.survey.question import Item, Question


def answer(
    mind: BaseMind,
    batch: Batch,
    moved: Callable[[Item, np.ndarray, np.ndarray], np.ndarray] = lambda item, personas, draws: draws,
) -> list[tuple[Item, Answers]]:
    """The batch's answers to every item of its question. `batch.key` seeds the draws, and `moved` may move them."""
    question, personas = batch.question, batch.personas
    if question.type == "open":
        return [(batch.item, _written(mind, batch))]
    items = question.items()
    results = [_read(mind, replace(batch, item=item)) for item in items]
    failed = np.any([np.isnan(each.probabilities[:, 0]) for each in results], axis=0)
    probabilities = [np.nan_to_num(each.probabilities, nan=1.0) for each in results]

    def draws(*purpose: object) -> np.ndarray:
        return uniforms(personas, *batch.key, *purpose)

    def own_draws(item: Item) -> np.ndarray:
        linked = mind.draws(replace(batch, item=item))
        own = linked if linked is not None else draws(item.name) if item.name else draws()
        return moved(item, personas, own)

    if question.type == "multi":
        chances = np.column_stack([p[:, 1] for p in probabilities])
        choices = _ticks(question, chances, np.column_stack([1 - own_draws(item) for item in items]), draws()).T
    elif question.type == "ranking":
        choices = _ranks(
            np.stack(probabilities, axis=1), [moved(item, personas, draws(n)) for n, item in enumerate(items)]
        ).T
    else:
        choices = choose(probabilities[0], own_draws(items[0]))[None]
    for item, result, chosen in zip(items, results, choices, strict=True):
        result.status[failed] = FAILED
        result.probabilities[failed] = np.nan
        result.choices[~failed] = chosen[~failed]
        result.values[~failed] = item.values[chosen[~failed]]
        for row in np.flatnonzero(failed).tolist():
            if "error" not in (details := result.details.setdefault(row, {})):  # any calls of its own were good
                details |= {"error": "the mind gave no probabilities for this question", "unusable": []}
        if question.type == "numeric":
            within = draws("within")
            for row in np.flatnonzero(~failed).tolist():
                values = question.bins[chosen[row]]
                result.values[row] = number = values[int(within[row] * len(values))]
                result.texts[row] = as_text(number)
    return list(zip(items, results, strict=True))


def words(mind: BaseMind, batch: Batch) -> list[Words]:
    texts: Sequence[Words | str] = mind.text(batch)
    if len(texts) != len(batch):
        raise SimworldError(f"{type(mind).__name__}.text gave {len(texts)} texts for {len(batch)} personas.")
    found = [each if isinstance(each, Words) else Words(each or "") for each in texts]
    return [each if each.text else each._replace(error=each.error or "the text is empty") for each in found]


def _written(mind: BaseMind, batch: Batch) -> Answers:
    answers = Answers.empty(batch.personas, 0, OK)
    for row, each in enumerate(words(mind, batch)):
        answers.texts[row], answers.sources[row] = each.text or None, "text"
        answers.details[row] = {"calls": [each.call] if each.call else []}
        if not each.text:
            answers.status[row] = FAILED
            answers.details[row]["error"] = each.error
    return answers


def _read(mind: BaseMind, batch: Batch) -> Answers:
    given = mind.probabilities(batch)
    reading = given if isinstance(given, Reading) else Reading(np.asarray(given, float))
    shape = (len(batch), len(batch.options))
    if reading.probabilities.shape != shape or (reading.probabilities < 0).any():
        raise SimworldError(
            f"{type(mind).__name__}.probabilities must give {shape[0]} rows of {shape[1]} numbers, none negative, "
            f"and gave an array of shape {reading.probabilities.shape}."
        )
    answers = Answers.empty(batch.personas, shape[1], OK)
    # Rounded, because the last digits of a matrix product depend on the size of the batch.
    answers.probabilities = normalise(reading.probabilities).round(12)
    answers.probabilities[np.isnan(answers.probabilities).any(axis=1)] = np.nan
    answers.sources[:] = reading.source
    answers.details = reading.details
    for row, details in reading.details.items():
        answers.sources[row] = details.pop("source", reading.source)
    return answers


def _ticks(question: Question, chances: np.ndarray, draws: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Who ticks what. An option such as "None of these" is settled first, and the rest keep their overall chances."""
    alone = np.array([lookup(label, question.exclusive) is not None for label in question.options])
    open_to_rest = np.maximum(1 - chances[:, alone].sum(axis=1, keepdims=True), 1e-12)
    only = choose(np.hstack([chances[:, alone], open_to_rest]), shared)
    strength = np.where(alone, np.inf, draws * open_to_rest / np.maximum(chances, 1e-300))
    ticked = (strength < 1) & (only == alone.sum())[:, None]
    if question.max_choices:
        ticked &= strength.argsort(axis=1).argsort(axis=1) < question.max_choices
    ticked[:, alone] = only[:, None] == np.arange(alone.sum())
    return ticked.astype(int)


def _ranks(probabilities: np.ndarray, draws: list[np.ndarray]) -> np.ndarray:
    """Fill the ranks from first to last, each by the items' chances of that rank given that they are still left."""
    hazard = (probabilities + 1e-12) / np.cumsum(probabilities[..., ::-1] + 1e-12, axis=2)[..., ::-1]
    ranks = np.full(probabilities.shape[:2], -1)
    for rank, draw in enumerate(draws):
        ranks[np.arange(len(ranks)), choose(np.where(ranks < 0, hazard[..., rank], 0), draw)] = rank
    return ranks

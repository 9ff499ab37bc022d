"""Bins that turn a numeric question into a choice. An answer is a bin, then one of the bin's values."""

import numpy as np

from simworld.core.errors import InputError
from simworld.survey.question import Question

_BINS = 11
_VALUES_PER_BIN = 50


def even_bins(question: Question) -> Question:
    """Bins of equal width from `min` to `max`, of whole numbers if both ends are whole and more than 1 apart."""
    low, high = question.min, question.max
    if low is None or high is None:
        raise InputError(
            f"question {question.id!r} is numeric and has no real answers to go by, so it needs `min` and `max`."
        )
    values = np.linspace(low, high, 101)
    whole = low.is_integer() and high.is_integer() and high - low > 1
    values = np.unique(values.round() if whole else values.round(10))
    return question.changed(bins=[part.tolist() for part in np.array_split(values, min(_BINS, len(values)))])


def bins_like(question: Question, answers: np.ndarray, weights: np.ndarray) -> Question:
    """Bins that hold about equal shares of real answers, and repeat them as people gave them, round numbers and all."""
    low, high = (-np.inf if question.min is None else question.min), (np.inf if question.max is None else question.max)
    keep = ~np.isnan(answers) & (weights > 0)
    values, inverse = np.unique(np.clip(answers[keep], low, high), return_inverse=True)
    mass = np.bincount(inverse, weights[keep])
    below = (np.cumsum(mass) - mass / 2) / mass.sum()
    which = np.arange(len(values)) if len(values) <= _BINS else (below * _BINS).astype(int)
    steps = (np.arange(_VALUES_PER_BIN) + 0.5) / _VALUES_PER_BIN
    bins = []
    for inside in (which == number for number in np.unique(which)):
        cumulative = np.cumsum(mass[inside])
        drawn = values[inside][np.searchsorted(cumulative, steps * cumulative[-1])]
        bins.append(drawn.tolist() if drawn[0] < drawn[-1] else [drawn[0].item()])
    return question.changed(bins=bins)


def bin_of(question: Question, answers: np.ndarray) -> np.ndarray:
    """Each number's bin, or -1 for NaN."""
    starts = [values[0] for values in question.bins[1:]]
    return np.where(np.isnan(answers), -1, np.searchsorted(starts, answers, side="right"))

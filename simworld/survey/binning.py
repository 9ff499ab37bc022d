"""Grouping numbers: bands for profile fields, and bins that turn a numeric question into a choice."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.text import as_text
from simworld.survey.question import Question

_BINS = 11
_VALUES_PER_BIN = 50


def band_labels(starts: Sequence[float]) -> list[str]:
    """The labels of the bands, where a new band begins at each start: `<35`, `35-49`, `50+`."""
    whole = all(float(start).is_integer() for start in starts)
    inner = [
        f"{as_text(low)}-{as_text(high - 1)}" if whole else f"{as_text(low)}-<{as_text(high)}"
        for low, high in pairwise(starts)
    ]
    return [f"<{as_text(starts[0])}", *inner, f"{as_text(starts[-1])}+"]


def in_bands(numbers: np.ndarray, starts: Sequence[float]) -> pd.Categorical:
    """Each number's band, which is missing for NaN."""
    codes = np.where(np.isnan(numbers), -1, np.searchsorted(starts, numbers, side="right"))
    return pd.Categorical.from_codes(codes, band_labels(starts))


def as_numbers(labels: Sequence[str]) -> np.ndarray:
    """Labels as numbers, NaN where a label is not one."""
    return pd.to_numeric(pd.Series(list(labels), dtype=object), errors="coerce").to_numpy(float)


def banded(values: pd.Series, starts: Sequence[float]) -> pd.Series:
    """A column of labels with its bare numbers put into bands, so that age 34 meets a survey's `<35`."""
    labels = list(values.cat.categories)
    bands = in_bands(as_numbers(labels), starts)
    rename = {label: band if isinstance(band, str) else label for label, band in zip(labels, bands, strict=True)}
    return values.astype(object).map(rename).astype("category")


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
    keep = ~np.isnan(answers) & (weights > 0)
    values, inverse = np.unique(np.clip(answers[keep], *limits(question)), return_inverse=True)
    mass = np.bincount(inverse, weights[keep])
    below = (np.cumsum(mass) - mass / 2) / mass.sum()
    which = np.arange(len(values)) if len(values) <= _BINS else (below * _BINS).astype(int)
    steps = (np.arange(_VALUES_PER_BIN) + 0.5) / _VALUES_PER_BIN
    bins = []
    for number in np.unique(which):
        inside = which == number
        cumulative = np.cumsum(mass[inside])
        drawn = values[inside][np.searchsorted(cumulative, steps * cumulative[-1])]
        bins.append(drawn.tolist() if drawn[0] < drawn[-1] else [drawn[0].item()])
    return question.changed(bins=bins)


def limits(question: Question) -> tuple[float, float]:
    """A numeric question's `min` and `max`, which are infinite where it has none."""
    low = -np.inf if question.min is None else question.min
    high = np.inf if question.max is None else question.max
    return low, high


def bin_of(question: Question, answers: np.ndarray) -> np.ndarray:
    """Each number's bin, or -1 for NaN."""
    starts = [values[0] for values in question.bins[1:]]
    return np.where(np.isnan(answers), -1, np.searchsorted(starts, answers, side="right"))

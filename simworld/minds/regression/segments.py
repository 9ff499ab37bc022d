"""Audience segments: choosing the few profile fields that matter, by held-out loss."""

import numpy as np

from simworld.core.errors import InputError
from simworld.core.metrics import normalise
from simworld.core.text import lookup
from simworld.minds.regression.coverage import complete_choices
from simworld.survey.population import Population
from simworld.survey.subgroups import Subgroups, indicators
from simworld.survey.survey import Survey

_FOLDS = 5
_PRIOR = 20.0  # a segment's shares lean on its parent's as if on this many people
_LEAST_GAIN = 0.1  # as a share of the first field's


def choose_segments(survey: Survey, among: Population | None = None, most: int = 3) -> dict[str, float]:
    """Choose the few profile fields that best predict a survey's answers, to pass to `Population.segments`.

    Fields are added one at a time by five-fold log loss, while each saves more than a tenth of what the first did.

    Args:
        survey: The real answers.
        among: If given, only fields that these people have too are considered.
        most: The most fields to choose.

    Returns:
        The fields in the order chosen, each with the held-out log loss that it saves.

    Raises:
        InputError: If no field predicts the answers better than none.
    """
    fields = [name for name in survey.people.profiles if among is None or lookup(name, among.profiles)]
    if not (gains := field_gains(survey.people, fields, most)):
        raise InputError("no profile field predicts the real answers better than none. Name the segments' fields.")
    return gains


def field_gains(fit: Population, fields: list[str], most: int = 3) -> dict[str, float]:
    """Fields in the order chosen, each with the held-out log loss that splitting by it as well saves."""
    questions = complete_choices(fit, 60)
    if not questions:
        return {}
    groups = Subgroups.of(fit, fields)
    members = groups.members(fit)
    within = {name: groups.within(name) for name in groups.fields}
    codes = {name: np.arange(1, len(own) + 1) @ members[own] for name, own in within.items()}
    answers = np.hstack([indicators(fit.recorded[each.id], len(each.options)) for each in questions])
    starts = np.cumsum([0, *(len(each.options) for each in questions)])
    weighted, folds = answers * (fit.weights / fit.weights.mean())[:, None], np.arange(len(fit)) % _FOLDS

    def refined(cells: np.ndarray, parent: np.ndarray) -> np.ndarray:
        """Each person's predicted shares, from the other folds' people in their cell."""
        counts = np.zeros((_FOLDS, cells.max() + 1, answers.shape[1]))
        np.add.at(counts, (folds, cells), weighted)
        mass = (counts.sum(axis=0) - counts)[folds, cells] + _PRIOR * parent
        return np.hstack([normalise(part) for part in np.split(mass, starts[1:-1], axis=1)])

    def loss(predicted: np.ndarray) -> float:
        return float(-(weighted * np.log(predicted)).sum() / weighted.sum())

    cells = np.zeros(len(fit), int)
    predicted = refined(cells, np.full(answers.shape, 0.05))
    chosen: dict[str, float] = {}
    while codes and len(chosen) < most:
        splits = {name: np.unique(cells * 100 + code, return_inverse=True)[1] for name, code in codes.items()}
        best = min(splits, key=lambda name: loss(refined(splits[name], predicted)))
        better = refined(splits[best], predicted)
        gain = loss(predicted) - loss(better)
        if gain <= _LEAST_GAIN * next(iter(chosen.values()), 0):
            break
        chosen[best], cells, predicted = gain, splits[best], better
        del codes[best]
    return chosen

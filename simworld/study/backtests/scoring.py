"""Scoring one fold, and adding folds up."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import metrics
from simworld.core.intervals import clustered_mean
from simworld.study.backtests.folds import Fold
from simworld.study.backtests.predictors import Predictor, items, real_choices
from simworld.survey.groups import Groups, indicators, tally
from simworld.survey.question import Item

FLOOR = "sampling floor"
CROSSTAB = "the fit's own crosstab"
METRICS = ("tv", "group_tv", "gap_size", "gap_sign", "log_loss", "accuracy", "ordinal_alignment")


def score(fold: Fold, predictors: Mapping[str, Predictor], groups: Groups) -> Iterator[dict[str, Any]]:
    members, weights = groups.members(fold.truth), fold.truth.weights
    theirs = groups.members(fold.fit.people)
    predictions = {name: predict(fold) for name, predict in predictors.items()}
    for item in items(fold):
        truth = fold.truth.recorded[item.key]
        real, sizes = tally(members, weights, indicators(truth, len(item.options)))
        about = {"block": item.question.block or item.question.id, "question": item.question.id, "item": item.name}
        for name, each in predictions.items():
            predicted = next(each)
            usable = (truth >= 0) & ~np.isnan(predicted).any(axis=1)
            if usable.any():
                shares = tally(members, weights, np.nan_to_num(predicted) * usable[:, None]).shares
                persons = metrics.person_scores(predicted[usable], truth[usable], item.values if item.ordered else None)
                means = {metric: _mean(values, weights[usable]) for metric, values in persons.items()}
                yield about | {"predictor": name} | _distances(item, shares, real, sizes) | means
        if (answers := real_choices(fold, item)) is not None:
            crosstab = tally(theirs, fold.fit.people.weights, indicators(answers, len(item.options))).shares
            crosstab = np.where(np.isnan(crosstab), crosstab[0], crosstab)
            yield about | {"predictor": CROSSTAB} | _distances(item, crosstab, real, sizes)
        floors = pd.Series(np.sqrt(real * (1 - real) / np.maximum(sizes, 1)[:, None] / (2 * np.pi)).sum(axis=1))
        yield about | {"predictor": FLOOR, "tv": floors[0], "group_tv": floors[1:].mean()}


def summarise(details: pd.DataFrame) -> pd.DataFrame:
    """A row per predictor and metric. A block's questions miss together, so intervals are over blocks."""
    rows = []
    for name, part in details.groupby("predictor", sort=False):
        for metric in (metric for metric in METRICS if metric in part and part[metric].notna().any()):
            weights = part["gap_weight"].fillna(0).to_numpy() if metric.startswith("gap") else np.ones(len(part))
            estimate = clustered_mean(part[metric].to_numpy(float), weights, part["block"].to_numpy())
            rows.append({"predictor": name, "metric": metric, **estimate._asdict(), "blocks": part["block"].nunique()})
    return pd.DataFrame(rows)


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return clustered_mean(values, weights, np.zeros(len(values))).value


def _distances(item: Item, shares: np.ndarray, real: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    distances = pd.Series(metrics.total_variation(shares, real))
    found = {"tv": distances[0], "group_tv": distances[1:].mean()}
    if (on := ~np.isnan(item.values)).any() and len(sizes) > 1:
        ours, theirs = (np.nan_to_num(metrics.normalise(each[:, on]) @ item.values[on]) for each in (shares, real))
        ours, theirs = (ours - ours[0])[1:] * (sizes[1:] > 0), (theirs - theirs[0])[1:] * (sizes[1:] > 0)
        if weight := float(theirs @ theirs):
            # Both count a gap by its square, so that the gaps that matter decide. No gap at all is half right.
            signs = (np.sign((ours * theirs).round(9)) + 1) / 2
            found |= {"gap_size": ours @ theirs / weight, "gap_sign": signs @ theirs**2 / weight, "gap_weight": weight}
    return found

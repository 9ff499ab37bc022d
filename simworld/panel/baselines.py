"""The usual ways to choose a few voices, and the held-out comparison of the rule with them."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simworld.core.intervals import CHANGE, clustered_mean, clustered_share
from simworld.evaluate.base import score_frame, score_row
from simworld.panel.sear import checked_seats, whole_weights
from simworld.panel.seats import choose_people, verify_people
from simworld.panel.viewpoints import Viewpoints

_ROUTED = "routed"
_DRAWS = 5  # of each baseline that is random


def k_means(points: ArrayLike, k: int, weights: ArrayLike | None = None, seed: int = 0) -> list[int]:
    """Choose k different people, one near each of the k-means centres. This is a baseline for `select`.

    Args:
        points: A row of coordinates for each person.
        k: The number of seats.
        weights: Each person's weight. The default is equal weights.
        seed: Seeds the search for the centres.

    Returns:
        The chosen people's row numbers.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist
    from sklearn.cluster import KMeans

    rows = np.asarray(points, float).reshape(np.shape(points)[0], -1)
    k = checked_seats(k, len(rows))
    with warnings.catch_warnings(action="ignore"):  # about there being fewer than k distinct points
        centres = KMeans(k, n_init=4, random_state=seed).fit(rows, sample_weight=whole_weights(weights, len(rows), k))
    return linear_sum_assignment(cdist(centres.cluster_centers_, rows))[1].tolist()


def at_random(size: int, k: int, weights: ArrayLike | None = None, seed: int = 0) -> list[int]:
    """Choose k different people by lot, with chances that follow their weights. This is a baseline for `select`.

    Args:
        size: How many people there are.
        k: The number of seats.
        weights: Each person's weight. The default is equal weights.
        seed: Seeds the draw.

    Returns:
        The chosen people's numbers, counted from 0.
    """
    k = checked_seats(k, size)
    with np.errstate(divide="ignore"):
        waits = np.random.default_rng(seed).exponential(size=size) / whole_weights(weights, size, k)
    return np.argsort(waits)[:k].tolist()


def correlation(predicted: Viewpoints, true: Viewpoints) -> float:
    """The correlation of predicted with true distances, over all pairs. It is 0 if either tells nobody apart."""
    ours, theirs = (each.distances()[np.triu_indices(len(true.points), 1)] for each in (predicted, true))
    return float(np.corrcoef(ours, theirs)[0, 1]) if len(ours) > 1 and min(np.ptp(ours), np.ptp(theirs)) > 1e-6 else 0.0


def passes(predicted: Viewpoints, true: Viewpoints, k: int, weights: np.ndarray | None, seed: int) -> dict[str, float]:
    """For each way of choosing, the share of its slates that satisfy mPJR+."""
    distances, seeds = true.distances(), range(seed * _DRAWS, (seed + 1) * _DRAWS)
    slates = {
        _ROUTED: [choose_people(predicted.distances(), k, weights)],
        "k-means": [k_means(_compact(predicted.points), k, weights, each) for each in seeds],
        "random": [at_random(len(distances), k, weights, each) for each in seeds],
        "on the true viewpoints": [choose_people(distances, k, weights)],
    }
    return {
        name: float(np.mean([bool(verify_people(distances, each, weights)) for each in made]))
        for name, made in slates.items()
    }


def summary(results: Iterable[dict[str, float]], clusters: Iterable[Any], basis: str) -> pd.DataFrame:
    """Each way's pass rate, and the rule's lead over the baselines on the same cases."""
    table = pd.DataFrame(list(results))
    by = np.ones(len(table)), np.array(list(clusters))
    rows = [score_row("pass_rate", clustered_share(table[name].to_numpy(), *by), group=name) for name in table]
    for name in ("k-means", "random"):
        lead = clustered_mean(table[_ROUTED] - table[name], *by, within=CHANGE)
        rows.append(score_row("lead", lead, group=f"over {name}", baseline=0.0, baseline_name="no better"))
    return score_frame(rows, evaluator="panel", n=len(table), basis=basis)


def _compact(points: np.ndarray) -> np.ndarray:
    """The same distances in no more columns than there are people."""
    return points if points.shape[1] <= len(points) else np.linalg.qr(points.T).R.T

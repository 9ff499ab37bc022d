"""The usual ways to choose a few voices, to hold the rule against. Neither promises any group its share."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from simworld.panel.electorate import checked_seats, whole_weights


def k_means(points: ArrayLike, k: int, weights: ArrayLike | None = None, seed: int = 0) -> list[int]:
    """The person nearest to each of k centres. `points` has a row for each person."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist
    from sklearn.cluster import KMeans

    rows = np.asarray(points, float).reshape(np.shape(points)[0], -1)
    k = checked_seats(k, len(rows))
    with warnings.catch_warnings(action="ignore"):  # about there being fewer than k distinct points
        centres = KMeans(k, n_init=4, random_state=seed).fit(rows, sample_weight=whole_weights(weights, len(rows), k))
    return linear_sum_assignment(cdist(centres.cluster_centers_, rows))[1].tolist()


def at_random(size: int, k: int, weights: ArrayLike | None = None, seed: int = 0) -> list[int]:
    """k different people of `size`, with chances that follow their weights."""
    k = checked_seats(k, size)
    with np.errstate(divide="ignore"):
        waits = np.random.default_rng(seed).exponential(size=size) / whole_weights(weights, size, k)
    return np.argsort(waits)[:k].tolist()

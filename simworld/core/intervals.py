"""95% intervals for means, shares and scores, where observations come in clusters."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from simworld.core.metrics import effective_size

MIN_CLUSTERS = 1.5  # one large cluster and a few stragglers are worth less than this, and give no interval
SHARE, CHANGE = (0.0, 1.0), (-1.0, 1.0)  # what a share or a place on a scale can be, and a change in one
_NO_ERROR = 1e-10  # what rounding leaves of none


class Estimate(NamedTuple):
    """A value and its 95% interval, whose ends are NaN where there is none."""

    value: float
    low: float
    high: float


def range_of(metric: str) -> tuple[float, float]:
    """The values that a measure of fit to real answers can take."""
    if metric in ("tv", "group_tv", "coverage", "gap_sign", "accuracy", "ordinal_alignment"):
        return SHARE
    return (0.0 if metric == "log_loss" else -np.inf), np.inf


def clustered_mean(
    values: ArrayLike,
    weights: ArrayLike,
    clusters: ArrayLike,
    people: ArrayLike | None = None,
    within: tuple[float, float] = (-np.inf, np.inf),
) -> Estimate:
    """A weighted mean with a t interval that treats each cluster as one observation. NaN values are left out.

    People who talked to each other are not independent, so one cluster gives no interval. Pass `people` where
    the same ones are in several clusters: the error is then clustered both ways.

    The interval stays `within` the values that are possible. Clusters that all agree show no error, and yet others
    might differ. The interval then lets as many of those as Wilson's bound allows lie at either end of that range.
    If the range has no ends, there is no interval.
    """
    mean, error, count = _two_way(values, weights, clusters, people)
    if error < _NO_ERROR and np.isfinite(within).all():
        unseen = float(wilson(np.array(0.0), np.array(count))[1])
        return Estimate(mean, *(mean + unseen * (end - mean) for end in within))
    return Estimate(mean, *np.clip(_estimate(mean, error, count)[1:], *within).tolist())


def clustered_share(
    hits: np.ndarray, weights: np.ndarray, clusters: np.ndarray, people: np.ndarray | None = None
) -> Estimate:
    """A weighted share. Its interval is never narrower than Wilson's, which stays open when nobody is a hit."""
    share, low, high = clustered_mean(hits, weights, clusters, people, SHARE)
    if np.isnan(low):
        return Estimate(share, low, high)
    least, most = wilson(np.array(share), np.array(effective_size(weights[~np.isnan(hits)])))
    return Estimate(share, max(min(low, float(least)), 0.0), min(max(high, float(most)), 1.0))


def detectable(
    values: ArrayLike,
    weights: ArrayLike,
    clusters: ArrayLike,
    people: ArrayLike | None = None,
    planned: int | None = None,
) -> float:
    """The true mean that `planned` clusters like these would tell from zero 80% of the time, at the 5% level."""
    _, error, count = _two_way(values, weights, clusters, people)
    if not error >= _NO_ERROR:
        return np.nan
    size = planned or count
    return float(special.nctdtrinc(size - 1, 0.2, special.stdtrit(size - 1, 0.975)) * error * np.sqrt(count / size))


def jackknifed(
    statistics: Callable[[np.ndarray], Mapping[str, float]], clusters: ArrayLike, most: int = 40
) -> dict[str, Estimate]:
    """Statistics of a mask of rows, with intervals from leaving out each cluster, in at most `most` folds."""
    folds = np.unique(np.asarray(clusters), return_inverse=True)[1] % most
    whole, count = statistics(folds >= 0), effective_size(np.bincount(folds))
    if count < MIN_CLUSTERS:
        return {name: _estimate(value, np.nan, count) for name, value in whole.items()}
    parts = [statistics(folds != fold) for fold in range(folds.max() + 1)]
    errors = {name: np.std([part[name] for part in parts]) * np.sqrt(len(parts) - 1) for name in whole}
    return {name: _estimate(value, errors[name], count) for name, value in whole.items()}


def wilson(share: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's interval for a share that is worth `size` respondents."""
    k = 1.96**2 / np.maximum(size, 1e-9)
    centre, half = (share + k / 2) / (1 + k), np.sqrt(np.maximum(k * share * (1 - share), 0) + k**2 / 4) / (1 + k)
    return np.maximum(centre - half, 0), np.minimum(centre + half, 1)


def worth(predicted: np.ndarray, real: np.ndarray) -> float:
    """The largest sample size whose Wilson intervals around these predictions hold 95% of the real shares."""
    return float(np.quantile(1.96**2 * real * (1 - real) / np.maximum((predicted - real) ** 2, 1e-9), 0.05))


def resampled(value: float, resamples: np.ndarray, lowest: float = 0.0, highest: float = 1.0) -> Estimate:
    """The spread of a score over resamples, centred on the score.

    Resampling adds noise, which inflates a distance, so plain percentiles can miss the score itself.
    """
    resamples = resamples[np.isfinite(resamples)]
    if len(resamples) < 2:
        return Estimate(value, np.nan, np.nan)
    low, high = np.clip(value + np.quantile(resamples, [0.025, 0.975]) - np.median(resamples), lowest, highest)
    return Estimate(value, float(low), float(high))


def _two_way(
    values: ArrayLike, weights: ArrayLike, clusters: ArrayLike, people: ArrayLike | None
) -> tuple[float, float, float]:
    mean, error, count = _clustered(values, weights, clusters)
    if people is None or np.isnan(error):
        return mean, error, count
    cells = np.asarray(clusters) * (np.max(people) + 1) + np.asarray(people)
    _, by_person, persons = _clustered(values, weights, people)
    _, by_cell, _ = _clustered(values, weights, cells)
    return mean, float(np.sqrt(error**2 + np.maximum(by_person**2 - by_cell**2, 0))), min(count, persons)


def _clustered(values: ArrayLike, weights: ArrayLike, clusters: ArrayLike) -> tuple[float, float, float]:
    """The mean, its standard error, and how many equal clusters these are worth.

    A large cluster pulls the mean to itself and so hides its own error, which Bell and McCaffrey's correction undoes.
    """
    x, w = np.asarray(values, float), np.asarray(weights, float)
    keep = ~np.isnan(x) & (w > 0)
    if not keep.any():
        return np.nan, np.nan, 0
    x, w = x[keep], w[keep]
    mean, cluster = float(np.average(x, weights=w)), np.unique(np.asarray(clusters)[keep], return_inverse=True)[1]
    shares, residuals = np.bincount(cluster, w) / w.sum(), np.bincount(cluster, w * (x - mean)) / w.sum()
    count = effective_size(shares)
    error = float(np.sqrt((residuals**2 / (1 - shares)).sum())) if count >= MIN_CLUSTERS else np.nan
    return mean, error, count


def _estimate(value: float, error: float, count: float) -> Estimate:
    half = special.stdtrit(count - 1, 0.975) * error if error >= _NO_ERROR else np.nan
    return Estimate(float(value), float(value - half), float(value + half))

"""95% intervals."""

from typing import NamedTuple

import numpy as np
from scipy import special

from simworld.core.metrics import effective_size


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def clustered_mean(values: np.ndarray, weights: np.ndarray, clusters: np.ndarray) -> Estimate:
    """A weighted mean with a t interval that treats each cluster as one observation. NaN values are left out.

    People who talked to each other are not independent, so one cluster gives no interval.
    """
    keep = ~np.isnan(values) & (weights > 0)
    if not keep.any():
        return Estimate(np.nan, np.nan, np.nan)
    mean = float(np.average(values[keep], weights=weights[keep]))
    values, weights = values[keep], weights[keep] / weights[keep].sum()
    _, cluster = np.unique(clusters[keep], return_inverse=True)
    residuals = np.bincount(cluster, weights * (values - mean))
    count = len(residuals)
    if count < 2:
        return Estimate(mean, np.nan, np.nan)
    half = special.stdtrit(count - 1, 0.975) * np.sqrt((residuals**2).sum() * count / (count - 1))
    return Estimate(mean, mean - half, mean + half)


def clustered_share(hits: np.ndarray, weights: np.ndarray, clusters: np.ndarray) -> Estimate:
    """A weighted share. Its interval is never narrower than Wilson's, which stays open when nobody is a hit."""
    share, low, high = clustered_mean(hits, weights, clusters)
    if np.isnan(low):
        return Estimate(share, low, high)
    least, most = wilson(np.array(share), np.array(effective_size(weights[~np.isnan(hits)])))
    return Estimate(share, max(min(low, float(least)), 0.0), min(max(high, float(most)), 1.0))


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

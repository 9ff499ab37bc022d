"""Distances between distributions. Each works over the last axis."""

import numpy as np


def normalise(mass: np.ndarray) -> np.ndarray:
    """Scale to a sum of one. Rows with no mass become NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return mass / mass.sum(axis=-1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    return normalise(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def total_variation(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The share of people who would have to answer differently to turn p into q."""
    return np.abs(p - q).sum(axis=-1) / 2


def jensen_shannon(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The Jensen-Shannon divergence in bits, from 0 to 1."""
    return np.maximum(entropy((p + q) / 2) - (entropy(p) + entropy(q)) / 2, 0) / np.log(2)


def entropy(p: np.ndarray) -> np.ndarray:
    return -(p * np.log(np.where(p > 0, p, 1))).sum(axis=-1)


def wasserstein(p: np.ndarray, q: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Earth mover's distance as a share of the scale. Options whose position is NaN are off the scale."""
    on = ~np.isnan(positions)
    gaps = np.abs(np.cumsum(normalise(p[..., on]) - normalise(q[..., on]), axis=-1))[..., :-1]
    return gaps @ np.diff(positions[on]) / np.ptp(positions[on])


def kolmogorov_smirnov(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The largest gap between two cumulative distributions."""
    return np.abs(np.cumsum(p - q, axis=-1)).max(axis=-1)


def simbench_score(distance: np.ndarray, uniform_distance: np.ndarray) -> np.ndarray:
    """100 is a perfect match and 0 a uniform guess. `uniform_distance` is the mean over the whole survey."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return 100 * (1 - distance / uniform_distance)


def effective_size(weights: np.ndarray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if weights.any() else 0.0

"""Distances between distributions, and other statistics of answers. A distribution runs along the last axis."""

import numpy as np


def normalise(mass: np.ndarray) -> np.ndarray:
    """Scale to a sum of one. Rows with no mass become NaN."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return mass / mass.sum(axis=-1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    return normalise(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def floored_log(probabilities: np.ndarray) -> np.ndarray:
    """Logs of no less than 0.0001. A model's zero would otherwise rule an option out for good."""
    return np.log(np.maximum(probabilities, 1e-4))


def tail_log(probabilities: np.ndarray) -> np.ndarray:
    """Logs that keep a sure model's small probabilities apart. A zero counts as its row's least, or as 0.0001."""
    least = np.where(probabilities > 0, probabilities, 1e-4).min(axis=-1, keepdims=True)
    return np.log(np.maximum(probabilities, np.maximum(least, 1e-20)))


def entropy(p: np.ndarray) -> np.ndarray:
    """The entropy in nats."""
    return -(p * np.log(np.where(p > 0, p, 1))).sum(axis=-1)


def subjectivity(p: np.ndarray) -> np.ndarray:
    """Entropy as a share of the most possible: 0 if everyone agrees, and 1 if every option is as common."""
    return entropy(p) / np.log(p.shape[-1])


def total_variation(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The share of people who would have to answer differently to turn p into q."""
    return np.abs(p - q).sum(axis=-1) / 2


def jensen_shannon(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The Jensen-Shannon divergence in bits, from 0 to 1."""
    return np.maximum(entropy((p + q) / 2) - (entropy(p) + entropy(q)) / 2, 0) / np.log(2)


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


def correlations(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted correlations between columns, each pair over the rows where neither is NaN."""
    given, x = (~np.isnan(columns)).astype(float), np.nan_to_num(columns)
    weighted = given * weights[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        total = given.T @ weighted
        mean = x.T @ weighted / total
        variance = (x**2).T @ weighted / total - mean**2
        variance[variance < 1e-12] = np.nan
        return (x.T @ (x * weights[:, None]) / total - mean * mean.T) / np.sqrt(variance * variance.T)


def cronbach_alpha(covariance: np.ndarray) -> float:
    """From the items' covariances. From their correlations, it is the standardised alpha."""
    count = len(covariance)
    return float(count / (count - 1) * (1 - np.trace(covariance) / covariance.sum()))


def person_scores(p: np.ndarray, truth: np.ndarray, positions: np.ndarray | None) -> dict[str, np.ndarray]:
    """For each person: whether the likeliest option is theirs, the log loss, and on a scale the median's nearness."""
    rows, best = np.arange(len(p)), p >= p.max(axis=1, keepdims=True) - 1e-12
    scores = {"accuracy": best[rows, truth] / best.sum(axis=1), "log_loss": -np.log(np.maximum(p[rows, truth], 1e-6))}
    if positions is not None:
        on = ~np.isnan(positions)
        median = positions[on][(np.cumsum(normalise(p[:, on]), axis=1) < 0.5 - 1e-12).sum(axis=1)]
        scores["ordinal_alignment"] = 1 - np.abs(median - positions[truth]) / np.ptp(positions[on])
    return scores

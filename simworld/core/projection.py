"""Marginal-constrained projection: the weighting of sampled rows nearest to the given one that meets targets."""

from collections.abc import Sequence

import numpy as np


def project(rows: np.ndarray, base: np.ndarray, targets: Sequence[np.ndarray], sweeps: int = 500) -> np.ndarray:
    """Iterative proportional fitting, which leaves the odds ratios between columns as they were.

    `rows` holds an option number per row and column, and `targets` each column's wanted shares. If those cannot all
    be met, the last column's still are, as far as its options occur.
    """
    weights = base / base.sum()
    for _ in range(sweeps):
        worst = 0.0
        for column, target in zip(rows.T, targets, strict=True):
            current = np.bincount(column, weights, len(target))
            worst = max(worst, np.abs(current - target).max())
            weights = weights * np.divide(target, current, out=np.ones_like(current), where=current > 0)[column]
            weights /= weights.sum()
        if worst < 1e-8:
            break
    return weights

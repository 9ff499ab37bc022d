"""How a persona's answer follows from its first one, when its draw is kept only in part.

Draws are normal underneath, and correlated from one asking to the next, so small moves are likelier than large ones.
"""

import numpy as np
from scipy.special import ndtr, ndtri

_POINTS = 24


def interval(probabilities: np.ndarray, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the draws that give these choices begin, and how far they run."""
    rows = np.arange(len(choices))
    width = probabilities[rows, choices]
    return np.cumsum(probabilities, axis=1)[rows, choices] - width, width


def following(first: np.ndarray, choices: np.ndarray, later: np.ndarray, correlation: float) -> np.ndarray:
    """The chances of each later answer, for people who made these choices under their `first` probabilities."""
    low, width = (each[:, None] for each in interval(first, choices))
    bounds = np.cumsum(later, axis=1)[:, :-1]
    if correlation >= 1:
        below = np.clip((bounds - low) / np.maximum(width, 1e-300), 0, 1)
    else:
        ends, spread = normal(bounds), np.sqrt(1 - correlation**2)
        points = (normal(low + width * (n + 0.5) / _POINTS) for n in range(_POINTS))
        below = np.mean([ndtr((ends - correlation * point) / spread) for point in points], axis=0)
    return np.diff(below, prepend=0, append=1)


def normal(draws: np.ndarray) -> np.ndarray:
    return ndtri(np.clip(draws, 1e-15, 1 - 1e-15))

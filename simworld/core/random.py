"""Seeded draws that depend on who is asked what, never on batch size, order or a restart.

Draws are normal underneath, and correlated from one asking to the next, so small moves are likelier than large ones.
"""

import hashlib
import json

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

# Stored with each run. Changing anything below changes answers, so it needs a new version.
DRAW_VERSION = 1
_POINTS = 24  # at which a transition's probability is averaged over the first draw


def seed_for(*parts: object) -> int:
    """A 63-bit number determined by the parts, which must be JSON values."""
    digest = hashlib.blake2b(json.dumps([DRAW_VERSION, *parts]).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "big") >> 1


def uniforms(personas: ArrayLike, *parts: object) -> np.ndarray:
    """One number in [0, 1) per persona: the SplitMix64 stream of `parts`, read at the persona's id."""
    ids = np.atleast_1d(np.asarray(personas)).astype(np.uint64)
    x = np.uint64(seed_for(*parts)) + (ids + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return (x >> np.uint64(11)) * 2.0**-53


def shuffled(rows: int | np.ndarray, *parts: object) -> np.ndarray:
    """These row numbers, or that many from 0, in a seeded order. Two rows keep their order whatever the others are."""
    numbers = rows if isinstance(rows, np.ndarray) else np.arange(rows)
    return numbers[np.argsort(uniforms(numbers, *parts))]


def choose(probabilities: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The option that each row's draw lands on, by inverse CDF in the declared order."""
    cumulative = np.cumsum(probabilities, axis=1)
    return (cumulative[:, :-1] <= draws[:, None] * cumulative[:, -1:]).sum(axis=1)


def evenly(size: int, most: int) -> np.ndarray:
    """Up to `most` positions below `size`, spread from the first to the last."""
    return np.unique(np.linspace(0, size - 1, most if size else 0).astype(int))


def draw_interval(probabilities: np.ndarray, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the draws that give these choices begin, and how far they run."""
    rows = np.arange(len(choices))
    width = probabilities[rows, choices]
    return np.cumsum(probabilities, axis=1)[rows, choices] - width, width


def transition_probabilities(
    first: np.ndarray, choices: np.ndarray, later: np.ndarray, correlation: float
) -> np.ndarray:
    """The chances of each later answer, for people who made these choices under their `first` probabilities."""
    low, width = (each[:, None] for each in draw_interval(first, choices))
    bounds = np.cumsum(later, axis=1)[:, :-1]
    if correlation >= 1:
        below = np.clip((bounds - low) / np.maximum(width, 1e-300), 0, 1)
    else:
        ends, spread = normal_scores(bounds), np.sqrt(1 - correlation**2)
        points = (normal_scores(low + width * (n + 0.5) / _POINTS) for n in range(_POINTS))
        below = np.mean([ndtr((ends - correlation * point) / spread) for point in points], axis=0)
    return np.diff(below, prepend=0, append=1)


def normal_scores(draws: np.ndarray) -> np.ndarray:
    """Uniform draws as standard normal ones, which stay finite at 0 and 1."""
    return ndtri(np.clip(draws, 1e-15, 1 - 1e-15))

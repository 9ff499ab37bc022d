"""Seeded draws that depend on who is asked what, never on batch size, order or a restart."""

import hashlib
import json

import numpy as np
from numpy.typing import ArrayLike

# Stored with each run. Changing anything below changes answers, so it needs a new version.
DRAW_VERSION = 1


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


def choose(probabilities: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The option that each row's draw lands on, by inverse CDF in the declared order."""
    cumulative = np.cumsum(probabilities, axis=1)
    return (cumulative[:, :-1] <= draws[:, None] * cumulative[:, -1:]).sum(axis=1)


def evenly(size: int, most: int) -> np.ndarray:
    """Up to `most` positions below `size`, spread from the first to the last."""
    return np.unique(np.linspace(0, size - 1, most).astype(int))

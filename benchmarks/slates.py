"""Selecting and verifying a slate of 10: time as a ratio to sorting the matrix's rows, and memory at n = 10,000."""

import resource
import time

import numpy as np
from scipy.spatial.distance import cdist

from simworld import panel


def mixture(size):
    rng = np.random.default_rng(size)
    points = 2 * rng.normal(size=(6, 8))[rng.integers(0, 6, size)] + rng.normal(size=(size, 8))
    return cdist(points, points), rng.lognormal(0, 0.5, size)


def seconds(work, *arguments, **settings):
    start = time.process_time()
    work(*arguments, **settings)
    return time.process_time() - start


for size, repeats in ((2000, 15), (10_000, 1)):
    distances, weights = mixture(size)
    slate = panel.select(distances, 10, weights)
    assert panel.verify(distances, slate, weights).satisfied
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    jobs = (panel.select, distances, 10, weights), (panel.verify, distances, slate, weights), (np.sort, distances, 1)
    select, verify, sort = np.median([[seconds(*job) for job in jobs] for _ in range(repeats)], axis=0)
    print(f"n = {size:,}: select takes {select / sort:.2f} sorts and verify {verify / sort:.1f}; peak {peak:.2f} GB")

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from simworld.core import metrics
from simworld.core.intervals import clustered_mean, clustered_share
from simworld.core.random import choose, uniforms
from simworld.minds.grounded import ground


@pytest.mark.parametrize("seed", range(20))
def test_distances_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 9)
    p, q = rng.dirichlet(np.ones(count), 2)
    p = metrics.normalise(np.where(np.arange(count) == 0, 0, p))
    positions = np.sort(rng.random(count))
    assert metrics.jensen_shannon(p, q) == pytest.approx(jensenshannon(p, q, base=2) ** 2)
    assert metrics.wasserstein(p, q, positions) == pytest.approx(
        stats.wasserstein_distance(positions, positions, p, q) / np.ptp(positions)
    )
    assert metrics.total_variation(p, q) == pytest.approx(1 - np.minimum(p, q).sum())


def test_wasserstein_leaves_out_options_that_are_off_the_scale():
    p, q = np.array([0.25, 0.25, 0, 0.5]), np.array([0, 0.5, 0.5, 0])
    assert metrics.wasserstein(p, q, np.array([0, 1, 2, np.nan])) == pytest.approx(0.5)


def test_draws_are_pinned_to_their_version():
    assert uniforms([0, 1, 10**6], 1, 0, "tax").tolist() == [
        0.8223184720414788,
        0.08452064701264439,
        0.7691913803213989,
    ]


def test_draws_are_uniform_and_unrelated_between_questions_and_neighbours():
    a, b = (uniforms(np.arange(50_000), 1, 0, question) for question in "ab")
    assert stats.kstest(a, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(a, b)[0, 1]) < 0.02
    assert abs(np.corrcoef(a[1:], a[:-1])[0, 1]) < 0.02


def test_choose_follows_the_probabilities_and_never_picks_an_impossible_option():
    p = np.array([0, 0.2, 0, 0.8, 0])
    draws = np.r_[0, np.linspace(0, 1, 10_000, endpoint=False), 1 - 2**-53]
    shares = np.bincount(choose(np.tile(p, (len(draws), 1)), draws), minlength=5) / len(draws)
    assert shares == pytest.approx(p, abs=1e-3)
    assert not shares[p == 0].any()


def test_grounding_cancels_the_standing_bias_of_the_model():
    start, before, after = np.array([[0.5, 0.5]]), np.array([[0.9, 0.1]]), np.array([[0.75, 0.25]])
    assert ground(start, before, before, 1) == pytest.approx(start)
    assert ground(start, before, after, 1) == pytest.approx(np.array([[0.25, 0.75]]))
    assert ground(start, before, after, 0) == pytest.approx(start)
    assert np.isfinite(ground(np.array([[1.0, 0]]), np.array([[1.0, 0]]), np.array([[0, 1.0]]), 1)).all()


@pytest.mark.parametrize("groups", [3, 12])
def test_intervals_over_groups_cover_the_truth(groups):
    rng = np.random.default_rng(groups)
    cluster = np.repeat(np.arange(groups), 6)
    samples = (rng.normal(size=groups)[cluster] + rng.normal(size=len(cluster)) for _ in range(1000))
    intervals = [clustered_mean(values, np.ones(len(cluster)), cluster) for values in samples]
    assert 0.93 < np.mean([low < 0 < high for _, low, high in intervals]) < 0.97


def test_one_group_has_no_interval_and_no_hits_is_not_certainty():
    assert np.isnan(clustered_mean(np.arange(6.0), np.ones(6), np.zeros(6)).low)
    assert clustered_share(np.zeros(18), np.ones(18), np.arange(18)).high == pytest.approx(0.176, abs=1e-3)

"""The rule and its verifier, against the definition itself."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import simworld as sw
from simworld import panel


def line(points, candidates=None):
    return np.abs(np.subtract.outer(points if candidates is None else candidates, points))


def brute_factor(distances, slate, weights):
    """Every group and every candidate left out: the least stretch at which each group has the seats that it is owed."""
    worst, voters = 1.0, np.flatnonzero(weights).tolist()
    shares = [Fraction(str(weight)) for weight in weights]
    for group in (list(each) for size in range(len(voters)) for each in combinations(voters, size + 1)):
        if owed := len(slate) * sum(shares[n] for n in group) // sum(shares):
            reach = np.sort(distances[slate][:, group].min(axis=1))[owed - 1]
            radius = np.delete(distances, slate, axis=0)[:, group].max(axis=1).min(initial=np.inf)
            worst = max(worst, 1 if reach <= radius else reach / radius if radius else np.inf)
    return worst


def plain_sear(distances, k, weights):
    shares = [Fraction(str(weight)) for weight in weights]
    budgets, slate = np.array(shares) * k, []
    for _ in range(k):
        offers = [
            (min(r for r in row if budgets[row <= r].sum() >= sum(shares)), candidate)
            for candidate, row in enumerate(distances)
            if candidate not in slate
        ]
        slate.append(min(offers)[1])
        due = sum(shares)
        for voter in np.argsort(distances[slate[-1]], kind="stable"):
            paid = min(due, budgets[voter])
            budgets[voter], due = budgets[voter] - paid, due - paid
    return slate


def case(seed, least=1, most=5):
    """Few distinct distances, so that ties and duplicates abound. Half are no metric at all."""
    rng = np.random.default_rng(seed)
    k, voters = int(rng.integers(least, most + 1)), int(rng.integers(1, 8))
    candidates = k + int(rng.integers(0, 5))
    distances = line(rng.integers(0, 9, voters), rng.integers(0, 9, candidates)) + seed % 3 // 2
    distances = distances if seed % 2 else rng.integers(1, 9, distances.shape)
    weights = [np.ones(voters), rng.integers(0, 4, voters), rng.uniform(0.1, 3, voters).round(1 + seed % 6)][
        seed % 5 % 3
    ]
    weights[0] += not weights.any()
    return distances.astype(float), k, weights, rng.permutation(candidates)[:k].tolist()


def check_witness(distances, slate, weights, witness):
    group = witness.voters
    assert witness.candidate not in slate
    assert witness.radius == distances[witness.candidate, group].max()
    assert witness.owed == int(len(slate) * np.sum(np.array(weights)[group]) / np.sum(weights) + 1e-9)
    assert witness.seated == (distances[slate][:, group].min(axis=1) <= witness.radius).sum() < witness.owed


@pytest.mark.slow
@pytest.mark.parametrize(("count", "least", "most"), [(400, 1, 5), (60, 13, 16)])
def test_select_always_passes_and_verify_always_agrees_with_brute_force(count, least, most):
    failures = 0
    for seed in range(count):
        distances, k, weights, other = case(seed, least, most)
        slate = panel.select(distances, k, weights)
        assert slate == plain_sear(distances, k, weights)
        assert brute_factor(distances, slate, weights) == 1
        assert panel.verify(distances, slate, weights).satisfied
        verdict, factor = panel.verify(distances, other, weights), brute_factor(distances, other, weights)
        assert (verdict.satisfied, verdict.factor) == (factor == 1, pytest.approx(factor))
        if verdict.witness:
            check_witness(distances, other, weights, verdict.witness)
            failures += 1
    assert failures > count / 4


@pytest.mark.slow
def test_a_larger_pool_with_survey_weights_gets_the_plain_rules_slate():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(70, 2)), rng.integers(1, 9, 70)
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    assert panel.select(distances, 3, weights) == plain_sear(distances, 3, weights)
    for k in (6, 14):
        assert panel.verify(distances, panel.select(distances, k, weights**0.5), weights**0.5).satisfied


@pytest.mark.parametrize(
    ("points", "weights", "order", "factors"),
    [
        ([0, 1, 2, 3, 100, 200], None, [0, 2, 4], {(1, 2, 4): 1, (1, 4, 5): 48.5}),
        ([0, 0, 0, 0, 10, 10], None, [0, 1, 4], {(0, 4, 5): np.inf, (0, 1, 2): np.inf}),
        ([0, 1, 10, 11], [3, 1, 1, 1], [0, 1, 2], {(0, 1, 2): 1, (0, 2, 3): 9, (1, 2, 3): np.inf}),
        ([0, 1, 10, 11], [1 / 2, 1 / 6, 1 / 6, 1 / 6], [0, 1, 2], {(0, 2, 3): 9}),
    ],
)
def test_the_worked_cases(points, weights, order, factors):
    assert panel.select(line(points), 3, weights) == order
    assert {slate: panel.verify(line(points), slate, weights).factor for slate in factors} == factors


def test_a_group_that_is_no_ball_is_found():
    verdict = panel.verify(line([0, 8, 10, 11], [4, 6, 8]), [0, 1])
    assert (verdict.witness.voters, verdict.factor) == ([2, 3], pytest.approx(4 / 3))


def test_k_means_spends_seats_on_outliers_where_the_rule_does_not():
    points = [0, 1, 2, 3, 100, 200]
    assert {4, 5} < set(panel.k_means(points, 3))
    assert not panel.verify(line(points), panel.k_means(points, 3))
    assert len(set(panel.k_means([1] * 5, 3))) == 3
    assert sorted(panel.at_random(5, 2, [0, 1, 0, 1, 0])) == [1, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: panel.select(line([0, 1]), 3), "3 seats cannot be filled from 2"),
        (lambda: panel.select(line([0, 1]), 0), "at least 1"),
        (lambda: panel.select([[0, 1], [np.nan, 0]], 1), "candidate 1 to voter 0 is nan"),
        (lambda: panel.verify([[0, -1]], [0]), "is -1.0"),
        (lambda: panel.select([0, 1], 1), "matrix of candidates by voters"),
        (lambda: panel.select(line([0, 1]), 1, [0, 0]), "every weight is 0"),
        (lambda: panel.select(line([0, 1]), 1, [1, -1]), "voter 1 has the weight -1"),
        (lambda: panel.select(line([0, 1]), 1, [1]), "there are 2 voters"),
        (lambda: panel.verify(line([0, 1]), [0, 0]), "different row numbers"),
        (lambda: panel.verify(line([0, 1]), [2]), "numbered 0 to 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(sw.InputError, match=message):
        call()

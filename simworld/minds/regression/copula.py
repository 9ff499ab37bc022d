"""Whole respondents: draws that make a persona's answers hang together as a real person's do.

Each persona has a correlated normal latent, one value per item, so its chances on any one item are untouched. Several
questionnaires are drawn for it, projected onto the block's target shares, and one is kept.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from simworld.core.metrics import correlations, softmax
from simworld.core.random import choose, draw_interval, seed_for
from simworld.survey.question import Item
from simworld.survey.subgroups import indicators
from simworld.survey.weights import ipf

BLOCK = 1000
_CANDIDATES = 16
_LEAST_FOR_PROJECTION = 100  # fewer personas' candidates cannot meet every item's targets
_ROWS, _UPDATES = 10_000, 8
_STEERING = 0.1


class GaussianCopula(NamedTuple):
    root: np.ndarray  # items by items. Times its transpose, it is the latent's correlation matrix.
    orders: list[np.ndarray]  # each item's options, in the order in which the latent runs through them


def fit_copula(
    items: list[Item], choices: list[np.ndarray], probabilities: list[np.ndarray], weights: np.ndarray
) -> GaussianCopula:
    """Adjust the latent's correlations until simulated answers correlate as the real ones do."""
    orders = _orders(items, choices)
    ranks = [np.where(item.on_scale, np.argsort(order), np.nan) for item, order in zip(items, orders, strict=True)]
    places = [np.append(each, np.nan) for each in ranks]  # the last is for no answer
    rows = np.arange(_ROWS) * len(weights) // _ROWS
    absent = np.column_stack([each[rows] < 0 for each in choices])
    real = correlations(np.column_stack([place[each] for place, each in zip(places, choices, strict=True)]), weights)
    # A correlation seen in few people is mostly noise, so it is followed only in part.
    given = np.column_stack(choices) >= 0
    together = given.T.astype(float) @ given
    noise = np.random.default_rng(0).standard_normal((_ROWS, len(items)))
    root, start = np.eye(len(items)), None
    for _ in range(_UPDATES):
        chosen = _landed(ndtr(noise @ root.T), probabilities, rows, orders).T
        drawn = np.column_stack([place[each] for place, each in zip(places, chosen, strict=True)])
        simulated = correlations(np.where(absent, np.nan, drawn), weights[rows])
        start = simulated if start is None else start
        target = start + (real - start) * together / (together + 20)
        root = _root(root @ root.T + 1.2 * np.nan_to_num(target - simulated))
    return GaussianCopula(root, orders)


def block_draws(
    copula: GaussianCopula, probabilities: list[np.ndarray], weights: np.ndarray, *key: object
) -> np.ndarray:
    """Personas by items: draws that land, in the declared option order, on one coherent questionnaire each."""
    rng, count = np.random.default_rng(seed_for(*key)), len(weights)
    owner = np.repeat(np.arange(count), _CANDIDATES)
    latent = ndtr(rng.standard_normal((len(owner), len(probabilities))) @ copula.root.T)
    candidates = _landed(latent, probabilities, owner, copula.orders)
    kept = np.arange(count) * _CANDIDATES
    if count >= _LEAST_FOR_PROJECTION and weights.any():
        weights = np.maximum(weights / weights.mean(), 1e-9)
        targets = [weights @ p / count for p in probabilities]
        mass = ipf(np.column_stack([candidates, owner]), weights[owner], [*targets, weights / count], sweeps=10)
        kept += _steer(candidates, mass, probabilities, weights, rng)
    draws = []
    for p, order, u, chosen in zip(probabilities, copula.orders, latent[kept].T, candidates[kept].T, strict=True):
        declared_start, _ = draw_interval(p, chosen)
        latent_start, _ = draw_interval(p[:, order], np.argsort(order)[chosen])
        draws.append(declared_start + u - latent_start)
    return np.clip(np.column_stack(draws), 0, 1 - 1e-12)


def _landed(latent: np.ndarray, chances: list[np.ndarray], rows: np.ndarray, orders: list[np.ndarray]) -> np.ndarray:
    """Rows by items: the options that these rows' latent draws land on."""
    by_item = zip(chances, orders, latent.T, strict=True)
    return np.column_stack([order[choose(p[rows][:, order], u)] for p, order, u in by_item])


def _steer(
    candidates: np.ndarray, mass: np.ndarray, chances: list[np.ndarray], weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Pick each persona's candidate by its mass, leaning against the surplus so far, or the picking adds noise back."""
    starts = np.cumsum([0, *(p.shape[1] for p in chances)])
    cells = (candidates + starts[:-1]).reshape(len(weights), _CANDIDATES, -1)
    log_mass, due = np.log(mass + 1e-300).reshape(len(weights), -1), np.hstack(chances)
    surplus, picks, draws = np.zeros(starts[-1]), np.zeros(len(weights), int), rng.random(len(weights))
    for persona in np.argsort(-weights, kind="stable"):  # the lightest come last, to make the finest corrections
        odds = softmax(log_mass[persona] - _STEERING * weights[persona] * surplus[cells[persona]].sum(axis=1))
        picks[persona] = choose(odds[None], draws[persona : persona + 1])[0]
        surplus -= weights[persona] * due[persona]
        surplus[cells[persona, picks[persona]]] += weights[persona]
    return picks


def _orders(items: list[Item], choices: list[np.ndarray]) -> list[np.ndarray]:
    """A scale keeps its order. Other options are lined up by how their choosers differ on the remaining items."""
    columns = [indicators(each[:_ROWS], len(item.options)) for item, each in zip(items, choices, strict=True)]
    orders = []
    for number, (item, own) in enumerate(zip(items, columns, strict=True)):
        order = np.argsort(~item.on_scale, kind="stable")
        if not item.ordered and len(item.options) > 2 and len(items) > 1:
            rest, sizes = np.hstack(columns[:number] + columns[number + 1 :]), own.sum(axis=0) + 1
            profiles = own.T @ (rest - rest[own.any(axis=1)].sum(axis=0) / sizes.sum()) / np.sqrt(sizes)[:, None]
            order = np.argsort(np.linalg.svd(profiles, full_matrices=False)[0][:, 0] / np.sqrt(sizes))
        orders.append(order)
    return orders


def _root(matrix: np.ndarray) -> np.ndarray:
    """The symmetric root of a valid correlation matrix near this one."""
    values, vectors = np.linalg.eigh(matrix)
    root = vectors * np.sqrt(np.maximum(values, 1e-4)) @ vectors.T
    return root / np.linalg.norm(root, axis=1, keepdims=True)

"""Finding the interactions that the answers show, and how large those that they do not show may still be."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from simworld.minds.regression.design import Codes, Term, membership
from simworld.minds.regression.logit import START, Effects, Posterior

MOST_CELLS = 600  # of one interaction. Its rarer cells have no effect of their own.
_SIZES = np.geomspace(0.001, 50, 30)  # the variances that are weighed, as multiples of `START`
_SCALES = {2: 0.2, 3: 0.12}  # of the half-t prior on the root of that multiple, for two factors and for more
_LEAST_EVIDENCE = 2.5  # the log Bayes factor at which an interaction joins the fit
_WEIGHED, _WEIGHT = 8, 2.0
_FIELDS_FOR_ALL_TRIPLES = 7


class Evidence(NamedTuple):
    log_odds: float  # for the term against none, on the kind of contrast that shows it best
    variance: np.ndarray  # its posterior mean, for each kind of contrast


def candidates(fields: Sequence[str], order: int, found: Sequence[Effects]) -> list[tuple[str, ...]]:
    """Every pair, or every triple. Among many fields, a triple must hold a pair that was found."""
    if order == 2 or len(fields) <= _FIELDS_FOR_ALL_TRIPLES:
        return list(combinations(fields, order))
    pairs = [each.term.factors for each in found if len(set(each.term.factors) & set(fields)) == 2]
    wider = (tuple(name for name in fields if name in (*pair, third)) for pair in pairs for third in fields)
    return [each for each in dict.fromkeys(wider) if len(each) == 3]


def supported(posterior: Posterior, codes: Codes, among: Sequence[tuple[str, ...]], room: int) -> list[Effects]:
    """Those of these interactions that the residuals show, the clearest first, in at most `room` cells."""
    scores = _scores(posterior)
    likeliest = sorted(among, key=lambda factors: -_excess(factors, codes, scores, posterior))[:_WEIGHED]
    terms = [Term.of(factors, codes, MOST_CELLS) for factors in likeliest]
    weighed = [
        evidence(posterior, membership(t.columns(codes, len(scores)), len(t.keys)), len(t.factors)) for t in terms
    ]
    found = []
    for term, each in sorted(zip(terms, weighed, strict=True), key=lambda pair: -pair[1].log_odds):
        if each.log_odds > _LEAST_EVIDENCE and len(term.keys) <= room:
            found.append(Effects(term, each.variance, _WEIGHT))
            room -= len(term.keys)
    return found


def evidence(posterior: Posterior, cells: sparse.csr_array, order: int) -> Evidence:
    """What the residuals in some cells say of their variance. `cells` is people by cells, of `order` factors."""
    contrasts, design = posterior.contrasts, posterior.sample.design
    score, information, noise = (
        cells.T @ each for each in (_scores(posterior), posterior.information, posterior.noise)
    )
    information, noise = np.maximum(information, 1e-12), np.maximum(noise, 1e-12)
    # What is already in the fit takes up part of each cell's deviation, and so part of its degree of freedom.
    taken = [
        ((root.T @ design.sums(cells * posterior.information[:, [n]])) ** 2).sum(axis=0)
        for n, root in enumerate(posterior.roots)
    ]
    free = np.maximum(1 - np.column_stack(taken) / information, 0)
    ratio = _SIZES[:, None, None] * START[contrasts.kinds] * information**2 / noise
    likelihood = contrasts.by_kind((score**2 / noise * ratio / (1 + ratio) - free * np.log1p(ratio)).sum(axis=1)) / 2
    prior = np.sqrt(_SIZES) / (1 + _SIZES / (3 * _SCALES[min(order, 3)] ** 2)) ** 2
    joint = likelihood + np.log(prior / prior.sum())[:, None]
    return Evidence(float(special.logsumexp(joint, axis=0).max()), _SIZES @ special.softmax(joint, axis=0) * START)


def _scores(posterior: Posterior) -> np.ndarray:
    sample = posterior.sample
    return (sample.targets - posterior.p) @ posterior.contrasts.basis * sample.weights[:, None]


def _excess(factors: Sequence[str], codes: Codes, scores: np.ndarray, posterior: Posterior) -> float:
    """A quick chi-squared test of the cells' residuals as a z score, to choose which terms are worth weighing."""
    cells, levels = np.zeros(len(scores), int), [int(codes[name].max()) + 1 for name in factors]
    for name, count in zip(factors, levels, strict=True):
        cells = cells * (count + 1) + codes[name] + 1
    if cells.max() > 10 * len(cells):
        cells = np.unique(cells, return_inverse=True)[1]
    noise = np.column_stack([np.bincount(cells, each) for each in posterior.noise.T])
    score = np.column_stack([np.bincount(cells, each) for each in scores.T])
    free = (noise[:, 0] > 0).sum() - 1 - sum(count - 1 for count in levels)
    if free < 1:  # as where one field lies within the other
        return -np.inf
    by_kind = posterior.contrasts.by_kind
    degrees = np.maximum(free * by_kind(np.ones(scores.shape[1])), 1e-9)
    return float(((by_kind((score**2 / np.maximum(noise, 1e-12)).sum(axis=0)) - degrees) / np.sqrt(degrees)).max())

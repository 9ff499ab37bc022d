"""SALT's soft labels: the answers of people in neighbouring contexts, within a radius that grows with subjectivity."""

import numpy as np
import pandas as pd
from scipy.linalg import orth
from sklearn.metrics.pairwise import euclidean_distances

from simworld.core import embeddings
from simworld.core.metrics import normalise
from simworld.core.random import evenly

_VARIANCE = 0.9
_SCALES = np.r_[0, np.geomspace(0.02, 2, 24)]
_SPREAD = 0.25  # of the people in a `FieldSpace`. It is about that of whole embeddings, so the same scales suit both.
_MOST_TUNED = 500
_MOST_COMPONENTS = 32  # of one field


def effective_options(probabilities: np.ndarray) -> np.ndarray:
    """From 1, when the answer is certain, to the number of options."""
    return np.sqrt(probabilities).sum(axis=-1) ** 2


class FieldSpace:
    """Personas as points, in which each field counts as much as it bears on a question.

    In an embedding of the whole persona, another party is no further off than another age, so a neighbourhood would
    average away the gaps that matter.
    """

    def __init__(self, profiles: pd.DataFrame, embedder: str) -> None:
        self._blocks = []
        for name, values in profiles.items():
            codes, labels = pd.factorize(values.astype(object).fillna(""))
            if len(labels) > 1:
                vectors = embeddings.embed([f"{name}: {each}" for each in labels], embedder)
                vectors = vectors - normalise(np.bincount(codes)) @ vectors
                axes = np.linalg.svd(vectors, full_matrices=False)[2][: min(len(labels) - 1, _MOST_COMPONENTS)]
                block = (vectors @ axes.T)[codes]
                self._blocks.append(block / max(np.sqrt((block**2).sum(axis=1).mean()), 1e-9) * _SPREAD)
        self._blocks = self._blocks or [np.zeros((len(profiles), 1))]

    def points(self, answers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Of the people at `rows`. `answers` are everyone's indicators, with zeros where there is none to go by."""
        given = answers.any(axis=1)
        wanted = _directions(answers[given])
        # For a field with a few values, this is the chi-squared statistic less what chance would give.
        gains = [
            max(given.sum() * ((own.T @ wanted) ** 2).sum() - own.shape[1] * wanted.shape[1], 0) + 1
            for own in (_directions(block[given]) for block in self._blocks)
        ]
        return np.hstack(
            [np.sqrt(gain / sum(gains)) * block[rows] for gain, block in zip(gains, self._blocks, strict=True)]
        )


def _directions(columns: np.ndarray) -> np.ndarray:
    return orth(columns - columns.mean(axis=0), rcond=1e-5)


class SimilarPeople:
    """One question's contexts. `vectors` has a row for each distinct one, and `counts` the answers given in it."""

    def __init__(self, vectors: np.ndarray, counts: np.ndarray) -> None:
        self._vectors, self._counts, sizes = vectors, counts, counts.sum(axis=1)
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(vectors.T, aweights=sizes, bias=True)))[::-1].clip(0)
        self.dimensions = int(np.searchsorted(np.cumsum(variances), _VARIANCE * variances.sum())) + 1

    def radius(self, scale: float, probabilities: np.ndarray) -> float:
        return float(scale * (effective_options(probabilities) / self._counts.sum()) ** (1 / (self.dimensions + 2)))

    def label(self, context: int, scale: float, probabilities: np.ndarray) -> np.ndarray:
        """`probabilities` are the model's own for this context, as it now is."""
        near = np.linalg.norm(self._vectors - self._vectors[context], axis=1) <= self.radius(scale, probabilities)
        return normalise(near @ self._counts)

    def losses(self) -> np.ndarray:
        """For each scale, the log loss of each answer under the label that the other people give it."""
        given = np.flatnonzero(self._counts.any(axis=1))
        rows = given[evenly(len(given), _MOST_TUNED)]
        distances, own = euclidean_distances(self._vectors[rows], self._vectors).round(6), self._counts[rows]
        overall, found = normalise(self._counts.sum(axis=0) + 0.5), []
        for scale in _SCALES:
            near = (distances <= self.radius(scale, overall)) @ self._counts
            others = near.sum(axis=1, keepdims=True) - 1
            # With no neighbour the label is one person's answer, so it is scored as one draw from the overall shares.
            alone = overall * _log_chance(1, 1, overall) + (1 - overall) * _log_chance(0, 1, overall)
            chances = np.where(others > 0, _log_chance(np.maximum(near - 1, 0), others, overall), alone)
            found.append(-(own * chances).sum() / own.sum())
        return np.array(found)


def _log_chance(count: np.ndarray | int, among: np.ndarray | int, overall: np.ndarray) -> np.ndarray:
    """Half a person with the overall shares keeps an answer that no neighbour gave from costing infinity."""
    return np.log((count + overall / 2) / (among + 0.5))


def best_scale(questions: list[SimilarPeople]) -> float:
    """The paper's constant depends on its encoder, so this one is chosen by leaving each training answer out."""
    return float(_SCALES[np.argmin(sum(each.losses() for each in questions))])

"""Viewpoints as points, from what people wrote or from what they would answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simworld.core import embeddings
from simworld.core.errors import InputError
from simworld.core.random import evenly
from simworld.evaluate.answers import answers_across_replicates, choice_items, expected
from simworld.evaluate.base import endpoints
from simworld.store.reader import StoredRun

MAX_PEOPLE = 10_000
STANCE_JUDGE = "cross-encoder/nli-deberta-v3-xsmall"
STANCES = 2  # the last columns of a reply's point
_YES_WEIGHT, _SIDE_WEIGHT = 0.5, 0.7  # so that opposite sides lie further apart than two wordings of one side
_POLES = 6
_CLASH = -0.5
_AGREEMENT = "Yes, I agree."


@dataclass(frozen=True)
class Viewpoints:
    """Where each person stands, as a point, and how unsure that is."""

    points: np.ndarray  # a row for each person
    doubt: np.ndarray | float = 0.0  # for a prediction: the expected squared distance of each true point from it

    def distances(self) -> np.ndarray:
        """Root mean square distances. Doubt counts, so that a seat goes to someone whose place is surer."""
        if len(self.points) > MAX_PEOPLE:
            raise InputError(f"there are {len(self.points):,} people and the limit is {MAX_PEOPLE:,}. Take a sample.")
        own = (self.points**2).sum(axis=1) + self.doubt
        squares = self.points @ self.points.T
        squares *= -2
        squares += own
        squares += own[:, None]
        np.fill_diagonal(squares, 0)
        # Rounded, so that equal distances stay equal, since ties count.
        return np.sqrt(np.maximum(squares.round(10, out=squares), 0, out=squares), out=squares)

    def take(self, rows: np.ndarray) -> "Viewpoints":
        return Viewpoints(self.points[rows], np.broadcast_to(self.doubt, len(self.points))[rows])

    def flattened(self) -> list[list[float]]:
        """Each person's place on a map, along the two directions in which people differ most."""
        from sklearn.utils.extmath import randomized_svd

        # Padded, so that there are two directions even with one person or one coordinate.
        centred = np.pad(self.points - self.points.mean(axis=0), (0, 1))
        left, spread, _ = randomized_svd(centred, 2, random_state=0)
        return (left * spread)[:-1].round(4).tolist()


@dataclass(frozen=True)
class ReplySpace:
    """The models that turn replies into points.

    Embeddings put "I support it" beside "I oppose it", so an entailment model adds coordinates for the stance.
    """

    embedder: str
    judge: str | None

    def place(self, prompt: str, replies: Sequence[str | None]) -> np.ndarray:
        """A row for each reply, of NaN where there is none."""
        texts = list(dict.fromkeys(reply for reply in replies if reply))
        vectors, stances = embeddings.embed([prompt, *texts], self.embedder)[1:], np.zeros((len(texts), STANCES))
        if self.judge and texts:
            yes = embeddings.agreement([(f"{prompt} {text}", _AGREEMENT) for text in texts], self.judge)
            stances = np.column_stack([_YES_WEIGHT * yes, _SIDE_WEIGHT * _sides(texts, vectors, self.judge)])
        points = np.vstack([np.hstack([vectors, stances]), np.full(vectors.shape[1] + STANCES, np.nan)])
        row = {text: n for n, text in enumerate(texts)}
        return points[[row.get(reply or "", -1) for reply in replies]]


def _sides(texts: list[str], vectors: np.ndarray, judge: str) -> np.ndarray:
    """From -1 to 1: which of two opposed replies each one is with. Those are the typical ones that clash most."""
    typical = [texts[n] for n in _typical(vectors)]
    pairs = [(first, second) for first in typical for second in typical]
    agreed = embeddings.agreement(pairs, judge).reshape(len(typical), -1)
    clash = np.maximum(agreed, agreed.T)
    if clash.min() > _CLASH:
        return np.zeros(len(texts))
    poles = [typical[n] for n in np.unravel_index(clash.argmin(), clash.shape)]
    # Two replies on one side seldom entail each other, so only contradiction is counted.
    against = np.minimum(embeddings.agreement([(text, pole) for text in texts for pole in poles], judge), 0)
    return against[::2] - against[1::2]


def _typical(vectors: np.ndarray) -> np.ndarray:
    """A few rows, spread over the more central half."""
    order = np.argsort(-(vectors @ vectors.sum(axis=0)).round(6), kind="stable")
    return order[evenly(min(max(len(order) // 2, _POLES), len(order)), _POLES)]


def viewpoints_from_answers(run: StoredRun) -> Viewpoints:
    """Viewpoints from the probabilities that a run's personas started with. One with no answer is like anyone."""
    if not (items := choice_items(run)) or not run.steps:
        raise InputError(f"run {run.id} has no answers to questions with options, so it places nobody.")
    points, doubt = [], np.zeros(len(run.people))
    for item in items:
        answers = answers_across_replicates(run, item, *endpoints(run)[0]).query("replicate == 0")
        given = expected(item, answers)
        usable = ~np.isnan(given[:, 0])
        if usable.any():
            chances = np.tile(given[usable].mean(axis=0), (len(doubt), 1))
            chances[answers["persona"][usable]] = given[usable]
            places = item.points
            points.append(chances @ places)
            doubt += chances @ (places**2).sum(axis=1) - (points[-1] ** 2).sum(axis=1)
    if not points:
        raise InputError(f"run {run.id} has no usable answer, so it places nobody.")
    return Viewpoints(np.hstack(points), np.maximum(doubt, 0))

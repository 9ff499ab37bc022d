"""Where each persona's reply to a new prompt would lie, without generating it.

A slate depends only on who is near whom. So this predicts the replies' inner products, as a blend of how alike people
were on earlier prompts, in their survey answers, in profile and in any leaning on the prompt itself. The blend is
learnt by predicting each earlier prompt from the others.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from simworld.core.metrics import softmax
from simworld.core.random import evenly
from simworld.panel.viewpoints import STANCES, Viewpoints

LEAST_PROMPTS = 3
_MOST_PEOPLE = 300  # to learn and test on
_MOST_HELD_OUT = 24
_FOCUS = 10  # how sharply a topic near the prompt's outweighs the others


class PromptSource(NamedTuple):
    """Everyone's replies to an earlier prompt, or answers to a survey question."""

    topic: np.ndarray  # the text's embedding
    points: np.ndarray  # a row of NaN for someone with none
    leanings: np.ndarray | None = None  # 0 or 1: the side that each was told to take, which was known beforehand


class HeldOut(NamedTuple):
    """An earlier prompt's predicted and true viewpoints, for the people in `rows`."""

    prompt: int
    rows: np.ndarray
    predicted: Viewpoints
    true: Viewpoints


class Predictor:
    """Predicts viewpoints from earlier replies, survey answers and a people by features matrix of profiles."""

    def __init__(self, replies: Sequence[PromptSource], answers: Sequence[PromptSource], profiles: np.ndarray) -> None:
        self._replies, self._size = list(replies), len(profiles)
        self._centred = [_centred(each.points) for each in replies]
        # Every block is a people by features matrix, and a prediction is all of them side by side, each scaled.
        self._blocks = [points[:, :-STANCES] for points in self._centred]
        self._blocks += [points[:, -STANCES:] for points in self._centred]
        self._blocks += [_unit(_centred(each.points)) for each in answers] + [_unit(_centred(profiles))]
        self._topics = [each.topic for each in (*replies, *replies, *answers)]
        self._rows = evenly(self._size, _MOST_PEOPLE)
        self._pairs = np.triu_indices(len(self._rows), 1)

    def predict(self, topic: np.ndarray, leanings: np.ndarray | None = None) -> Viewpoints:
        """Everyone's viewpoint on the prompt that has this embedding."""
        return self._predict(topic, leanings, list(range(len(self._replies))), self._learnt, np.arange(self._size))

    def held_out(self) -> Iterator[HeldOut]:
        """Each earlier prompt, predicted with no use of it."""
        count = len(self._replies)
        if count < LEAST_PROMPTS:
            return
        for prompt in range(min(count, _MOST_HELD_OUT)):
            topic, points, leanings = self._replies[prompt]
            known, rows = [n for n in range(count) if n != prompt], self._rows[~np.isnan(points[self._rows, 0])]
            predicted = self._predict(topic, leanings, known, self._learn(known), rows)
            yield HeldOut(prompt, rows, predicted, Viewpoints(points[rows]))

    @cached_property
    def _learnt(self) -> tuple[np.ndarray, float]:
        return self._learn(list(range(len(self._replies))))

    def _predict(
        self,
        topic: np.ndarray,
        leanings: np.ndarray | None,
        known: list[int],
        learnt: tuple[np.ndarray, float],
        rows: np.ndarray,
    ) -> Viewpoints:
        blend, carry = learnt
        scales = np.sqrt(blend[:-2] @ self._weightings(topic, known))
        parts = [scale * block[rows] for scale, block in zip(scales, self._blocks, strict=True) if scale > 1e-3]
        parts.append(np.sqrt(blend[-2]) * self._mean_replies(known, rows))
        if leanings is not None:
            # Without an earlier prompt to learn its weight from, a leaning counts as much as opposite stances do.
            is_learnt = len(known) > 1 and any(self._replies[n].leanings is not None for n in known)
            parts.append(np.sqrt(blend[-1] if is_learnt else 2) * self._sides(leanings)[rows])
        points = np.hstack(parts)
        if len(known) < 2 or not len(rows):
            return Viewpoints(points)
        # Those who were far from everyone before will be so again, in a direction that cannot be foreseen.
        spread = self._spread(known, rows)
        expected = spread.mean() + carry * (spread - spread.mean())
        return Viewpoints(points, np.maximum(expected - (points**2).sum(axis=1), 0))

    def _learn(self, known: list[int]) -> tuple[np.ndarray, float]:
        """The blend, and how much of a person's distance from the centre carries over to another prompt."""
        if len(known) < 2:  # nothing to learn from: go by nearby topics, and a little by profile
            return np.array([0, 1, 0, 1, 0, 1, 0.1, 0, 0]), 0.0
        moments, spreads = np.zeros((10, 10)), []
        for prompt in known[:_MOST_HELD_OUT]:
            others, (topic, points, leanings) = [n for n in known if n != prompt], self._replies[prompt]
            present = ~np.isnan(points[self._rows, 0])
            if present.sum() > 2:
                target = self._products[prompt] + self._products[len(self._replies) + prompt]
                means, sides = self._mean_replies(others, self._rows), self._sides(leanings)[self._rows]
                blended = self._weightings(topic, others) @ self._products
                table = np.vstack([blended, *((each @ each.T)[self._pairs] for each in (means, sides)), target])
                moments += np.cov(table[:, present[self._pairs[0]] & present[self._pairs[1]]])
                pair = np.array([self._spread(each, self._rows)[present] for each in (others, [prompt])])
                spreads.append(pair - pair.mean(axis=1, keepdims=True))
        if not spreads:
            return self._learn([])
        size = np.sqrt(np.diag(moments)[:-1]) + 1e-12
        root = np.linalg.cholesky(moments[:-1, :-1] / np.outer(size, size) + 1e-3 * np.eye(9))
        blend = np.where(size > 1e-9, nnls(root.T, np.linalg.solve(root, moments[:-1, -1] / size))[0] / size, 0)
        before, after = np.hstack(spreads)
        return blend, float(np.clip(before @ after / max(before @ before, 1e-12), 0, 1))

    def _weightings(self, topic: np.ndarray, known: list[int]) -> np.ndarray:
        """Seven weightings of the blocks: words, stances and answers, each evenly and by topic; then the profile."""
        count, weightings = len(self._replies), np.zeros((7, len(self._blocks)))
        families = known, [count + n for n in known], list(range(2 * count, len(self._topics)))
        for family, members in enumerate(families):
            if members:
                weightings[2 * family, members] = 1 / len(members)
                nearness = np.array([self._topics[n] @ topic for n in members])
                weightings[2 * family + 1, members] = softmax(_FOCUS * nearness)
        weightings[-1, -1] = 1
        return weightings

    @cached_property
    def _products(self) -> np.ndarray:
        return np.array([(block[self._rows] @ block[self._rows].T)[self._pairs] for block in self._blocks])

    def _sides(self, leanings: np.ndarray | None) -> np.ndarray:
        return np.zeros((self._size, 1)) if leanings is None else _centred(leanings[:, None].astype(float))

    def _mean_replies(self, known: list[int], rows: np.ndarray) -> np.ndarray:
        """Each person's mean reply: what they bring up whatever they are asked."""
        return sum((self._centred[n][rows] for n in known), np.zeros((len(rows), 1))) / max(len(known), 1)

    def _spread(self, known: list[int], rows: np.ndarray) -> np.ndarray:
        """Each person's mean squared distance from the centre. A missing reply counts as an average one."""
        squares = np.array([(self._centred[n][rows] ** 2).sum(axis=1) for n in known])
        present = np.array([~np.isnan(self._replies[n].points[rows, 0]) for n in known])
        usual = squares.sum(axis=1, keepdims=True) / np.maximum(present.sum(axis=1, keepdims=True), 1)
        return np.where(present, squares, usual).mean(axis=0)


def _centred(points: np.ndarray) -> np.ndarray:
    present = ~np.isnan(points).any(axis=1)
    return np.nan_to_num(points - points[present].mean(axis=0)) if present.any() else np.zeros_like(points)


def _unit(points: np.ndarray) -> np.ndarray:
    return points / (np.sqrt((points**2).sum(axis=1).mean()) or 1)

"""How close the simulated answers come to real ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simworld.core import embeddings, metrics
from simworld.core.errors import InputError, listing
from simworld.core.intervals import resampled
from simworld.core.text import lookup
from simworld.evaluate.base import ALL, answers_across_replicates, choice_items, endpoints, expected, score_frame
from simworld.evaluate.benchmark import MicrodataBenchmark, PublishedBenchmark, RealGroup, bases, benchmark_for, joined
from simworld.evaluate.persons import distribution_scores
from simworld.minds.mind import MODEL_ALONE
from simworld.store.reader import StoredRun
from simworld.store.records import OK
from simworld.survey.harmonise import aligned, folded
from simworld.survey.question import Item
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

_MOST_GROUPS = 12
_GRID = 200  # numeric answers are compared on at most this many values


class GroupShares(NamedTuple):
    """One item in one group."""

    arm: str
    round: int
    item: Item
    real: RealGroup
    simulated: np.ndarray
    uniform: np.ndarray
    positions: np.ndarray | None
    weight: float  # of the simulated group


class Distance(NamedTuple):
    value: np.ndarray  # to the real answers as observed, then to each resample of them
    baseline: np.ndarray  # likewise
    floor: float
    n: float
    basis: frozenset[str]


class DistributionMatch:
    """Distances from real answers, overall and by group, beside a uniform guess and the real sample's own error.

    `real` defaults to the run's `compare_with`. With `drawn`, the personas' drawn answers are scored in place of
    their probabilities, which adds the noise of the draw.
    """

    def __init__(
        self,
        real: Survey | Shares | None = None,
        by: str | Sequence[str] = (),
        drawn: bool = False,
        embedder: str | None = None,
    ) -> None:
        self.real, self.drawn, self.embedder = real, drawn, embedder
        self.by = (by,) if isinstance(by, str) else tuple(by)

    @classmethod
    def by_shared_fields(cls, run: StoredRun) -> "DistributionMatch":
        """Grouped by each profile field that the run shares with its `compare_with`, and that has few values."""
        real = run.comparison
        if not isinstance(real, Survey):
            return cls()
        fields = []
        for name in run.people.profiles:
            if lookup(name, real.people.fields):
                ours, theirs = aligned(run.people, name, real.people), aligned(real.people, name, run.people)
                if 1 < theirs.nunique() <= _MOST_GROUPS and set(folded(ours)) & set(folded(theirs)) - {""}:
                    fields.append(name)
        return cls(by=fields)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        real = self._reference(run)
        basis = bases(run, real)
        found: dict[tuple[Any, ...], Distance] = {}  # by metric, arm, round, by, group, question, item
        for each in self.comparisons(run, real):
            for metric, distance in _distances(each, basis[each.item.question.id]):
                found[
                    metric, each.arm, each.round, each.real.by, each.real.group, each.item.question.id, each.item.name
                ] = distance
        if isinstance(real, MicrodataBenchmark):
            found |= self._open_answers(run, real)
        scored = {key[5] for key in found}
        absent = [id for id in run.questions.ids if id not in scored]
        notes = [f"Not scored, for want of real or usable answers: {listing(absent)}."] if absent else []
        if any("in-sample" in each for each in basis.values()):
            notes.append(
                "The mind was fitted or trained on people whom it is scored against, so the match flatters it. "
                "Fit on one half and compare with the other."
            )
        rows = [
            *_rows(_with_means(found)),
            *(distribution_scores(run, real, basis) if isinstance(real, MicrodataBenchmark) else ()),
        ]
        return score_frame(rows, notes, evaluator="match")

    def shares(self, run: StoredRun) -> pd.DataFrame:
        """Simulated and real shares of every option, with the real ones' 95% intervals."""
        rows = []
        for each in self.comparisons(run):
            if not each.item.question.kind.is_number:
                low, high = np.quantile(each.real.shares[1:], [0.025, 0.975], axis=0)
                where = (each.arm, each.round, each.item.question.id, each.item.name, each.real.by, each.real.group)
                rows += [
                    (*where, *row)
                    for row in zip(each.item.options, each.simulated, each.real.shares[0], low, high, strict=True)
                ]
        names = ["arm", "round", "question", "item", "by", "group", "option", "simulated", "real", "low", "high"]
        return pd.DataFrame(rows, columns=names)

    def basis(self, run: StoredRun) -> str:
        return joined(bases(run, self._reference(run)).values())

    def _reference(self, run: StoredRun) -> MicrodataBenchmark | PublishedBenchmark:
        data = run.comparison if self.real is None else self.real
        if data is None:
            raise InputError("there is no real data to match. Pass a survey, or run the study with `compare_with`.")
        real = benchmark_for(data, run.people, self.by)
        real.check(run.questions)
        return real

    def comparisons(
        self, run: StoredRun, real: MicrodataBenchmark | PublishedBenchmark | None = None
    ) -> Iterator[GroupShares]:
        items, real = choice_items(run), real or self._reference(run)
        for arm, round in endpoints(run):
            for item in items:
                answers = answers_across_replicates(run, item, arm, round)
                answers = answers[answers["status"] == OK]
                if not item.question.kind.is_number:
                    rows, groups = expected(item, answers, self.drawn), real.groups(item)
                    uniform = np.full(len(item.options), 1 / len(item.options))
                    positions = item.values if item.ordered else None
                elif isinstance(real, MicrodataBenchmark) and (numbers := real.answers(item)) is not None:
                    positions = _grid(item, np.r_[numbers, answers["value"]])
                    middles = (positions[1:] + positions[:-1]) / 2
                    rows = np.eye(len(positions), dtype=np.float32)[np.searchsorted(middles, answers["value"])]
                    groups = real.tabulate(
                        np.where(np.isnan(numbers), -1, np.searchsorted(middles, numbers)), len(positions)
                    )
                    uniform = metrics.normalise(np.diff(np.r_[positions[0], middles, positions[-1]]))
                else:
                    continue
                personas, weights = answers["persona"].to_numpy(), answers["weight"].to_numpy()
                for group in groups:
                    if (own := weights * group.personas[personas]).any():
                        yield GroupShares(
                            arm, round, item, group, metrics.normalise(own @ rows), uniform, positions, own.sum()
                        )

    def _open_answers(self, run: StoredRun, real: MicrodataBenchmark) -> dict[tuple[Any, ...], Distance]:
        """The distance between the mean embeddings of simulated and real texts, beside that of the question's own."""
        model = self.embedder or embeddings.default_embedder(run.plan.language)
        found: dict[tuple[Any, ...], Distance] = {}
        for item in (question.items()[0] for question in run.questions if question.kind.is_text):
            texts = real.answers(item)
            if texts is None or not (given := texts != "").any():
                continue
            centres = real.weights[given].T @ embeddings.embed(texts[given].tolist(), model)
            centres /= np.linalg.norm(centres, axis=1, keepdims=True)
            echo = 1 - centres @ embeddings.embed([item.question.text], model)[0]
            for arm, round in endpoints(run):
                answers = answers_across_replicates(run, item, arm, round).dropna(subset="text")
                if len(answers):
                    ours = answers["weight"].to_numpy() @ embeddings.embed(answers["text"].tolist(), model)
                    value, floor = 1 - centres @ ours / np.linalg.norm(ours), (1 - centres[1:] @ centres[0]).mean()
                    distance = Distance(value, echo, floor, given.sum(), frozenset([MODEL_ALONE]))
                    found["text_distance", arm, round, "", ALL, item.question.id, ""] = distance
        return found


def _grid(item: Item, numbers: np.ndarray) -> np.ndarray:
    limits = [limit for limit in (item.question.min, item.question.max) if limit is not None]
    values = np.unique(np.r_[numbers[~np.isnan(numbers)], limits])
    if len(values) > _GRID:
        values = np.unique(
            np.r_[np.quantile(values, np.linspace(0, 1, _GRID // 2)), np.linspace(values[0], values[-1], _GRID // 2)]
        )
    return values if len(values) > 1 else np.append(values, values + 1)


def _distances(each: GroupShares, basis: str) -> Iterator[tuple[str, Distance]]:
    measures: dict[str, Any] = {"tv": metrics.total_variation, "js": metrics.jensen_shannon}
    if each.item.question.kind.is_number:
        measures = {"ks": metrics.kolmogorov_smirnov}
    if (positions := each.positions) is not None:
        measures["wasserstein"] = lambda p, q: metrics.wasserstein(p, q, positions)
    real = each.real.shares
    for name, measure in measures.items():
        value, floor = measure(each.simulated, real), measure(real[0], real[1:]).mean()
        if not np.isnan(value[0]):
            yield name, Distance(value, measure(each.uniform, real), floor, each.real.n, frozenset([basis]))


def _with_means(found: dict[tuple[Any, ...], Distance]) -> dict[tuple[Any, ...], Distance]:
    """Add the mean over each question's items, then over each field's groups, then over the questions."""

    def add(parent_of: Any) -> None:
        children = defaultdict(list)
        for key, distance in found.items():
            if (parent := parent_of(*key)) is not None:
                children[parent].append(distance)
        for parent, distances in children.items():
            value, baseline, floor, n, basis = zip(*distances, strict=True)
            means = (
                np.mean(value, axis=0),
                np.mean(baseline, axis=0),
                float(np.mean(floor)),
                float(np.round(np.mean(n))),
            )
            found[parent] = Distance(*means, frozenset().union(*basis))

    add(lambda *key: (*key[:6], "") if key[6] else None)
    add(lambda *key: (*key[:4], ALL, *key[5:]) if key[3] and not key[6] else None)
    add(lambda *key: (*key[:5], ALL, "") if not key[6] else None)
    return found


def _rows(found: dict[tuple[Any, ...], Distance]) -> Iterator[dict[str, Any]]:
    names = ("metric", "arm", "round", "by", "group", "question", "item")
    for key in sorted(found, key=lambda key: key[5] != ALL):
        each = found[key]
        row = dict(zip(names, key, strict=True)) | {"n": each.n, "basis": joined(each.basis)}
        row["baseline_name"] = "the question's own text" if key[0] == "text_distance" else "uniform guess"
        interval = resampled(float(each.value[0]), each.value[1:])
        yield row | interval._asdict() | {"baseline": each.baseline[0], "floor": each.floor}
        if key[0] == "tv":
            uniform = found[*key[:5], ALL, ""].baseline
            scores = metrics.simbench_score(each.value, uniform)
            baseline, floor = metrics.simbench_score(np.array([each.baseline[0], each.floor]), uniform[0])
            interval = resampled(float(scores[0]), scores[1:], -np.inf, 100)
            yield row | interval._asdict() | {"metric": "score", "baseline": baseline, "floor": floor}

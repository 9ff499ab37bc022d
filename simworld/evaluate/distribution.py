"""How close the simulated answers come to real ones: choices and numbers by their shares, and texts by meaning."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simworld.core import embeddings, metrics
from simworld.core.errors import InputError, listing
from simworld.core.random import seed_for
from simworld.core.text import lookup
from simworld.evaluate.answers import choice_items, embedder_for, expected, usable_answers
from simworld.evaluate.base import ALL, ScoreRow, bootstrapped, endpoints, score_frame, score_row
from simworld.evaluate.benchmark import Benchmark, MicrodataBenchmark, RealGroup, bases, benchmark_for, joined
from simworld.evaluate.persons import distribution_scores
from simworld.evaluate.sampling import MOST_EMBEDDED, sample_rows, sampled
from simworld.minds.preparation import MODEL_ALONE
from simworld.store.reader import StoredRun
from simworld.survey.harmonise import aligned, normalised_labels
from simworld.survey.question import Item
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

_MOST_GROUPS = 12
_GRID = 200  # numeric answers are compared on at most this many values


class GroupShares(NamedTuple):
    """The simulated and real answers to one item, in one group.

    Attributes:
        arm: The arm that the simulated answers are from.
        round: The round that they are from.
        item: What was asked.
        real: The group, with its real shares.
        simulated: The simulated share of each option, or of each of `positions` for a number.
        uniform: The shares under a uniform guess.
        positions: The place on the scale that each share stands for, or None if the options have no order.
        weight: The total weight of the group's personas.
    """

    arm: str
    round: int
    item: Item
    real: RealGroup
    simulated: np.ndarray
    uniform: np.ndarray
    positions: np.ndarray | None
    weight: float


class _ScoreKey(NamedTuple):
    metric: str
    arm: str
    round: int
    question: str
    item: str = ""
    by: str = ""
    group: str = ALL


class _Distance(NamedTuple):
    value: np.ndarray  # to the real answers as observed, then to each resample of them
    baseline: np.ndarray  # likewise
    floor: float
    n: float
    basis: frozenset[str]


class DistributionMatch:
    """Measures how far the simulated answers are from real ones, overall and by group.

    It scores the start and each arm's last round. The baseline is a uniform guess unless stated, and `floor` is what
    a perfect simulation would score, given the real sample's own error.

    Metrics:
        tv: Total variation, the share who would have to answer differently. For choices, ticks and ranks.
        js: The Jensen-Shannon divergence in bits, for the same.
        score: 100 x (1 - `tv` / the survey's mean `tv` from uniform), after SimBench.
        wasserstein: The distance along the scale, as a share of it. For scales, ranks and numbers.
        ks: The largest gap between the cumulative distributions, for numbers.
        text_distance: The cosine distance between open answers' mean embeddings, beside that of the question's text.
        person_tv, person_js: Each persona against its own real person, beside the overall shares. They need a survey
            that has each person's whole distribution.

    Args:
        real: The real survey or published shares. The default is the run's `compare_with`.
        by: A field, or several, in each of whose groups the answers are also scored. Published shares are always
            scored in the groups that were published.
        drawn: Whether to score the drawn answers in place of their probabilities, which adds the noise of the draw.
        embedder: The sentence-transformers model for open answers. The default suits the run's language.
        text: Whether to score open answers. With False, no model is loaded. Where a question has more than 2,000
            distinct answers, real or simulated, that many are taken at random.

    Example:
        >>> past, fresh = sw.datasets.gss_spending().split()
        >>> run = sw.World(fresh.people.sample(200), sw.Mind(fit=past)).survey(fresh.questions[0])
        >>> scores = run.evaluate(sw.DistributionMatch(fresh))
        >>> scores.query("metric == 'tv' and question == 'all'")[["value", "baseline", "basis"]].round(2)
           value  baseline            basis
        0   0.02      0.16  held-out people
    """

    def __init__(
        self,
        real: Survey | Shares | None = None,
        by: str | Sequence[str] = (),
        drawn: bool = False,
        embedder: str | None = None,
        text: bool = True,
    ) -> None:
        self.real, self.drawn, self.embedder, self.text = real, drawn, embedder, text
        self.by = (by,) if isinstance(by, str) else tuple(by)

    @classmethod
    def by_shared_fields(cls, run: StoredRun) -> "DistributionMatch":
        """Make one that groups by each profile field which the run shares with its `compare_with`.

        Fields with only one value, or with more than 12, are left out.

        Args:
            run: The run that is to be scored.
        """
        real = run.comparison
        if not isinstance(real, Survey):
            return cls()
        fields = []
        for name in run.people.profiles:
            if lookup(name, real.people.fields):
                ours, theirs = aligned(run.people, name, real.people), aligned(real.people, name, run.people)
                shared = set(normalised_labels(ours)) & set(normalised_labels(theirs)) - {""}
                if shared and 1 < theirs.nunique() <= _MOST_GROUPS:
                    fields.append(name)
        return cls(by=fields)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        real = self._benchmark(run)
        basis = bases(run, real)
        found: dict[_ScoreKey, _Distance] = {}
        for each in self.comparisons(run, real):
            found.update(_share_distances(each, basis[each.item.question.id]))
        by_person = []
        if isinstance(real, MicrodataBenchmark):
            if self.text:
                found.update(_text_distances(run, real, embedder_for(run, self.embedder)))
            by_person = distribution_scores(run, real, basis)
        scored, notes = {key.question for key in found}, []
        if absent := [
            id for id in run.questions.ids if id not in scored and (self.text or not run.questions[id].kind.is_text)
        ]:
            notes.append(f"Not scored, for want of real or usable answers: {listing(absent)}.")
        if any("in-sample" in each for each in basis.values()):
            notes.append(
                "The mind was fitted or trained on people whom it is scored against, so the match flatters it. "
                "Fit on one half and compare with the other."
            )
        found |= _means(found, [key for key in found if key.item], item="")
        found |= _means(found, [key for key in found if key.by and not key.item], group=ALL)
        found |= _means(found, [key for key in found if not key.item], question=ALL)
        return score_frame([*_rows(found), *by_person], notes, evaluator="match")

    def shares(self, run: StoredRun) -> pd.DataFrame:
        """List the simulated and real share of every option, with the real one's 95% interval as `low` and `high`.

        Numeric and open questions are left out.

        Args:
            run: The run to compare with the real data.
        """
        rows = []
        for each in self.comparisons(run):
            if each.item.question.kind.has_options:
                low, high = np.quantile(each.real.shares[1:], [0.025, 0.975], axis=0)
                low, high = np.minimum(low, each.real.shares[0]), np.maximum(high, each.real.shares[0])
                where = (each.arm, each.round, each.item.question.id, each.item.name, each.real.by, each.real.group)
                options = zip(each.item.options, each.simulated, each.real.shares[0], low, high, strict=True)
                rows += [where + option for option in options]
        names = ["arm", "round", "question", "item", "by", "group", "option", "simulated", "real", "low", "high"]
        return pd.DataFrame(rows, columns=names)

    def basis(self, run: StoredRun) -> str:
        """Say what the scores rest on, such as "held-out people" or "in-sample".

        Args:
            run: The run to compare with the real data.
        """
        return joined(bases(run, self._benchmark(run)).values())

    def comparisons(self, run: StoredRun, real: Benchmark | None = None) -> Iterator[GroupShares]:
        """Yield the simulated and real shares of each item in each group, at the start and in each arm's last round.

        Args:
            run: The run to compare with the real data.
            real: The real data, if it has already been grouped for this run. The default is the evaluator's own.
        """
        real = real or self._benchmark(run)
        for arm, round in endpoints(run):
            for item in choice_items(run):
                answers = usable_answers(run, item, arm, round)
                if item.question.kind.has_options:
                    rows, groups = expected(item, answers, self.drawn), real.groups(item)
                    uniform = np.full(len(item.options), 1 / len(item.options))
                    positions = item.values if item.ordered else None
                elif isinstance(real, MicrodataBenchmark) and (numbers := real.answers(item)) is not None:
                    positions = _grid(item, np.r_[numbers, answers["value"]])
                    middles = (positions[1:] + positions[:-1]) / 2
                    rows = np.eye(len(positions), dtype=np.float32)[np.searchsorted(middles, answers["value"])]
                    nearest = np.where(np.isnan(numbers), -1, np.searchsorted(middles, numbers))
                    groups = real.tabulate(nearest, len(positions))
                    uniform = metrics.normalise(np.diff(np.r_[positions[0], middles, positions[-1]]))
                else:
                    continue
                personas, weights = answers["persona"].to_numpy(), answers["weight"].to_numpy()
                for group in groups:
                    if (own := weights * group.personas[personas]).any():
                        simulated = metrics.normalise(own @ rows)
                        yield GroupShares(arm, round, item, group, simulated, uniform, positions, own.sum())

    def _benchmark(self, run: StoredRun) -> Benchmark:
        data = run.comparison if self.real is None else self.real
        if data is None:
            raise InputError("there is no real data to match. Pass a survey, or run the study with `compare_with`.")
        real = benchmark_for(data, run.people, self.by)
        real.check(run.questions)
        return real


def _grid(item: Item, numbers: np.ndarray) -> np.ndarray:
    """The values on which numeric answers are compared. There are at least two."""
    limits = [limit for limit in (item.question.min, item.question.max) if limit is not None]
    values = np.unique(np.r_[numbers[~np.isnan(numbers)], limits])
    if len(values) > _GRID:
        quantiles = np.quantile(values, np.linspace(0, 1, _GRID // 2))
        values = np.union1d(quantiles, np.linspace(values[0], values[-1], _GRID // 2))
    return values if len(values) > 1 else np.append(values, values + 1)


def _share_distances(each: GroupShares, basis: str) -> Iterator[tuple[_ScoreKey, _Distance]]:
    item, real = each.item, each.real.shares
    measures: dict[str, Any] = {"tv": metrics.total_variation, "js": metrics.jensen_shannon}
    if item.question.kind.is_number:
        measures = {"ks": metrics.kolmogorov_smirnov}
    if each.positions is not None:
        measures["wasserstein"] = partial(metrics.wasserstein, positions=each.positions)
    for metric, measure in measures.items():
        value, floor = measure(each.simulated, real), measure(real[0], real[1:]).mean()
        if not np.isnan(value[0]):
            key = _ScoreKey(metric, each.arm, each.round, item.question.id, item.name, each.real.by, each.real.group)
            yield key, _Distance(value, measure(each.uniform, real), floor, each.real.n, frozenset([basis]))


def _text_distances(run: StoredRun, real: MicrodataBenchmark, embedder: str) -> Iterator[tuple[_ScoreKey, _Distance]]:
    """The distance between the mean embeddings of simulated and real texts, beside that of the question's own."""
    for item in (question.items()[0] for question in run.questions if question.kind.is_text):
        texts = real.answers(item)
        if texts is None or not (given := texts != "").any():
            continue
        theirs = np.flatnonzero(given)[sample_rows(texts[given].tolist(), MOST_EMBEDDED, run.seed, "real")]
        centres = real.weights[theirs].T @ embeddings.embed(texts[theirs].tolist(), embedder)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        baseline = 1 - centres @ embeddings.embed([item.question.text], embedder)[0]
        floor = (1 - centres[1:] @ centres[0]).mean()
        for arm, round in endpoints(run):
            if len(answers := usable_answers(run, item, arm, round)):
                ours, sample = _simulated_centres(answers, embedder, len(centres), run.seed)
                value = 1 - (centres * ours).sum(axis=1)
                basis = MODEL_ALONE + sample + sampled(len(theirs), given.sum(), "real answers")
                key = _ScoreKey("text_distance", arm, round, item.question.id)
                yield key, _Distance(value, baseline, floor, len(theirs), frozenset([basis]))


def _simulated_centres(answers: pd.DataFrame, embedder: str, count: int, seed: int) -> tuple[np.ndarray, str]:
    """The answers' mean embedding, and what its basis gains. A sample is resampled too, so that its error counts."""
    taken = answers.iloc[sample_rows(answers["text"].tolist(), MOST_EMBEDDED, seed, "simulated")]
    weights = taken["weight"].to_numpy()[None]
    if len(taken) < len(answers):
        draws = np.random.default_rng(seed_for(seed, "resampled texts")).exponential(size=(count - 1, len(taken)))
        weights = np.vstack([weights, weights * draws])
    centres = weights @ embeddings.embed(taken["text"].tolist(), embedder)
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return centres, sampled(len(taken), len(answers), "simulated answers")


def _means(found: dict[_ScoreKey, _Distance], keys: list[_ScoreKey], **merged: Any) -> dict[_ScoreKey, _Distance]:
    """The plain means of those distances whose keys become the same when given the parts in `merged`."""
    parts, means = defaultdict(list), {}
    for key in keys:
        parts[key._replace(**merged)].append(found[key])
    for key, distances in parts.items():
        *numbers, basis = zip(*distances, strict=True)
        value, baseline, floor, n = (np.mean(each, axis=0) for each in numbers)
        means[key] = _Distance(value, baseline, floor, np.round(n), frozenset().union(*basis))
    return means


def _rows(found: dict[_ScoreKey, _Distance]) -> Iterator[ScoreRow]:
    for key in sorted(found, key=lambda key: key.question != ALL):
        each = found[key]
        row = key._asdict() | {"n": each.n, "basis": joined(each.basis)}
        row["baseline_name"] = "the question's own text" if key.metric == "text_distance" else "uniform guess"
        yield row | score_row(key.metric, bootstrapped(each.value), baseline=each.baseline[0], floor=each.floor)
        if key.metric == "tv":
            uniform = found[key._replace(question=ALL, item="")].baseline
            estimate = bootstrapped(metrics.simbench_score(each.value, uniform), -np.inf, 100)
            baseline, floor = metrics.simbench_score(np.array([each.baseline[0], each.floor]), uniform[0])
            yield row | score_row("score", estimate, baseline=baseline, floor=floor)

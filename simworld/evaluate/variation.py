"""Whether simulated answers vary as real ones do: between people, between groups and across questions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import clustered_share
from simworld.core.metrics import correlations, cronbach_alpha, normalise, subjectivity, total_variation
from simworld.core.random import choose, uniforms
from simworld.evaluate.answers import answers_across_replicates, choice_items, expected
from simworld.evaluate.base import ALL, ScoreRow, bootstrapped, endpoints, score_frame, score_row
from simworld.evaluate.benchmark import MicrodataBenchmark, bases, joined
from simworld.evaluate.distribution import DistributionMatch, GroupShares
from simworld.store.reader import StoredRun
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

_RESAMPLES = 60


class Flattening:
    """Measures whether simulated people, and their groups, differ from each other as much as real ones do.

    It uses places on a scale, so it needs ordered or two-way choices. The first three metrics are 1 for real people.

    Metrics:
        within_variance: The simulated variance within groups, over the real one.
        between_variance: The same for the variance between the groups' means.
        gap_size: The slope of the simulated gaps between groups on the real ones.
        reversed_gaps: The share of real gaps of over two standard errors that point the other way, beside a coin.

    Args:
        real: The real survey or published shares. The default is the run's `compare_with`.
        by: The field that makes the groups, or several. A survey needs one, and published shares have their own.
    """

    def __init__(self, real: Survey | Shares | None = None, by: str | Sequence[str] = ()) -> None:
        self.match = DistributionMatch(real, by)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        cells, parts = defaultdict(list), defaultdict(list)
        for each in self.match.comparisons(run):
            if each.real.by and each.item.question.kind.has_options and not np.isnan(each.item.values).all():
                cells[each.arm, each.round, each.real.by, each.item.question.id, each.item.name].append(each)
        if not cells:
            raise InputError("flattening needs groups and ordered or two-way questions. Name a field with `by`.")
        for (arm, round, by, question, _), groups in cells.items():
            found = _moments(groups) | {"question": question}
            parts[arm, round, by, ALL].append(found)
            parts[arm, round, by, question].append(found)
        rows = []
        for (arm, round, by, question), moments in parts.items():
            rows += [row | {"arm": arm, "round": round, "by": by, "question": question} for row in _ratios(moments)]
        return score_frame(rows, evaluator="flattening", basis=self.match.basis(run))


def _moments(groups: list[GroupShares]) -> dict[str, Any]:
    """Each ratio's simulated and real part. The real parts have one entry as observed, then one per resample."""
    values = groups[0].item.values
    on = ~np.isnan(values)
    x = (values[on] - values[on].min()) / np.ptp(values[on])
    weights = normalise(np.array([each.weight for each in groups]))

    def mean_and_variance(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares = normalise(shares[..., on])
        return shares @ x, shares @ x**2 - (shares @ x) ** 2

    ours, our_variance = mean_and_variance(np.array([each.simulated for each in groups]))
    real, real_variance = mean_and_variance(np.array([each.real.shares for each in groups]))
    noise = np.nan_to_num(real[:, 1:].var(axis=1))
    our_gaps, real_gaps = ours - weights @ ours, real - weights @ real
    # Sampling error alone spreads the real groups' means, so that part is taken out.
    between = weights @ real_gaps**2 - (weights * (1 - weights)) @ noise
    pairs = combinations(range(len(groups)), 2)
    clear = [(a, b) for a, b in pairs if abs(real[a, 0] - real[b, 0]) > 2 * np.sqrt(noise[a] + noise[b])]
    return {
        "within_variance": (weights @ our_variance, weights @ real_variance),
        "between_variance": (weights @ our_gaps**2, between),
        "gap_size": ((weights * our_gaps) @ real_gaps, between),
        "reversed": [(ours[a] - ours[b]) * (real[a, 0] - real[b, 0]) < -1e-9 for a, b in clear],
    }


def _ratios(moments: list[dict[str, Any]]) -> Iterator[ScoreRow]:
    """Flattening's metrics over one item's moments, or several items'."""
    for metric, lowest in (("within_variance", 0), ("between_variance", 0), ("gap_size", -np.inf)):
        simulated, real = (np.nansum([each[metric][n] for each in moments], axis=0) for n in (0, 1))
        if real[0] > 0:
            estimate = bootstrapped(simulated / np.where(real > 0, real, np.nan), lowest, np.inf)
            yield score_row(metric, estimate, baseline=1.0, baseline_name="real people")
    if signs := [(wrong, each["question"]) for each in moments for wrong in each["reversed"]]:
        wrong, questions = map(np.array, zip(*signs, strict=True))
        share = clustered_share(wrong.astype(float), np.ones(len(wrong)), questions)
        yield score_row("reversed_gaps", share, n=len(wrong), baseline=0.5, baseline_name="a coin")


class Subjectivity:
    """Measures how divided real people are on each question, and whether the match is worse where they are.

    It scores the start of the run. Numeric and open questions are left out.

    Metrics:
        subjectivity: The real answers' entropy as a share of the most possible, beside that of the simulated ones.
        tv: The mean total variation from the real answers, on each side of the median subjectivity.

    Args:
        real: The real survey or published shares. The default is the run's `compare_with`.
    """

    def __init__(self, real: Survey | Shares | None = None) -> None:
        self.match = DistributionMatch(real)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        start = endpoints(run)[0]
        items = [each for each in self.match.comparisons(run) if (each.arm, each.round) == start]
        items = [each for each in items if each.real.group == ALL and each.item.question.kind.has_options]
        rows = []
        for each in items:
            about = {"question": each.item.question.id, "item": each.item.name, "n": each.real.n}
            about |= {"baseline": float(subjectivity(each.simulated)), "baseline_name": "as simulated"}
            rows.append(score_row("subjectivity", bootstrapped(subjectivity(each.real.shares)), **about))
        observed = [row["value"] for row in rows]
        for group, divided in (("more agreed", False), ("more divided", True)):
            if half := [each for each, s in zip(items, observed, strict=True) if (s > np.median(observed)) == divided]:
                distances = np.mean([total_variation(each.simulated, each.real.shares) for each in half], axis=0)
                uniform = np.mean([total_variation(each.uniform, each.real.shares[0]) for each in half])
                row = score_row("tv", bootstrapped(distances), by="subjectivity", group=group, n=len(half))
                rows.append(row | {"baseline": uniform, "baseline_name": "uniform guess"})
        return score_frame(rows, evaluator="subjectivity", arm=start[0], round=0, basis=self.match.basis(run))


class Coherence:
    """Measures whether a persona's drawn answers hang together across questions as a real person's do.

    It scores the start of the run, on ordered and two-way questions and on ticks, and needs at least two such items
    whose answers vary. The baseline draws each answer independently.

    Metrics:
        correlation_error: The mean absolute difference between the simulated and real correlations of two items.
        alpha_error: The same for each block's standardised Cronbach's alpha, with items keyed as the real answers
            show. The columns `simulated` and `real` hold the two alphas.

    Args:
        real: The real survey. The default is the run's `compare_with`. Published shares are not enough.
    """

    def __init__(self, real: Survey | None = None) -> None:
        self.real = real

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        survey = self.real or run.comparison
        if not isinstance(survey, Survey):
            raise InputError("coherence needs real respondents' rows. Pass a survey, or run with `compare_with`.")
        real, (arm, round) = MicrodataBenchmark(survey, run.people), endpoints(run)[0]
        weights, blocks, columns = np.tile(run.people.weights, run.plan.replicates), [], []
        for item in choice_items(run):
            # Joint items, such as ranks, are left out, since they cannot be drawn independently.
            if not item.question.kind.has_options or item.question.kind.joint_items or np.isnan(item.values).all():
                continue
            answers, recorded = answers_across_replicates(run, item, arm, round), real.answers(item)
            if recorded is not None and len(answers) == len(weights):
                values, choices = np.append(item.values, np.nan), answers["choice"].to_numpy()
                draws = uniforms(np.arange(len(answers)), "apart", item.key)
                redrawn = np.where(choices < 0, -1, choose(np.nan_to_num(expected(item, answers)), draws))
                columns.append((values[choices], values[redrawn], values[recorded]))
                blocks.append(item.question.block)
        if len(columns) < 2:
            raise InputError("coherence needs at least two ordered or two-way questions with real answers.")
        drawn, independent, theirs = map(np.column_stack, zip(*columns, strict=True))
        truths = np.array([correlations(theirs, each) for each in real.weights.T[: 1 + _RESAMPLES]])
        rows = _coherence_errors(correlations(drawn, weights), correlations(independent, weights), truths, blocks)
        about: ScoreRow = {"arm": arm, "round": round, "n": len(survey), "basis": joined(bases(run, real).values())}
        return score_frame(rows, evaluator="coherence", baseline_name="independent draws", **about)


def _coherence_errors(
    ours: np.ndarray, independent: np.ndarray, truths: np.ndarray, blocks: list[str | None]
) -> Iterator[ScoreRow]:
    """From correlation matrices. `truths` has the real one as observed, then one per resample."""
    pairs = np.triu(np.isfinite(truths[0] + ours + independent), 1)
    if not pairs.any():
        raise InputError(
            "coherence needs two questions whose answers vary, both among the personas and among the real people. "
            "Use more people, or other questions."
        )
    error, baseline, floor = (np.abs(each - truths)[:, pairs].mean(axis=1) for each in (ours, independent, truths[0]))
    yield score_row("correlation_error", bootstrapped(error, 0, np.inf), baseline=baseline[0], floor=floor[1:].mean())
    for block in dict.fromkeys(filter(None, blocks)) or [None]:  # with no blocks, all the items make one
        if len(own := np.flatnonzero([each == block for each in blocks])) > 1:
            cut = np.ix_(own, own)
            # Items worded the other way round are reverse-keyed, as the real answers show them to be.
            signs = np.where(np.linalg.eigh(np.nan_to_num(truths[0][cut]))[1][:, -1] < 0, -1, 1)
            keyed = [each[cut] * np.outer(signs, signs) for each in (ours, independent, *truths)]
            # Items that cancel out have a total that never varies, and so no alpha.
            alphas = [cronbach_alpha(each) if abs(each.sum()) > 1e-9 else np.nan for each in keyed]
            real = np.array(alphas[2:])
            error, baseline, floor = (np.abs(each - real) for each in alphas[:3])
            row = score_row("alpha_error", bootstrapped(error, 0, np.inf), baseline=baseline[0], floor=floor[1:].mean())
            yield row | {"by": "block", "group": block or ALL, "simulated": alphas[0], "real": real[0]}

"""Whether simulated answers vary as real ones do: between people, between groups and across questions."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from simworld.core import metrics
from simworld.core.errors import InputError
from simworld.core.intervals import clustered_share, resampled
from simworld.core.metrics import correlations, cronbach_alpha, normalise
from simworld.core.random import choose, uniforms
from simworld.evaluate.base import ALL, answers_across_replicates, endpoints, expected, score_frame
from simworld.evaluate.benchmark import MicrodataBenchmark, bases, joined
from simworld.evaluate.distribution import DistributionMatch, GroupShares
from simworld.store.reader import StoredRun
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey

_RESAMPLES = 60


class Flattening:
    """Simulated over real variance of position on a scale, and gaps between groups that point the wrong way."""

    def __init__(self, real: Survey | Shares | None = None, by: str | Sequence[str] = ()) -> None:
        self.match = DistributionMatch(real, by)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        cells: dict[tuple[Any, ...], list[GroupShares]] = defaultdict(list)
        for each in self.match.comparisons(run):
            if each.real.by and not each.item.question.kind.is_number and not np.isnan(each.item.values).all():
                cells[each.arm, each.round, each.real.by, each.item.question.id, each.item.name].append(each)
        if not cells:
            raise InputError("flattening needs groups and ordered or two-way questions. Name a field with `by`.")
        parts: dict[tuple[Any, ...], list[dict[str, Any]]] = defaultdict(list)
        for (arm, round, by, question, _), groups in cells.items():
            found = _moments(groups) | {"question": question}
            parts[arm, round, by, ALL].append(found)
            parts[arm, round, by, question].append(found)
        rows = []
        for where, found_all in parts.items():
            about = dict(zip(("arm", "round", "by", "question"), where, strict=True))
            for metric in ("within_variance", "between_variance", "gap_size"):
                simulated, real = (np.nansum([each[metric][n] for each in found_all], axis=0) for n in (0, 1))
                if real[0] > 0:
                    ratios = simulated / np.where(real > 0, real, np.nan)
                    estimate = resampled(float(ratios[0]), ratios[1:], -np.inf if metric == "gap_size" else 0, np.inf)
                    rows.append(
                        about
                        | {"metric": metric, **estimate._asdict(), "baseline": 1.0, "baseline_name": "real people"}
                    )
            signs = [(wrong, each["question"]) for each in found_all for wrong in each["reversed"]]
            if signs:
                wrong, questions = map(np.array, zip(*signs, strict=True))
                share = clustered_share(wrong.astype(float), np.ones(len(wrong)), questions)
                rows.append(
                    about
                    | {
                        "metric": "reversed_gaps",
                        **share._asdict(),
                        "n": len(wrong),
                        "baseline": 0.5,
                        "baseline_name": "a coin",
                    }
                )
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
    clear = [
        (a, b)
        for a, b in combinations(range(len(groups)), 2)
        if abs(real[a, 0] - real[b, 0]) > 2 * np.sqrt(noise[a] + noise[b])
    ]
    return {
        "within_variance": (weights @ our_variance, weights @ real_variance),
        "between_variance": (weights @ our_gaps**2, between),
        "gap_size": ((weights * our_gaps) @ real_gaps, between),
        "reversed": [(ours[a] - ours[b]) * (real[a, 0] - real[b, 0]) < -1e-9 for a, b in clear],
    }


class Subjectivity:
    """The real answers' entropy as a share of the most possible, and the mean TV on either side of its median."""

    def __init__(self, real: Survey | Shares | None = None) -> None:
        self.match = DistributionMatch(real)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        start = endpoints(run)[0]
        items = [c for c in self.match.comparisons(run) if (c.arm, c.round) == start and c.real.group == ALL]
        items = [each for each in items if not each.item.question.kind.is_number]
        coefficients = [metrics.subjectivity(each.real.shares) for each in items]
        rows = [
            {"metric": "subjectivity", "question": each.item.question.id, "item": each.item.name, "n": each.real.n}
            | resampled(float(values[0]), values[1:])._asdict()
            | {"baseline": float(metrics.subjectivity(each.simulated)), "baseline_name": "as simulated"}
            for each, values in zip(items, coefficients, strict=True)
        ]
        observed = np.array([values[0] for values in coefficients])
        for group, divided in (("more agreed", False), ("more divided", True)):
            if half := [each for each, s in zip(items, observed, strict=True) if (s > np.median(observed)) == divided]:
                distances = np.mean(
                    [metrics.total_variation(each.simulated, each.real.shares) for each in half], axis=0
                )
                uniform = np.mean([metrics.total_variation(each.uniform, each.real.shares[0]) for each in half])
                rows.append(
                    {"metric": "tv", "by": "subjectivity", "group": group, "n": len(half)}
                    | resampled(float(distances[0]), distances[1:])._asdict()
                    | {"baseline": uniform, "baseline_name": "uniform guess"}
                )
        return score_frame(rows, evaluator="subjectivity", arm=start[0], round=0, basis=self.match.basis(run))


class Coherence:
    """Inter-item correlations and Cronbach's alpha against the real ones, beside independent draws."""

    def __init__(self, real: Survey | None = None) -> None:
        self.real = real

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        survey = self.real or run.comparison
        if not isinstance(survey, Survey):
            raise InputError("coherence needs real respondents' rows. Pass a survey, or run with `compare_with`.")
        real, (arm, round) = MicrodataBenchmark(survey, run.people, ()), endpoints(run)[0]
        blocks, columns = [], []
        for item in (item for each in run.questions if each.kind.has_shares for item in each.items()):
            answers, recorded = answers_across_replicates(run, item, arm, round), real.answers(item)
            if (
                recorded is not None
                and len(answers) == len(run.people) * run.plan.replicates
                and not np.isnan(item.values).all()
            ):
                values, choices = np.append(item.values, np.nan), answers["choice"].to_numpy()
                apart = choose(
                    np.nan_to_num(expected(item, answers)), uniforms(np.arange(len(answers)), "apart", item.key)
                )
                columns.append((values[choices], values[np.where(choices < 0, -1, apart)], values[recorded]))
                blocks.append(item.question.block)
                weights = answers["weight"].to_numpy()
        if len(columns) < 2:
            raise InputError("coherence needs at least two ordered or two-way questions with real answers.")
        drawn, independent, theirs = (np.column_stack(each) for each in zip(*columns, strict=True))
        ours, apart = correlations(drawn, weights), correlations(independent, weights)
        truths = np.array([correlations(theirs, each) for each in real.weights.T[: 1 + _RESAMPLES]])
        pairs = np.triu(np.isfinite(truths[0] + ours + apart), 1)

        def row(metric: str, gaps: np.ndarray, baseline: float, floor: float) -> dict[str, object]:
            return {
                "metric": metric,
                **resampled(float(gaps[0]), gaps[1:], 0, np.inf)._asdict(),
                "baseline": baseline,
                "floor": floor,
            }

        gaps = [np.abs(each - truths)[:, pairs].mean(axis=1) for each in (ours, apart, truths[0])]
        rows = [row("correlation_error", gaps[0], gaps[1][0], gaps[2][1:].mean())]
        for block in dict.fromkeys(filter(None, blocks)) if any(blocks) else [None]:
            if len(own := np.flatnonzero([each == block for each in blocks])) > 1:
                cut = np.ix_(own, own)
                # Items worded the other way round are reverse-keyed, as the real answers show them to be.
                signs = np.where(np.linalg.eigh(np.nan_to_num(truths[0][cut]))[1][:, -1] < 0, -1, 1)
                simulated, unlinked, *alphas = (
                    cronbach_alpha(each[cut] * np.outer(signs, signs)) for each in (ours, apart, *truths)
                )
                true = np.array(alphas)
                found = row(
                    "alpha_error", np.abs(simulated - true), abs(unlinked - true[0]), np.abs(true[1:] - true[0]).mean()
                )
                rows.append(found | {"by": "block", "group": block or "all", "simulated": simulated, "real": true[0]})
        basis = joined(bases(run, real).values())
        return score_frame(
            rows,
            evaluator="coherence",
            arm=arm,
            round=round,
            n=len(survey),
            basis=basis,
            baseline_name="independent draws",
        )

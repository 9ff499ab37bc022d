"""Whether a persona's answers hang together as a real person's do."""

import numpy as np
import pandas as pd

from simworld.core.draws import choose, uniforms
from simworld.core.errors import InputError
from simworld.core.intervals import resampled
from simworld.core.metrics import correlations, cronbach_alpha
from simworld.evaluate.base import ends, expected, pooled, tidy
from simworld.evaluate.basis import bases, joined
from simworld.evaluate.real import Respondents
from simworld.store.reader import StoredRun
from simworld.survey.survey import Survey

_RESAMPLES = 60


class Coherence:
    """Inter-item correlations and Cronbach's alpha against the real ones, beside independent draws."""

    def __init__(self, real: Survey | None = None) -> None:
        self.real = real

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        survey = self.real or run.comparison
        if not isinstance(survey, Survey):
            raise InputError("coherence needs real respondents' rows. Pass a survey, or run with `compare_with`.")
        real, (arm, round) = Respondents(survey, run.people, ()), ends(run)[0]
        blocks, columns = [], []
        for item in (item for each in run.questions if each.type in ("single", "multi") for item in each.items()):
            answers, recorded = pooled(run, item, arm, round), real.answers(item)
            if (
                recorded is not None
                and len(answers) == len(run.people) * run.study["replicates"]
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
        return tidy(
            rows,
            evaluator="coherence",
            arm=arm,
            round=round,
            n=len(survey),
            basis=basis,
            baseline_name="independent draws",
        )

"""Whether simulated people vary as much as real ones, within groups and between them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.errors import InputError
from simworld.core.intervals import clustered_share, resampled
from simworld.core.metrics import normalise
from simworld.evaluate.base import ALL, tidy
from simworld.evaluate.match import Comparison, DistributionMatch
from simworld.store.reader import StoredRun
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey


class Flattening:
    """Simulated over real variance of position on a scale, and gaps between groups that point the wrong way."""

    def __init__(self, real: Survey | Shares | None = None, by: str | Sequence[str] = ()) -> None:
        self.match = DistributionMatch(real, by)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        cells: dict[tuple[Any, ...], list[Comparison]] = defaultdict(list)
        for each in self.match.comparisons(run):
            if each.real.by and each.item.question.type != "numeric" and not np.isnan(each.item.values).all():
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
        return tidy(rows, evaluator="flattening", basis=self.match.basis(run))


def _moments(groups: list[Comparison]) -> dict[str, Any]:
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

"""How divided real people are on each question, and whether the match depends on that."""

import numpy as np
import pandas as pd

from simworld.core import metrics
from simworld.core.intervals import resampled
from simworld.evaluate.base import ALL, ends, tidy
from simworld.evaluate.match import DistributionMatch
from simworld.store.reader import StoredRun
from simworld.survey.shares import Shares
from simworld.survey.survey import Survey


class Subjectivity:
    """The real answers' entropy as a share of the most possible, and the mean TV on either side of its median."""

    def __init__(self, real: Survey | Shares | None = None) -> None:
        self.match = DistributionMatch(real)

    def __call__(self, run: StoredRun) -> pd.DataFrame:
        start = ends(run)[0]
        items = [c for c in self.match.comparisons(run) if (c.arm, c.round) == start and c.real.group == ALL]
        items = [each for each in items if each.item.question.type != "numeric"]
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
        return tidy(rows, evaluator="subjectivity", arm=start[0], round=0, basis=self.match.basis(run))

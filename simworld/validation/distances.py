"""How far predicted shares are from real ones, question by question, and the summary of that over blocks."""

import numpy as np
import pandas as pd

from simworld.core import metrics
from simworld.core.intervals import clustered_mean, range_of
from simworld.evaluate.base import score_row
from simworld.survey.question import Item

METRICS = ("tv", "group_tv", "score", "coverage", "gap_size", "gap_sign", "log_loss", "accuracy", "ordinal_alignment")


def distances(item: Item, shares: np.ndarray, real: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    """How far the shares are from the real ones. Row 0 is everyone, and the other rows are the groups."""
    each = pd.Series(metrics.total_variation(shares, real))
    found = {"tv": each[0], "group_tv": each[1:].mean()}
    if (on := ~np.isnan(item.values)).any() and len(sizes) > 1:
        ours, theirs = (np.nan_to_num(metrics.normalise(own[:, on]) @ item.values[on]) for own in (shares, real))
        ours, theirs = (np.where(sizes > 0, means - means[0], 0)[1:] for means in (ours, theirs))
        if weight := float(theirs @ theirs):
            # Both count a gap by its square, so that the gaps that matter decide. No gap at all is half right.
            signs = (np.sign((ours * theirs).round(9)) + 1) / 2
            found |= {"gap_size": ours @ theirs / weight, "gap_sign": signs @ theirs**2 / weight, "gap_weight": weight}
    return found


def summarise(details: pd.DataFrame) -> pd.DataFrame:
    """A row per predictor and metric. A block's questions miss together, so intervals are over blocks."""
    rows = []
    for name, part in details.groupby("predictor", sort=False):
        for metric in (metric for metric in METRICS if metric in part and part[metric].notna().any()):
            weights = part["gap_weight"].fillna(0).to_numpy() if metric.startswith("gap") else np.ones(len(part))
            estimate = clustered_mean(
                part[metric].to_numpy(float), weights, part["block"].to_numpy(), within=range_of(metric)
            )
            rows.append({"predictor": name} | score_row(metric, estimate, blocks=part["block"].nunique()))
    return pd.DataFrame(rows)

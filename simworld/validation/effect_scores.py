"""Predicted effects against real ones, beside predictions that need no model."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from simworld.core.intervals import jackknifed
from simworld.evaluate.effect_error import Z
from simworld.minds.calibration import ModelError

MEANINGS = {
    "correlation": "between predicted and real effects",
    "within_correlation": "the same among the messages of one experiment",
    "slope": "of real effects on predicted ones, where 1 is right and less means that the differences are overstated",
    "size": "the mean size of the predicted effects, over the mean real effect in the predicted direction",
    "error": "root mean square error on a scale of 0 to 1, less the real effects' own sampling error",
    "coverage": "share of real effects within the 95% intervals, allowing for their own sampling error",
}
OWN, RESCALED = "simworld", "simworld, with the other experiments' calibration"
_RANGES = {"correlation": (-1, 1), "within_correlation": (-1, 1), "error": (0, np.inf), "coverage": (0, 1)}


def effect_scores(details: pd.DataFrame) -> pd.DataFrame:
    """A row for each predictor and metric. The intervals leave out one experiment at a time.

    `details` has a row for each effect, with its `kind`, `experiment`, `text`, `real`, `se`, `predicted` and `sd`.
    """
    rows = []
    for name, own in _predictions(details):

        def scored(kept: np.ndarray, own: pd.DataFrame = own) -> dict[str, float]:
            return _metrics(own[kept])

        for metric, estimate in jackknifed(scored, own["experiment"]).items():
            if np.isfinite(estimate.value) and (name != "message length" or metric == "within_correlation"):
                low, high = np.clip(estimate[1:], *_RANGES.get(metric, (-np.inf, np.inf)))
                rows.append({"predictor": name, "metric": metric, "value": estimate.value, "low": low, "high": high})
    return pd.DataFrame(rows)


def rescaling(details: pd.DataFrame) -> float | None:
    """What the predictions should be multiplied by, or None if the real effects do not clearly go their way."""
    predicted, real = details["predicted"].to_numpy(float), details["real"].to_numpy(float)
    if (power := predicted @ predicted) < 1e-9:
        return None
    slope = float(predicted @ real / power)
    squares = np.maximum((real - slope * predicted) ** 2, details["se"].to_numpy(float) ** 2)
    return slope if slope > Z * np.sqrt(predicted**2 @ squares) / power else None


def model_error(details: pd.DataFrame) -> ModelError:
    """The misses' spread, less the real effects' sampling error. That within experiments is the texts' own."""
    misses = (details["real"] - details["predicted"]) / details["stretch"]
    groups = pd.DataFrame({"miss": misses, "noise": (details["se"] / details["stretch"]) ** 2}).groupby(
        details["experiment"]
    )
    means, sizes = groups.mean(), groups.size()
    spare, shared = int((sizes - 1).sum()), 0.0
    if spare:
        own = _variance(
            (sizes - 1) @ groups["miss"].var().fillna(0) / spare, (sizes - 1) @ means["noise"] / spare, spare
        )
        shared = _variance((means["miss"] ** 2).mean(), ((own + means["noise"]) / sizes).mean(), len(sizes))
    else:
        own = _variance((means["miss"] ** 2).mean(), means["noise"].mean(), len(sizes))
    return ModelError(shared=round(min(np.sqrt(shared), 1), 4), own=round(min(np.sqrt(own), 1), 4))


def _variance(seen: float, noise: float, count: int) -> float:
    """What is left of a mean of `count` squares once `noise` is taken off, as the median of what it could truly be.

    A few noisy experiments can seem to show no error at all, and a plain difference would believe them.
    """
    totals = seen * count / special.chdtri(count, np.linspace(0.005, 0.995, 199))
    possible = totals[totals > noise] - noise
    return float(np.median(possible)) if possible.size > 1 else float(noise * np.sqrt(2 / count) / 2)


def held_out(details: pd.DataFrame, predict: Callable[[pd.DataFrame, pd.DataFrame], Any]) -> pd.DataFrame:
    """Each experiment's predictions and their error, from the other experiments alone. `predict` takes both parts."""
    parts = []
    for name, own in details.groupby("experiment", sort=False):
        others = details[details["experiment"] != name]
        error = model_error(others.assign(predicted=predict(others, others)))
        parts.append(own.assign(predicted=predict(others, own), sd=own["stretch"] * np.hypot(error.shared, error.own)))
    return pd.concat(parts).loc[details.index]


def _predictions(details: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    yield OWN, details
    if details["experiment"].nunique() < 2:
        yield "no effect", details.assign(predicted=0.0, sd=np.nan, held_out=True)
    else:
        yield (
            RESCALED,
            held_out(details, lambda others, own: (rescaling(others) or 1) * own["predicted"]).assign(held_out=True),
        )
        yield "no effect", held_out(details, lambda others, own: 0.0).assign(held_out=True)
        yield "the average effect", held_out(details, lambda others, own: others["real"].mean()).assign(held_out=True)
    if (details["kind"] == "message").all():
        yield "message length", details.assign(predicted=details["text"].str.len())


def _metrics(part: pd.DataFrame) -> dict[str, float]:
    real, predicted, experiments = part["real"], part["predicted"].astype(float), part["experiment"]
    found = dict.fromkeys(MEANINGS, np.nan)
    if "held_out" not in part:  # what is fitted without an experiment is lowest where that one is highest
        found["correlation"], found["slope"] = _line(predicted, real)
        centred = (each - each.groupby(experiments).transform("mean") for each in (predicted, real))
        found["within_correlation"] = _line(*centred)[0]
    if (towards := np.sign(predicted) @ real) > 0:
        found["size"] = predicted.abs().sum() / towards
    found["error"] = np.sqrt(max(((real - predicted) ** 2 - part["se"] ** 2).mean(), 0))
    if part["sd"].notna().all():
        found["coverage"] = ((real - predicted).abs() <= Z * np.hypot(part["sd"], part["se"])).mean()
    return found


def _line(x: pd.Series, y: pd.Series) -> tuple[float, float]:
    """The correlation, and the slope of y on x."""
    if len(x) < 3 or min(x.std(), y.std()) < 1e-9:
        return np.nan, np.nan
    return float(x.corr(y)), float(x.cov(y) / x.var())

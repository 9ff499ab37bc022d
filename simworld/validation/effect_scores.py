"""Predicted effects against real ones, beside predictions that need no model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simworld.core.intervals import jackknifed
from simworld.evaluate.effect_error import Z
from simworld.minds.calibration import ModelError

MEANINGS = {
    "correlation": "between predicted and real effects",
    "within_correlation": "the same among the messages of one experiment",
    "slope": "of real effects on predicted ones, where 1 is right and less means that the differences are overstated",
    "size": "the predicted effects' mean over the real ones', each experiment taken in its own direction",
    "error": "root mean square error on a scale of 0 to 1, less the real effects' own sampling error",
    "coverage": "share of real effects within the 95% intervals, allowing for their own sampling error",
}
OWN, RESCALED = "simworld", "simworld, with the other experiments' calibration"
_RANGES = {"correlation": (-1, 1), "within_correlation": (-1, 1), "error": (0, np.inf), "coverage": (0, 1)}
_LEAST_ERROR = 0.01  # a few noisy experiments can seem to show none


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


def rescaling(details: pd.DataFrame) -> float:
    """What the predictions should be multiplied by. It is 1 where they say nothing of the real effects' sizes."""
    power = float(details["predicted"] @ details["predicted"])
    slope = float(details["predicted"] @ details["real"]) / power if power > 1e-9 else 0.0
    return slope if slope > 0 else 1.0


def model_error(details: pd.DataFrame) -> ModelError:
    """The misses' spread, less the real effects' sampling error. That within experiments is the texts' own."""
    misses = (details["real"] - details["predicted"]) / details["stretch"]
    noise = (details["se"] / details["stretch"]) ** 2
    total = max((misses**2 - noise).mean(), _LEAST_ERROR**2)
    by_experiment = misses.groupby(details["experiment"])
    sizes = by_experiment.transform("size")
    if (sizes < 2).all():
        return ModelError(shared=0, own=round(min(np.sqrt(total), 1), 4))
    within = (misses - by_experiment.transform("mean")) ** 2 * sizes / (sizes - 1) - noise
    own = max(within[sizes > 1].mean(), _LEAST_ERROR**2)
    shared = max(total - own, _LEAST_ERROR**2)
    return ModelError(shared=round(min(np.sqrt(shared), 1), 4), own=round(min(np.sqrt(own), 1), 4))


def held_out(details: pd.DataFrame, predict: Any) -> pd.DataFrame:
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
        yield "no effect", details.assign(predicted=0.0, sd=np.nan, constant=True)
    else:
        yield RESCALED, held_out(details, lambda others, own: rescaling(others) * own["predicted"])
        yield "no effect", held_out(details, lambda others, own: 0.0).assign(constant=True)
        yield "the average effect", held_out(details, lambda others, own: others["real"].mean()).assign(constant=True)
    if (details["kind"] == "message").all():
        yield "message length", details.assign(predicted=details["text"].str.len())


def _metrics(part: pd.DataFrame) -> dict[str, float]:
    real, predicted, experiments = part["real"], part["predicted"].astype(float), part["experiment"]
    found = dict.fromkeys(MEANINGS, np.nan)
    if "constant" not in part:  # a mean that leaves one experiment out is lowest where that one is highest
        found["correlation"], found["slope"] = _line(predicted, real)
        centred = (each - each.groupby(experiments).transform("mean") for each in (predicted, real))
        found["within_correlation"] = _line(*centred)[0]
    sides = np.sign(real.groupby(experiments).transform("mean"))
    if (typical := (sides * real).mean()) > 0:
        found["size"] = (sides * predicted).mean() / typical
    found["error"] = np.sqrt(max(((real - predicted) ** 2 - part["se"] ** 2).mean(), 0))
    if part["sd"].notna().all():
        found["coverage"] = ((real - predicted).abs() <= Z * np.hypot(part["sd"], part["se"])).mean()
    return found


def _line(x: pd.Series, y: pd.Series) -> tuple[float, float]:
    """The correlation, and the slope of y on x."""
    if len(x) < 3 or min(x.std(), y.std()) < 1e-9:
        return np.nan, np.nan
    return float(x.corr(y)), float(x.cov(y) / x.var())

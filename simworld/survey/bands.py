"""Numbers grouped into bands, labelled without words so that they suit any language."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from simworld.core.text import as_text


def band_labels(starts: Sequence[float]) -> list[str]:
    """The labels of the bands, where a new band begins at each start: `<35`, `35-49`, `50+`."""
    whole = all(float(start).is_integer() for start in starts)
    inner = [
        f"{as_text(low)}-{as_text(high - 1)}" if whole else f"{as_text(low)}-<{as_text(high)}"
        for low, high in pairwise(starts)
    ]
    return [f"<{as_text(starts[0])}", *inner, f"{as_text(starts[-1])}+"]


def in_bands(numbers: np.ndarray, starts: Sequence[float]) -> pd.Categorical:
    codes = np.where(np.isnan(numbers), -1, np.searchsorted(starts, numbers, side="right"))
    return pd.Categorical.from_codes(codes, band_labels(starts))


def as_numbers(labels: Sequence[str]) -> np.ndarray:
    """Labels as numbers, NaN where a label is not one."""
    return pd.to_numeric(pd.Series(list(labels), dtype=object), errors="coerce").to_numpy(float)


def banded(values: pd.Series, starts: Sequence[float]) -> pd.Series:
    """A column of labels with its bare numbers put into bands, so that age 34 meets a survey's `<35`."""
    labels = list(values.cat.categories)
    bands = in_bands(as_numbers(labels), starts)
    rename = {label: band if isinstance(band, str) else label for label, band in zip(labels, bands, strict=True)}
    return values.astype(object).map(rename).astype("category")

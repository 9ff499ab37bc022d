"""Values as the JSON text that the tables hold."""

import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from simworld.survey.population import records

_ENCODER = json.JSONEncoder(
    ensure_ascii=False, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each)
)


def as_json(value: Any) -> str:
    # SQLite refuses half of a surrogate pair, which a server can send.
    return _ENCODER.encode(value).encode(errors="replace").decode()


def json_objects(frame: pd.DataFrame) -> list[str]:
    """One for each row. Profiles repeat, so each distinct one is written out once."""
    if not frame.shape[1]:
        return ["{}"] * len(frame)
    codes, _ = pd.factorize(pd.util.hash_pandas_object(frame, index=False))
    first = np.unique(codes, return_index=True)[1]
    return np.array([as_json(row) for row in records(frame.iloc[first])], object)[codes].tolist()


def json_arrays(probabilities: np.ndarray) -> np.ndarray:
    """One for each row, or None for a row of NaN."""
    if not probabilities.size:
        return np.full(len(probabilities), None, object)
    numbers = pa.FixedSizeListArray.from_arrays(
        pc.cast(pa.array(probabilities.ravel()), pa.string()), probabilities.shape[1]
    )
    texts = pc.binary_join_element_wise("[", pc.binary_join(numbers.cast(pa.list_(pa.string())), ","), "]", "")
    found = texts.to_numpy(zero_copy_only=False)
    found[np.isnan(probabilities[:, 0])] = None
    return found

"""Rating free text by its semantic similarity to one anchor sentence per option."""

from collections.abc import Sequence

import numpy as np

from simworld.core import encoders
from simworld.core.metrics import normalise


def rate(texts: Sequence[str], anchors: Sequence[str], embedder: str) -> np.ndarray:
    """Texts by anchors: probabilities in proportion to similarity above that of the least similar anchor."""
    vectors = encoders.embed([*anchors, *texts], embedder)
    similarity = vectors[len(anchors) :] @ vectors[: len(anchors)].T
    # The small constant keeps the least similar option possible, and makes equal similarities even.
    return normalise(similarity - similarity.min(axis=1, keepdims=True) + 1e-3)

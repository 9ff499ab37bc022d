"""Where a mind's work is done: in this process, unless a subclass sends it elsewhere."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simworld.minds.backends.base import Backend
from simworld.minds.backends.registry import imported
from simworld.minds.settings import MindSettings


class Executor:
    """Builds back ends and does a fitted mind's arithmetic, here in this process."""

    def backend(self, model: Any, settings: MindSettings) -> Backend:
        """The back end for the model that the settings name. If they name none, `model` is a model object."""
        return imported(settings.provider.backend)(settings.model_name or model, settings)

    def by_rows(self, work: Callable[..., np.ndarray], rows: np.ndarray, *shared: Any) -> np.ndarray:
        """`work(rows, *shared)`, for work that treats each row alone."""
        return work(rows, *shared)

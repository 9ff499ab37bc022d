"""Where a mind's work is done: in this process, unless a subclass sends it elsewhere."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from simworld.minds.settings import MindSettings

if TYPE_CHECKING:
    from simworld.minds.backends.base import Backend


class Executor:
    def backend(self, model: Any, settings: MindSettings) -> "Backend":
        """Each kind is imported only when it is needed, since one loads torch and another langchain."""
        provider, _, name = (settings.model or "").partition(":")
        if provider == "hf":
            from simworld.minds.backends.hf.backend import LocalBackend

            return LocalBackend(name, settings)
        if provider == "openai":
            from simworld.minds.backends.openai import OpenAIBackend

            return OpenAIBackend(name, settings)
        from simworld.minds.backends.langchain import ChatBackend

        return ChatBackend(model, settings)

    def by_rows(self, work: Callable[..., np.ndarray], rows: np.ndarray, *shared: Any) -> np.ndarray:
        """`work(rows, *shared)`, for work that treats each row alone."""
        return work(rows, *shared)

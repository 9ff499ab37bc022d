"""What each family of methods brings to the training loop."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from simworld.evaluate.base import ScoreRow
from simworld.minds.llm.model_card import ModelCard
from simworld.minds.llm.respondent import LanguageMind
from simworld.survey.question import Questions
from simworld.train.examples import Dataset
from simworld.train.folder import TrainingFolder

Prepared = tuple[dict[str, Dataset], dict[str, Any]]
Untrained = Callable[[], AbstractContextManager[LanguageMind]]  # the model with its adapters switched off


class Task(Protocol):
    data: bytes  # all that it learns from and is checked on
    asked: Questions

    def prepare(self, mind: LanguageMind, length: Callable[[str], int], folder: TrainingFolder) -> Prepared:
        """Each adapter's dataset, and what the card says of the data. `length` counts a text's tokens."""

    def check(self, mind: LanguageMind, card: ModelCard, untrained: Untrained) -> list[ScoreRow]:
        """The mind's scores on what was held out."""

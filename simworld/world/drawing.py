"""Each persona's draws over the rounds: placed so as to give an imposed start, and kept as far as persistence says."""

from collections.abc import Iterable

import numpy as np
from scipy.special import ndtr

from simworld.core.draws import uniforms
from simworld.core.wavering import interval, normal
from simworld.store.records import Answers
from simworld.survey.question import Item


class Drawing:
    def __init__(self, size: int, seed: int, replicate: int) -> None:
        self._size, self._key = size, (seed, replicate)
        self._placed: dict[str, np.ndarray] = {}  # by item key; NaN where the persona has its own draw
        self._kept = 1.0  # the correlation with the first draw
        self._noise: dict[str, np.ndarray] = {}

    def place(self, item: Item, answers: Answers) -> None:
        """Move each draw inside the interval of the answer that was given."""
        if answers.given.any():
            given = answers.take(np.flatnonzero(answers.given))
            low, width = interval(given.probabilities, given.choices)
            placed = self._placed.setdefault(item.key, np.full(self._size, np.nan))
            placed[given.personas] = low + width * uniforms(given.personas, *self._key, item.key, "placed")

    def waver(self, items: Iterable[Item], round: int, persistence: float) -> None:
        """The arm is not in the key, so all arms waver alike and their differences stay paired."""
        self._kept *= persistence
        for item in items if persistence < 1 else ():
            fresh = normal(uniforms(np.arange(self._size), *self._key, item.key, round, "waver"))
            self._noise[item.key] = persistence * self._noise.get(item.key, 0.0) + np.sqrt(1 - persistence**2) * fresh

    def of(self, item: Item, personas: np.ndarray, own: np.ndarray) -> np.ndarray:
        if item.key in self._placed:
            placed = self._placed[item.key][personas]
            own = np.where(np.isnan(placed), own, placed)
        return ndtr(self._kept * normal(own) + self._noise[item.key][personas]) if item.key in self._noise else own

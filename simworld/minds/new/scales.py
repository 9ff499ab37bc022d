"""Carrying what is known of one question's options over to another's."""

import numpy as np

from simworld.core import encoders
from simworld.core.metrics import normalise
from simworld.survey.question import Item

_YES = ("yes", "agree", "favor", "good", "a lot", "very much", "more", "always")
_NO = ("no", "disagree", "oppose", "bad", "none", "not at all", "less", "never")
_CELLS = 60  # divisible by most scales' lengths


class Scale:
    """An item's options laid from its "no" end to its "yes" end, whichever way round they were written."""

    def __init__(self, item: Item, flipped: bool) -> None:
        self.ordered = not np.isnan(item.values).all()
        self._off = ~item.on_scale
        on = np.flatnonzero(item.on_scale)[:: -1 if flipped else 1]
        self.positions = np.zeros(len(item.options))  # from -1 to 1, and 0 off the scale
        self._cells = np.zeros((len(item.options), _CELLS))  # how much of each cell an option covers
        edges, cells = np.linspace(0, _CELLS, len(on) + 1), np.arange(_CELLS)
        self._cells[on] = np.clip(np.minimum(edges[1:, None], cells + 1) - np.maximum(edges[:-1, None], cells), 0, 1)
        if self.ordered:
            self.positions[on] = np.linspace(-1, 1, len(on))

    def spread(self, shares: np.ndarray) -> np.ndarray:
        """Shares of the options as shares of a common line of cells, then the share off the scale, or NaN."""
        line = normalise(shares @ np.nan_to_num(normalise(self._cells)))
        off = shares[..., self._off].sum(axis=-1, keepdims=True)
        return np.concatenate(
            [line if self.ordered else line * np.nan, off if self._off.any() else off * np.nan], axis=-1
        )

    def gather(self, spread: np.ndarray) -> np.ndarray:
        """The reverse of `spread`. What is NaN is taken to be even, with 5% off the scale."""
        line = np.nan_to_num(spread[..., :-1], nan=1 / _CELLS) if self.ordered else np.ones_like(spread[..., :-1])
        off = np.nan_to_num(spread[..., -1:], nan=0.05) * self._off.any()
        return normalise(line @ self._cells.T) * (1 - off) + off * self._off / max(self._off.sum(), 1)


def scales(items: list[Item], embedder: str) -> list[Scale]:
    ends = [item.options[n] for item in items for n in np.flatnonzero(item.on_scale)[[0, -1]]]
    vectors = encoders.embed([*_YES, *_NO, *ends], embedder)
    axis = vectors[: len(_YES)].mean(axis=0) - vectors[len(_YES) : len(_YES) + len(_NO)].mean(axis=0)
    first, last = (vectors[len(_YES) + len(_NO) :] @ axis).reshape(-1, 2).T
    return [Scale(item, bool(flipped)) for item, flipped in zip(items, first > last, strict=True)]

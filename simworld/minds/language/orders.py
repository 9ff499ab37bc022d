"""Option orders whose average cancels a model's liking for a position."""

from itertools import combinations

import numpy as np

from simworld.core.metrics import total_variation
from simworld.survey.question import Item


def orders_for(item: Item, most: int | None, reverse: bool | None, backwards: bool = False) -> list[np.ndarray]:
    """Forward and reversed for a scale, otherwise every rotation. "Don't know" stays last on a scale.

    A form's `reverse` fixes one order. `backwards` only starts from the other end.
    """
    declared, flipped = np.arange(len(item.options)), item.mirror
    if reverse is not None and not item.name:
        return [flipped if reverse else declared]
    if backwards:
        declared, flipped = flipped, declared
    if item.ordered:
        return [declared, flipped][:most]
    count = min(most or len(declared), len(declared))
    return [np.roll(declared, -(n * len(declared) // count)) for n in range(count)]


def disagreement(by_order: np.ndarray) -> float:
    """The mean total variation between the orders' distributions."""
    return float(np.mean([total_variation(a, b) for a, b in combinations(by_order, 2)]))


def uninformative(by_option: np.ndarray, by_position: np.ndarray) -> bool:
    """Whether the orders disagree widely, or agree much better on a position than on an option.

    Averaging such answers gives even shares, or on a scale a false split between its ends.
    """
    gap = disagreement(by_option)
    return gap >= 0.5 or (gap >= 0.1 and disagreement(by_position) < gap / 3)

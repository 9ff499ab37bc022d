"""What the training loop learns from: examples with their losses, in datasets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from simworld.minds.backends.base import Call

SHARING = 8  # people who are put the same question in the same order, so that the model reads it once
VALIDATED = 256  # examples, at most


class Example(NamedTuple):
    call: Call
    loss: Callable[[Any], Any]  # of the log-probabilities of the call's endings
    weight: float = 1.0


class Dataset(NamedTuple):
    """What one adapter learns from."""

    # For a step and its generator: the examples, and a factor on the learning rate.
    batch: Callable[[int, np.random.Generator], tuple[list[Example], float]]
    validation: Sequence[Example] = ()
    epoch: float = 1  # the steps in which every question comes up once


def in_turn(slot: int, count: int, seed: int) -> int:
    """Which of `count` questions fills a slot. Each comes once in every epoch, in a new order."""
    epoch, place = divmod(slot, count)
    return int(np.random.default_rng([seed, epoch]).permutation(count)[place])


def choice_loss(scores: Any, label: np.ndarray) -> Any:
    """KL from the label to the model, whose probabilities are normalised over the options."""
    target = torch.as_tensor(label, dtype=scores.dtype, device=scores.device)
    return (torch.xlogy(target, target) - target * scores.log_softmax(-1)).sum()


def orpo_loss(scores: Any, lengths: tuple[int, int], penalty: float) -> Any:
    """The chosen reply's own loss, plus a penalty on the odds of the rejected one over it. The chosen one is first."""
    means = (scores / torch.as_tensor(lengths, device=scores.device)).clamp(max=-1e-7)
    odds = means - torch.log(-torch.expm1(means))
    return -means[0] + penalty * torch.nn.functional.softplus(odds[1] - odds[0])

"""What is minimised. Each takes the log-probabilities of a call's endings."""

from typing import Any

import numpy as np
import torch


def choice_loss(scores: Any, label: np.ndarray) -> Any:
    """KL from the label to the model, whose probabilities are normalised over the options."""
    target = torch.as_tensor(label, dtype=scores.dtype, device=scores.device)
    return (torch.xlogy(target, target) - target * scores.log_softmax(-1)).sum()


def orpo_loss(scores: Any, lengths: tuple[int, int], penalty: float) -> Any:
    """The chosen reply's own loss, plus a penalty on the odds of the rejected one over it. The chosen one is first."""
    means = (scores / torch.as_tensor(lengths, device=scores.device)).clamp(max=-1e-7)
    odds = means - torch.log(-torch.expm1(means))
    return -means[0] + penalty * torch.nn.functional.softplus(odds[1] - odds[0])

"""Taking LoRA's steps as if each layer's inputs were uncorrelated, which makes small differences as quick to learn.

A few directions make up most of a model's hidden states, whoever the persona is. Plain steps go almost wholly along
those. This is the input half of K-FAC (Martens and Grosse, 2015), measured once on the untrained model.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch

from simworld.core.random import evenly
from simworld.minds.backends.base import Call
from simworld.minds.backends.hf.backend import LocalBackend

_TOKENS = 1024  # that the inputs are measured on
_DAMPING = 0.01  # of the mean variance, added to that of every direction

Whitening = Callable[[Any], Any]  # of a matrix whose rows are as long as a layer's inputs


@torch.no_grad()
def whitenings(backend: LocalBackend, calls: Sequence[Call]) -> dict[Any, Whitening]:
    """For each of the adapters' input matrices, from what its layer is given in these calls."""
    groups = backend.groups(calls)
    inputs: dict[Any, list[Any]] = {each: [] for each in backend.model.modules() if hasattr(each, "lora_A")}

    def keep(layer: Any, given: Any) -> None:
        rows = given[0].reshape(-1, given[0].shape[-1])[1:]  # the first token's states are huge, and always the same
        inputs[layer].append(rows[evenly(len(rows), max(_TOKENS // len(groups), 1)).tolist()].float())

    with ExitStack() as hooks, backend.model.disable_adapter():
        for layer in inputs:
            hooks.enter_context(layer.register_forward_pre_hook(keep))
        for group in groups:
            backend.scores(group)
    found: dict[Any, Whitening] = {}
    for layer in [each for each in inputs if sum(map(len, inputs[each]))]:
        found |= dict.fromkeys(layer.lora_A.parameters(), _whitening(torch.cat(inputs.pop(layer))))
    return found


def _whitening(rows: Any) -> Whitening:
    _, sizes, directions = (each.to(rows.device) for each in torch.linalg.svd(rows.cpu(), full_matrices=False))
    variances = sizes**2 / (sizes**2).sum().clamp(min=1e-20) * rows.shape[1]  # as multiples of their mean
    unseen = _DAMPING**-0.5
    changes = (variances + _DAMPING) ** -0.5 - unseen
    return lambda matrix: unseen * matrix + (matrix @ directions.T * changes) @ directions

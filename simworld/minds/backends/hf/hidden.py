"""Taking a model's hidden states at some of its layers, without running the layers after those."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import torch

from simworld.core.errors import InputError


class FarEnough(Exception):
    """Raised in a hook, to end a forward pass."""


def layer_stack(model: Any) -> Any:
    """The model's layers in their order, or none if they cannot be found."""
    depth = model.config.get_text_config().num_hidden_layers
    return next((each for each in model.modules() if isinstance(each, torch.nn.ModuleList) and len(each) == depth), ())


def directions(model: Any, layers: Sequence[int], forward: Callable[[], Any]) -> Any:
    """For each token that `forward` reads: its unit vector, averaged over these layers, which count from 1."""
    stack = layer_stack(model)
    if max(layers) > len(stack):
        raise InputError(f"a forecaster needs layer {max(layers)} of the model, and {len(stack)} were found.")
    found = []

    def keep(module: Any, given: Any, output: Any) -> None:
        states = output[0] if isinstance(output, tuple) else output
        found.append(torch.nn.functional.normalize(states[0].float(), dim=-1))
        if len(found) == len(layers):
            raise FarEnough

    with ExitStack() as hooks, suppress(FarEnough):
        for layer in layers:
            hooks.enter_context(stack[layer - 1].register_forward_hook(keep))
        forward()
    return torch.stack(found).mean(0).cpu()

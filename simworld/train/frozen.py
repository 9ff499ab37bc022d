"""A model in training reads each beginning of a prompt only once with the layers that are not trained."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch

from simworld.minds.backends.hf import self_check
from simworld.minds.backends.hf.backend import LocalBackend
from simworld.minds.backends.hf.hidden import FarEnough, layer_stack
from simworld.minds.backends.hf.load import Weights
from simworld.minds.backends.hf.prefix_tree import TokenTree
from simworld.minds.settings import MindSettings

logger = logging.getLogger(__name__)

_MOST_BYTES = 2**30  # of kept states. Prompts that come after these are read afresh each time.


class TrainingBackend(LocalBackend):
    """Keeps what the first `frozen` layers make of each token, which depends only on the tokens before it."""

    def __init__(self, name: str, settings: MindSettings, weights: Weights, frozen: int) -> None:
        super().__init__(name, settings, weights)
        self._layers, self._frozen = layer_stack(self.model), frozen
        self._nodes: dict[tuple[int, int], int] = {}  # by a parent's number and a token, as in a tree
        self._kept: list[Any] = []
        if frozen and not (self._branches and self._can_skip()):
            logger.info("%s cannot skip its frozen layers, so they read every prompt afresh.", name)
            self._frozen = 0

    def _read(self, tree: TokenTree, **more: Any) -> Any:
        if not self._frozen:
            return super()._read(tree, **more)
        with self._starting_from(self._frozen_states(tree)):
            return super()._read(tree, **more)

    def _frozen_states(self, tree: TokenTree) -> Any:
        numbers: list[int | None] = []
        for token, parent in zip(tree.tokens, tree.parents, strict=True):
            before = -1 if parent < 0 else numbers[parent]
            numbers.append(None if before is None else self._nodes.get((before, token)))
        new = [node for node, number in enumerate(numbers) if number is None]
        fresh = dict(zip(new, self._computed(tree, new), strict=True)) if new else {}
        states = torch.stack([fresh[node] if n is None else self._kept[n] for node, n in enumerate(numbers)])
        if (len(self._kept) + len(new)) * states[0].nbytes <= _MOST_BYTES:
            for node in new:
                before = -1 if tree.parents[node] < 0 else numbers[tree.parents[node]]
                assert before is not None, "a parent comes before its children"
                numbers[node] = self._nodes[before, tree.tokens[node]] = len(self._kept)
                self._kept.append(fresh[node])
        return states[None]

    @torch.no_grad()
    def _computed(self, tree: TokenTree, nodes: list[int]) -> Any:
        """Their ancestors are read again, since keeping every layer's keys and values would take far more memory."""
        mask, found = tree.mask(), []
        rows = np.flatnonzero(mask[nodes].any(axis=0))

        def keep(module: Any, given: Any) -> None:
            found.append(given[0])
            raise FarEnough

        tokens, positions = (np.take(each, rows).tolist() for each in (tree.tokens, tree.positions))
        with self._layers[self._frozen].register_forward_pre_hook(keep), suppress(FarEnough):
            self._forward(tokens, positions, mask[np.ix_(rows, rows)], use_cache=False)
        return found[0][0, np.searchsorted(rows, nodes).tolist()]

    @contextmanager
    def _starting_from(self, states: Any) -> Iterator[None]:
        with ExitStack() as undo:
            for layer in self._layers[: self._frozen]:
                layer.forward = lambda *given, **named: states
                undo.callback(delattr, layer, "forward")
            first = self._layers[self._frozen]
            undo.enter_context(first.register_forward_pre_hook(lambda module, given: (states, *given[1:])))
            yield

    @torch.no_grad()
    def _can_skip(self) -> bool:
        """In some models the layers pass more than their states along."""
        tree = TokenTree()
        tree.add(self._chat.encode(self_check.TEXT))
        try:
            skipped = self._read(tree, use_cache=False).logits
        except (RuntimeError, TypeError, ValueError, IndexError, AttributeError, KeyError):
            return False
        return bool(torch.allclose(skipped, super()._read(tree, use_cache=False).logits, atol=1e-3))

"""Token sequences merged into a tree, so that a model reads each shared beginning once."""

from collections.abc import Sequence

import numpy as np


class TokenTree:
    """Laid out as one sequence in which each token attends only to its ancestors."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self.positions: list[int] = []
        self._children: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, sequence: Sequence[int]) -> list[int]:
        """Add a sequence, and return the node of each of its tokens."""
        path, parent = [], -1
        for position, token in enumerate(sequence):
            node = self._children.setdefault((parent, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.parents.append(parent)
                self.positions.append(position)
            path.append(node)
            parent = node
        return path

    def mask(self) -> np.ndarray:
        """Which nodes each node may attend to."""
        mask = np.eye(len(self), dtype=bool)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                mask[node, :node] = mask[parent, :node]
        return mask

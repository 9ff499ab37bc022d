"""Attention over a token tree, a block of nodes at a time, so that no time goes on branches that they cannot see."""

from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "simworld_tree"
_BLOCK = 192

Blocks = list[tuple[slice, Any, Any]]  # some nodes, all that any of them sees, and the bias between the two


def blocks(mask: np.ndarray, bias: Any) -> Blocks:
    found = []
    for start in range(0, len(mask), _BLOCK):
        rows = slice(start, start + _BLOCK)
        seen = torch.from_numpy(np.flatnonzero(mask[rows].any(axis=0))).to(bias.device)
        found.append((rows, seen, bias[..., rows, seen]))
    return found


def _attend(module: Any, query: Any, key: Any, value: Any, mask: Any, tree: Blocks | None = None, **more: Any) -> Any:
    if tree is None:
        return sdpa_attention_forward(module, query, key, value, mask, **more)
    parts = [
        sdpa_attention_forward(module, query[:, :, rows], key[:, :, seen], value[:, :, seen], bias, **more)[0]
        for rows, seen, bias in tree
    ]
    return torch.cat(parts, dim=1), None


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, sdpa_mask)

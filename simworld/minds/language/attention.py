"""Attention over a token tree, a block of nodes at a time, so that no time goes on branches that they cannot see."""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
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
    if mask is None:
        return sdpa_attention_forward(module, query, key, value, mask, **more)
    attend = partial(_grouped, scale=more.get("scaling"))
    if tree is None:
        return attend(query, key, value, mask), None
    parts = [attend(query[:, :, rows], key[:, :, seen], value[:, :, seen], bias) for rows, seen, bias in tree]
    return torch.cat(parts, dim=1), None


def _grouped(query: Any, key: Any, value: Any, mask: Any, scale: float | None) -> Any:
    """Given a mask, transformers copies the keys once for each head that shares them. This does not."""
    return scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=True).transpose(1, 2)


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, sdpa_mask)

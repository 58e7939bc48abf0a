"""Attention for bfloat16 on a CPU, where torch's fused kernel is no faster than it is in float32."""

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.masking_utils import eager_mask

_NAME = "dreamland_by_head"


def _attend_by_head(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    **unused: object,
) -> tuple[Tensor, None]:
    """One head at a time, so that its scores stay in the processor's cache. It has no dropout.

    Args:
        query: (rows, heads, tokens, width).
        key, value: Likewise, but several of the query's heads may share each of theirs.
        attention_mask: (rows, 1, query's tokens, key's tokens), which is added to the scores.

    Returns:
        The mixed values (rows, tokens, heads, width), and None in place of the weights.
    """
    sharing = query.shape[1] // key.shape[1]
    keys = key.unbind(dim=1)
    values = value.unbind(dim=1)
    mixed = []
    for head, head_query in enumerate((query * scaling).unbind(dim=1)):
        scores = head_query @ keys[head // sharing].mT
        if attention_mask is not None:
            scores = scores + attention_mask[:, 0]
        mixed.append(scores.softmax(dim=-1).to(value.dtype) @ values[head // sharing])
    return torch.stack(mixed, dim=2), None


def attend_by_head(model: PreTrainedModel) -> None:
    """Make a model whose attention is plain, with no cap or bias on its scores, use this one."""
    AttentionInterface.register(_NAME, _attend_by_head)
    AttentionMaskInterface.register(_NAME, eager_mask)
    model.set_attn_implementation(_NAME)

"""How likely a model finds given replies. Tuning raises that, and scoring compares it between options.

The exchanges about one picture start alike, and the picture is most of their tokens. So they are merged into a tree,
which the model reads in one pass with each token seeing only its ancestors. The result is that of separate passes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from transformers import PreTrainedModel

from dreamland.vlm.chat import ChatEncoder, Exchange

_NO_PARENT = -1


class _Tokens(NamedTuple):
    prompt: list[int]  # its picture is still one placeholder
    reply: list[int]  # up to the token that ends the turn


def _tokenize(encoder: ChatEncoder, exchange: Exchange, image_count: int) -> _Tokens:
    question, reply = exchange
    prompt = encoder.tokens(encoder.chat(question, image_count))
    whole = encoder.tokens(encoder.chat(question, image_count, reply))
    # A reply's first token may take in the prompt's last space.
    shared = 0
    while shared < len(prompt) and prompt[shared] == whole[shared]:
        shared += 1
    return _Tokens(prompt=whole[:shared], reply=whole[shared:])


def _log_probabilities(logits: torch.Tensor, reply: Sequence[int]) -> torch.Tensor:
    """Of each token of a reply, from the logits (tokens, vocabulary) that predict it."""
    targets = torch.tensor(reply, device=logits.device)
    return -torch.nn.functional.cross_entropy(logits.float(), targets, reduction="none")


class _TokenTree:
    """Sequences of tokens that share their beginnings. A node is an index into `tokens`, and follows its parent."""

    def __init__(self, trunk: Sequence[int]) -> None:
        self.tokens = list(trunk)
        self._parents = list(range(_NO_PARENT, len(trunk) - 1))
        self._trunk_end = len(trunk) - 1
        self._children: dict[tuple[int, int], int] = {}  # by parent and token

    def add(self, branch: Sequence[int]) -> list[int]:
        """Add tokens that follow the trunk. Return the trunk's last node, and then theirs."""
        path = [self._trunk_end]
        for token in branch:
            parent = path[-1]
            if (parent, token) not in self._children:
                self._children[parent, token] = len(self.tokens)
                self.tokens.append(token)
                self._parents.append(parent)
            path.append(self._children[parent, token])
        return path

    def visibility(self) -> np.ndarray:
        """Bool (nodes, nodes): each row marks a node and its ancestors."""
        visible = np.eye(len(self.tokens), dtype=bool)
        for node, parent in enumerate(self._parents):
            if parent != _NO_PARENT:
                visible[node] |= visible[parent]
        return visible


def separate_likelihoods(
    model: PreTrainedModel, encoder: ChatEncoder, exchanges: Sequence[Exchange], images: Sequence[np.ndarray]
) -> list[torch.Tensor]:
    """For each exchange, the log probability (tokens,) of each token of its reply. It takes a pass for each."""
    likelihoods = []
    for exchange in exchanges:
        question, reply = exchange
        reply_tokens = _tokenize(encoder, exchange, len(images)).reply
        inputs = encoder.inputs(encoder.chat(question, len(images), reply), images).to(model.device, model.dtype)
        logits = model(**inputs, use_cache=False, logits_to_keep=len(reply_tokens) + 1).logits[0]
        likelihoods.append(_log_probabilities(logits[:-1], reply_tokens))
    return likelihoods


def merged_likelihoods(
    model: PreTrainedModel, encoder: ChatEncoder, exchanges: Sequence[Exchange], images: Sequence[np.ndarray]
) -> list[torch.Tensor]:
    """The same as `separate_likelihoods`, in one pass. The model must have plain positions and one causal mask."""
    first_question, _ = exchanges[0]
    chat = encoder.chat(first_question, len(images))
    inputs = encoder.inputs(chat, images).to(model.device, model.dtype)

    # The trunk is the processor's tokens to the end of the picture. It stands for a prompt's tokens to its placeholder.
    unexpanded = encoder.tokens(chat)
    text_start = unexpanded.index(model.config.image_token_id) + 1 if images else 0
    text_length = len(unexpanded) - text_start
    tree = _TokenTree(trunk=inputs["input_ids"][0, :-text_length].tolist())

    replies = []
    predicting_nodes = []  # for each reply, the node before each of its tokens
    for exchange in exchanges:
        tokens = _tokenize(encoder, exchange, len(images))
        path = tree.add(tokens.prompt[text_start:] + tokens.reply[:-1])
        replies.append(tokens.reply)
        predicting_nodes.append(path[-len(tokens.reply) :])

    visible = torch.from_numpy(tree.visibility())
    mask = torch.zeros(visible.shape, dtype=model.dtype).masked_fill(~visible, torch.finfo(model.dtype).min)
    depths = visible.sum(dim=1) - 1
    inputs["input_ids"] = torch.tensor([tree.tokens], device=model.device)
    inputs["attention_mask"] = mask[None, None].to(model.device)
    inputs["position_ids"] = depths[None].to(model.device)

    kept_nodes = sorted({node for nodes in predicting_nodes for node in nodes})
    logits = model(**inputs, use_cache=False, logits_to_keep=torch.tensor(kept_nodes, device=model.device)).logits[0]
    rows = {node: row for row, node in enumerate(kept_nodes)}
    return [
        _log_probabilities(logits[[rows[node] for node in nodes]], reply)
        for nodes, reply in zip(predicting_nodes, replies, strict=True)
    ]

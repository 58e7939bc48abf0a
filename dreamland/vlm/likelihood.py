"""How likely a model finds given replies. Tuning raises that, and scoring compares it between options.

The exchanges about one picture start alike, and the picture is most of their tokens. So they are merged into a tree,
which the model reads in one pass with each token seeing only its ancestors. The result is that of separate passes.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

if TYPE_CHECKING:
    from dreamland.vlm.local import Exchange, LocalVlm


def _tokens(vlm: "LocalVlm", exchange: "Exchange", pictures: int) -> tuple[list[int], list[int]]:
    """The prompt, with its picture not yet expanded; and the reply, up to the token that ends the turn."""
    tokenizer, prompt = vlm.processor.tokenizer, vlm.chat(exchange[0], pictures)
    asked, whole = tokenizer([prompt, vlm.chat(exchange[0], pictures, exchange[1]).rstrip()], add_special_tokens=False)[
        "input_ids"
    ]
    # A reply's first token may take in the prompt's last space.
    shared = next((n for n, (a, b) in enumerate(zip(asked, whole, strict=False)) if a != b), len(asked))
    return whole[:shared], whole[shared:]


def _log_probabilities(logits: torch.Tensor, rows: Sequence[int], reply: Sequence[int]) -> torch.Tensor:
    return -torch.nn.functional.cross_entropy(
        logits[list(rows)].float(), torch.tensor(reply, device=logits.device), reduction="none"
    )


def _alone(vlm: "LocalVlm", exchange: "Exchange", images: list[np.ndarray]) -> torch.Tensor:
    reply = _tokens(vlm, exchange, len(images))[1]
    inputs = vlm.inputs(vlm.chat(exchange[0], len(images), exchange[1]).rstrip(), images)
    logits = vlm.model(**inputs, use_cache=False, logits_to_keep=len(reply) + 1).logits[0]
    return _log_probabilities(logits, range(-len(reply) - 1, -1), reply)


def _merged(vlm: "LocalVlm", exchanges: Sequence["Exchange"], images: list[np.ndarray]) -> list[torch.Tensor]:
    pairs, chat = (
        [_tokens(vlm, exchange, len(images)) for exchange in exchanges],
        vlm.chat(exchanges[0][0], len(images)),
    )
    inputs: dict[str, Any] = dict(vlm.inputs(chat, images))
    # The processor's tokens up to the end of the picture replace the tokenizer's up to the picture's placeholder.
    plain = vlm.processor.tokenizer(chat, add_special_tokens=False)["input_ids"]
    skipped = plain.index(vlm.model.config.image_token_id) + 1 if images else 0
    tokens = inputs["input_ids"][0, : skipped - len(plain)].tolist()
    trunk, parents, nodes, paths = len(tokens), list(range(-1, len(tokens) - 1)), dict[tuple[int, int], int](), []
    for prompt, reply in pairs:
        path = [trunk - 1]
        for token in [*prompt[skipped:], *reply[:-1]]:
            path.append(nodes.setdefault((path[-1], token), len(tokens)))
            if path[-1] == len(tokens):
                tokens.append(token)
                parents.append(path[-2])
        paths.append(path[-len(reply) :])
    sees = np.eye(len(tokens), dtype=bool)
    for node, parent in enumerate(parents):
        sees[node] |= parent >= 0 and sees[parent]
    read, device, dtype = sorted({node for path in paths for node in path}), vlm.model.device, vlm.model.dtype
    mask = torch.zeros(sees.shape, dtype=dtype).masked_fill(torch.from_numpy(~sees), torch.finfo(dtype).min)
    inputs |= {
        "input_ids": torch.tensor([tokens], device=device),
        "attention_mask": mask[None, None].to(device),
        "position_ids": torch.from_numpy(sees.sum(axis=1) - 1)[None].to(device),
    }
    logits = vlm.model(**inputs, use_cache=False, logits_to_keep=torch.tensor(read, device=device)).logits[0]
    return [
        _log_probabilities(logits, [read.index(node) for node in path], reply)
        for path, (_, reply) in zip(paths, pairs, strict=True)
    ]


def token_likelihoods(vlm: "LocalVlm", exchanges: Sequence["Exchange"], image: np.ndarray | None) -> list[torch.Tensor]:
    """The log probability of each token of each reply."""
    images = [] if image is None else [image]
    return _merged(vlm, exchanges, images) if vlm.is_plain else [_alone(vlm, pair, images) for pair in exchanges]

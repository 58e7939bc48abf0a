"""Asking a vision-language model, here or behind an OpenAI-compatible endpoint."""

import warnings
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from dreamland.core.outputs import PathLike
from dreamland.vlm.errors import CutOff, NoReply, Refusal

__all__ = ["CutOff", "NoReply", "Refusal", "Vlm", "ask_or_warn", "default_model", "load_vlm"]

SMALL_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
LARGE_MODEL = "OpenGVLab/InternVL3-8B-hf"


class Vlm(Protocol):
    """A model that answers in text."""

    name: str

    def ask(self, text: str, images: Sequence[np.ndarray] = ()) -> str:
        """A short reply about uint8 RGB pictures (H, W, 3).

        Raises:
            NoReply: The model refused, or spent all its tokens on thinking.
        """


def ask_or_warn(vlm: Vlm, text: str, images: Sequence[np.ndarray] = ()) -> str:
    """`vlm.ask`, for work that can go on without a reply. If there is none, it warns of why and returns ""."""
    try:
        return vlm.ask(text, images)
    except NoReply as reason:
        warnings.warn(str(reason), stacklevel=2)
        return ""


def default_model(device: str) -> str:
    """The hub id of a model that suits a torch device, such as "cpu" or "cuda:0"."""
    return SMALL_MODEL if device == "cpu" else LARGE_MODEL


def load_vlm(
    model: str | None = None,
    endpoint: str | None = None,
    adapter: PathLike | None = None,
    device: str = "cpu",
    **options: Any,
) -> Vlm:
    """Load a transformers model, or connect to a served one.

    Args:
        model: A hub id or a folder, or the name by which the endpoint knows its model. A local model defaults to the
            adapter's, or else to SmolVLM.
        endpoint: The base URL of an OpenAI-compatible server.
        adapter: The folder of a LoRA for a local model.
        device: The torch device of a local model.
        options: Further keywords of `LocalVlm`. An endpoint takes only `max_tokens` of them.
    """
    if endpoint is None:
        from dreamland.vlm.local import LocalVlm, adapter_settings

        if not model and adapter:
            model = adapter_settings(adapter)["model"]
        return LocalVlm(str(model or SMALL_MODEL), adapter=adapter, device=device, **options)
    if model is None:
        raise ValueError("Name the endpoint's model with --vlm.")
    if adapter is not None:
        raise ValueError("An adapter is loaded into a local model. For an endpoint, name the adapter as its model.")
    from dreamland.vlm.remote import RemoteVlm

    return RemoteVlm(endpoint, model, max_tokens=options.get("max_tokens"))

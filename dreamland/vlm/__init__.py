"""Asking a vision-language model, here or behind an OpenAI-compatible endpoint."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from dreamland.core.outputs import PathLike

SMALL, LARGE = "HuggingFaceTB/SmolVLM-256M-Instruct", "OpenGVLab/InternVL3-8B-hf"


class Vlm(Protocol):
    name: str

    def ask(self, text: str, images: Sequence[np.ndarray] = ()) -> str:
        """A short reply about uint8 RGB pictures."""


def default_model(device: str) -> str:
    return SMALL if device == "cpu" else LARGE


def load_vlm(
    model: str | None = None,
    endpoint: str | None = None,
    adapter: PathLike | None = None,
    device: str = "cpu",
    **options: Any,
) -> Vlm:
    """A transformers model by hub id or folder, with a LoRA `adapter`; or the `model` that an `endpoint` serves.

    The model defaults to the adapter's, or else to SmolVLM. `options` are `LocalVlm`'s.
    """
    if endpoint is None:
        from dreamland.vlm.local import LocalVlm, adapter_settings

        model = model or (adapter and adapter_settings(adapter)["model"]) or SMALL
        return LocalVlm(str(model), adapter, device, **options)
    if model is None:
        raise ValueError("Name the endpoint's model with --vlm.")
    if adapter is not None:
        raise ValueError("An adapter is loaded into a local model. For an endpoint, name the adapter as its model.")
    from dreamland.vlm.remote import RemoteVlm

    return RemoteVlm(endpoint, model)

"""The protocols of stages 2 and 3, and what `editor=` and `renderer=` can name."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from dreamland.core import checks
from dreamland.renderers.adapters import is_adapter
from dreamland.renderers.families import FAMILIES
from dreamland.renderers.realtime.weights_file import SHIPPED, read_weights
from dreamland.world.layers import Array, Layers

NAMES = ("realtime", "sim", *FAMILIES)


class Editor(Protocol):
    """Stage 2 in pixels. The embedded editor works in 3D instead, before the layers are drawn.

    If it has a `fingerprint`, as a generator does, a hit in the cache saves its work too.
    """

    def edit(self, layers: Layers, editable: np.ndarray, prompts: Sequence[str], seeds: Sequence[int]) -> Layers:
        """New layers for a batch. Whatever it returns outside `editable` is thrown away."""


class Generator(Protocol):
    fingerprint: str  # differs whenever the weights or a setting that affects the pixels does
    slow: bool  # whether it is worth caching by default

    def generate(self, layers: Layers, preserved: Array, prompts: Sequence[str], seeds: Sequence[int]) -> Array:
        """uint8 RGB (N, H, W, 3) for a batch. A frame may depend on its own layers, prompt and seed only.

        A user's generator is given NumPy arrays.
        """


def is_embedded(generator: Generator | None) -> bool:
    """Whether it is "sim" or a real-time network, which read the shaded image and not the prompt."""
    return generator is None or getattr(generator, "embedded", False)


def names_large_model(renderer: Any) -> bool:
    """Whether `renderer=` is a diffusion model or the user's own, which is known without loading it."""
    if isinstance(renderer, str | os.PathLike):
        return renderer in FAMILIES or (renderer not in NAMES and is_adapter(renderer, "generator"))
    return isinstance(renderer, Mapping) or not is_embedded(renderer)


def build(kind: Callable[..., Any], options: Mapping[str, Any], device: str) -> Any:
    """Make a diffusion stage from a user's dict."""
    for name in options:
        checks.choice(f"option of {kind.__name__}", name, inspect.signature(kind).parameters)
    return kind(**{"device": device, **options})


def load_editor(editor: Any, device: str) -> Editor | None:
    """The editor that `editor=` names."""
    if editor is None or hasattr(editor, "edit"):
        return editor
    options = editor if isinstance(editor, Mapping) else {"checkpoint": editor}
    if not isinstance(options.get("checkpoint"), str | os.PathLike):
        raise ValueError(
            "editor must be the path of a `dreamland train editor` run, a dict with that as 'checkpoint', or an "
            f"object with an `edit` method, not {editor!r}."
        )
    from dreamland.renderers.diffusion import FluxEditor

    return build(FluxEditor, options, device)


def load_generator(renderer: Any, device: str) -> Generator | None:
    """The generator that `renderer=` names, or None for "sim"."""
    if hasattr(renderer, "generate"):
        if not (isinstance(getattr(renderer, "fingerprint", None), str) and hasattr(renderer, "slow")):
            raise ValueError("A generator needs a `fingerprint` string and a `slow` flag beside its `generate` method.")
        return renderer
    if renderer == "sim":
        return None
    if isinstance(renderer, str) and renderer in FAMILIES:
        renderer = {"name": renderer}
    elif isinstance(renderer, str | os.PathLike) and renderer != "realtime" and is_adapter(renderer, "generator"):
        renderer = {"checkpoint": renderer}
    if isinstance(renderer, Mapping):
        from dreamland.renderers.diffusion import DiffusionGenerator

        return build(DiffusionGenerator, renderer, device)
    if renderer == "realtime":
        path = SHIPPED
    elif isinstance(renderer, str | os.PathLike) and renderer and Path(renderer).exists():
        path = Path(renderer) / SHIPPED.name if Path(renderer).is_dir() else Path(renderer)
    else:
        raise ValueError(
            f"Unknown renderer {renderer!r}.{checks.suggestion(renderer, NAMES)} Valid choices: {', '.join(NAMES)}, "
            "the path of a `dreamland train realtime` or `train generator` run, a dict of options, or a Generator."
        )
    if device == "cpu":
        from dreamland.renderers.realtime.cpu import CpuRealtime

        return CpuRealtime(read_weights(path))
    from dreamland.renderers.realtime.gpu import CudaRealtime

    return CudaRealtime(read_weights(path), device)

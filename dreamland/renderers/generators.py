"""The protocols of editors and generators, and what `editor=` and `renderer=` can name."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeGuard, TypeVar

import numpy as np

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers.adapters import is_adapter
from dreamland.renderers.families import FAMILIES, TURBO
from dreamland.renderers.realtime.weights_file import SHIPPED, Weights, read_weights
from dreamland.renderers.viewpoints import Viewpoints
from dreamland.world.layers import Array, Layers

_DIFFUSION_NAMES = (TURBO, *FAMILIES)
NAMES = ("realtime", "sim", *_DIFFUSION_NAMES)


class Editor(Protocol):
    """Changes the background in pixels. The embedded editor works in 3D instead, before the layers are drawn.

    If it has a `fingerprint`, as a generator does, a hit in the cache saves its work too.
    """

    def edit(self, layers: Layers, editable: np.ndarray, prompts: Sequence[str], seeds: Sequence[int]) -> Layers:
        """New layers for a batch. Whatever it returns outside `editable` is thrown away."""


class Generator(Protocol):
    """Repaints frames."""

    fingerprint: str  # differs whenever the weights or a setting that affects the pixels does
    slow: bool  # whether it is worth caching by default

    def generate(self, layers: Layers, preserved: Array, prompts: Sequence[str], seeds: Sequence[int]) -> Array:
        """uint8 RGB (N, H, W, 3) for a batch. A frame may depend on its own layers, prompt and seed only.

        A user's generator is given NumPy arrays.
        """


class SurfaceGenerator(Generator, Protocol):
    """A generator that is also told where the cameras and the actors stand. The cache's key then covers that too."""

    follows_surfaces: bool  # True

    def generate(
        self,
        layers: Layers,
        preserved: Array,
        prompts: Sequence[str],
        seeds: Sequence[int],
        viewpoints: Viewpoints | None = None,
    ) -> Array:
        """As a `Generator`'s, but the layers may be tensors on a GPU. A user's own env has no `viewpoints`."""


Options = Mapping[str, Any]  # the keywords of a diffusion model's class
RendererChoice = PathLike | Options | Generator
EditorChoice = PathLike | Options | Editor | None
Model = TypeVar("Model")


def names_large_model(renderer: RendererChoice) -> bool:
    """Whether `renderer=` is a diffusion model or the user's own, which is known without loading it.

    The others are "sim" and the real-time networks, which read the shaded image and not the prompt.
    """
    if isinstance(renderer, str | os.PathLike):
        return renderer in _DIFFUSION_NAMES or (renderer not in NAMES and is_adapter(renderer, "generator"))
    return not getattr(renderer, "embedded", False)


def names_turbo(renderer: RendererChoice) -> bool:
    """Whether `renderer=` is "turbo", or a dict of its options."""
    return (renderer.get("name") if isinstance(renderer, Mapping) else renderer) == TURBO


def follows_surfaces(generator: Generator | None) -> TypeGuard[SurfaceGenerator]:
    """Whether it asks for the frames' `Viewpoints`."""
    return bool(getattr(generator, "follows_surfaces", False))


def is_slow(renderer: RendererChoice) -> bool:
    """Whether the frames of `renderer=` are worth caching by default, which is known without loading it."""
    return bool(getattr(renderer, "slow", names_large_model(renderer) and not names_turbo(renderer)))


def build(kind: Callable[..., Model], options: Options, device: str) -> Model:
    """Make a diffusion model from a user's dict, whose own "device" comes before `device`."""
    for name in options:
        checks.choice(f"option of {kind.__name__}", name, inspect.signature(kind).parameters)
    return kind(**{"device": device, **options})


def _is_editor(value: object) -> TypeGuard[Editor]:
    return hasattr(value, "edit")


def _is_generator(value: object) -> TypeGuard[Generator]:
    has_fingerprint = isinstance(getattr(value, "fingerprint", None), str)
    return has_fingerprint and hasattr(value, "slow") and hasattr(value, "generate")


def _as_given(model: Model, device: str) -> Model:
    return model


def _load_diffusion_editor(options: Options, device: str) -> Editor:
    from dreamland.renderers.diffusion import FluxEditor

    return build(FluxEditor, options, device)


def _load_diffusion_generator(options: Options, device: str) -> Generator:
    from dreamland.renderers.diffusion import DiffusionGenerator, TurboGenerator

    if "name" in options:
        checks.choice("diffusion model", options["name"], _DIFFUSION_NAMES)
    if names_turbo(options):
        return build(TurboGenerator, {key: value for key, value in options.items() if key != "name"}, device)
    return build(DiffusionGenerator, options, device)


def _load_realtime(weights: Weights, device: str) -> Generator:
    if device == "cpu":
        from dreamland.renderers.realtime.cpu import CpuRealtime

        return CpuRealtime(weights)
    from dreamland.renderers.realtime.gpu import CudaRealtime

    return CudaRealtime(weights, device)


def editor_loader(editor: EditorChoice) -> Callable[[str], Editor | None]:
    """Check `editor=`, and return a function that loads it onto a resolved device."""
    if editor is None:
        return partial(_as_given, None)
    if _is_editor(editor):
        return partial(_as_given, editor)
    options = editor if isinstance(editor, Mapping) else {"checkpoint": editor}
    if not isinstance(options.get("checkpoint"), str | os.PathLike):
        raise ValueError(
            "editor must be the path of a `dreamland train editor` run, a dict with that as 'checkpoint', or an "
            f"object with an `edit` method, not {editor!r}."
        )
    return partial(_load_diffusion_editor, options)


def generator_loader(renderer: RendererChoice) -> Callable[[str], Generator | None]:
    """Check `renderer=`, and return a function that loads it onto a resolved device. "sim" loads as None."""
    if _is_generator(renderer):
        return partial(_as_given, renderer)
    if hasattr(renderer, "generate"):
        raise ValueError("A generator needs a `fingerprint` string and a `slow` flag beside its `generate` method.")
    if isinstance(renderer, Mapping):
        return partial(_load_diffusion_generator, renderer)
    if renderer == "sim":
        return partial(_as_given, None)
    if renderer == "realtime":
        return partial(_load_realtime, read_weights(SHIPPED))
    if isinstance(renderer, str) and renderer in _DIFFUSION_NAMES:
        return partial(_load_diffusion_generator, {"name": renderer})
    if not (isinstance(renderer, str | os.PathLike) and renderer and Path(renderer).exists()):
        raise ValueError(
            f"Unknown renderer {renderer!r}.{checks.suggestion(renderer, NAMES)} Valid choices: {', '.join(NAMES)}, "
            "the path of a `dreamland train realtime` or `train generator` run, a dict of options, or a Generator."
        )
    path = Path(renderer)
    if is_adapter(path, "generator"):
        return partial(_load_diffusion_generator, {"checkpoint": path})
    return partial(_load_realtime, read_weights(path / SHIPPED.name if path.is_dir() else path))

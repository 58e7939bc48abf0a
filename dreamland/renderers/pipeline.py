"""Stages 2 and 3 for a batch: edit the layers, look in the cache, generate what is missing."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dreamland.renderers.cache import choose_cache, frame_key
from dreamland.renderers.devices import resolve_device
from dreamland.renderers.generators import Editor, is_embedded, load_editor, load_generator
from dreamland.renderers.scenery.prompts import report_unused
from dreamland.world.layers import Array, Layers, Preserve, to_numpy


class Pipeline:
    """`DreamObservation` describes the arguments."""

    def __init__(
        self,
        renderer: Any = "realtime",
        cache: Any = None,
        editor: Any = None,
        preserve: Any = None,
        device: object = "auto",
    ) -> None:
        self._device = resolve_device(device)
        self._preserve = Preserve(**preserve) if isinstance(preserve, Mapping) else preserve or Preserve()
        if not isinstance(self._preserve, Preserve):
            raise ValueError(f"preserve must be a dreamland.Preserve(add=..., remove=...), not {preserve!r}.")
        self.editor: Editor | None = load_editor(editor, self._device)
        self.generator = load_generator(renderer, self._device)
        self._owns_generator, self._embedded = self.generator is not renderer, is_embedded(self.generator)
        if self._embedded and not getattr(self.editor, "edits_image", True):
            raise ValueError(
                'This editor changes depth and classes, which "sim" and "realtime" do not draw from. '
                'Give it a diffusion renderer, such as "flux".'
            )
        self.reads_prompts = not self._embedded or editor is not None
        self.is_identity = self.generator is None and editor is None
        self.cache = choose_cache(cache, bool(self.generator and self.generator.slow))
        self._editor_print = getattr(self.editor, "fingerprint", "")
        self.fingerprint = " ".join(filter(None, [getattr(self.generator, "fingerprint", "sim"), self._editor_print]))

    def report_unused(self, prompt: str) -> None:
        """Warn of words that neither the 3D background nor these stages heed."""
        if not self.reads_prompts:
            report_unused(prompt)

    def __call__(self, layers: Layers, prompts: Sequence[str], seeds: Sequence[int]) -> Array:
        """The images (N, H, W, 3) for a batch of layers."""
        if self.is_identity:
            return layers.image
        if self.reads_prompts or self.cache.enabled or self._device == "cpu":
            layers = layers.numpy()
        preserved = layers.preserved(self._preserve)
        if self.editor and not self._editor_print:
            layers = self._edit(layers, preserved, prompts, seeds)  # the cache can know it only by what it made
        cached = self.cache.enabled and self.generator
        return (self._cached if cached else self._generate)(layers, preserved, prompts, seeds)

    def _edit(self, layers: Layers, preserved: np.ndarray, prompts: Sequence[str], seeds: Sequence[int]) -> Layers:
        assert self.editor
        return layers.overlay(self.editor.edit(layers.map(np.copy), ~preserved, prompts, seeds), preserved)

    def _generate(self, layers: Layers, preserved: Array, prompts: Sequence[str], seeds: Sequence[int]) -> Array:
        if self._editor_print:
            layers = self._edit(layers, preserved, prompts, seeds)
        if self.generator is None:
            return layers.image
        images = self.generator.generate(layers, preserved, prompts, seeds)
        if tuple(images.shape) != tuple(layers.image.shape) or not str(images.dtype).endswith("uint8"):
            raise ValueError(
                f"A generator must return uint8 {tuple(layers.image.shape)}, not {images.dtype} {tuple(images.shape)}."
            )
        return images

    def _cached(
        self, layers: Layers, preserved: np.ndarray, prompts: Sequence[str], seeds: Sequence[int]
    ) -> np.ndarray:
        keys = [frame_key(self.fingerprint, layers[n], preserved[n], prompts[n], seeds[n]) for n in range(len(prompts))]
        found = {key: self.cache.get(key) for key in keys}
        missing = [keys.index(key) for key, pixels in found.items() if pixels is None]
        if missing:
            images = self._generate(
                layers[missing], preserved[missing], [prompts[n] for n in missing], [seeds[n] for n in missing]
            )
            for number, image in zip(missing, to_numpy(images), strict=True):
                found[keys[number]] = pixels = image.tobytes()
                self.cache.put(keys[number], pixels)
        self.cache.hits += len(keys) - len(missing)
        self.cache.misses += len(missing)
        return np.stack([np.frombuffer(found[key] or b"", np.uint8) for key in keys]).reshape(layers.image.shape)

    def close(self) -> None:
        self.cache.close()
        if self._owns_generator and hasattr(self.generator, "close"):
            self.generator.close()  # type: ignore[union-attr]

"""FLUX.1-Fill: as stage 2, which edits the background's layers, and to repaint part of a picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from diffusers import FluxFillPipeline
from torch import Tensor

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers import adapters
from dreamland.renderers.captions import caption
from dreamland.renderers.diffusion import conditions, flux
from dreamland.renderers.diffusion.loading import Loader, noise_sources
from dreamland.renderers.families import FLUX_FILL, PAPER_PIXELS
from dreamland.world.layers import Layers
from dreamland.world.semantics import SemanticClass


def instruction(text: str) -> str:
    return f"A depth map above a segmentation map of the same scene. {text}"


class _Filling:
    def __init__(self, model: PathLike, steps: int, guidance: float, dtype: str | None, device: str) -> None:
        self._steps, self._guidance = checks.integer("steps", steps, 1, 1000), checks.number("guidance", guidance, 0)
        self._loader = Loader(device, dtype)
        self.pipeline = self._loader.pipeline(FluxFillPipeline, model)

    def _fill(self, pictures: Tensor, masks: Tensor, texts: list[str], seeds: Sequence[int], **options: Any) -> Tensor:
        with self._loader.running():
            return self.pipeline(
                prompt=texts,
                image=pictures,
                mask_image=masks,
                height=pictures.shape[2],
                width=pictures.shape[3],
                num_inference_steps=self._steps,
                guidance_scale=self._guidance,
                generator=noise_sources(seeds),
                output_type="pt",
                **options,
            ).images


class FluxEditor(_Filling):
    """An `Editor` that makes up new depth and classes for the background, from the prompt.

    Args:
        checkpoint: the LoRA from `dreamland train editor`.
        model: a hub id or a folder, in place of the one that the checkpoint names.
        batch: frames in one call of the pipeline.
    """

    edits_image = False

    def __init__(
        self,
        checkpoint: PathLike,
        *,
        model: PathLike | None = None,
        steps: int = 28,
        guidance: float = 30.0,
        batch: int = 4,
        dtype: str | None = None,
        device: str = "auto",
    ) -> None:
        adapter = adapters.Adapter.load(checkpoint, "editor")
        self._pixels, self._batch = adapter.pixels, checks.integer("batch", batch, 1)
        super().__init__(model or adapter.model, steps, guidance, dtype, device)
        with self._loader.running():
            rank = next((len(array) for name, array in adapter.weights.items() if ".lora_A." in name), 1)
            adapter.copy_into(flux.add_lora(self.pipeline.transformer, rank))
        self._loader.note(adapters.locate(checkpoint, "editor"))
        self._loader.place(self.pipeline)
        self.fingerprint = self._loader.fingerprint("editor", self._steps, self._guidance)

    def edit(self, layers: Layers, editable: np.ndarray, prompts: Sequence[str], seeds: Sequence[int]) -> Layers:
        size = conditions.working_size(editable.shape[1:], self._pixels)
        pictures, masks = conditions.stacked(layers, size), conditions.mask_picture(editable, size).repeat(1, 1, 2, 1)
        texts = [instruction(caption(prompt, seed)) for prompt, seed in zip(prompts, seeds, strict=True)]
        parts = [slice(start, start + self._batch) for start in range(0, len(texts), self._batch)]
        filled = torch.cat([self._fill(pictures[part], masks[part], texts[part], seeds[part]) for part in parts])
        depth, semantic = conditions.unstacked(filled, layers.semantic < SemanticClass.ROAD)
        return Layers(layers.image, depth, semantic, np.zeros_like(layers.instance)).overlay(layers, editable)


class FluxInpainter(_Filling):
    """Repaints the masked part of a picture, so that it blends with the rest.

    Args:
        strength: how far the part may stray from what is there, from 0 to 1. At 1 only the text guides it.
    """

    def __init__(
        self,
        model: PathLike = FLUX_FILL,
        *,
        strength: float = 0.75,
        steps: int = 50,
        guidance: float = 30.0,
        pixels: int = PAPER_PIXELS,
        dtype: str | None = None,
        device: str = "auto",
    ) -> None:
        self._strength = checks.number("strength", strength, 0, 1)
        self._pixels = checks.integer("pixels", pixels, 16**2, 4096**2)
        super().__init__(model, steps, guidance, dtype, device)
        self._loader.place(self.pipeline)

    def inpaint(self, image: np.ndarray, mask: np.ndarray, text: str, seed: int) -> np.ndarray:
        size = conditions.working_size(mask.shape, self._pixels)
        picture, masks = conditions.from_bytes(image[None], size), conditions.mask_picture(mask[None], size)
        filled = self._fill(picture, masks, [text], [seed], strength=self._strength)
        return np.where(mask[..., None], conditions.to_bytes(filled, mask.shape)[0], image)

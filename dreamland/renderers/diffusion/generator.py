"""Stage 3 on a large model."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import diffusers
import numpy as np
import torch
from torch import Tensor

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers import adapters
from dreamland.renderers.captions import caption
from dreamland.renderers.diffusion import conditions, flux
from dreamland.renderers.diffusion.loading import Loader, noise_sources
from dreamland.renderers.families import FAMILIES, Family
from dreamland.world.layers import Layers


class DiffusionGenerator:
    """A `Generator` that draws from depth and the prompt, at its model's own size, and scales to the frame's.

    Args:
        name: a key of `families.FAMILIES`, which gives the defaults of the rest.
        model, controlnet, lora: hub ids or folders.
        checkpoint: a projection from `dreamland train generator`, which also names the model.
        steps, guidance, control_scale: as in diffusers.
        pixels: how many the model draws.
        batch: frames in one call of the pipeline.
    """

    slow = True

    def __init__(
        self,
        name: str = "flux",
        *,
        model: PathLike | None = None,
        controlnet: PathLike | None = None,
        lora: PathLike | None = None,
        checkpoint: PathLike | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        control_scale: float | None = None,
        pixels: int | None = None,
        batch: int = 4,
        dtype: str | None = None,
        device: str = "auto",
    ) -> None:
        family = FAMILIES[checks.choice("diffusion model", name, FAMILIES)]
        for option, value, taken in (
            ("checkpoint", checkpoint, family.widened),
            ("controlnet", controlnet, family.controlnet),
            ("control_scale", control_scale, family.controlnet),
            ("lora", lora, family.lora),
        ):
            if value is not None and not taken:
                raise ValueError(f"The renderer {name!r} takes no {option}.")
        adapter = None if checkpoint is None else adapters.Adapter.load(checkpoint, "generator")
        if adapter:
            family = replace(family, model=adapter.model, pixels=adapter.pixels)
        given: dict[str, Any] = {"model": model, "controlnet": controlnet, "lora": lora, "steps": steps}
        given |= {"guidance": guidance, "control_scale": control_scale, "pixels": pixels}
        self.family = family = replace(family, **{key: value for key, value in given.items() if value is not None})
        settings = (
            checks.integer("steps", family.steps, 1, 1000),
            checks.number("guidance", family.guidance, 0),
            checks.number("control_scale", family.control_scale, 0),
            checks.integer("pixels", family.pixels, 16**2, 4096**2),
        )
        self._batch, self._loader = checks.integer("batch", batch, 1), Loader(device, dtype, family.half)
        self.pipeline = self._load(family)
        if family.widened:
            change = flux.widen(self.pipeline.transformer)
            if checkpoint is not None and adapter:
                adapter.copy_into(dict(change.named_parameters()))
                self._loader.note(adapters.locate(checkpoint, "generator"))
        self._loader.place(self.pipeline)
        self.fingerprint = self._loader.fingerprint(name, *settings)

    def _load(self, family: Family) -> Any:
        parts = {}
        if family.controlnet:
            kind = diffusers.SD3ControlNetModel if "Diffusion3" in family.pipeline else diffusers.ControlNetModel
            parts["controlnet"] = self._loader.part(kind, family.controlnet)
        lora = self._loader.file(family.lora, family.lora_file) if family.lora else None
        pipeline = self._loader.pipeline(getattr(diffusers, family.pipeline), family.model, **parts)
        if lora:
            pipeline.load_lora_weights(str(lora.parent), weight_name=lora.name)
            pipeline.fuse_lora(lora_scale=family.lora_scale)
            pipeline.unload_lora_weights()
        if family.scheduler:
            pipeline.scheduler = getattr(diffusers, family.scheduler).from_config(pipeline.scheduler.config)
        return pipeline

    def _controls(self, layers: Layers, size: conditions.Size) -> dict[str, Any]:
        """Given a tensor, each pipeline has its own idea of what it holds."""
        if not self.family.controlnet:
            return {"control_image": flux.control_latents(self.pipeline, layers, size)}
        depth = conditions.disparity_picture(layers.depth, size)
        scale = {"controlnet_conditioning_scale": float(self.family.control_scale)}
        # SD3's goes straight to its VAE, which takes -1 to 1. The UNets' ControlNets take 0 to 1.
        return scale | ({"control_image": 2 * depth - 1} if "Diffusion3" in self.family.pipeline else {"image": depth})

    def _draw(self, layers: Layers, prompts: Sequence[str], seeds: Sequence[int]) -> Tensor:
        height, width = size = conditions.working_size(layers.depth.shape[1:], self.family.pixels)
        output = self.pipeline(
            prompt=[caption(prompt, seed) for prompt, seed in zip(prompts, seeds, strict=True)],
            height=height,
            width=width,
            num_inference_steps=self.family.steps,
            guidance_scale=self.family.guidance,
            generator=noise_sources(seeds),
            output_type="pt",
            **self._controls(layers, size),
        )
        if any(getattr(output, "nsfw_content_detected", None) or ()):
            warnings.warn("The model's safety checker blanked a frame. Try another prompt or seed.", stacklevel=2)
        pictures = torch.as_tensor(output.images)
        if not pictures.isfinite().all():
            raise ValueError(f'The model overflowed in {self._loader.dtype}. Give it dtype="float32".')
        return pictures

    def generate(self, layers: Layers, preserved: object, prompts: Sequence[str], seeds: Sequence[int]) -> np.ndarray:
        parts = [slice(start, start + self._batch) for start in range(0, len(prompts), self._batch)]
        with self._loader.running():
            pictures = (self._draw(layers[part], prompts[part], seeds[part]) for part in parts)
            return np.concatenate([conditions.to_bytes(batch, layers.depth.shape[1:]) for batch in pictures])

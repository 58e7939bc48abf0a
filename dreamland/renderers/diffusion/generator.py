"""A generator on a large diffusion model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import diffusers
import numpy as np
import torch
from diffusers.models import ControlNetModel, SD3ControlNetModel
from torch import Tensor

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers import adapters
from dreamland.renderers.captions import caption
from dreamland.renderers.diffusion import conditions, flux, safety
from dreamland.renderers.diffusion.loading import DiffusersPipeline, Loader, batches, noise_sources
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
        dtype: of the weights; by default float32 on a CPU, and half precision on a GPU.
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
        given: dict[str, Any] = {
            "model": model,
            "controlnet": controlnet,
            "lora": lora,
            "steps": steps,
            "guidance": guidance,
            "control_scale": control_scale,
            "pixels": pixels,
        }
        family = replace(family, **{key: value for key, value in given.items() if value is not None})
        self.family = family
        settings = (
            checks.integer("steps", family.steps, 1, 1000),
            checks.number("guidance", family.guidance, 0),
            checks.number("control_scale", family.control_scale, 0),
            checks.integer("pixels", family.pixels, 16**2, 4096**2),
        )
        self._batch = checks.integer("batch", batch, 1)
        self._loader = Loader(device, dtype, family.gpu_dtype)
        self.pipeline = self._load(family)
        if family.widened:
            change = flux.widen(self.pipeline.transformer)
            if checkpoint is not None and adapter:
                adapter.copy_into(dict(change.named_parameters()))
                self._loader.note(adapters.locate(checkpoint, "generator"))
        self._loader.place(self.pipeline)
        self.fingerprint = self._loader.fingerprint(name, *settings)

    def _load(self, family: Family) -> DiffusersPipeline:
        parts: dict[str, Any] = {}
        if family.controlnet:
            kind = SD3ControlNetModel if "Diffusion3" in family.pipeline else ControlNetModel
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

    def _controls(self, layers: Layers, size: conditions.Size) -> dict[str, Tensor | float]:
        """The pipeline's keywords for the conditions. Given a tensor, each has its own idea of what it holds."""
        if not self.family.controlnet:
            return {"control_image": flux.control_latents(self.pipeline, layers, size)}
        depth = conditions.disparity_picture(layers.depth, size)
        scale = float(self.family.control_scale)
        if "Diffusion3" in self.family.pipeline:  # whose picture goes straight to its VAE, which takes -1 to 1
            return {"control_image": 2 * depth - 1, "controlnet_conditioning_scale": scale}
        return {"image": depth, "controlnet_conditioning_scale": scale}

    def _attempt(self, layers: Layers, texts: list[str], seeds: Sequence[int]) -> tuple[np.ndarray, list[int]]:
        """The images, and the numbers of those that the safety checker blanked."""
        frame_size = layers.depth.shape[1:]
        height, width = conditions.working_size(frame_size, self.family.pixels)
        output = self.pipeline(
            prompt=texts,
            height=height,
            width=width,
            num_inference_steps=self.family.steps,
            guidance_scale=self.family.guidance,
            generator=noise_sources(seeds),
            output_type="pt",
            **self._controls(layers, (height, width)),
        )
        pictures = torch.as_tensor(output.images)
        self._loader.check_finite(pictures)
        return conditions.to_bytes(pictures, frame_size), safety.blanked(output)

    def _draw_again(self, frame: Layers, text: str, seed: int) -> np.ndarray:
        """One image, given as a batch of one, whose first attempt was refused."""
        for later_seed in safety.attempt_seeds(seed)[1:]:
            images, refused = self._attempt(frame, [text], [later_seed])
            if not refused:
                return images[0]
        raise safety.refusal(text)

    def _draw(self, layers: Layers, prompts: Sequence[str], seeds: Sequence[int]) -> np.ndarray:
        texts = [caption(prompt, seed) for prompt, seed in zip(prompts, seeds, strict=True)]
        images, refused = self._attempt(layers, texts, seeds)
        for number in refused:
            images[number] = self._draw_again(layers[[number]], texts[number], seeds[number])
        return images

    def generate(self, layers: Layers, preserved: object, prompts: Sequence[str], seeds: Sequence[int]) -> np.ndarray:
        """uint8 RGB (N, H, W, 3) for a batch of layers, with a prompt and a seed for each."""
        with self._loader.running():
            parts = batches(len(prompts), self._batch)
            return np.concatenate([self._draw(layers[part], prompts[part], seeds[part]) for part in parts])

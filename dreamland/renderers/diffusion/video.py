"""Dreamland-Video: a clip re-rendered as a whole by Cosmos Transfer 2.5."""

from typing import Any

import numpy as np
from diffusers import Cosmos2_5_TransferPipeline, CosmosControlNetModel

from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.renderers.diffusion import conditions
from dreamland.renderers.diffusion.loading import Loader, noise_sources
from dreamland.world.layers import Layers

COSMOS = "nvidia/Cosmos-Transfer2.5-2B"
MAX_FRAMES = 121
_BRANCHES = {"depth": "depth", "semantic": "seg"}  # of the hub's ControlNets


class VideoGenerator:
    """Args:
    model, controlnet: hub ids or folders. On the hub, both are branches of one repository.
    control: "depth" or "semantic".
    chunk: frames that the model draws at once; the next chunk goes on from the last frame.
    guardrail: in place of NVIDIA's, which the model's licence asks for.
    """

    def __init__(
        self,
        model: PathLike = COSMOS,
        *,
        controlnet: PathLike = COSMOS,
        control: str = "depth",
        steps: int = 36,
        guidance: float = 3.0,
        pixels: int = 1280 * 704,
        chunk: int = 93,
        guardrail: Any = None,
        dtype: str | None = None,
        device: str = "auto",
    ) -> None:
        self._control = checks.choice("control", control, _BRANCHES)
        self._pixels = checks.integer("pixels", pixels, 16**2, 4096**2)
        if checks.integer("chunk", chunk, 5) % 4 != 1:
            raise ValueError(f"chunk must be one more than a multiple of 4, such as 93, not {chunk}.")
        self._options = {
            "num_inference_steps": checks.integer("steps", steps, 1, 1000),
            "guidance_scale": checks.number("guidance", guidance, 0),
            "num_frames_per_chunk": chunk,
        }
        guardrail = guardrail or checks.require("cosmos_guardrail", "video").CosmosSafetyChecker()
        self._loader = loader = Loader(device, dtype)
        part = loader.part(CosmosControlNetModel, controlnet, f"diffusers/controlnet/general/{_BRANCHES[control]}")
        self.pipeline = loader.place(
            loader.pipeline(
                Cosmos2_5_TransferPipeline, model, "diffusers/general", controlnet=part, safety_checker=guardrail
            )
        )
        self.pipeline.set_progress_bar_config(desc="Denoising")

    def generate(self, layers: Layers, text: str, seed: int) -> np.ndarray:
        """uint8 RGB (frames, H, W, 3) for the layers of consecutive frames."""
        checks.integer("The number of frames in a clip", len(layers.depth), 2, MAX_FRAMES)
        height, width = size = conditions.working_size(layers.depth.shape[1:], self._pixels)
        if self._control == "depth":
            controls = conditions.disparity_picture(layers.depth, size, together=True)
        else:
            controls = conditions.class_picture(layers.semantic, size)
        with self._loader.running():
            (frames,) = self.pipeline(
                controls=controls[None],
                prompt=text,
                height=height,
                width=width,
                generator=noise_sources([seed])[0],
                output_type="pt",
                **self._options,
            ).frames
        if not frames.any():
            raise ValueError("The guardrail blocked the clip. Try another prompt.")
        return conditions.to_bytes(frames, layers.depth.shape[1:])

"""Dreamland-Video: a clip re-rendered as a whole by Cosmos Transfer 2.5."""

import numpy as np
import torch
from diffusers import Cosmos2_5_TransferPipeline
from diffusers.models import CosmosControlNetModel

from dreamland.core import checks
from dreamland.core.hub import explained
from dreamland.core.outputs import PathLike
from dreamland.renderers.diffusion import conditions
from dreamland.renderers.diffusion.loading import Loader, noise_sources
from dreamland.world.layers import Layers

COSMOS = "nvidia/Cosmos-Transfer2.5-2B"
MAX_FRAMES = 121
_BRANCHES = {"depth": "depth", "semantic": "seg"}  # of the hub's ControlNets
_GUARDRAIL_ADVICE = (
    "NVIDIA's guardrail fetches nvidia/Cosmos-Guardrail1, nvidia/Cosmos-1.0-Guardrail and mistralai/Shieldstral-1.0-3B "
    "from the hub. Check the connection, accept the licence of each that is gated, and run `hf auth login`."
)


def _load_guardrail() -> torch.nn.Module:
    """NVIDIA's guardrail. It checks the prompt and pixelates faces, and does not judge the frames."""
    library = checks.require("cosmos_guardrail", "video")
    with explained("cosmos-guardrail", _GUARDRAIL_ADVICE):
        return library.CosmosSafetyChecker()


def _weight_bytes(guardrail: torch.nn.Module) -> int:
    """NVIDIA's keeps its networks in a list, `nn_models`, where `parameters` does not look."""
    networks = getattr(guardrail, "nn_models", [guardrail])
    return sum(parameter.nbytes for network in networks for parameter in network.parameters())


class VideoGenerator:
    """Re-renders a clip from its depth or its classes.

    Args:
        model, controlnet: hub ids or folders. On the hub, both are branches of one repository.
        control: "depth" or "semantic".
        steps, guidance: as in diffusers.
        pixels: how many the model draws in a frame.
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
        guardrail: torch.nn.Module | None = None,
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
        self._loader = Loader(device, dtype)
        if guardrail is None:
            guardrail = _load_guardrail()
        branch = f"diffusers/controlnet/general/{_BRANCHES[control]}"
        self.pipeline = self._loader.pipeline(
            Cosmos2_5_TransferPipeline,
            model,
            revision="diffusers/general",
            # The pipeline never offloads its guardrail. On a CPU, that is in memory already.
            reserved=0 if self._loader.device == "cpu" else _weight_bytes(guardrail),
            controlnet=self._loader.part(CosmosControlNetModel, controlnet, branch),
            safety_checker=guardrail,
        )
        self._loader.place(self.pipeline)
        self.pipeline.set_progress_bar_config(desc="Denoising")

    def generate(self, layers: Layers, text: str, seed: int) -> np.ndarray:
        """uint8 RGB (frames, H, W, 3) for the layers of consecutive frames."""
        checks.integer("The number of frames in a clip", len(layers.depth), 2, MAX_FRAMES)
        frame_size = layers.depth.shape[1:]
        size = conditions.working_size(frame_size, self._pixels)
        height, width = size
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
        if not frames.any():  # how the pipeline returns a clip that a guardrail blocks
            raise ValueError("The guardrail blocked the clip. Try another prompt.")
        return conditions.to_bytes(frames, frame_size)

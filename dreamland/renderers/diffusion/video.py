"""Dreamland-Video: a clip re-rendered as a whole by Cosmos Transfer 2.5."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch
from diffusers import Cosmos2_5_TransferPipeline
from diffusers.models import CosmosControlNetModel
from torch import Tensor

from dreamland.core import checks
from dreamland.core.hub import explained
from dreamland.core.outputs import PathLike
from dreamland.renderers.diffusion import conditions, wan
from dreamland.renderers.diffusion.loading import Loader, noise_sources
from dreamland.world.layers import Layers

COSMOS = "nvidia/Cosmos-Transfer2.5-2B"
MAX_FRAMES = 121
_BRANCHES = {"depth": "depth", "semantic": "seg"}  # of the hub's ControlNets
_CONTROLS = ("both", *_BRANCHES)
_OVERLAP = 1  # frames that a chunk takes over from the one before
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


class _SecondControl:
    """A hook on the one ControlNet that diffusers' pipeline runs, which adds another's residuals to its own.

    Args:
        controlnet: The other.
        chunks: Its control's latents, for each chunk in turn.
        steps: Of denoising, in a chunk.
    """

    def __init__(self, controlnet: torch.nn.Module, chunks: Sequence[Tensor], steps: int) -> None:
        self._controlnet = controlnet
        self._chunks = chunks
        self._steps = steps
        self._steps_done = 0

    def count_step(self, *_: object) -> dict[str, Tensor]:
        """The pipeline's `callback_on_step_end`. It changes none of the pipeline's tensors."""
        self._steps_done += 1
        return {}

    def __call__(
        self, first: torch.nn.Module, arguments: tuple, keywords: dict[str, Tensor], output: tuple[list[Tensor]]
    ) -> tuple[list[Tensor]]:
        latents = self._chunks[self._steps_done // self._steps].to(keywords["controls_latents"])
        (first_residuals,) = output
        (residuals,) = self._controlnet(**keywords | {"controls_latents": latents})
        return ([one + other for one, other in zip(first_residuals, residuals, strict=True)],)


class VideoGenerator:
    """Re-renders a clip from its depth and its classes, or from one of them.

    Args:
        model: a hub id or a folder.
        controlnet: likewise, the ControlNet of `control`, or of depth if that is "both".
        semantic_controlnet: likewise, that of the classes, for "both". A hub id is read at the branch that NVIDIA's
            repository has for that part.
        control: "both", "depth" or "semantic". By default it is "both", or "depth" if only `controlnet` is given.
        steps, guidance: as in diffusers.
        pixels: how many the model draws in a frame.
        chunk: frames that the model draws at once; the next chunk goes on from the last frame.
        guardrail: in place of NVIDIA's, which the model's licence asks for.
    """

    def __init__(
        self,
        model: PathLike = COSMOS,
        *,
        controlnet: PathLike | None = None,
        semantic_controlnet: PathLike | None = None,
        control: str | None = None,
        steps: int = 36,
        guidance: float = 3.0,
        pixels: int = 1280 * 704,
        chunk: int = 93,
        guardrail: torch.nn.Module | None = None,
        dtype: str | None = None,
        device: str = "auto",
    ) -> None:
        if control is None:
            control = "depth" if controlnet and not semantic_controlnet else "both"
        self._control = checks.choice("control", control, _CONTROLS)
        if semantic_controlnet and control != "both":
            raise ValueError(f'semantic_controlnet is for the control "both". Give that of {control!r} as controlnet.')
        self._pixels = checks.integer("pixels", pixels, 16**2, 4096**2)
        if checks.integer("chunk", chunk, 5) % 4 != 1:
            raise ValueError(f"chunk must be one more than a multiple of 4, such as 93, not {chunk}.")
        self._chunk = chunk
        self._steps = checks.integer("steps", steps, 1, 1000)
        self._guidance = checks.number("guidance", guidance, 0)
        self._loader = Loader(device, dtype)
        if guardrail is None:
            guardrail = _load_guardrail()
        first = self._load_controlnet(controlnet, "semantic" if control == "semantic" else "depth")
        if control == "both":
            # As a part of the first, it moves between devices with it.
            first.add_module("second", self._load_controlnet(semantic_controlnet, "semantic"))
        self.pipeline = self._loader.pipeline(
            Cosmos2_5_TransferPipeline,
            model,
            revision="diffusers/general",
            # The pipeline never offloads its guardrail. On a CPU, that is in memory already.
            reserved=0 if self._loader.device == "cpu" else _weight_bytes(guardrail),
            controlnet=first,
            safety_checker=guardrail,
        )
        self._loader.place(self.pipeline)
        self.pipeline.set_progress_bar_config(desc="Denoising")
        # The pipeline turns its frames into bytes for the guardrail, after which an overflow looks like black.
        check_finite = self._loader.check_finite  # a hook that held `self` would keep a dropped model in memory
        self.pipeline.vae.decoder.register_forward_hook(lambda _, __, pictures: check_finite(pictures))

    def _load_controlnet(self, source: PathLike | None, control: str) -> CosmosControlNetModel:
        branch = f"diffusers/controlnet/general/{_BRANCHES[control]}"
        return self._loader.part(CosmosControlNetModel, source or COSMOS, branch)

    def _second_control(self, pictures: Tensor) -> _SecondControl:
        """For a clip's pictures of classes, cut into chunks as the pipeline cuts those of depth."""
        starts = range(0, len(pictures) - _OVERLAP, self._chunk - _OVERLAP)
        chunks = [wan.latents(self.pipeline, wan.padded(pictures[start:], self._chunk)) for start in starts]
        self.pipeline.maybe_free_model_hooks()
        return _SecondControl(self.pipeline.controlnet.second, chunks, self._steps)

    def generate(self, layers: Layers, text: str, seed: int) -> np.ndarray:
        """uint8 RGB (frames, H, W, 3) for the layers of consecutive frames."""
        checks.integer("The number of frames in a clip", len(layers.depth), 2, MAX_FRAMES)
        frame_size = layers.depth.shape[1:]
        size = conditions.working_size(frame_size, self._pixels)
        height, width = size
        if self._control == "semantic":
            controls = conditions.class_picture(layers.semantic, size)
        else:
            controls = conditions.disparity_picture(layers.depth, size, together=True)
        with self._loader.running(), ExitStack() as hooks:
            second = None
            if self._control == "both":
                second = self._second_control(conditions.class_picture(layers.semantic, size))
                hooks.enter_context(self.pipeline.controlnet.register_forward_hook(second, with_kwargs=True))
            (frames,) = self.pipeline(
                controls=controls[None],
                prompt=text,
                height=height,
                width=width,
                generator=noise_sources([seed])[0],
                output_type="pt",
                num_inference_steps=self._steps,
                guidance_scale=self._guidance,
                num_frames_per_chunk=self._chunk,
                num_ar_conditional_frames=_OVERLAP,
                controls_conditioning_scale=0.5 if second else 1.0,  # the controls' weights add up to 1
                callback_on_step_end=second.count_step if second else None,
            ).frames
        if not frames.any():  # how the pipeline returns a clip that a guardrail blocks
            raise ValueError("The guardrail blocked the clip. Try another prompt.")
        return conditions.to_bytes(frames, frame_size)

"""What FLUX's editor and generator share with their trainers: packed latents, the widened projection and the LoRA."""

import peft
import torch
from diffusers.models import FluxTransformer2DModel
from torch import Tensor, nn

from dreamland.renderers.diffusion import conditions
from dreamland.renderers.diffusion.loading import DiffusersPipeline
from dreamland.world.layers import Layers

_LORA_TARGETS = (
    r"x_embedder|.*\.(to_[qkv]|to_out\.0|add_[qkv]_proj|to_add_out|proj_mlp|ff\.net\.(0\.proj|2))|.*proj_out"
)


def latents(pipeline: DiffusersPipeline, pictures: Tensor) -> Tensor:
    """Pictures from 0 to 1 as the transformer's tokens (N, patches, 4 × latent channels)."""
    vae = pipeline.vae
    centred = (2 * pictures - 1).to(pipeline._execution_device, vae.dtype)
    encoded = vae.encode(centred).latent_dist.mode()
    encoded = (encoded - vae.config.shift_factor) * vae.config.scaling_factor
    return pipeline._pack_latents(encoded.contiguous(), *encoded.shape)


def control_latents(pipeline: DiffusersPipeline, layers: Layers, size: conditions.Size) -> Tensor:
    """The tokens of depth and, if the projection is widened, of the classes."""
    pictures = [conditions.disparity_picture(layers.depth, size)]
    if isinstance(pipeline.transformer.x_embedder, WidenedProjection):
        pictures.append(conditions.class_picture(layers.semantic, size))
    return torch.cat([latents(pipeline, picture) for picture in pictures], dim=2)


class WidenedProjection(nn.Module):
    """FLUX.1-Depth's input projection with room for a second condition: 128 inputs become 192.

    It is kept as the base's weights plus a `change` over all inputs, in float32, which starts at zero. The
    transformer's `in_channels` stays as it was, since the pipeline takes its number of latent channels from that.
    """

    def __init__(self, base: nn.Linear) -> None:
        super().__init__()
        self.base = base
        self.change = nn.utils.skip_init(nn.Linear, base.in_features * 3 // 2, base.out_features)
        for parameter in self.change.parameters():
            nn.init.zeros_(parameter)

    def forward(self, tokens: Tensor) -> Tensor:
        change = self.change(tokens.to(self.change.weight.dtype))
        return self.base(tokens[..., : self.base.in_features]) + change.to(tokens.dtype)


def widen(transformer: FluxTransformer2DModel) -> nn.Module:
    """Widen the projection, and return the part that learns."""
    projection = WidenedProjection(transformer.x_embedder)
    transformer.set_submodule("x_embedder", projection)
    return projection.change


def add_lora(transformer: FluxTransformer2DModel, rank: int) -> dict[str, nn.Parameter]:
    """Add a LoRA that changes nothing yet, and return its weights by name."""
    transformer.add_adapter(peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=_LORA_TARGETS))
    return {name: parameter for name, parameter in transformer.named_parameters() if ".lora_" in name}

"""The real-time generator's network in torch, for training and for GPUs. `kernels.inference` runs it on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dreamland.renderers.realtime import weights_file as W
from dreamland.world.semantics import SemanticClass


class RealtimeNetwork(nn.ModuleDict):
    """A small U-Net that repaints a shaded frame in one pass.

    It does not output pixels. At half resolution it predicts a gain, a colour offset and a sharpening for the frame
    itself, so thin lines stay where they are. It takes no noise, so a still scene gives a still picture.
    """

    groups: Tensor

    def __init__(self, widths: tuple[int, ...] = W.WIDTHS) -> None:
        super().__init__()
        self.register_buffer("groups", torch.tensor(W.GROUP_OF), persistent=False)
        self["classes"] = nn.Embedding.from_pretrained(0.3 * torch.randn(len(W.GROUPS), widths[0]), freeze=False)
        for name, (inputs, outputs, size, stride) in W.convolutions(widths).items():
            self[name] = layer = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2)
            nn.init.kaiming_normal_(layer.weight, a=0.5)
        for parameter in self["head"].parameters():
            nn.init.zeros_(parameter)  # it starts as the identity

    @classmethod
    def of(cls, weights: W.Weights) -> "RealtimeNetwork":
        with torch.random.fork_rng(devices=[]):  # initialising would otherwise move the user's random stream
            network = cls(W.widths_of(weights))
        network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        return network

    def weights(self) -> W.Weights:
        return {name: tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def _maps(self, image: Tensor, semantic: Tensor) -> Tensor:
        classes = F.embedding(semantic, self["classes"](self.groups)).permute(0, 3, 1, 2)
        x = self["stem"]((image * 4 - 2).contiguous(memory_format=torch.channels_last)).add_(classes).relu_()
        skips = []
        for level in range(3):
            skips.append(x)
            x = self[f"down{level}"](x).relu_()
        x = self["middle"](x).relu_()
        for level in (2, 1, 0):
            x = F.interpolate(self[f"narrow{level}"](x), scale_factor=2, mode="bilinear")
            x = self[f"up{level}"](x.add_(skips[level])).relu_()
        return self["head"](x).to(image.dtype).contiguous() * W.HEAD_SCALE

    def forward(self, image: Tensor, semantic: Tensor, preserved: Tensor) -> Tensor:
        """Repaint `image` (N, 3, H, W), from 0 to 1, given its classes and its preserved mask (N, H, W)."""
        gain, sharpen, brightness, chroma = self._maps(image, semantic[:, ::2, ::2].int()).split([1, 1, 1, 2], dim=1)
        chroma = torch.where(preserved[:, None, ::2, ::2], chroma.clamp(-W.CHROMA_LIMIT, W.CHROMA_LIMIT), chroma)
        offset = brightness + torch.cat([chroma[:, :1], -0.5 * chroma.sum(1, keepdim=True), chroma[:, 1:]], dim=1)
        maps = torch.cat([1 + gain.clamp(*W.GAIN_RANGE), (4 * sharpen).clamp(*W.SHARPEN_RANGE), offset], dim=1)
        gain, sharpen, offset = F.interpolate(maps, scale_factor=2, mode="bilinear").split([1, 1, 3], dim=1)
        padded = F.pad(image, (1, 1, 1, 1), mode="replicate")
        rows = (padded[..., :-2, :] + padded[..., 2:, :]).add_(padded[..., 1:-1, :], alpha=2)
        detail = image.sub((rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2), alpha=1 / 16)
        painted = torch.addcmul(offset, torch.addcmul(image, sharpen, detail), gain)
        # A participant's colour and a light's state must never be in doubt.
        relit = image + (painted - image).mean(1, keepdim=True)
        painted = torch.where((semantic >= int(SemanticClass.CAR))[:, None], relit, painted)
        return torch.where((semantic == int(SemanticClass.TRAFFIC_LIGHT))[:, None], image, painted)

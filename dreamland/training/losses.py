"""What the real-time generator is trained against."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dreamland.renderers.realtime.weights_file import GROUP_OF, GROUPS
from dreamland.world.semantics import SemanticClass as Kind


def _unit(features: Tensor) -> Tensor:
    return features * (features.square().mean(1, keepdim=True) + 1e-4).rsqrt()


class Critics(nn.Module):
    """A patch discriminator on each map of frozen features. Each patch is judged only against its own group's."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(width, 96, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(96, 96, 1),
                nn.LeakyReLU(0.2),
                nn.Conv2d(96, len(GROUPS), 1),
            )
            for width in widths
        )

    def forward(self, features: list[Tensor], semantic: Tensor) -> list[Tensor]:
        """How real each patch looks, as logits (patches,) for each map. Unlabelled patches are left out."""
        groups = semantic.new_tensor(GROUP_OF)[semantic.long()][:, None]
        scores = []
        for head, feature in zip(self.heads, features, strict=True):
            chosen = F.interpolate(groups, feature.shape[2:], mode="nearest-exact").long()
            scores.append(head(_unit(feature)).float().gather(1, chosen)[chosen < len(GROUPS) - 1])
        return scores


def fooled(scores: list[Tensor], sign: float = 1.0) -> Tensor:
    """The logistic loss of calling the patches real, or fake if `sign` is -1."""
    return torch.stack([F.softplus(-sign * score).sum() / max(len(score), 1) for score in scores]).mean()


def perceptual(first: list[Tensor], second: list[Tensor]) -> Tensor:
    return torch.stack([F.mse_loss(_unit(a), _unit(b)).float() for a, b in zip(first, second, strict=True)]).mean()


def regraded(image: Tensor) -> Tensor:
    """Give each picture one random exposure and tint, so that critics cannot tell night or sunset from a fake."""
    mean = image.mean((2, 3), keepdim=True).detach()
    spread = (image - mean).square().mean((1, 2, 3), keepdim=True).sqrt().detach()
    target = 0.42 + 0.06 * torch.randn_like(spread) + 0.015 * torch.randn_like(mean)
    return (image - mean) * ((0.22 + 0.03 * torch.randn_like(spread)) / (spread + 0.03)) + target


def drift(output: Tensor, source: Tensor, semantic: Tensor) -> Tensor:
    """How far a re-render strays from the simulator's broad light, and from colours and edges that carry meaning."""
    # A dark picture is measured against its own light, as the critics see it.
    gain = (0.35 / source.mean((1, 2, 3), keepdim=True)).clamp(1, 3)
    change, semantic = (output - source) * gain, semantic[:, None]
    broad = F.avg_pool2d(change, 16).square().mean() + 4 * change.mean((2, 3)).square().mean()
    # The critics see regraded pictures, so without these the network would gain by a wash or a colour cast.
    contrast = (output.std((1, 2, 3)) - source.std((1, 2, 3))).square().mean()
    tint = change - change.mean(1, keepdim=True)
    cast = (tint * (semantic != Kind.SKY)).mean((2, 3)).square().mean()
    meaningful, sky = (semantic >= Kind.TRAFFIC_LIGHT) | (semantic == Kind.LANE_MARKING), semantic == Kind.SKY
    chroma = (tint.square() * (8 + 6 * sky + 24 * (semantic == Kind.VEGETATION) + 60 * meaningful)).mean()
    fine = change - F.avg_pool2d(change, 7, 1, 3, count_include_pad=False)
    edges = (fine.square() * F.max_pool2d(meaningful.float(), 5, 1, 2)).mean()
    blotches = (tint - F.avg_pool2d(tint, 15, 1, 7, count_include_pad=False)).square() * (semantic >= Kind.ROAD)
    pixels = (change.square() * (0.35 + 2 * sky + 8 * meaningful + 45 * (semantic == Kind.LANE_MARKING))).mean()
    return broad + 20 * contrast + 40 * cast + chroma + 60 * edges + 150 * blotches.mean() + pixels

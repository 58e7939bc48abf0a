"""The pixel driver's network."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

MOTION_SIZE = 5  # the entries of `state="motion"`
HINTS = 27  # facts of the road that the network is also asked for while it learns
# The pedal is told as a distribution over these bins, since a view may call for either going on or stopping, and the
# mean of the two is neither. Brakes are eight times as strong as the engine, so their bins are finer.
PEDAL_EDGES = (-0.6, -0.35, -0.25, -0.18, -0.13, -0.1, -0.075, -0.05, -0.025, 0.0, 0.06, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
_CAUTION = 0.45  # the quantile of that distribution that is pressed
_STEERING_SCALE = 0.2  # of an output of 1
_WIDTHS = (32, 48, 80, 112)  # channels at a 4th, an 8th, a 16th and a 32nd of the frame's size
FEATURE_CHANNELS = _WIDTHS[2]
_SQUEEZED = 32  # channels that reach the linear layers
_HIDDEN = 256
_CUES = 12
_CUE_WIDTH = 64


class Prediction(NamedTuple):
    steering: Tensor  # (N,)
    pedal_logits: Tensor  # (N, bins)
    hints: Tensor  # (N, HINTS)
    features: Tensor  # (N, FEATURE_CHANNELS, *feature_map_size)


def feature_map_size(size: tuple[int, int]) -> tuple[int, int]:
    """Its rows and columns at a 16th of a frame's height and width."""
    rows, columns = (math.ceil(((side + 2) // 4) / 4) for side in size)
    return rows, columns


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def half_precision(device: torch.device) -> torch.autocast:
    """Within it the network runs in bfloat16, where that is fast. A CUDA graph cannot hold its cache of weights."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device), cache_enabled=False)


def _convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class _Level(nn.Module):
    """Halves a feature map, lets the command and the motion scale and shift it, and adds a residual block."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.down = _convolution(inputs, outputs, stride=2)
        self.modulation = nn.Linear(_CUE_WIDTH, 2 * outputs)
        self.first = _convolution(outputs, outputs)
        self.second = _convolution(outputs, outputs)
        nn.init.zeros_(self.modulation.weight)
        nn.init.zeros_(self.modulation.bias)

    def forward(self, features: Tensor, cues: Tensor) -> Tensor:
        scale, shift = self.modulation(cues)[:, :, None, None].chunk(2, dim=1)
        features = torch.addcmul(shift, self.down(features), 1 + scale).relu()
        return (features + self.second(self.first(features).relu())).relu()


def _cues(state: Tensor, command: Tensor) -> Tensor:
    """The motion and the command (N, _CUES), each scaled to vary by about 1."""
    speed, _, steering, throttle, yaw_rate = state.unbind(dim=1)
    left, straight, right, distance = command.unbind(dim=1)
    nearness = torch.exp(-8 * distance)  # 1 in the junction, and a half at 9 m from it
    motion = [6 * speed - 1.5, torch.exp(-50 * speed), 8 * (steering - 0.5), 2 * (throttle - 0.5), 2 * yaw_rate]
    route = [left, straight, right, 2 * distance - 1, 2 * nearness, 2 * nearness * (left - right)]
    is_in_junction = (distance == 0).to(distance.dtype)
    return torch.stack([*motion, *route, is_in_junction], dim=1)


class DriverNetwork(nn.Module):
    """A small residual network for frames of one `size`, which is their height and width."""

    pedal_edges: Tensor

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.cues = nn.Sequential(nn.Linear(_CUES, _CUE_WIDTH), nn.ReLU())
        self.stem = _convolution(3, _WIDTHS[0], kernel=4, stride=4)
        self.levels = nn.ModuleList(_Level(inputs, outputs) for inputs, outputs in pairwise(_WIDTHS))
        self.squeeze = _convolution(_WIDTHS[-1], _SQUEEZED, kernel=1)
        cells = math.prod(math.ceil(side / 2) for side in feature_map_size(size))
        self.view = nn.Linear(_SQUEEZED * cells, _HIDDEN)
        self.decision = nn.Sequential(
            nn.Linear(_HIDDEN + _CUE_WIDTH, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU()
        )
        self.controls = nn.Linear(_HIDDEN, len(PEDAL_EDGES))  # the steering, and then each bin's logit
        self.hints = nn.Linear(_HIDDEN, HINTS)
        self.register_buffer("pedal_edges", torch.tensor(PEDAL_EDGES), persistent=False)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, image: Tensor, state: Tensor, command: Tensor) -> Prediction:
        """From RGB images (N, H, W, 3) of 0 to 255, in any type, with their states (N, 5) and commands (N, 4)."""
        cues = self.cues(_cues(state, command))
        pixels = image.to(cues.dtype, copy=True).sub_(128).mul_(1 / 64)
        first, second, third = self.levels
        patches = self.stem(pixels.permute(0, 3, 1, 2)).relu()
        features = second(first(patches, cues), cues)
        view = self.view(self.squeeze(third(features, cues)).relu().flatten(1)).relu()
        decision = self.decision(torch.cat([view, cues], dim=1))
        controls = self.controls(decision).float()
        return Prediction(_STEERING_SCALE * controls[:, 0], controls[:, 1:], self.hints(view).float(), features)

    def hidden_weights(self) -> list[Tensor]:
        """Those of the layers that lie between the inputs' and the outputs' own."""
        hidden = nn.ModuleList([self.levels, self.squeeze, self.view, self.decision])
        return [weight for name, weight in hidden.named_parameters() if weight.ndim > 1 and "modulation" not in name]

    def pedal_bins(self, pedal: Tensor) -> Tensor:
        """The bin (N,) that each pedal falls in."""
        return torch.bucketize(pedal.contiguous(), self.pedal_edges[1:-1])

    def actions(self, prediction: Prediction) -> Tensor:
        """Steering and throttle (N, 2)."""
        shares = prediction.pedal_logits.softmax(dim=1)
        below = shares.cumsum(dim=1) - shares
        passed = ((_CAUTION - below) / shares.clamp(min=1e-9)).clamp(0, 1)  # of each bin, on the way to the quantile
        pedal = self.pedal_edges[0] + (passed * self.pedal_edges.diff()).sum(dim=1)
        return torch.stack([prediction.steering, pedal], dim=1).clamp(-1, 1)

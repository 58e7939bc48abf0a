"""A side task while the driver learns: to say which semantic classes show in each small cell of its view.

An action tells it two numbers about a frame, and this tells it thousands.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dreamland.agents.imitation.network import FEATURE_CHANNELS, feature_map_size
from dreamland.world.semantics import SemanticClass

_CELL = 8  # pixels along a side
_CELLS_A_FEATURE = 2  # along a side
_STRIDE = 2  # between the pixels that are looked at
_CLASSES = len(SemanticClass)
_FIRST_SCORE = -1.0  # since most classes are absent from most cells


def cells_shape(size: tuple[int, int]) -> tuple[int, int, int]:
    """Rows, columns and classes, for frames of this height and width. The last cells may reach past the frame."""
    rows, columns = feature_map_size(size)
    return _CELLS_A_FEATURE * rows, _CELLS_A_FEATURE * columns, _CLASSES


def classes_in_cells(semantic: Tensor) -> Tensor:
    """From the `semantic` channel (N, H, W), whether each class is in each cell, as bool (N, *cells_shape)."""
    count, height, width = semantic.shape
    rows, columns, classes = cells_shape((height, width))
    ys = torch.arange(0, rows * _CELL, _STRIDE, device=semantic.device).clamp(max=height - 1)
    xs = torch.arange(0, columns * _CELL, _STRIDE, device=semantic.device).clamp(max=width - 1)
    side = _CELL // _STRIDE
    pixels = semantic.index_select(1, ys).index_select(2, xs).view(count, rows, side, columns, side)
    by_cell = pixels.transpose(2, 3).flatten(3)
    is_present = torch.zeros((count, rows, columns, classes), dtype=torch.bool, device=semantic.device)
    return is_present.scatter_(3, by_cell.long(), True)


class Segmenter(nn.Module):
    """One linear layer, so that the driver's own features must hold the answer. It is not saved with the driver."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(_CELLS_A_FEATURE**2 * _CLASSES, FEATURE_CHANNELS))
        self.bias = nn.Parameter(torch.full((len(self.weight),), _FIRST_SCORE))

    def forward(self, features: Tensor) -> Tensor:
        """From a `Prediction`'s features, scores (N, *cells_shape), which are above 0 for a class that shows."""
        count, _, rows, columns = features.shape
        scores = functional.linear(features.permute(0, 2, 3, 1), self.weight, self.bias)
        by_feature = scores.view(count, rows, columns, _CELLS_A_FEATURE, _CELLS_A_FEATURE * _CLASSES)
        return by_feature.transpose(2, 3).reshape(count, _CELLS_A_FEATURE * rows, -1, _CLASSES)

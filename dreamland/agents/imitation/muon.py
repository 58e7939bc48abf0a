"""Muon (Jordan et al., 2024): momentum, with each matrix's update made nearly orthogonal.

torch's own takes no convolutions, and works in bfloat16 even on a CPU that has to emulate it.
"""

import math

import torch
from torch import Tensor

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)  # the odd polynomial that draws singular values towards 1
_ITERATIONS = 5
_ADAM_RMS = 0.2  # of a typical update of AdamW's. It is matched, so that both take one learning rate.


def orthogonalised(matrix: Tensor) -> Tensor:
    """With the same singular vectors, and all but the least singular values near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        higher_terms = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, higher_terms, matrix, beta=linear)
    return matrix


class Muon:
    """For the weights of linear and convolutional layers. Updates are orthogonalised in `dtype`."""

    def __init__(self, weights: list[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        self._weights = weights
        self._weight_decay = weight_decay
        self._dtype = dtype
        self.momenta = [torch.zeros_like(weight) for weight in weights]

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        """It uses the gradients up, so that an optimiser of the whole network then leaves these weights alone."""
        for weight, momentum in zip(self._weights, self.momenta, strict=True):
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 1 - _MOMENTUM)
            nesterov = weight.grad.lerp(momentum, _MOMENTUM)
            update = orthogonalised(nesterov.to(self._dtype).flatten(1))
            scale = _ADAM_RMS * math.sqrt(max(update.shape))
            weight.mul_(1 - rate * self._weight_decay)
            weight.addcmul_(update.reshape(weight.shape), rate, value=-scale)
            weight.grad = None

"""Keeping arithmetic in float32, which most GPUs do 64 times as fast as float64.

Numba gives a float literal 64 bits, and one such term widens a whole expression. So does an integer term. Kernels
therefore write `2.0 * x`, convert integers with `to_float`, and declare their float constants as `np.float32`.
"""

import numpy as np

from dreamland.core.compiling import Compiled, shared


def _narrowed(constant: object) -> object:
    if isinstance(constant, tuple):
        return tuple(_narrowed(part) for part in constant)
    return np.float32(constant) if isinstance(constant, float) else constant


def float32_literals(function: Compiled) -> Compiled:
    """Make every float literal in a function's body a float32."""
    code = function.__code__
    function.__code__ = code.replace(co_consts=tuple(_narrowed(constant) for constant in code.co_consts))
    return function


def inlined(function: Compiled) -> Compiled:
    """A function with float32 literals that kernels of either back end can call. The simulator runs it as Python."""
    return shared(float32_literals(function))

"""Reading textures and grids, for both back ends. Texture coordinates are in texels of the finest level.

Every offset is masked or clamped into its table, so lanes that hold rubbish still read valid memory.
"""

import numpy as np

from dreamland.core.compiling import index, shared
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.generic import Value, clamp, exponent, gather, to_int, where

_ROW_BITS = L.TEXTURE_SIZE.bit_length()  # a row of a ripmap is twice the texture's size
_ROW = 1 << _ROW_BITS
_PAIR = 0x00FF00FF  # two channels in one integer, so that one multiplication weights both


@shared
def level(step: Value) -> Value:
    """The reduction, as a power of two, for a pixel that spans `step` texels."""
    return exponent(clamp(step, 1.0, float(L.TEXTURE_SIZE)))


@shared
def _fixed(coordinate: Value) -> Value:
    """In 128ths of a texel. Beyond the limit, where a pixel spans whole tiles, the place no longer matters."""
    return to_int(clamp(coordinate, -1.6e7, 1.6e7) * 128.0)


@shared
def _mix(a: Value, b: Value, weight: Value) -> Value:
    return ((a << 7) + (b - a) * weight + 0x00400040) >> 7 & _PAIR


@shared
def _neighbours(coordinate: Value, reduction: Value) -> tuple[Value, Value, Value]:
    """The two rows or columns of a ripmap around a coordinate, and the weight of the second in 128ths."""
    fixed = (_fixed(coordinate) >> reduction) - 64
    size = L.TEXTURE_SIZE >> reduction
    start = _ROW - size - size
    return start + (fixed >> 7 & (size - 1)), start + (((fixed >> 7) + 1) & (size - 1)), fixed & 127


@shared
def bilinear(textures: np.ndarray, texture: Value, level_u: Value, level_v: Value, u: Value, v: Value) -> tuple:
    """Red, green, blue and alpha, from 0 to 255."""
    left, right, across = _neighbours(u, level_u)
    low, high, up = _neighbours(v, level_v)
    low, high = ((texture << _ROW_BITS) + low) << _ROW_BITS, ((texture << _ROW_BITS) + high) << _ROW_BITS
    a, b = gather(textures, low + left), gather(textures, low + right)
    c, d = gather(textures, high + left), gather(textures, high + right)
    even = _mix(_mix(a & _PAIR, b & _PAIR, across), _mix(c & _PAIR, d & _PAIR, across), up)
    odd = _mix(_mix(a >> 8 & _PAIR, b >> 8 & _PAIR, across), _mix(c >> 8 & _PAIR, d >> 8 & _PAIR, across), up)
    return (even & 255) * 1.0, (odd & 255) * 1.0, (even >> 16) * 1.0, (odd >> 16) * 1.0


@shared
def nearest_alpha(textures: np.ndarray, texture: int, reduction: int, u: Value, v: Value) -> Value:
    start = _ROW - (_ROW >> reduction)
    row = start + ((_fixed(v) >> 7 & (L.TEXTURE_SIZE - 1)) >> reduction)
    column = start + ((_fixed(u) >> 7 & (L.TEXTURE_SIZE - 1)) >> reduction)
    return gather(textures, (((texture << _ROW_BITS) + row) << _ROW_BITS) + column) >> 24 & 255


@shared
def locate(view: np.ndarray, grid: int, x: Value, y: Value) -> tuple[Value, Value, Value]:
    """A point's cell as an offset in the data (0 outside the grid), and its place across and up the cell."""
    column, row = (x - view[grid + 1]) * view[grid + 3], (y - view[grid + 2]) * view[grid + 3]
    inside = (column >= 0) & (column < view[grid + 5] - 1) & (row >= 0) & (row < view[grid + 4] - 1)
    column, row = where(inside, column, 0.0), where(inside, row, 0.0)
    cell = index(view[grid]) + to_int(row) * index(view[grid + 5]) + to_int(column)
    return where(inside, cell, 0), column - to_int(column), row - to_int(row)


@shared
def cell_corners(data: np.ndarray, view: np.ndarray, grid: int, cell: Value) -> tuple:
    above = cell + index(view[grid + 5])
    return gather(data, cell), gather(data, cell + 1), gather(data, above), gather(data, above + 1)


@shared
def blend(a: Value, b: Value, c: Value, d: Value, across: Value, up: Value) -> Value:
    """Bilinear interpolation between a lower pair and an upper pair."""
    below = a + (b - a) * across
    return below + (c + (d - c) * across - below) * up

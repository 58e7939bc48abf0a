"""Filling triangles on the CPU: sixteen are set up at once, and each is then drawn in tiles of 4×4 pixels."""

from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import shared
from dreamland.renderers.raster._kernels import simd, triangles
from dreamland.renderers.raster._kernels.culling import Window
from dreamland.renderers.raster._kernels.elementwise import Value, anywhere, to_float, to_int, where
from dreamland.renderers.raster._kernels.pointers import Pointer, Record, ints_at
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.triangles import Cutout, Triple
from dreamland.renderers.raster._kernels.vectors import Vector, at_pixel, put_vector

# The columns of a triangle's set-up. `put_outline` fills these,
_EDGES = 0
_NEARNESS = 9
_TOP = 12
_BOTTOM = 13
_LEFT = 14
_RIGHT = 15
# and `put_cutout` these.
_U = 16
_V = 19
_INVERSE_DEPTH = 22
_TEXTURE = 25
_REDUCTION = 26
SETUP_COLUMNS = 27

_NARROW = 12  # pixels; a wider triangle is worth finding each row's span for


class Canvas(NamedTuple):
    """A depth buffer that is laid out as (tile rows, tile columns, 16)."""

    nearness: Pointer  # at each pixel, the greatest so far
    columns: int  # of tiles
    limit: float  # nothing nearer is drawn


@shared
def new_tiles(height: int, width: int, value: np.generic) -> np.ndarray:
    """A buffer (tile rows, tile columns, 16) that is full of a 32-bit value, and starts on a cache line."""
    rows = (height + 3) >> 2
    columns = (width + 3) >> 2
    size = rows * columns * simd.WIDTH
    memory = np.full(size + simd.WIDTH, value)
    skipped = -(np.int64(memory.ctypes.data) // 4) % simd.WIDTH
    return memory[skipped : skipped + size].reshape((rows, columns, simd.WIDTH))


@inlined
def tile_xs(tile_column: int) -> Value:
    """The x of the centre of each of a tile's pixels."""
    return to_float((simd.numbers() & 3) + 4 * tile_column) + 0.5


@inlined
def tile_ys(tile_row: int) -> Value:
    return to_float((simd.numbers() >> 2) + 4 * tile_row) + 0.5


@inlined
def may_cover_a_centre(edges: Triple, window: Window) -> Value:
    """Most triangles have a window of 2×2 pixels at most, and many of those fall between the centres."""
    x = to_float(window.left) + 0.5
    y = to_float(window.top) + 0.5
    upper = triangles.covers(edges, x, y) | triangles.covers(edges, x + 1.0, y)
    lower = triangles.covers(edges, x, y + 1.0) | triangles.covers(edges, x + 1.0, y + 1.0)
    return upper | lower | (max(window.right - window.left, window.bottom - window.top) > 2)


@inlined
def put_outline(setups: Pointer, edges: Triple, nearness: Vector, window: Window) -> None:
    put_vector(setups, _EDGES, edges[0])
    put_vector(setups, _EDGES + 3, edges[1])
    put_vector(setups, _EDGES + 6, edges[2])
    put_vector(setups, _NEARNESS, nearness)
    setups[_TOP] = to_float(window.top)
    setups[_BOTTOM] = to_float(window.bottom)
    setups[_LEFT] = to_float(window.left)
    setups[_RIGHT] = to_float(window.right)


@inlined
def put_cutout(setups: Pointer, cutout: Cutout) -> None:
    put_vector(setups, _U, cutout.u)
    put_vector(setups, _V, cutout.v)
    put_vector(setups, _INVERSE_DEPTH, cutout.inverse_depth)
    setups[_TEXTURE] = to_float(cutout.texture)
    setups[_REDUCTION] = to_float(cutout.reduction)


@inlined
def _integer(setup: Pointer, column: int) -> int:
    return to_int(setup[column * simd.WIDTH])


@inlined
def _plane(setup: Pointer, column: int) -> Vector:
    return setup[column * simd.WIDTH], setup[(column + 1) * simd.WIDTH], setup[(column + 2) * simd.WIDTH]


@inlined
def _cutout(setup: Pointer) -> Cutout:
    u = _plane(setup, _U)
    v = _plane(setup, _V)
    return Cutout(u, v, _plane(setup, _INVERSE_DEPTH), _integer(setup, _TEXTURE), _integer(setup, _REDUCTION))


@inlined
def fill(stage: Record, setup: Pointer, has_holes: bool, canvas: Canvas, winners: Pointer | None, mark: int) -> bool:
    """Draw one triangle, write `mark` in `winners` where it is in front, and say whether it is anywhere.

    `setup` is one `simd.column` of the set-ups.
    """
    window = Window(_integer(setup, _TOP), _integer(setup, _BOTTOM), _integer(setup, _LEFT), _integer(setup, _RIGHT))
    edges = (_plane(setup, _EDGES), _plane(setup, _EDGES + 3), _plane(setup, _EDGES + 6))
    nearness = _plane(setup, _NEARNESS)
    is_wide = window.right - window.left > _NARROW
    unlimited = (0.0, 0.0, 0.0, 0.0)
    limits = triangles.limits(edges, 4.0) if is_wide else (unlimited, unlimited, unlimited)
    won = 0
    for tile_row in range(window.top >> 2, (window.bottom + 3) >> 2):
        y = tile_ys(tile_row)
        left, right = triangles.span(limits, to_float(4 * tile_row) + 0.5, window) if is_wide else window[2:]
        for tile_column in range(left >> 2, (right + 3) >> 2):
            x = tile_xs(tile_column)
            offset = (tile_row * canvas.columns + tile_column) * simd.WIDTH
            new = at_pixel(nearness, x, y)
            old = simd.load(canvas.nearness, offset)
            wins = triangles.covers(edges, x, y) & (new > old) & (new <= canvas.limit)
            if has_holes and anywhere(wins):
                wins = wins & triangles.is_solid(ints_at(stage.textures), _cutout(setup), x, y)
            simd.store(canvas.nearness, offset, where(wins, new, old))
            if winners is not None:
                simd.store(winners, offset, where(wins, mark, simd.load(winners, offset)))
            won |= simd.bits(wins)
    return won != 0

"""Placing instances in a view and dropping those outside it, for both back ends."""

import numpy as np

from dreamland.core.compiling import index, shared
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.generic import Vector, clamp, plus, transform, vector


@shared
def _spread(gradient: Vector, extent: Vector) -> float:
    """How far a linear function strays over a box from its value at the centre."""
    return abs(gradient[0]) * extent[0] + abs(gradient[1]) * extent[1] + abs(gradient[2]) * extent[2]


@shared
def _pixels(
    row: Vector, depth_row: Vector, middle: float, depth: float, nearest: float, extent: Vector, size: int
) -> tuple:
    """The range of columns, or of rows, that a box can cover. `middle` is its centre's, times `depth`."""
    if middle + _spread(row, extent) < 0 or middle - size * depth > _spread(plus(row, depth_row, -size), extent):
        return 0.0, 0.0
    if nearest <= 0:
        return 0.0, float(size)
    middle /= depth
    reach = _spread(plus(row, depth_row, -middle), extent) / nearest
    return float(int(clamp(middle - reach + 0.49, 0, size))), float(int(clamp(middle + reach + 0.51, 0, size)))


@shared
def _place(
    source: np.ndarray, at: int, data: np.ndarray, view: np.ndarray, height: int, width: int, out: np.ndarray
) -> bool:
    model = index(view[L.MODELS_AT]) + index(source[at + L.MODEL]) * L.MODEL_COLUMNS
    cos, sin, scale = source[at + L.COS], source[at + L.SIN], vector(source, at + L.SCALE)
    origin = transform(view, L.PROJECTION, vector(source, at))
    for row in range(3):
        p, m = L.PROJECTION + 4 * row, L.MATRIX + 4 * row
        out[m] = (view[p] * cos + view[p + 1] * sin) * scale[0]
        out[m + 1] = (view[p + 1] * cos - view[p] * sin) * scale[1]
        out[m + 2], out[m + 3] = view[p + 2] * scale[2], origin[row]
    x, y, depth = transform(out, L.MATRIX, vector(data, model + L.CENTRE))
    extent, depth_row = vector(data, model + L.EXTENT), vector(out, L.MATRIX + 8)
    nearest = depth - _spread(depth_row, extent)
    if 2 * depth - nearest < view[L.NEAR_PLANE] or nearest > view[L.FAR_PLANE]:
        return False
    left, right = _pixels(vector(out, L.MATRIX), depth_row, x, depth, nearest, extent, width)
    top, bottom = _pixels(vector(out, L.MATRIX + 4), depth_row, y, depth, nearest, extent, height)
    if left >= right or top >= bottom:
        return False
    for column in range(L.INSTANCE_COLUMNS):
        out[column] = source[at + column]
    radius = max(extent[0] * scale[0], extent[1] * scale[1], extent[2] * scale[2])
    mesh = L.FAR_MESH if radius * view[L.FOCAL] < L.FAR_MESH_RADIUS * depth else L.NEAR_MESH
    out[L.FIRST], out[L.COUNT], out[L.NEAREST] = data[model + mesh], data[model + mesh + 1], nearest
    out[L.WINDOW], out[L.WINDOW + 1], out[L.WINDOW + 2], out[L.WINDOW + 3] = top, bottom, left, right
    return True


@shared
def place(
    number: int, data: np.ndarray, actors: np.ndarray, view: np.ndarray, height: int, width: int, out: np.ndarray
) -> bool:
    """Fill `out` for one of a view's instances, and say if it may be seen. Scenery is numbered first, then actors."""
    scenery = index(view[L.INSTANCE_COUNT])
    if number < scenery:
        return _place(data, index(view[L.INSTANCES_AT]) + number * L.INSTANCE_COLUMNS, data, view, height, width, out)
    return _place(
        actors, index(view[L.FIRST_ACTOR] + number - scenery) * L.INSTANCE_COLUMNS, data, view, height, width, out
    )

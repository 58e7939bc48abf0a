"""Lane lines and crossings, filtered exactly over each pixel's footprint so that they do not shimmer."""

import numpy as np

from dreamland.core.compiling import index, shared
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.generic import Value, Vector, anywhere, clamp, first, floor, gather, where
from dreamland.renderers.raster._kernels.sampling import locate


@shared
def _painted_up_to(position: Value, period: float, dash: float) -> Value:
    """The length of paint on a dashed line from its start to `position`."""
    whole = floor(position * (1.0 / period))
    return whole * dash + min(position - whole * period, dash)


@shared
def _stroke(data: np.ndarray, at: int, point: Vector, steps: tuple) -> tuple[Value, Value]:
    """The share of the footprint that one stroke covers, and whether the centre is on it."""
    x, y, cos, sin = point[0] - data[at], point[1] - data[at + 1], data[at + 2], data[at + 3]
    along, off, half = x * cos + y * sin, abs(y * cos - x * sin), data[at + L.HALF_WIDTH]
    blur = 0.6 * (abs(steps[1] * cos - steps[0] * sin) + abs(steps[3] * cos - steps[2] * sin)) + 1e-3
    share = (min(off + blur, half) - max(off - blur, -half)) / (2 * blur)
    share = share * clamp(2 - blur * (1 / L.STROKE_MARGIN), 0.0, 1.0)
    share = where(off < half + 0.5, 1.0, 0.0) if data[at + L.STYLE] == L.ZEBRA else share  # its mesh bounds a crossing
    beside = (along >= -0.03) & (along <= data[at + L.LENGTH] + 0.03)
    hit = beside & (off <= half)
    period, dash = data[at + L.PERIOD], data[at + L.DASH]
    if period > 0:
        along = along + data[at + L.ALONG]
        blur = 0.6 * (abs(steps[0] * cos + steps[1] * sin) + abs(steps[2] * cos + steps[3] * sin)) + 1e-3
        share = (
            share
            * (_painted_up_to(along + blur, period, dash) - _painted_up_to(along - blur, period, dash))
            / (2 * blur)
        )
        hit = hit & (along - floor(along * (1.0 / period)) * period < dash)
    return where(beside, share, 0.0), hit


@shared
def coverage(data: np.ndarray, view: np.ndarray, point: Vector, steps: tuple, paved: Value, crossing: Value) -> tuple:
    """The share of a pixel's footprint that paint covers, how yellow it is, and whether its centre is on a line.

    `steps` holds how far x and y move on the ground for a pixel across, and for a pixel down.
    """
    cover, yellow, on_line = point[0] * 0.0, point[0] * 0.0, paved & False
    cell = locate(view, L.STROKE_GRID, point[0], point[1])[0]
    waiting = paved & (cell > 0) & (gather(data, cell) != gather(data, cell + 1))
    while anywhere(waiting):
        current = index(first(waiting, cell))
        here = waiting & (cell == current)
        waiting = waiting ^ here
        for stroke in range(index(data[current]), index(data[current + 1])):
            at = index(index(view[L.STROKES_AT]) + stroke * L.STROKE_COLUMNS)
            zebra = data[at + L.STYLE] == L.ZEBRA
            share, hit = _stroke(data, at, point, steps)
            applies = here & (crossing == zebra)
            better = applies & (share > cover)
            cover, yellow = where(better, share, cover), where(better, 1.0 * (data[at + L.STYLE] == L.YELLOW), yellow)
            on_line = on_line | (applies & hit & (not zebra))
    return cover, yellow, on_line

"""The CPU back end: one call draws all of one view's layers, with the GIL released."""

import numpy as np

from dreamland.core.compiling import hot_kernel, index, kernel, shared
from dreamland.renderers.raster._kernels import lanes, shading, smoothing, surfaces
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.cpu_raster import aligned, rasterise, tile_depth, tile_offsets
from dreamland.renderers.raster._kernels.generic import field, to_int

# Planes of the shaded frame, in rows. They have a spare row above and below, and spare columns on the right.
_WINNER, _DEPTH, _COLOUR, _REACH, _ACTOR, _SMOOTHED = range(6)


@hot_kernel
def _prepare(
    data: np.ndarray,
    view: np.ndarray,
    table: np.ndarray,
    drawn: np.ndarray,
    winners: np.ndarray,
    slots: np.ndarray,
    records: np.ndarray,
) -> None:
    """Work out the surface of each triangle that is still seen, and note its row of `records` in `slots`."""
    for winner in winners.flat:
        slots[index(winner)] = 1
    slots[0] = used = 0
    for entry in range(surfaces.RECORD):
        records[0, entry] = 0.0
    for mark in range(1, len(drawn)):
        if slots[mark]:
            slots[mark] = used = used + 1
            placed = table[index(drawn[mark] >> L.TRIANGLE_BITS)]
            surfaces.prepare(data, view, placed, drawn[mark] & (L.MAX_MODEL_TRIANGLES - 1), records[index(used)])


@hot_kernel
def _shade(
    data: np.ndarray,
    textures: np.ndarray,
    shadows: np.ndarray,
    view: np.ndarray,
    nearness: np.ndarray,
    winners: np.ndarray,
    slots: np.ndarray,
    records: np.ndarray,
    s: np.ndarray,
    planes: np.ndarray,
) -> None:
    plane, stride = planes.shape[1] * planes.shape[2], planes.shape[2]
    loaded = -1  # the triangle that fills `s`, if one does
    for row in range(nearness.shape[0]):
        for column in range(nearness.shape[1]):
            offset = (row * nearness.shape[1] + column) * lanes.WIDTH
            winner = lanes.load(winners, offset)
            if lanes.bits(winner != loaded):
                starts = lanes.load_each(slots, winner) * surfaces.RECORD
                for entry in range(0, surfaces.RECORD, lanes.WIDTH):
                    lanes.load_records(records, starts + entry, s, entry)
                loaded = -1 if lanes.bits(winner != lanes.lane(winner, 0)) else lanes.lane(winner, 0)
            across, down = tile_offsets()
            x, y, depth = across + (4 * column + 0.5), down + (4 * row + 0.5), tile_depth(view, nearness, offset)
            colour, kind = shading.shade(data, textures, shadows, view, s, x, y, depth)
            at = (4 * row + 1) * stride + 4 * column
            lanes.store_tile(planes, at + _WINNER * plane, stride, winner)
            lanes.store_tile(planes, at + _DEPTH * plane, stride, lanes.float_bits(depth))  # which sort as depths do
            lanes.store_tile(planes, at + _COLOUR * plane, stride, smoothing.pack(colour) | kind << 24)
            lanes.store_tile(planes, at + _REACH * plane, stride, smoothing.reach(s, x, y))
            lanes.store_tile(planes, at + _ACTOR * plane, stride, to_int(field(s, surfaces.ACTOR)))


@shared
def _pixels(planes: np.ndarray, at: int) -> tuple:
    plane = planes.shape[1] * planes.shape[2]
    return (
        lanes.load(planes, at + _WINNER * plane),
        lanes.load(planes, at + _DEPTH * plane),
        lanes.load(planes, at + _COLOUR * plane),
        lanes.load(planes, at + _REACH * plane),
    )


@hot_kernel
def _finish(
    planes: np.ndarray, image: np.ndarray, depth_bits: np.ndarray, semantic: np.ndarray, instance: np.ndarray
) -> None:
    height, width = semantic.shape
    plane, stride = planes.shape[1] * planes.shape[2], planes.shape[2]
    for row in range(height):
        # Beyond the frame a pixel's neighbour has its own triangle, so nothing blends in.
        planes[_WINNER, row + 1, width] = planes[_WINNER, row + 1, width - 1]
        planes[_WINNER, row, stride - 1] = planes[_WINNER, row + 1, 0]
        below, above = stride if row < height - 1 else 0, -stride if row else 0
        for column in range(0, width, lanes.WIDTH):
            at = (row + 1) * stride + column
            around = (
                _pixels(planes, at + 1),
                _pixels(planes, at - 1),
                _pixels(planes, at + below),
                _pixels(planes, at + above),
            )
            lanes.store(planes, _SMOOTHED * plane + column, smoothing.smooth(_pixels(planes, at), around))
        for column in range(width):
            colour = planes[_SMOOTHED, 0, column]
            image[row, 3 * column], image[row, 3 * column + 1], image[row, 3 * column + 2] = (
                colour,
                colour >> 8,
                colour >> 16,
            )
        for column in range(width):
            semantic[row, column] = planes[_COLOUR, row + 1, column] >> 24
        for column in range(width):
            depth_bits[row, column] = planes[_DEPTH, row + 1, column]
        for column in range(width):
            instance[row, column] = planes[_ACTOR, row + 1, column]


@kernel
def draw(
    data: np.ndarray,
    textures: np.ndarray,
    actors: np.ndarray,
    shadows: np.ndarray,
    view: np.ndarray,
    image: np.ndarray,
    depth: np.ndarray,
    semantic: np.ndarray,
    instance: np.ndarray,
) -> None:
    height, width = depth.shape
    table, nearness, winners, drawn = rasterise(data, textures, actors, view, height, width)
    slots, records = np.zeros(len(drawn), np.int32), np.empty((len(drawn), surfaces.RECORD), np.float32)
    _prepare(data, view, table, drawn, winners, slots, records)
    planes = np.empty((_SMOOTHED + 1, height + 5, width + 2 * lanes.WIDTH), np.int32)
    s = aligned(1, surfaces.RECORD, np.float32)[0]
    _shade(data, textures, shadows, view, nearness, winners, slots, records, s, planes)
    _finish(planes, image.reshape((height, 3 * width)), depth.view(np.int32), semantic, instance)

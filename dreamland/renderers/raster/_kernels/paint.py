"""Lane lines and crossings, filtered exactly over each pixel's footprint so that they do not shimmer."""

from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.elementwise import (
    Value,
    anywhere,
    clamp,
    first_where,
    floor,
    gather_pair,
    where,
)
from dreamland.renderers.raster._kernels.pointers import Pointer, Record, advance, floats_at, ints_at
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.sampling import locate
from dreamland.renderers.raster._kernels.vectors import Vector
from dreamland.renderers.scenery.tables import STROKE_MARGIN, TRACK_OVERLAP, TRACK_REACH, StrokeStyle

_YELLOW = np.float32(StrokeStyle.YELLOW)
_ZEBRA = np.float32(StrokeStyle.ZEBRA)
_MARGIN = np.float32(STROKE_MARGIN)
_TRACK_REACH = np.float32(TRACK_REACH)
_TRACK_OVERLAP = np.float32(TRACK_OVERLAP)


class Footprint(NamedTuple):
    """A pixel on the ground, in metres."""

    centre: Vector
    across: Vector  # to the next pixel's centre in the row
    down: Vector  # and in the column


class Paint(NamedTuple):
    """What strokes do to a pixel."""

    cover: Value  # the share of it that is painted
    yellow: Value  # 1 if that paint is yellow, and else 0
    is_on_line: Value  # whether its centre is
    from_line: Value  # m to the nearest line of a lane, up to TRACK_REACH
    line_blur: Value  # half its width across that line, m


@inlined
def no_paint(is_paved: Value) -> Paint:
    zero = where(is_paved, 0.0, 0.0)
    return Paint(zero, zero, is_paved & False, zero + _TRACK_REACH, zero)


@inlined
def _blur(footprint: Footprint, x: Value, y: Value) -> Value:
    """Half the width of the filter along the unit direction x, y."""
    across = footprint.across[0] * x + footprint.across[1] * y
    down = footprint.down[0] * x + footprint.down[1] * y
    return 0.6 * (abs(across) + abs(down)) + 1e-3


@inlined
def _painted_up_to(position: Value, period: float, dash: float) -> Value:
    """The length of paint on a dashed line from its start to `position`."""
    whole = floor(position * (1.0 / period))
    return whole * dash + min(position - whole * period, dash)


@inlined
def _stroke_coverage(
    stroke: Pointer, footprint: Footprint, along: Value, aside: Value, blur: Value
) -> tuple[Value, Value]:
    """The share of a footprint that one stroke covers, and whether its centre is on the stroke.

    The centre lies `along` the stroke and `aside` from it, and `blur` is half the footprint's width across it.
    """
    half_width = stroke[L.STROKE_HALF_WIDTH]
    if stroke[L.STROKE_STYLE] == _ZEBRA:  # its mesh bounds a crossing
        share = where(aside < half_width + 0.5, 1.0, 0.0)
    else:
        share = (min(aside + blur, half_width) - max(aside - blur, -half_width)) / (2.0 * blur)
        share = share * clamp(2.0 - blur * (1.0 / _MARGIN), 0.0, 1.0)
    is_beside = (along >= -0.03) & (along <= stroke[L.STROKE_LENGTH] + 0.03)
    is_hit = is_beside & (aside <= half_width)

    period = stroke[L.STROKE_PERIOD]
    dash = stroke[L.STROKE_DASH]
    if period > 0.0:
        along = along + stroke[L.STROKE_ALONG]
        blur = _blur(footprint, stroke[L.STROKE_DIRECTION], stroke[L.STROKE_DIRECTION + 1])
        painted = _painted_up_to(along + blur, period, dash) - _painted_up_to(along - blur, period, dash)
        share = share * painted / (2.0 * blur)
        is_hit = is_hit & (along - floor(along * (1.0 / period)) * period < dash)
    return where(is_beside, share, 0.0), is_hit


@inlined
def _with_stroke(paint: Paint, stroke: Pointer, footprint: Footprint, applies: Value) -> Paint:
    cover, yellow, is_on_line, from_line, line_blur = paint
    style = stroke[L.STROKE_STYLE]
    x = footprint.centre[0] - stroke[L.STROKE_START]
    y = footprint.centre[1] - stroke[L.STROKE_START + 1]
    cos = stroke[L.STROKE_DIRECTION]
    sin = stroke[L.STROKE_DIRECTION + 1]
    along = x * cos + y * sin
    aside = abs(y * cos - x * sin)
    blur = _blur(footprint, -sin, cos)
    if style <= _YELLOW:
        is_beside = (along >= -_TRACK_OVERLAP) & (along <= stroke[L.STROKE_LENGTH] + _TRACK_OVERLAP)
        is_nearer = applies & is_beside & (aside < from_line)
        from_line = where(is_nearer, aside, from_line)
        line_blur = where(is_nearer, blur, line_blur)
    if style == _ZEBRA or anywhere(applies & (aside - blur < stroke[L.STROKE_HALF_WIDTH])):
        share, is_hit = _stroke_coverage(stroke, footprint, along, aside, blur)
        is_better = applies & (share > cover)
        cover = where(is_better, share, cover)
        yellow = where(is_better, 1.0 if style == _YELLOW else 0.0, yellow)
        is_on_line = is_on_line | (applies & is_hit & (style != _ZEBRA))
    return Paint(cover, yellow, is_on_line, from_line, line_blur)


@inlined
def paint_at(stage: Record, footprint: Footprint, is_paved: Value, is_crossing: Value) -> Paint:
    starts = ints_at(stage.stroke_starts)
    paint = no_paint(is_paved)
    cell = locate(stage.stroke_grid, footprint.centre[0], footprint.centre[1])
    first, end = gather_pair(starts, cell.number)
    waiting = is_paved & cell.is_inside & (first != end)
    while anywhere(waiting):  # once for each cell that these pixels lie in
        current = first_where(waiting, cell.number)
        here = waiting & (cell.number == current)
        waiting = waiting ^ here
        for number in range(starts[current], starts[current + 1]):
            stroke = advance(floats_at(stage.strokes), number * L.STROKE_COLUMNS)
            is_zebra = stroke[L.STROKE_STYLE] == _ZEBRA
            paint = _with_stroke(paint, stroke, footprint, here & (is_crossing == is_zebra))
    return paint

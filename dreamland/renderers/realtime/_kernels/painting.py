"""From a frame's bytes to the network's first map, and from its last map to the repainted bytes.

Frames are uint8 (H, 3W) here. The formulas are `realtime.painting`'s, and `layout` describes the other arguments.
"""

import numpy as np
from numba.extending import overload

from dreamland.core.compiling import shared
from dreamland.renderers.realtime._kernels.layout import COLOURS, Workspace
from dreamland.renderers.realtime._kernels.maps import choose_unit, nearest_two, row_span, sample_row
from dreamland.renderers.realtime._kernels.vectors import LANES
from dreamland.renderers.realtime.painting import ADJUSTMENTS, FORMULAS, bounded, centred, clamp, repainted, where

# Let Numba compile the formulas, with these meanings for the two operations that they ask of a tensor.
_INLINE = {"forceinline": True}
overload(clamp, _INLINE, strict=False)(lambda *types: lambda value, low, high: min(max(value, low), high))
overload(where, _INLINE, strict=False)(lambda *types: lambda condition, chosen, other: chosen if condition else other)
for _formula in FORMULAS:
    shared(_formula)

_PER_BYTE = np.float32(1 / 255)


@shared
def read_frame(image: np.ndarray, values: np.ndarray, out: np.void) -> None:
    """Make the network's input, which is padded by repeating the frame's last row and column."""
    choose_unit(out, max(-centred(np.float32(0)), centred(np.float32(1))))
    per_unit = np.float32(1 / out["unit"])
    for row in range(out["rows"]):
        pixels = image[min(row, len(image) - 1)]
        line = values[row_span(out, 0, row)]
        for at in range(len(pixels)):
            line[at] = np.int32(centred(np.float32(pixels[at]) * _PER_BYTE) * per_unit)
        for at in range(len(pixels), len(line)):
            line[at] = line[at - COLOURS]


@shared
def paint_frame(
    image: np.ndarray, semantic: np.ndarray, preserved: np.ndarray, space: Workspace, out: np.ndarray
) -> None:
    """Repaint the frame as the last map says, a row at a time, so that the work stays in the CPU's nearest cache."""
    head = space.maps[-1]
    adjusted_rows = 0
    for row in range(len(image)):
        near_row, far_row = nearest_two(row, head["rows"])
        if max(near_row, far_row) == adjusted_rows:
            _adjust_row(head, adjusted_rows, preserved, space, space.adjustments[adjusted_rows % 2])
            adjusted_rows += 1
        blurred = space.lines[0]
        _blur_row(image, row, space.lines[1], blurred)
        near = space.adjustments[near_row % 2]
        far = space.adjustments[far_row % 2]
        _paint_row(image[row], blurred, semantic[row], near, far, out[row])


@shared
def _adjust_row(head: np.void, row: int, preserved: np.ndarray, space: Workspace, out: np.ndarray) -> None:
    """Bound one row of the last map, and double it along the row into `out` (ADJUSTMENTS, W)."""
    columns = head["columns"]
    unit = np.float32(head["unit"])
    line = space.values[row_span(head, 0, row)]
    half = space.half_row  # with room for one more column at each end
    for column in range(columns):
        for number in range(ADJUSTMENTS):
            half[number, column + 1] = np.float32(line[column * LANES + number]) * unit

    is_preserved = space.samples
    sample_row(preserved, row, head, 1, is_preserved)
    for column in range(columns):
        at = column + 1
        predicted = (half[0, at], half[1, at], half[2, at], half[3, at], half[4, at])
        half[0, at], half[1, at], half[2, at], half[3, at], half[4, at] = bounded(predicted, is_preserved[column])

    for number in range(ADJUSTMENTS):
        coarse = half[number]
        coarse[0] = coarse[1]
        coarse[columns + 1] = coarse[columns]
        fine = out[number]
        for column in range(columns):
            fine[2 * column] = _blend(coarse[column + 1], coarse[column])
            fine[2 * column + 1] = _blend(coarse[column + 1], coarse[column + 2])


@shared
def _blur_row(image: np.ndarray, row: int, column_sums: np.ndarray, out: np.ndarray) -> None:
    """Put in `out` 16 times a row's 3×3 tent filter. The frame's edges are repeated."""
    above = image[max(row - 1, 0)]
    middle = image[row]
    below = image[min(row + 1, len(image) - 1)]
    length = len(middle)
    for at in range(length):
        column_sums[at + COLOURS] = above[at] + 2 * middle[at] + below[at]
    for colour in range(COLOURS):
        column_sums[colour] = column_sums[colour + COLOURS]
        column_sums[length + colour + COLOURS] = column_sums[length + colour]
    for at in range(length):
        out[at] = column_sums[at] + 2 * column_sums[at + COLOURS] + column_sums[at + 2 * COLOURS]


@shared
def _paint_row(
    pixels: np.ndarray, blurred: np.ndarray, classes: np.ndarray, near: np.ndarray, far: np.ndarray, out: np.ndarray
) -> None:
    """`near` and `far` are the two closest rows of adjustments, as `_adjust_row` leaves them."""
    for column in range(len(classes)):
        adjustments = (
            _blend(near[0, column], far[0, column]),
            _blend(near[1, column], far[1, column]),
            _blend(near[2, column], far[2, column]),
            _blend(near[3, column], far[3, column]),
            _blend(near[4, column], far[4, column]),
        )
        colour = _colour_at(pixels, column, _PER_BYTE)
        blurred_colour = _colour_at(blurred, column, _PER_BYTE / np.float32(16))
        red, green, blue = repainted(colour, blurred_colour, adjustments, classes[column])
        out[COLOURS * column] = _to_byte(red)
        out[COLOURS * column + 1] = _to_byte(green)
        out[COLOURS * column + 2] = _to_byte(blue)


@shared
def _blend(near: np.float32, far: np.float32) -> np.float32:
    return np.float32(0.75) * near + np.float32(0.25) * far


@shared
def _colour_at(line: np.ndarray, column: int, scale: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    at = COLOURS * column
    return np.float32(line[at]) * scale, np.float32(line[at + 1]) * scale, np.float32(line[at + 2]) * scale


@shared
def _to_byte(colour: np.float32) -> np.int32:
    return np.int32(min(max(colour * np.float32(255) + np.float32(0.5), np.float32(0)), np.float32(255)))

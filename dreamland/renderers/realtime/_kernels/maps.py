"""Finding one's way in a feature map, and keeping its unit and range. A map is a record of `layout.MAP`."""

import numpy as np

from dreamland.core.compiling import shared
from dreamland.renderers.realtime._kernels.layout import BORDER, LARGEST_VALUE

_LEAST_BOUND = 1e-6  # so that a map of zeros has a unit too


@shared
def line_length(feature_map: np.void) -> int:
    """The values in a row of one group, with its border."""
    return (feature_map["columns"] + 2 * BORDER) * feature_map["lanes"]


@shared
def offset(feature_map: np.void, group: int, row: int, column: int) -> int:
    """Where a pixel starts in the flat array. Row and column -1 are in the border."""
    line = group * (feature_map["rows"] + 2 * BORDER) + row + BORDER
    return feature_map["start"] + line * line_length(feature_map) + (column + BORDER) * feature_map["lanes"]


@shared
def row_span(feature_map: np.void, group: int, row: int) -> slice:
    """Where a row lies in the flat array, without its border."""
    return slice(offset(feature_map, group, row, 0), offset(feature_map, group, row, feature_map["columns"]))


@shared
def nearest_two(fine: int, coarse_size: int) -> tuple[int, int]:
    """The coarse pixels that weigh 3/4 and 1/4 in a pixel at twice the resolution."""
    near = fine // 2
    far = near + 1 if fine % 2 else near - 1
    return near, min(max(far, 0), coarse_size - 1)


@shared
def choose_unit(feature_map: np.void, bound: float) -> None:
    """Give a map the finest unit in which it can hold magnitudes up to `bound`."""
    feature_map["unit"] = max(bound, _LEAST_BOUND) / LARGEST_VALUE


@shared
def measure_range(values: np.ndarray, feature_map: np.void) -> None:
    whole = values[feature_map["start"] : offset(feature_map, feature_map["groups"], -BORDER, -BORDER)]
    low = np.int16(0)
    high = np.int16(0)
    for at in range(len(whole)):
        low = min(low, whole[at])
        high = max(high, whole[at])
    feature_map["low"] = low * feature_map["unit"]
    feature_map["high"] = high * feature_map["unit"]


@shared
def sample_row(plane: np.ndarray, row: int, feature_map: np.void, most: int, out: np.ndarray) -> None:
    """Put in `out` what `plane` has at the top left of each pixel of a map's row, capped at `most`.

    The plane is uint8, of the frame's size. Its last row and column stand for the padding.
    """
    reduction = feature_map["reduction"]
    line = plane[min(row * reduction, len(plane) - 1)]
    inside = (len(line) + reduction - 1) // reduction
    if reduction == 2:  # a constant lets the compiler use vectors
        for column in range(inside):
            out[column] = min(line[2 * column], most)
    else:
        for column in range(inside):
            out[column] = min(line[reduction * column], most)
    for column in range(inside, feature_map["columns"]):
        out[column] = min(line[-1], most)

"""Adding a coarse feature map to one of twice its size. `layout` describes the arguments."""

import numpy as np

from dreamland.core.compiling import shared
from dreamland.renderers.realtime._kernels.layout import Workspace
from dreamland.renderers.realtime._kernels.maps import choose_unit, nearest_two, row_span
from dreamland.renderers.realtime._kernels.vectors import Pixel, load_pixel, mix, store_pixel


@shared
def add_doubled(step: np.void, space: Workspace, out: np.void) -> None:
    source = space.maps[step["source"]]
    coarse = space.maps[step["coarse"]]
    choose_unit(out, max(source["high"] + coarse["high"], -(source["low"] + coarse["low"])))
    source_share = source["unit"] / out["unit"]
    coarse_share = coarse["unit"] / out["unit"]
    columns = coarse["columns"]
    for group in range(out["groups"]):
        for row in range(out["rows"]):
            near_row, far_row = nearest_two(row, coarse["rows"])
            near = space.values[row_span(coarse, group, near_row)]
            far = space.values[row_span(coarse, group, far_row)]
            fine = space.values[row_span(source, group, row)]
            total = space.values[row_span(out, group, row)]

            # Three neighbours of the coarse map, at this row's height and in the unit of `out`.
            middle = _between_rows(near, far, 0, coarse_share)
            left = middle
            for column in range(columns):
                right = _between_rows(near, far, min(column + 1, columns - 1), coarse_share)
                even = mix(load_pixel(fine, 2 * column), source_share, mix(middle, 0.75, left, 0.25), 1)
                odd = mix(load_pixel(fine, 2 * column + 1), source_share, mix(middle, 0.75, right, 0.25), 1)
                store_pixel(total, 2 * column, even)
                store_pixel(total, 2 * column + 1, odd)
                left = middle
                middle = right


@shared
def _between_rows(near: np.ndarray, far: np.ndarray, column: int, share: float) -> Pixel:
    return mix(load_pixel(near, column), 0.75 * share, load_pixel(far, column), 0.25 * share)

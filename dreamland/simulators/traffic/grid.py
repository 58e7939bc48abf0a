"""Finding the things near a point: rows of a table, sorted by the square cell that each lies in."""

import math
from typing import NamedTuple

import numpy as np

from dreamland.core.compiling import shared


class Grid(NamedTuple):
    """The rows of neighbouring cells in a line from west to east are one range of `items`."""

    items: np.ndarray
    starts: np.ndarray  # int32 (cells + 1,): where each cell's rows begin
    west: float
    south: float
    density: float  # cells in a metre
    columns: int
    lines: int


def make_grid(items: np.ndarray, places: np.ndarray, bounds: tuple[float, float, float, float], cell: float) -> Grid:
    """Put each item in the cell of its place (N, 2). Those outside `bounds` go to the nearest cell."""
    west, south, east, north = bounds
    columns = math.ceil((east - west) / cell)
    lines = math.ceil((north - south) / cell)
    column, line = ((places - (west, south)) // cell).astype(np.int64).T
    cells = line.clip(0, lines - 1) * columns + column.clip(0, columns - 1)
    order = np.argsort(cells, kind="stable")
    starts = np.searchsorted(cells[order], np.arange(lines * columns + 1)).astype(np.int32)
    return Grid(items[order], starts, float(west), float(south), 1 / cell, columns, lines)


@shared
def _cell(offset: float, density: float, count: int) -> int:
    return min(max(int(offset * density), 0), count - 1)


@shared
def lines_near(grid: Grid, y: float, reach: float) -> tuple[int, int]:
    """The first and the end of the lines of cells within `reach` of `y`."""
    first = _cell(y - reach - grid.south, grid.density, grid.lines)
    return first, _cell(y + reach - grid.south, grid.density, grid.lines) + 1


@shared
def items_near(grid: Grid, line: int, x: float, reach: float) -> tuple[int, int]:
    """The first and the end of the items in that line's cells within `reach` of `x`."""
    first = line * grid.columns + _cell(x - reach - grid.west, grid.density, grid.columns)
    last = line * grid.columns + _cell(x + reach - grid.west, grid.density, grid.columns)
    return grid.starts[first], grid.starts[last + 1]

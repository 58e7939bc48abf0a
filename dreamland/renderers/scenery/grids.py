"""Tables over the ground that spare the shader a search: which paint is near, and how much lamplight falls."""

import numpy as np
from scipy import ndimage

from dreamland.renderers.raster._kernels.strokes import cells_near
from dreamland.renderers.scenery.library import model_library
from dreamland.renderers.scenery.tables import GRID

MAX_CELLS = 1536  # along a side
_STROKE_CELL = 2.0  # m
_LAMP_CELL = 2.0  # m
_LAMP_REACH = 3.0  # m from a lamp's post to the middle of its light, towards the road
_LAMP_SPREAD = 5.5  # m; a standard deviation


def grid_over(points: np.ndarray, margin: float, cell: float, max_cells: int = MAX_CELLS) -> np.void:
    """A `tables.GRID` of whole 4×4 tiles, `margin` metres around points (N, 2).

    Its cells have sides of `cell` metres, or more if it would else have over `max_cells` along a side.
    """
    x, y = points.min(axis=0) - margin
    extent = np.ptp(points, axis=0) + 2 * margin
    density = 1 / max(cell, extent.max() / max_cells)
    columns, rows = np.ceil(extent * density / 4) * 4
    return np.array([(x, y, density, rows, columns)], GRID)[0]


def stroke_lists(strokes: np.ndarray, extent: np.ndarray) -> tuple[np.void, np.ndarray, np.ndarray]:
    """A stage's `stroke_grid`, `stroke_starts` and `strokes`. `extent` (N, 2) places the grid if there is no paint."""
    ends = strokes["start"] + strokes["direction"] * strokes["length"][:, None]
    grid = grid_over(np.concatenate([extent[:1], strokes["start"], ends]), margin=8.0, cell=_STROKE_CELL)
    cells, rows = cells_near(strokes, grid).T
    counts = np.bincount(cells + 1, minlength=grid["rows"] * grid["columns"] + 1)
    return grid, np.cumsum(counts, dtype=np.int32), strokes.take(rows[np.argsort(cells, kind="stable")])


def lamp_glow(instances: np.ndarray, extent: np.ndarray) -> tuple[np.void, np.ndarray]:
    """A stage's `lamp_grid`, which also covers the points `extent` (N, 2), and its `lamp_glow`."""
    lamps = instances[np.isin(instances["model"], model_library().groups["lamp"])]
    spots = lamps["position"][:, :2] + _LAMP_REACH * np.column_stack([lamps["cos"], lamps["sin"]])
    grid = grid_over(np.concatenate([extent, spots]), margin=20.0, cell=_LAMP_CELL)
    columns, rows = ((spots - (grid["x"], grid["y"])) * grid["density"] + 0.5).astype(int).T
    lit = np.zeros((grid["rows"], grid["columns"]), np.float32)
    lit[rows, columns] = 1
    spread = _LAMP_SPREAD * float(grid["density"])  # in cells
    return grid, ndimage.gaussian_filter(lit, spread) * np.float32(2 * np.pi * spread**2)

"""The CPU's rasteriser: sixteen triangles are culled at once, and then drawn in tiles of 4×4 pixels.

Its buffers are (tile rows, tile columns, 16). `nearness` holds 1 / depth less the far plane's, so 0 is the sky, and
`winners` holds places in `drawn`, the list of ids of the triangles that were in front at some time; 0 is the sky again.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dreamland.core.compiling import hot_kernel, index, kernel, shared
from dreamland.renderers.raster._kernels import culling, lanes, raster
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.generic import Value, Vector, anywhere, dot, field, fields, least, where
from dreamland.world import meshes as M

_SORT_BINS = 128


@shared
def tile_offsets() -> tuple[Value, Value]:
    """The column and the row of each lane in its tile."""
    return (lanes.numbers() & 3) * 1.0, (lanes.numbers() >> 2) * 1.0


@shared
def _over_tile(plane: Vector, x: float, y: float) -> Value:
    """A plane at a tile's pixels. Its corner is found in double precision, which keeps shared edges tight."""
    columns, rows = tile_offsets()
    return dot(plane, (x, y, 1.0)) + (plane[0] * columns + plane[1] * rows)


@shared
def _triangle(
    data: np.ndarray,
    textures: np.ndarray,
    view: np.ndarray,
    placed: np.ndarray,
    triangle: int,
    window: tuple,
    nearness: np.ndarray,
    winners: np.ndarray,
    mark: int,
) -> bool:
    """Draw one triangle as `mark`, and say whether it won a pixel."""
    at = raster.triangle_at(placed, triangle)
    points, has_holes = raster.corners(data, at, placed), data[at + M.CUTOUT] > 0
    if not raster.is_drawn(points, has_holes):
        return False
    top, bottom, left, right = window
    w = raster.weights(points)
    a, b, c = raster.distance_plane(w[0]), raster.distance_plane(w[1]), raster.distance_plane(w[2])
    q, far = raster.plane(w, 1.0, 1.0, 1.0), 1.0 / view[L.FAR_PLANE]
    q, nearest = (q[0], q[1], q[2] - far), 1.0 / view[L.NEAR_PLANE] - far
    wide = right - left > 12
    edges = raster.limits(w, 4) if wide else ((0.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 0.0))
    holes = raster.cutout(data, at, points, w) if has_holes else (q, q, 0, 0)
    won = 0
    for tile_row in range(top >> 2, (bottom + 3) >> 2):
        y = 4 * tile_row + 0.5
        first, last = raster.span(edges, y, left, right) if wide else (left, right)
        for tile_column in range(first >> 2, (last + 3) >> 2):
            x, offset = 4 * tile_column + 0.5, (tile_row * nearness.shape[1] + tile_column) * lanes.WIDTH
            new, old = _over_tile(q, x, y), lanes.load(nearness, offset)
            inside = least(_over_tile(a, x, y), _over_tile(b, x, y), _over_tile(c, x, y)) >= -raster.OVERLAP
            wins = inside & (new > old) & (new <= nearest)
            if has_holes and anywhere(wins):
                columns, rows = tile_offsets()
                wins = wins & raster.is_solid(textures, holes, x + columns, y + rows, where(wins, new + far, 1.0))
            lanes.store(nearness, offset, where(wins, new, old))
            lanes.store(winners, offset, where(wins, mark, lanes.load(winners, offset)))
            won |= lanes.bits(wins)
    return won != 0


@shared
def _is_hidden(view: np.ndarray, placed: np.ndarray, nearness: np.ndarray) -> bool:
    """Whether all of an instance's window is already covered by something nearer."""
    if placed[L.NEAREST] <= view[L.NEAR_PLANE]:
        return False
    limit = 1.0 / placed[L.NEAREST] - 1.0 / view[L.FAR_PLANE]
    for tile_row in range(index(placed[L.WINDOW]) >> 2, (index(placed[L.WINDOW + 1]) + 3) >> 2):
        for tile_column in range(index(placed[L.WINDOW + 2]) >> 2, (index(placed[L.WINDOW + 3]) + 3) >> 2):
            if anywhere(lanes.load(nearness, (tile_row * nearness.shape[1] + tile_column) * lanes.WIDTH) <= limit):
                return False
    return True


@hot_kernel
def _draw(
    data: np.ndarray,
    textures: np.ndarray,
    view: np.ndarray,
    table: np.ndarray,
    order: np.ndarray,
    height: int,
    width: int,
    batch: np.ndarray,
    nearness: np.ndarray,
    winners: np.ndarray,
    drawn: np.ndarray,
) -> int:
    total = 1
    for number in order:
        placed = table[index(number)]
        if _is_hidden(view, placed, nearness):
            continue
        count = index(placed[L.COUNT])
        for start in range(0, count, lanes.WIDTH):
            triangles = lanes.numbers() + start
            lanes.load_records(data, (index(placed[L.FIRST]) + min(triangles, count - 1)) * M.COLUMNS, batch, 0)
            points = raster.project(placed, fields(batch, 0), fields(batch, 3), fields(batch, 6))
            alive, top, bottom, left, right = raster.bounds(
                points, field(batch, M.CUTOUT) > 0, view[L.NEAR_PLANE], height, width
            )
            waiting = lanes.bits(alive & (triangles < count))
            while waiting:
                n = trailing_zeros(waiting)
                waiting &= waiting - 1
                window = (
                    index(lanes.lane(top, n)),
                    index(lanes.lane(bottom, n)),
                    index(lanes.lane(left, n)),
                    index(lanes.lane(right, n)),
                )
                drawn[index(total)] = number << L.TRIANGLE_BITS | (start + n)
                total += _triangle(data, textures, view, placed, start + n, window, nearness, winners, total)
    return total


@hot_kernel
def _cull(
    data: np.ndarray,
    actors: np.ndarray,
    view: np.ndarray,
    height: int,
    width: int,
    table: np.ndarray,
    bins: np.ndarray,
    starts: np.ndarray,
    order: np.ndarray,
) -> tuple[int, int]:
    """Place every instance, and list the visible ones from front to back. Returns their number and their triangles'."""
    triangles = 0
    for number in range(index(view[L.FIRST_INSTANCE]), len(table)):
        placed = table[number]
        if culling.place(number, data, actors, view, height, width, placed):
            last = number < view[L.FLAT_COUNT]  # the ground hides nothing
            bins[number] = (
                _SORT_BINS if last else 1 + int(min(np.sqrt(max(placed[L.NEAREST], 0.0)) * 5, _SORT_BINS - 2))
            )
            starts[bins[number]] += 1
            triangles += index(placed[L.COUNT])
    for step in range(_SORT_BINS):
        starts[step + 1] += starts[step]
    for number in range(len(table)):
        if bins[number]:
            order[starts[bins[number] - 1]] = number
            starts[bins[number] - 1] += 1
    return starts[_SORT_BINS], triangles


@shared
def aligned(rows: int, columns: int, dtype: type) -> np.ndarray:
    """Zeroed lanes (rows, columns, 16) that start on a cache line."""
    size = rows * columns * lanes.WIDTH
    memory: np.ndarray = np.zeros(size + lanes.WIDTH, dtype)
    skip = -(np.int64(memory.ctypes.data) // 4) % lanes.WIDTH
    return memory[skip : skip + size].reshape((rows, columns, lanes.WIDTH))


@kernel
def rasterise(
    data: np.ndarray, textures: np.ndarray, actors: np.ndarray, view: np.ndarray, height: int, width: int
) -> tuple:
    """The placed instances, `nearness`, `winners` and `drawn` of a view."""
    count = index(view[L.INSTANCE_COUNT] + view[L.ACTOR_COUNT])
    table, order = np.empty((count, L.PLACED_COLUMNS)), np.zeros(count, np.int64)
    bins, starts = np.zeros(count, np.int64), np.zeros(_SORT_BINS + 1, np.int64)
    visible, triangles = _cull(data, actors, view, height, width, table, bins, starts, order)
    rows, columns = (height + 3) >> 2, (width + 3) >> 2
    nearness, winners = aligned(rows, columns, np.float32), aligned(rows, columns, np.int32)
    drawn, batch = np.empty(triangles + 2, np.int32), aligned(1, lanes.WIDTH, np.float32)[0]
    drawn[0] = -1
    total = _draw(data, textures, view, table, order[:visible], height, width, batch, nearness, winners, drawn)
    return table, nearness, winners, drawn[:total]


@shared
def tile_depth(view: np.ndarray, nearness: np.ndarray, offset: int) -> Value:
    value = lanes.load(nearness, offset)
    return where(value > 0, 1.0 / (value + 1.0 / view[L.FAR_PLANE]), view[L.FAR_PLANE])


@kernel
def depth_and_ids(
    data: np.ndarray, textures: np.ndarray, actors: np.ndarray, view: np.ndarray, height: int, width: int
) -> tuple:
    """Depth and instance << TRIANGLE_BITS | triangle, or -1 on the sky, with no shading."""
    _, nearness, winners, drawn = rasterise(data, textures, actors, view, height, width)
    rows, columns = nearness.shape[:2]
    depth, ids = np.empty((4 * rows, 4 * columns), np.float32), np.empty((4 * rows, 4 * columns), np.int32)
    for row in range(rows):
        for column in range(columns):
            offset, at = (row * columns + column) * lanes.WIDTH, row * columns * lanes.WIDTH + 4 * column
            lanes.store_tile(depth, at, 4 * columns, tile_depth(view, nearness, offset))
            lanes.store_tile(ids, at, 4 * columns, lanes.load_each(drawn, lanes.load(winners, offset)))
    return depth[:height, :width], ids[:height, :width]


@kernel
def cast_shadows(data: np.ndarray, textures: np.ndarray, view: np.ndarray, heights: np.ndarray) -> None:
    """Fill the shadow grid, whose sides are multiples of 4, by drawing the standing scenery from the sun."""
    height, width = heights.shape
    nearness = rasterise(data, textures, np.zeros(0, np.float32), view, height, width)[1]
    for row in range(height >> 2):
        for column in range(width >> 2):
            above = lanes.load(nearness, (row * (width >> 2) + column) * lanes.WIDTH) * (1 / L.SUN_PERSPECTIVE)
            lanes.store_tile(heights, (height - 1 - 4 * row) * width + 4 * column, -width, above)

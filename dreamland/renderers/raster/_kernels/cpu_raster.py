"""The CPU's rasteriser: instances are culled sixteen at a time, and drawn from front to back.

Its results are tiles (tile rows, tile columns, 16). `nearness` holds 1 / depth. `winners` holds places in `drawn`, the
list of the ids of the triangles that were in front at some time, where place 0 is the sky's.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dreamland.core.compiling import hot_kernel, kernel
from dreamland.renderers.raster._kernels import culling, simd, tiles, triangles
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.culling import Window
from dreamland.renderers.raster._kernels.elementwise import Value, anywhere, clamp, to_float, to_int, where
from dreamland.renderers.raster._kernels.layout import INSTANCE_COLUMNS, MODEL_COLUMNS
from dreamland.renderers.raster._kernels.pointers import Pointer, Record, advance, floats_at, start_of
from dreamland.renderers.raster._kernels.precision import float32_literals, inlined
from dreamland.renderers.raster._kernels.tiles import SETUP_COLUMNS, Canvas
from dreamland.renderers.raster._kernels.vectors import vector_at
from dreamland.renderers.scenery.tables import GROUP_SIZE
from dreamland.world import meshes

_SORT_BINS = 128  # of depth. The last is the ground's, which hides nothing

# An instance that a view may see.
_VISIBLE = np.dtype(
    [
        ("number", np.int32),
        ("level", np.int32),
        ("bin", np.int32),
        ("nearest", np.float32),  # its least depth
        *((side, np.int32) for side in Window._fields),
    ]
)


@inlined
def _cull_rows(view: Record, table: Pointer, count: int, first_number: int, visible: np.ndarray, found: int) -> int:
    """Add those of `count` instances that may be seen to `visible`, which has `found`. Returns how many it then has."""
    instances = simd.scratch(np.float32, INSTANCE_COLUMNS)
    models = simd.scratch(np.float32, MODEL_COLUMNS)
    for start in range(0, count, simd.WIDTH):
        rows = simd.numbers() + start
        simd.load_rows(table, min(rows, count - 1) * INSTANCE_COLUMNS, instances, INSTANCE_COLUMNS)
        model_offsets = to_int(instances[L.MODEL_NUMBER]) * MODEL_COLUMNS
        simd.load_rows(floats_at(view.stage.models), model_offsets, models, MODEL_COLUMNS)
        is_visible, level, nearest, window = culling.place(view, instances, models)
        depth_bin = to_int(clamp(math.sqrt(max(nearest, 0.0)) * 5.0, 0.0, _SORT_BINS - 2))
        depth_bin = where(models[L.IS_FLAT] > 0.0, _SORT_BINS - 1, depth_bin)
        waiting = simd.bits(is_visible & (rows < count))
        while waiting:
            element = trailing_zeros(waiting)
            waiting &= waiting - 1
            entry = visible[found]
            entry.number = first_number + start + element
            entry.level = simd.element(level, element)
            entry.bin = simd.element(depth_bin, element)
            entry.nearest = simd.element(nearest, element)
            entry.top = simd.element(window.top, element)
            entry.bottom = simd.element(window.bottom, element)
            entry.left = simd.element(window.left, element)
            entry.right = simd.element(window.right, element)
            found += 1
    return found


@hot_kernel
@float32_literals
def _cull(view: Record, actors: np.ndarray, visible: np.ndarray) -> int:
    """List the instances that a view may see, and return their number."""
    scenery = view.stage.instance_count
    found = 0
    for first in range(0, scenery, GROUP_SIZE):
        group = advance(floats_at(view.stage.groups), first // GROUP_SIZE * L.GROUP_COLUMNS)
        if culling.may_see_ball(view, vector_at(group, L.GROUP_CENTRE), group[L.GROUP_RADIUS]):
            table = culling.instance_row(view, start_of(actors), first)
            found = _cull_rows(view, table, min(scenery - first, GROUP_SIZE), first, visible, found)
    table = culling.instance_row(view, start_of(actors), scenery)
    return _cull_rows(view, table, view.actor_count, scenery, visible, found)


@hot_kernel
def _sort(view: Record, actors: np.ndarray, visible: np.ndarray, starts: np.ndarray, order: np.ndarray) -> int:
    """Order visible instances by their bins, and return how many triangles they have. `starts` is all zeros."""
    triangle_count = 0
    for entry in visible:
        starts[entry.bin + 1] += 1
        model = culling.model_row(view.stage, culling.instance_row(view, start_of(actors), entry.number))
        triangle_count += to_int(model[L.COUNTS + entry.level])
    for depth_bin in range(_SORT_BINS):
        starts[depth_bin + 1] += starts[depth_bin]
    for position in range(len(visible)):
        depth_bin = visible[position].bin
        order[starts[depth_bin]] = position
        starts[depth_bin] += 1
    return triangle_count


@inlined
def _is_hidden(view: Record, entry: Record, canvas: Canvas) -> bool:
    """Whether all of an instance's window is already covered by something nearer."""
    if entry.nearest <= view.near:
        return False
    nearness = 1.0 / entry.nearest
    for tile_row in range(entry.top >> 2, (entry.bottom + 3) >> 2):
        y = tiles.tile_ys(tile_row)
        is_in_rows = (y > to_float(entry.top)) & (y < to_float(entry.bottom))
        for tile_column in range(entry.left >> 2, (entry.right + 3) >> 2):
            x = tiles.tile_xs(tile_column)
            is_in_window = is_in_rows & (x > to_float(entry.left)) & (x < to_float(entry.right))
            drawn = simd.load(canvas.nearness, (tile_row * canvas.columns + tile_column) * simd.WIDTH)
            if anywhere(is_in_window & (drawn <= nearness)):
                return False
    return True


@inlined
def _set_up(view: Record, instance: Pointer, mesh: Pointer, count: int, setups: Pointer) -> tuple[int, int]:
    """Set up the first sixteen of `count` triangles. Returns the bits of those to draw, and of those with holes."""
    batch = simd.scratch(np.float32, 18)
    offsets = min(simd.numbers(), count - 1) * meshes.COLUMNS
    simd.load_rows(mesh, offsets, batch, 12)  # the corners, whether it is cut out, and its texture
    corners = triangles.corners_from_eye(view, instance, batch)
    has_holes = batch[meshes.CUTOUT] > 0.0
    window = triangles.bounds(view, corners)
    is_drawn = (simd.numbers() < count) & triangles.is_filled(window) & triangles.faces_eye(corners, has_holes)
    if not anywhere(is_drawn):
        return 0, 0
    planes = triangles.planes_of(view, corners)
    edges = triangles.edges_of(view, planes)
    is_drawn = is_drawn & tiles.may_cover_a_centre(edges, window)
    tiles.put_outline(setups, edges, planes.inverse_depth, window)
    if anywhere(is_drawn & has_holes):
        simd.load_rows(advance(mesh, 12), offsets, advance(batch, 12), 6)  # its texture coordinates
        tiles.put_cutout(setups, triangles.cutout_of(view, corners, planes, batch))
    return simd.bits(is_drawn), simd.bits(has_holes)


@hot_kernel
@float32_literals
def _draw(
    view: Record,
    actors: np.ndarray,
    visible: np.ndarray,
    order: np.ndarray,
    nearness: np.ndarray,
    winners: np.ndarray,
    drawn: np.ndarray,
) -> int:
    """Draw the visible instances in order, and return how many places of `drawn` are in use."""
    canvas = Canvas(start_of(nearness), nearness.shape[1], 1.0 / view.near)
    setups = simd.scratch(np.float32, SETUP_COLUMNS)
    ids = start_of(drawn)
    place = 1
    for position in order:
        entry = visible[position]
        if _is_hidden(view, entry, canvas):
            continue
        instance = culling.instance_row(view, start_of(actors), entry.number)
        model = culling.model_row(view.stage, instance)
        first = to_int(model[L.STARTS + entry.level])
        end = first + to_int(model[L.COUNTS + entry.level])
        for start in range(first, end, simd.WIDTH):
            mesh = culling.triangle_row(view.stage, model, start)
            waiting, with_holes = _set_up(view, instance, mesh, end - start, setups)
            while waiting:
                element = trailing_zeros(waiting)
                waiting &= waiting - 1
                has_holes = with_holes >> element & 1 == 1
                ids[place] = entry.number << L.TRIANGLE_BITS | (start + element)
                if tiles.fill(view.stage, simd.column(setups, element), has_holes, canvas, start_of(winners), place):
                    place += 1
    return place


@kernel
def rasterise(view: Record, actors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A view's `nearness`, `winners` and `drawn`. `actors` is the batch's table of instances, as floats."""
    visible = np.empty(view.stage.instance_count + view.actor_count, _VISIBLE)
    visible = visible[: _cull(view, actors, visible)]
    order = np.empty(len(visible), np.int32)
    triangle_count = _sort(view, actors, visible, np.zeros(_SORT_BINS + 1, np.int32), order)
    nearness = tiles.new_tiles(view.height, view.width, np.float32(1 / view.far))
    winners = tiles.new_tiles(view.height, view.width, np.int32(0))
    drawn = np.empty(triangle_count + 1, np.int64)
    drawn[0] = -1
    used = _draw(view, actors, visible, order, nearness, winners, drawn)
    return nearness, winners, drawn[:used]


@inlined
def tile_depth(view: Record, nearness: np.ndarray, winner: Value, offset: int) -> Value:
    return where(winner > 0, 1.0 / simd.load(start_of(nearness), offset), view.far)


@kernel
def depth_and_places(view: Record, actors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With no shading, a view's depth (H, W), each pixel's place in `drawn` (H, W), and `drawn`."""
    nearness, winners, drawn = rasterise(view, actors)
    rows, columns, _ = nearness.shape
    depth = np.empty((4 * rows, 4 * columns), np.float32)
    places = np.empty((4 * rows, 4 * columns), np.int32)
    _untile(view, nearness, winners, depth, places)
    return depth[: view.height, : view.width], places[: view.height, : view.width], drawn


@hot_kernel
def _untile(view: Record, nearness: np.ndarray, winners: np.ndarray, depth: np.ndarray, places: np.ndarray) -> None:
    rows, columns, _ = nearness.shape
    stride = 4 * columns
    for row in range(rows):
        for column in range(columns):
            offset = (row * columns + column) * simd.WIDTH
            corner = 4 * (row * stride + column)
            winner = simd.load(start_of(winners), offset)
            simd.store_tile(advance(start_of(depth), corner), stride, tile_depth(view, nearness, winner, offset))
            simd.store_tile(advance(start_of(places), corner), stride, winner)

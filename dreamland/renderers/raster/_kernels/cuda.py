"""The GPU back end: a thread for each instance, triangle or pixel runs the same functions as the CPU's lanes.

Every kernel strides over its work, so any grid does. A pixel's key is nearness << 32 | instance << TRIANGLE_BITS |
triangle: an atomic maximum keeps the front one, and 0 is the sky.
"""

import numpy as np
from numba import cuda

from dreamland.renderers.raster._kernels import culling, raster, shading, smoothing, surfaces
from dreamland.renderers.raster._kernels import layout as L
from dreamland.world import meshes as M

WARP = 32
VISIBLE, QUEUED = 0, 1  # the counters
_SMALL = 48  # pixels in a triangle's box up to which one thread fills it; a warp fills a larger one
_KEY_SCALE = float(2**31 - 2**20)  # the near plane's nearness, which is proportional to 1 / depth
_TRIANGLE_MASK, _ID_MASK = L.MAX_MODEL_TRIANGLES - 1, 2**32 - 1
_RECORD = surfaces.RECORD


@cuda.jit
def place(
    store: np.ndarray,
    slots: np.ndarray,
    actors: np.ndarray,
    views: np.ndarray,
    keys: np.ndarray,
    placed: np.ndarray,
    visible: np.ndarray,
    counters: np.ndarray,
) -> None:
    """Fill `placed` (views, instances, columns), and list the rows that may be seen."""
    for job in range(cuda.grid(1), placed.shape[0] * placed.shape[1], cuda.gridsize(1)):
        frame, number = job // placed.shape[1], job % placed.shape[1]
        view = views[frame]
        if number < view[L.INSTANCE_COUNT] + view[L.ACTOR_COUNT]:  # noqa: SIM102
            if culling.place(
                number, store[slots[frame]], actors, view, keys.shape[1], keys.shape[2], placed[frame, number]
            ):
                visible[cuda.atomic.add(counters, VISIBLE, 1)] = job


@cuda.jit(device=True)
def _fill(
    data: np.ndarray,
    textures: np.ndarray,
    view: np.ndarray,
    placed: np.ndarray,
    identity: int,
    keys: np.ndarray,
    lane: int,
    rows: int,
    columns: int,
) -> None:
    """Draw a triangle, as thread `lane` of a team that covers `rows` × `columns` pixels at a time."""
    at = raster.triangle_at(placed, identity & _TRIANGLE_MASK)
    points, has_holes = raster.corners(data, at, placed), data[at + M.CUTOUT] > 0
    _, top, bottom, left, right = raster.bounds(points, has_holes, view[L.NEAR_PLANE], keys.shape[0], keys.shape[1])
    w = raster.weights(points)
    edges, q = raster.limits(w, 1), raster.plane(w, 1.0, 1.0, 1.0)
    holes = raster.cutout(data, at, points, w) if has_holes else (q, q, 0, 0)
    near, far = 1.0 / view[L.NEAR_PLANE], 1.0 / view[L.FAR_PLANE]
    scale = view[L.NEAR_PLANE] * _KEY_SCALE
    for row in range(top + lane // columns, bottom, rows):
        first, last = raster.span(edges, row + 0.5, left, right)
        for column in range(first + lane % columns, last, columns):
            inverse_depth = q[0] * (column + 0.5) + q[1] * (row + 0.5) + q[2]
            if far < inverse_depth <= near:
                key = int(inverse_depth * scale) << 32 | identity
                if key > keys[row, column] and (
                    not has_holes or raster.is_solid(textures, holes, column + 0.5, row + 0.5, inverse_depth)
                ):
                    cuda.atomic.max(keys, (row, column), key)


@cuda.jit
def small_triangles(
    store: np.ndarray,
    slots: np.ndarray,
    textures: np.ndarray,
    views: np.ndarray,
    placed: np.ndarray,
    visible: np.ndarray,
    counters: np.ndarray,
    queue: np.ndarray,
    keys: np.ndarray,
) -> None:
    """A warp takes an instance, and each of its threads a triangle. Large ones go into `queue` while it has room."""
    for entry in range(cuda.grid(1) // WARP, counters[VISIBLE], cuda.gridsize(1) // WARP):
        frame, number = int(visible[entry]) // placed.shape[1], int(visible[entry]) % placed.shape[1]
        data, view, instance = store[slots[frame]], views[frame], placed[frame, number]
        for triangle in range(cuda.grid(1) % WARP, int(instance[L.COUNT]), WARP):
            at = raster.triangle_at(instance, triangle)
            points, has_holes = raster.corners(data, at, instance), data[at + M.CUTOUT] > 0
            alive, top, bottom, left, right = raster.bounds(
                points, has_holes, view[L.NEAR_PLANE], keys.shape[1], keys.shape[2]
            )
            if not (alive and raster.is_drawn(points, has_holes)):
                continue
            identity = number << L.TRIANGLE_BITS | triangle
            if (bottom - top) * (right - left) > _SMALL:
                position = cuda.atomic.add(counters, QUEUED, 1)
                if position < len(queue):
                    queue[position] = frame << 32 | identity
                    continue
            _fill(data, textures, view, instance, identity, keys[frame], 0, 1, 1)


@cuda.jit
def large_triangles(
    store: np.ndarray,
    slots: np.ndarray,
    textures: np.ndarray,
    views: np.ndarray,
    placed: np.ndarray,
    counters: np.ndarray,
    queue: np.ndarray,
    keys: np.ndarray,
) -> None:
    for entry in range(cuda.grid(1) // WARP, min(counters[QUEUED], len(queue)), cuda.gridsize(1) // WARP):
        frame, identity = int(queue[entry]) >> 32, int(queue[entry]) & _ID_MASK
        instance = placed[frame, identity >> L.TRIANGLE_BITS]
        _fill(
            store[slots[frame]],
            textures,
            views[frame],
            instance,
            identity,
            keys[frame],
            cuda.grid(1) % WARP,
            4,
            WARP // 4,
        )


@cuda.jit(device=True)
def _pixel(job: int, keys: np.ndarray) -> tuple[int, int, int]:
    line = job // keys.shape[2]
    frame = line // keys.shape[1]
    return frame, line - frame * keys.shape[1], job - line * keys.shape[2]


@cuda.jit
def shade(
    store: np.ndarray,
    slots: np.ndarray,
    textures: np.ndarray,
    shadows: np.ndarray,
    views: np.ndarray,
    placed: np.ndarray,
    keys: np.ndarray,
    shaded: np.ndarray,
    depth: np.ndarray,
    semantic: np.ndarray,
    instance: np.ndarray,
) -> None:
    """`shaded` (views, H, W, 2) gets each pixel's packed colour and reach."""
    surface = cuda.local.array(_RECORD, np.float32)
    for job in range(cuda.grid(1), keys.size, cuda.gridsize(1)):
        frame, row, column = _pixel(job, keys)
        data, view, key = store[slots[frame]], views[frame], int(keys[frame, row, column])
        distance, x, y = view[L.FAR_PLANE], column + 0.5, row + 0.5
        if key:
            distance = min(view[L.NEAR_PLANE] * _KEY_SCALE / ((key >> 32) + 0.5), distance)
            surfaces.prepare(
                data, view, placed[frame, (key & _ID_MASK) >> L.TRIANGLE_BITS], key & _TRIANGLE_MASK, surface
            )
        else:
            for entry in range(_RECORD):
                surface[entry] = 0.0
        colour, kind = shading.shade(data, textures, shadows, view, surface, x, y, distance)
        shaded[frame, row, column, 0], shaded[frame, row, column, 1] = (
            smoothing.pack(colour),
            smoothing.reach(surface, x, y),
        )
        depth[frame, row, column], semantic[frame, row, column] = distance, kind
        instance[frame, row, column] = int(surface[surfaces.ACTOR])


@cuda.jit(device=True)
def _sample(keys: np.ndarray, shaded: np.ndarray, frame: int, row: int, column: int) -> tuple:
    at = (frame, min(max(row, 0), keys.shape[1] - 1), min(max(column, 0), keys.shape[2] - 1))
    key, both = np.int64(keys[at]), shaded[at]
    return key & _ID_MASK if key else -1, -(key >> 32), np.int64(both[0]), np.int64(both[1])


@cuda.jit
def smooth(keys: np.ndarray, shaded: np.ndarray, image: np.ndarray) -> None:
    for job in range(cuda.grid(1), keys.size, cuda.gridsize(1)):
        frame, row, column = _pixel(job, keys)
        around = (
            _sample(keys, shaded, frame, row, column + 1),
            _sample(keys, shaded, frame, row, column - 1),
            _sample(keys, shaded, frame, row + 1, column),
            _sample(keys, shaded, frame, row - 1, column),
        )
        colour = smoothing.smooth(_sample(keys, shaded, frame, row, column), around)
        for channel in range(3):
            image[frame, row, column, channel] = colour >> 8 * channel & 255

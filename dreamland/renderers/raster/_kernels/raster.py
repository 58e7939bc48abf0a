"""Scan conversion, for both back ends.

Triangles stay in homogeneous pixel coordinates (x × depth, y × depth, depth), where each edge and 1 / depth are
linear in the pixel. So one that crosses the near plane needs no cutting: the plane clips each of its pixels.
"""

import numpy as np

from dreamland.core.compiling import index, shared
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.generic import (
    Value,
    Vector,
    clamp,
    cross,
    dot,
    least,
    most,
    scaled,
    to_int,
    transform,
    vector,
    where,
)
from dreamland.renderers.raster._kernels.sampling import level, nearest_alpha
from dreamland.world import meshes as M

Triple = tuple[Vector, Vector, Vector]
OVERLAP = 1e-5  # pixels; neighbours both claim a centre that lies on their shared edge, so no crack opens


@shared
def triangle_at(placed: np.ndarray, triangle: int) -> int:
    """Where one of a placed instance's triangles starts in the data."""
    return index(placed[L.FIRST] + triangle) * M.COLUMNS


@shared
def project(placed: np.ndarray, a: Vector, b: Vector, c: Vector) -> Triple:
    return transform(placed, L.MATRIX, a), transform(placed, L.MATRIX, b), transform(placed, L.MATRIX, c)


@shared
def corners(data: np.ndarray, at: int, placed: np.ndarray) -> Triple:
    return project(placed, vector(data, at), vector(data, at + 3), vector(data, at + 6))


@shared
def _centres(low: Value, high: Value, slack: Value, start: int, end: int) -> tuple[Value, Value]:
    """The range of pixels, within `start` and `end`, whose centres lie from `low` to `high`."""
    return to_int(clamp(low + (0.5 - slack), start, end)), to_int(clamp(high + (0.5 + slack), start, end))


@shared
def bounds(points: Triple, two_sided: Value, near: float, height: int, width: int) -> tuple:
    """Whether a triangle may cover a pixel, and the first row, end row, first column and end column where it may."""
    a, b, c = points
    qa, qb, qc = 1.0 / max(a[2], near), 1.0 / max(b[2], near), 1.0 / max(c[2], near)
    ax, ay, bx, by, cx, cy = a[0] * qa, a[1] * qa, b[0] * qb, b[1] * qb, c[0] * qc, c[1] * qc
    slack = 0.01 + 0.001 * width * most(qa, qb, qc)  # for single precision
    left, right = _centres(least(ax, bx, cx), most(ax, bx, cx), slack, 0, width)
    top, bottom = _centres(least(ay, by, cy), most(ay, by, cy), slack, 0, height)
    facing = two_sided | ((bx - ax) * (cy - ay) < (by - ay) * (cx - ax))
    inside = (
        (most(a[2], b[2], c[2]) >= near)
        & (most(a[0], b[0], c[0]) >= 0)
        & (most(a[1], b[1], c[1]) >= 0)
        & (least(a[0] - width * a[2], b[0] - width * b[2], c[0] - width * c[2]) <= 0)
        & (least(a[1] - height * a[2], b[1] - height * b[2], c[1] - height * c[2]) <= 0)
    )
    cut = least(a[2], b[2], c[2]) < near
    alive = where(cut, inside, facing & (left < right) & (top < bottom))
    return alive, where(cut, 0, top), where(cut, height, bottom), where(cut, 0, left), where(cut, width, right)


@shared
def is_drawn(points: Triple, two_sided: bool) -> bool:
    """Whether a triangle shows its front, or either side if it has two; none shows edge on."""
    volume = dot(points[0], cross(points[1], points[2]))
    return volume < -1e-12 or (two_sided and volume > 1e-12)


@shared
def weights(points: Triple) -> Triple:
    """For each corner, the plane over (x, y, 1) of its barycentric weight / depth: positive inside the triangle."""
    a, b, c = points
    opposite = cross(b, c)
    factor = 1.0 / dot(a, opposite)
    return scaled(opposite, factor), scaled(cross(c, a), factor), scaled(cross(a, b), factor)


@shared
def plane(w: Triple, a: float, b: float, c: float) -> Vector:
    """The plane of value / depth, for a value given at each corner."""
    return (
        w[0][0] * a + w[1][0] * b + w[2][0] * c,
        w[0][1] * a + w[1][1] * b + w[2][1] * c,
        w[0][2] * a + w[1][2] * b + w[2][2] * c,
    )


@shared
def texel_plane(data: np.ndarray, at: int, w: Triple, axis: int) -> Vector:
    uv = at + M.UVS + axis
    return scaled(plane(w, data[uv], data[uv + 2], data[uv + 4]), L.TEXTURE_SIZE)


@shared
def distance_plane(weight: Vector) -> Vector:
    """The distance to an edge, in pixels along the row or the column that crosses it more squarely."""
    return scaled(weight, 1.0 / max(abs(weight[0]), abs(weight[1]), 1e-30))


@shared
def _limit(w: Vector, rows: int) -> tuple[float, float, float, float]:
    factor = -1.0 / (w[0] if abs(w[0]) > 1e-30 else 1e-30)
    slope, offset = w[1] * factor, (w[2] + max(w[1], 0.0) * (rows - 1)) * factor
    return (slope, offset, 0.0, 1e30) if factor < 0 else (0.0, -1e30, slope, offset)


@shared
def limits(w: Triple, rows: int) -> tuple:
    """Each edge as a left and a right limit x = slope × y + offset, at its widest over `rows` rows from y."""
    return _limit(w[0], rows), _limit(w[1], rows), _limit(w[2], rows)


@shared
def span(edges: tuple, y: float, left: int, right: int) -> tuple[int, int]:
    """The columns at `y` that are within a triangle's limits."""
    a, b, c = edges
    low = most(a[0] * y + a[1], b[0] * y + b[1], c[0] * y + c[1])
    high = least(a[2] * y + a[3], b[2] * y + b[3], c[2] * y + c[3])
    return _centres(low, high, OVERLAP, left, right)


@shared
def cutout(data: np.ndarray, at: int, points: Triple, w: Triple) -> tuple:
    """What `is_solid` needs of a triangle with holes. One level of its texture serves all of it."""
    u, v = texel_plane(data, at, w, 0), texel_plane(data, at, w, 1)
    q = plane(w, 1.0, 1.0, 1.0)
    depth = max((points[0][2] + points[1][2] + points[2][2]) / 3, 0.1)
    uv = at + M.UVS
    middle_u = (np.float64(data[uv]) + data[uv + 2] + data[uv + 4]) * (L.TEXTURE_SIZE / 3)
    middle_v = (np.float64(data[uv + 1]) + data[uv + 3] + data[uv + 5]) * (L.TEXTURE_SIZE / 3)
    step_u = abs(u[0] - middle_u * q[0]) + abs(u[1] - middle_u * q[1])
    step_v = abs(v[0] - middle_v * q[0]) + abs(v[1] - middle_v * q[1])
    # Levels past the fifth would melt a clump of leaves into a square or into nothing.
    return u, v, index(data[at + M.TEXTURE]), min(level(min(step_u, step_v) * depth * 1.2), 5)


@shared
def is_solid(textures: np.ndarray, holes: tuple, x: Value, y: Value, inverse_depth: Value) -> Value:
    u, v, texture, reduction = holes
    depth = 1.0 / inverse_depth
    return nearest_alpha(textures, texture, reduction, dot(u, (x, y, 1.0)) * depth, dot(v, (x, y, 1.0)) * depth) >= 128

"""Scan conversion.

Each edge of a triangle, and 1 / depth, are linear over the frame, and follow from the corners with no division by their
depths. So a triangle that crosses the near plane needs no cutting: that plane clips each of its pixels.
"""

from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster._kernels.culling import Window, from_eye
from dreamland.renderers.raster._kernels.elementwise import Value, anywhere, clamp, least, most, to_float, to_int, where
from dreamland.renderers.raster._kernels.pointers import Pointer, Record
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.sampling import nearest_alpha, reduction_for
from dreamland.renderers.raster._kernels.vectors import (
    Vector,
    add,
    add_scaled,
    at_pixel,
    cross,
    dot,
    either,
    mix,
    scaled,
    subtract,
    vector,
    vector_at,
)
from dreamland.renderers.scenery.tables import TEXTURE_SIZE
from dreamland.world import meshes

Triple = tuple[Vector, Vector, Vector]  # a vector for each corner, or a plane for the edge that faces each corner

_OVERLAP = np.float32(3e-7)  # of the frame's size; neighbours both claim their shared edge, so that no crack opens
_SLACK = np.float32(0.02)  # pixels by which bounds are widened, for rounding
_TEXELS = np.float32(TEXTURE_SIZE)


class Planes(NamedTuple):
    """A triangle as functions that are linear over the frame."""

    weights: Triple  # each corner's barycentric weight / depth; all three are positive inside the triangle
    inverse_depth: Vector


class Cutout(NamedTuple):
    """What `is_solid` needs of a triangle with holes. One level of its texture serves all of it."""

    u: Vector  # the plane of texel coordinate / depth
    v: Vector
    inverse_depth: Vector
    texture: Value
    reduction: Value


@inlined
def corners_from_eye(view: Record, instance: Pointer, triangle: Pointer) -> Triple:
    return (
        from_eye(view, instance, vector_at(triangle, meshes.CORNERS)),
        from_eye(view, instance, vector_at(triangle, meshes.CORNERS + 3)),
        from_eye(view, instance, vector_at(triangle, meshes.CORNERS + 6)),
    )


@inlined
def _normal(corners: Triple) -> Vector:
    a, b, c = corners
    return cross(subtract(b, a), subtract(c, a))


@inlined
def faces_eye(corners: Triple, is_two_sided: Value) -> Value:
    """Whether a triangle shows its front, or either side if it has two. None shows edge on."""
    volume = dot(corners[0], _normal(corners))
    return (volume < -1e-12) | (is_two_sided & (volume > 1e-12))


@inlined
def _pixel_centres(low: Value, high: Value, start: int, end: int) -> tuple[Value, Value]:
    """The range of pixels, within `start` and `end`, whose centres lie from `low` to `high`."""
    first = clamp(low + (0.5 - _SLACK), to_float(start), to_float(end))
    last = clamp(high + (0.5 + _SLACK), to_float(start), to_float(end))
    return to_int(first), to_int(last)


@inlined
def _projected(view: Record, point: Vector) -> Vector:
    return dot(vector(view.to_x), point), dot(vector(view.to_y), point), dot(vector(view.to_depth), point)


@inlined
def _extent(a: Vector, b: Vector, c: Vector) -> tuple:
    """The least and greatest y, and x, of three projected points that lie before the eye."""
    a = scaled(a, 1.0 / a[2])
    b = scaled(b, 1.0 / b[2])
    c = scaled(c, 1.0 / c[2])
    return least(a[1], b[1], c[1]), most(a[1], b[1], c[1]), least(a[0], b[0], c[0]), most(a[0], b[0], c[0])


@inlined
def _clipped(point: Vector, towards: Vector, otherwise: Vector, near: Value) -> Vector:
    """A projected corner, slid up to the near plane along its edge to `towards`, or else that to `otherwise`."""
    target = either(towards[2] > near, towards, otherwise)
    x, y, _ = mix(point, target, (near - point[2]) / max(target[2] - point[2], 1e-9))
    return either(point[2] < near, (x, y, near), point)


@inlined
def bounds(view: Record, corners: Triple) -> Window:
    """The pixels that a triangle may cover."""
    a = _projected(view, corners[0])
    b = _projected(view, corners[1])
    c = _projected(view, corners[2])
    near = 0.5 * view.near  # nearer than the true plane, which leaves room for rounding
    is_cut = least(a[2], b[2], c[2]) < near
    if anywhere(is_cut):
        one = _extent(_clipped(a, b, c, near), _clipped(b, c, a, near), _clipped(c, a, b, near))
        other = _extent(_clipped(a, c, b, near), _clipped(b, a, c, near), _clipped(c, b, a, near))
        margin = where(is_cut, 1.0 + 0.01 * view.focal, 0.0)
        margin = where(most(a[2], b[2], c[2]) < view.near, -1e30, margin)
        low_y = min(one[0], other[0]) - margin
        high_y = max(one[1], other[1]) + margin
        low_x = min(one[2], other[2]) - margin
        high_x = max(one[3], other[3]) + margin
    else:
        low_y, high_y, low_x, high_x = _extent(a, b, c)
    top, bottom = _pixel_centres(low_y, high_y, 0, view.height)
    left, right = _pixel_centres(low_x, high_x, 0, view.width)
    return Window(top, bottom, left, right)


@inlined
def is_filled(window: Window) -> Value:
    return (window.top < window.bottom) & (window.left < window.right)


@inlined
def _edge_normal(start: Vector, end: Vector) -> Vector:
    """Twice `cross(start, end)`, in a form that loses few digits, and is negated exactly by a swap of the ends."""
    return cross(add(start, end), subtract(end, start))


@inlined
def _over_frame(view: Record, normal: Vector) -> Vector:
    """The plane of `dot(normal, ray)`."""
    return (
        dot(normal, vector(view.ray_across)),
        dot(normal, vector(view.ray_down)),
        dot(normal, vector(view.ray_corner)),
    )


@inlined
def planes_of(view: Record, corners: Triple) -> Planes:
    a, b, c = corners
    normal = _normal(corners)
    factor = 1.0 / dot(a, normal)
    weights = (
        scaled(_over_frame(view, _edge_normal(b, c)), 0.5 * factor),
        scaled(_over_frame(view, _edge_normal(c, a)), 0.5 * factor),
        scaled(_over_frame(view, _edge_normal(a, b)), 0.5 * factor),
    )
    return Planes(weights, scaled(_over_frame(view, normal), factor))


@inlined
def _widened(weight: Vector, margin: float) -> Vector:
    """An edge, moved outwards by `margin` pixels."""
    return weight[0], weight[1], weight[2] + margin * (abs(weight[0]) + abs(weight[1]))


@inlined
def edges_of(view: Record, planes: Planes) -> Triple:
    """What `covers` tests."""
    a, b, c = planes.weights
    overlap = _OVERLAP * to_float(view.width + view.height)
    return _widened(a, overlap), _widened(b, overlap), _widened(c, overlap)


@inlined
def covers(edges: Triple, x: Value, y: Value) -> Value:
    return least(at_pixel(edges[0], x, y), at_pixel(edges[1], x, y), at_pixel(edges[2], x, y)) >= 0.0


@inlined
def interpolated(planes: Planes, a: Value, b: Value, c: Value) -> Vector:
    """The plane of value / depth, for a value that is given at each corner."""
    return add_scaled(add_scaled(scaled(planes.inverse_depth, a), planes.weights[1], b - a), planes.weights[2], c - a)


@inlined
def texel_plane(planes: Planes, triangle: Pointer, axis: int) -> Vector:
    """The plane of (texel coordinate - the first corner's) / depth, along u (0) or v (1)."""
    first = triangle[meshes.UVS + axis]
    second = scaled(planes.weights[1], (triangle[meshes.UVS + 2 + axis] - first) * _TEXELS)
    return add_scaled(second, planes.weights[2], (triangle[meshes.UVS + 4 + axis] - first) * _TEXELS)


@inlined
def _limit(edge: Vector, rows: float) -> tuple[float, float, float, float]:
    """An edge's left limit and its right one, each as a slope and an offset. One of the two limits nothing."""
    across, down, offset = _widened(edge, _SLACK)
    factor = -1.0 / (across if abs(across) > 1e-20 else 1e-20)
    slope = down * factor
    offset = (offset + max(down, 0.0) * (rows - 1.0)) * factor
    return (slope, offset, 0.0, 1e30) if factor < 0.0 else (0.0, -1e30, slope, offset)


@inlined
def limits(edges: Triple, rows: float) -> tuple:
    """Each edge as limits x = slope × y + offset, at their widest over `rows` rows from y."""
    return _limit(edges[0], rows), _limit(edges[1], rows), _limit(edges[2], rows)


@inlined
def span(edge_limits: tuple, y: float, window: Window) -> tuple[int, int]:
    """The columns of a window at `y` that are within a triangle's limits."""
    a, b, c = edge_limits
    low = most(a[0] * y + a[1], b[0] * y + b[1], c[0] * y + c[1])
    high = least(a[2] * y + a[3], b[2] * y + b[3], c[2] * y + c[3])
    return _pixel_centres(low, high, window.left, window.right)


@inlined
def _texel_step(planes: Planes, triangle: Pointer, axis: int) -> Value:
    """The texels that a pixel spans at a triangle's middle, over its depth."""
    column = meshes.UVS + axis
    middle = (triangle[column + 2] + triangle[column + 4] - 2.0 * triangle[column]) * (_TEXELS / 3.0)
    across, down, _ = add_scaled(texel_plane(planes, triangle, axis), planes.inverse_depth, -middle)
    return abs(across) + abs(down)


@inlined
def cutout_of(view: Record, corners: Triple, planes: Planes, triangle: Pointer) -> Cutout:
    u = add_scaled(texel_plane(planes, triangle, 0), planes.inverse_depth, triangle[meshes.UVS] * _TEXELS)
    v = add_scaled(texel_plane(planes, triangle, 1), planes.inverse_depth, triangle[meshes.UVS + 1] * _TEXELS)
    depth = max(dot(vector(view.to_depth), add(add(corners[0], corners[1]), corners[2])) * (1 / 3), 0.1)
    step = min(_texel_step(planes, triangle, 0), _texel_step(planes, triangle, 1)) * depth * 1.2
    # Reductions past the fifth would melt a clump of leaves into a square or into nothing.
    return Cutout(u, v, planes.inverse_depth, to_int(triangle[meshes.TEXTURE]), min(reduction_for(step), 5))


@inlined
def is_solid(textures: Pointer, cutout: Cutout, x: Value, y: Value) -> Value:
    depth = 1.0 / at_pixel(cutout.inverse_depth, x, y)
    u = at_pixel(cutout.u, x, y) * depth
    v = at_pixel(cutout.v, x, y) * depth
    return nearest_alpha(textures, cutout.texture, cutout.reduction, u, v) >= 128

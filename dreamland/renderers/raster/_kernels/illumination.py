"""The sky, shadows and lamps, for both back ends."""

import math

import numpy as np

from dreamland.core.compiling import index, shared
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.generic import (
    Value,
    Vector,
    anywhere,
    clamp,
    dot,
    mix,
    most,
    plus,
    scaled,
    vector,
    where,
)
from dreamland.renderers.raster._kernels.sampling import bilinear, blend, cell_corners, locate
from dreamland.world.meshes import Texture

_CLOUDS = int(Texture.CLOUDS)


@shared
def sky(textures: np.ndarray, view: np.ndarray, ray: Vector) -> Vector:
    ray = scaled(ray, 1.0 / math.sqrt(dot(ray, ray)))
    rise = max(ray[2], 0.0)
    reach = 1.0 / (rise + 0.22)  # clouds lie on a flattened dome
    colour = mix(vector(view, L.HORIZON), vector(view, L.ZENITH), min(1.35 * rise * reach * (0.6 + rise), 1.0))
    shift = view[L.CLOUD_SHIFT] * L.TEXTURE_SIZE
    density = bilinear(textures, _CLOUDS, 0, 0, 52 * ray[0] * reach + shift, 52 * ray[1] * reach + 7 * shift)[0]
    thickness = density * (1 / 255) + (view[L.CLOUD_COVER] * 0.6 - 0.78)
    cloud = scaled(vector(view, L.CLOUD), 1.0 - 0.55 * max(thickness - 0.12, 0.0))
    colour = mix(colour, cloud, clamp(thickness * 5.0, 0.0, 1.0) * min(rise * 7.0, 1.0))
    glare = max(dot(ray, vector(view, L.SUN_DIRECTION)), 0.1)
    for _ in range(3):
        glare = glare * glare
    return scaled(plus(colour, vector(view, L.SUN), 0.3 * glare + 40 * max(glare - 0.96, 0.0)), 255.0)


@shared
def sunlit(data: np.ndarray, view: np.ndarray, point: Vector, normal: Vector) -> Value:
    """How much of the sun the scenery lets through to a point."""
    x, y, z = plus(point, normal, 0.5 - 0.42 * abs(normal[2]))  # walls step out of their own shadow
    cell, across, up = locate(view, L.SHADOW_GRID, x - z * view[L.SHEAR], y - z * view[L.SHEAR + 1])
    a, b, c, d = cell_corners(data, view, L.SHADOW_GRID, cell)
    z = 0.25 + 1.06 * z
    return where(cell > 0, blend(1.0 * (a < z), 1.0 * (b < z), 1.0 * (c < z), 1.0 * (d < z), across, up), 1.0)


@shared
def actor_shadows(shadows: np.ndarray, view: np.ndarray, point: Vector, grounded: Value) -> tuple[Value, Value]:
    """How much of the sky, and how much of the sun, actors take from a point on the ground."""
    under, cast = point[0] * 0.0, point[0] * 0.0
    for number in range(index(view[L.SHADOW_COUNT])):
        at = index(view[L.FIRST_SHADOW] + number) * L.SHADOW_COLUMNS
        x, y = point[0] - shadows[at], point[1] - shadows[at + 1]
        close = grounded & (max(abs(x), abs(y)) < shadows[at + L.SHADOW_RADIUS])
        if not anywhere(close):
            continue
        cos, sin, half_length, half_width = shadows[at + 2], shadows[at + 3], shadows[at + 4], shadows[at + 5]
        along, across = shadows[at + 6], shadows[at + 7]
        a, b = x * cos + y * sin, y * cos - x * sin
        outside = max(abs(a + along) - half_length, abs(b + across) - half_width)
        darkness = clamp(0.5 - outside * (0.5 / L.SHADOW_SOFTNESS), 0.0, 1.0) * min(half_width * 0.9, 0.72)
        under = where(close, max(under, darkness), under)
        # The footprint swept along the sunbeam is a hexagon: the meet of three slabs.
        slanted = abs(a * across - b * along) - (half_length * abs(across) + half_width * abs(along))
        slanted = slanted * shadows[at + L.SHADOW_SLANT]
        outside = most(abs(a) - (half_length + abs(along)), abs(b) - (half_width + abs(across)), slanted)
        cast = where(close, max(cast, clamp(0.5 - outside * (1 / L.SHADOW_SOFTNESS), 0.0, 1.0)), cast)
    return under, cast


@shared
def lamplight(data: np.ndarray, view: np.ndarray, point: Vector) -> Vector:
    """Street lamps and the ego's headlamps."""
    cell, across, up = locate(view, L.LAMP_GRID, point[0], point[1])
    a, b, c, d = cell_corners(data, view, L.LAMP_GRID, cell)
    street = where(cell > 0, min(blend(a, b, c, d, across, up), 1.1), 0.0) * clamp(1.0 - point[2] * 0.11, 0.0, 1.0)
    x, y = point[0] - view[L.HEADLAMPS], point[1] - view[L.HEADLAMPS + 1]
    cos, sin = view[L.HEADLAMPS + 2], view[L.HEADLAMPS + 3]
    ahead = max(x * cos + y * sin - 2.0, 0.0)
    spread = (y * cos - x * sin) / (1.5 + 0.4 * ahead)
    beam = max(1.0 - spread * spread, 0.0) * clamp(1.6 - 0.6 * point[2], 0.0, 1.0)
    return plus(
        scaled((0.6, 0.5, 0.32), street), (0.85, 0.85, 0.78), beam * ahead / (4.0 + ahead * (0.7 + 0.05 * ahead))
    )

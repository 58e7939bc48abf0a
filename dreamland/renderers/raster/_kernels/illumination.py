"""The sky, shadows and lamps. Points are in the world."""

import numpy as np

from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels.elementwise import (
    Value,
    anywhere,
    clamp,
    float_bits,
    gather,
    gather_pair,
    most,
    where,
)
from dreamland.renderers.raster._kernels.pointers import Pointer, Record, advance, floats_at, ints_at
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.sampling import bilinear, blend, locate
from dreamland.renderers.raster._kernels.vectors import Vector, add_scaled, dot, mix, scaled, unit, vector
from dreamland.renderers.scenery.tables import TEXTURE_SIZE
from dreamland.world.meshes import Texture

_CLOUDS = int(Texture.CLOUDS)
_TEXELS = np.float32(TEXTURE_SIZE)


@inlined
def sky(stage: Record, ray: Vector) -> Vector:
    light = stage.light
    ray = unit(ray)
    rise = max(ray[2], 0.0)
    reach = 1.0 / (rise + 0.22)  # clouds lie on a flattened dome
    colour = mix(vector(light.horizon), vector(light.zenith), min(1.35 * rise * reach * (0.6 + rise), 1.0))

    shift = light.cloud_shift * _TEXELS
    u = 52.0 * ray[0] * reach + shift
    v = 52.0 * ray[1] * reach + 7.0 * shift
    density = bilinear(ints_at(stage.textures), _CLOUDS, 0, 0, u, v)[0] * (1 / 255)
    thickness = density + (light.cloud_cover * 0.6 - 0.78)
    cloud = scaled(vector(light.cloud), 1.0 - 0.55 * max(thickness - 0.12, 0.0))
    colour = mix(colour, cloud, clamp(thickness * 5.0, 0.0, 1.0) * min(rise * 7.0, 1.0))

    glare = max(dot(ray, vector(light.sun_direction)), 0.1)
    for _ in range(3):
        glare = glare * glare
    return scaled(add_scaled(colour, vector(light.sun), 0.3 * glare + 40.0 * max(glare - 0.96, 0.0)), 255.0)


@inlined
def height_code(height: Value) -> Value:
    """A height up to 255 m as a byte, in steps of 2% or 3% of itself plus a metre. One read then gets four of them."""
    return (float_bits(clamp(height + 1.0, 1.0, 255.0)) >> 18) - (127 << 5)


@inlined
def _is_above(code: Value, shade_codes: Value) -> Value:
    return where(code >= shade_codes & 255, 1.0, 0.0)


@inlined
def sunlit(stage: Record, point: Vector, normal: Vector) -> Value:
    """How much of the sun the scenery lets through to a point."""
    x, y, z = add_scaled(point, normal, 0.5 - 0.42 * abs(normal[2]))  # walls step out of their own shadow
    cell = locate(stage.shadow_grid, x - z * stage.light.shear[0], y - z * stage.light.shear[1])
    corners = gather(ints_at(stage.shadow_cells), cell.number)
    code = height_code(0.24 + 1.05 * z)
    share = blend(
        cell,
        _is_above(code, corners),
        _is_above(code, corners >> 8),
        _is_above(code, corners >> 16),
        _is_above(code, corners >> 24),
    )
    return where(cell.is_inside, share, 1.0)


@inlined
def _actor_shadow(shadow: Pointer, x: Value, y: Value) -> tuple[Value, Value]:
    """How much of the sky, and of the sun, one actor takes from the ground at x, y from its shadow's middle."""
    cos = shadow[L.SHADOW_HEADING]
    sin = shadow[L.SHADOW_HEADING + 1]
    half_length = shadow[L.SHADOW_HALF_SIZE]
    half_width = shadow[L.SHADOW_HALF_SIZE + 1]
    throw_along = shadow[L.SHADOW_HALF_THROW]
    throw_across = shadow[L.SHADOW_HALF_THROW + 1]
    along = x * cos + y * sin
    across = y * cos - x * sin

    past_footprint = max(abs(along + throw_along) - half_length, abs(across + throw_across) - half_width)
    sky_taken = clamp(0.5 - past_footprint * (0.5 / L.SHADOW_SOFTNESS), 0.0, 1.0) * min(half_width * 0.9, 0.72)

    # The footprint swept along the sunbeam is a hexagon: the meet of three slabs.
    past_ends = abs(along) - (half_length + abs(throw_along))
    past_sides = abs(across) - (half_width + abs(throw_across))
    half_sweep = half_length * abs(throw_across) + half_width * abs(throw_along)
    past_sweep = (abs(along * throw_across - across * throw_along) - half_sweep) * shadow[L.SHADOW_SLANT]
    sun_taken = clamp(0.5 - most(past_ends, past_sides, past_sweep) * (1.0 / L.SHADOW_SOFTNESS), 0.0, 1.0)
    return sky_taken, sun_taken


@inlined
def actor_shadows(view: Record, shadows: Pointer, point: Vector, is_ground: Value) -> tuple[Value, Value]:
    """How much of the sky, and how much of the sun, actors take from a point on the ground."""
    sky_taken = sun_taken = where(is_ground, 0.0, 0.0)
    for number in range(view.first_shadow, view.first_shadow + view.shadow_count):
        shadow = advance(shadows, number * L.SHADOW_COLUMNS)
        x = point[0] - shadow[L.SHADOW_MIDDLE]
        y = point[1] - shadow[L.SHADOW_MIDDLE + 1]
        is_close = is_ground & (max(abs(x), abs(y)) < shadow[L.SHADOW_RADIUS])
        if anywhere(is_close):
            of_sky, of_sun = _actor_shadow(shadow, x, y)
            sky_taken = where(is_close, max(sky_taken, of_sky), sky_taken)
            sun_taken = where(is_close, max(sun_taken, of_sun), sun_taken)
    return sky_taken, sun_taken


@inlined
def _street_lamps(stage: Record, point: Vector) -> Value:
    glow = floats_at(stage.lamp_glow)
    cell = locate(stage.lamp_grid, point[0], point[1])
    lower_left, lower_right = gather_pair(glow, cell.number)
    upper_left, upper_right = gather_pair(advance(glow, stage.lamp_grid.columns), cell.number)
    level = blend(cell, lower_left, lower_right, upper_left, upper_right)
    return where(cell.is_inside, min(level, 1.1), 0.0) * clamp(1.0 - point[2] * 0.11, 0.0, 1.0)


@inlined
def _headlamps(view: Record, point: Vector) -> Value:
    x = point[0] - view.headlamps[0]
    y = point[1] - view.headlamps[1]
    cos = view.headlamps[2]
    sin = view.headlamps[3]
    ahead = max(x * cos + y * sin - 2.0, 0.0)
    spread = (y * cos - x * sin) / (1.5 + 0.4 * ahead)
    beam = max(1.0 - spread * spread, 0.0) * clamp(1.6 - 0.6 * point[2], 0.0, 1.0)
    return beam * ahead / (4.0 + ahead * (0.7 + 0.05 * ahead))


@inlined
def lamplight(view: Record, point: Vector) -> Vector:
    """The light of street lamps and of the rider's headlamps."""
    street = scaled((0.6, 0.5, 0.32), _street_lamps(view.stage, point))
    return add_scaled(street, (0.85, 0.85, 0.78), _headlamps(view, point))

"""The one shading path for every surface, for both back ends. Colours are sRGB from 0 to 255."""

import math

import numpy as np

from dreamland.core.compiling import shared
from dreamland.renderers.raster._kernels import illumination, paint
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels import surfaces as S
from dreamland.renderers.raster._kernels.generic import (
    Value,
    Vector,
    anywhere,
    clamp,
    dot,
    either,
    field,
    fields,
    mix,
    plus,
    scaled,
    times,
    to_int,
    vector,
    where,
)
from dreamland.renderers.raster._kernels.sampling import bilinear, level
from dreamland.world.meshes import Texture
from dreamland.world.semantics import SemanticClass

_MOTTLE, _FIRST_FACADE, _LAST_FACADE = int(Texture.MOTTLE), int(Texture.BRICK_FACADE), int(Texture.SHOPS)
_ROAD, _MARKING, _CROSSWALK = int(SemanticClass.ROAD), int(SemanticClass.LANE_MARKING), int(SemanticClass.CROSSWALK)


@shared
def _albedo(textures: np.ndarray, view: np.ndarray, s: np.ndarray, pixel: Vector, depth: Value) -> tuple:
    """A surface's own colour, the light of its windows, and the ground's large stains (about a half)."""
    texture, ground = to_int(field(s, S.TEXTURE)), field(s, S.IS_GROUND) > 0
    u, v = dot(fields(s, S.U), pixel) * depth, dot(fields(s, S.V), pixel) * depth
    across, down = field(s, S.INVERSE_DEPTH), field(s, S.INVERSE_DEPTH + 1)
    reach = depth * where(ground, 0.7, 1.2)  # the ground's faint grain can take less filtering
    level_u = level((abs(field(s, S.U) - u * across) + abs(field(s, S.U + 1) - u * down)) * reach)
    level_v = level((abs(field(s, S.V) - v * across) + abs(field(s, S.V + 1) - v * down)) * reach)
    red, green, blue, alpha = bilinear(textures, texture, level_u, level_v, u, v)
    tint = mix((1.0, 1.0, 1.0), fields(s, S.TINT), max(alpha * (1 / 255), field(s, S.IS_CUTOUT)))
    albedo = times(times(fields(s, S.COLOUR), tint), (red, green, blue))
    stain, windows = depth * 0.0 + 0.5, scaled(albedo, 0.0)
    if anywhere(ground):
        mottle = bilinear(textures, _MOTTLE, max(level_u - 2, 0), max(level_v - 2, 0), u * 0.137, v * 0.137)[0]
        stain = where(ground, mottle * (1 / 255), stain)
    facade = (texture >= _FIRST_FACADE) & (texture <= _LAST_FACADE)
    if view[L.NIGHT] > 0 and anywhere(facade):
        red, green, blue, alpha = bilinear(textures, where(facade, texture | 1, 0), level_u, level_v, u, v)
        windows = either(facade, (red, green, blue), windows)
    return mix(scaled(albedo, 0.82 + 0.36 * stain), (240.0, 243.0, 250.0), field(s, S.SNOW)), windows, stain


@shared
def _ground_steps(view: np.ndarray, s: np.ndarray, ray: Vector, depth: Value) -> tuple:
    across, down = field(s, S.INVERSE_DEPTH) * depth, field(s, S.INVERSE_DEPTH + 1) * depth
    return (
        (view[L.RAYS] - ray[0] * across) * depth,
        (view[L.RAYS + 3] - ray[1] * across) * depth,
        (view[L.RAYS + 1] - ray[0] * down) * depth,
        (view[L.RAYS + 4] - ray[1] * down) * depth,
    )


@shared
def _light(
    data: np.ndarray, shadows: np.ndarray, view: np.ndarray, s: np.ndarray, pixel: Vector, depth: Value, point: Vector
) -> tuple:
    """The light that falls on a point, and how open to the sky the actors leave it."""
    ground = field(s, S.IS_GROUND) > 0
    under, cast = depth * 0.0, depth * 0.0
    if anywhere(ground):
        under, cast = illumination.actor_shadows(shadows, view, point, ground)
    openness = 1.0 - under
    foot = where(ground, 1.0, clamp(0.8 + 0.14 * point[2], 0.8, 1.0))  # less sky reaches the foot of things
    light = scaled(vector(view, L.AMBIENT), dot(fields(s, S.SKYLIGHT), pixel) * depth * openness * foot)
    facing = clamp(dot(fields(s, S.SUNLIGHT), pixel) * depth, 0.0, 1.0)
    if view[L.SUN] > 0 and anywhere(facing > 0):
        sunlit = illumination.sunlit(data, view, point, fields(s, S.FACE)) * (1.0 - cast)
        sunlit = sunlit + (1.0 - sunlit) * 0.35 * field(s, S.IS_CUTOUT)  # leaves let some light through
        light = plus(light, vector(view, L.SUN), sunlit * facing * (1.7 - 0.7 * facing))
    if view[L.NIGHT] > 0:
        light = plus(light, illumination.lamplight(data, view, point), openness)
    return light, openness


@shared
def _surface(
    data: np.ndarray,
    textures: np.ndarray,
    shadows: np.ndarray,
    view: np.ndarray,
    s: np.ndarray,
    pixel: Vector,
    ray: Vector,
    depth: Value,
) -> tuple[Vector, Value]:
    point, kind = plus(vector(view, L.EYE), ray, depth), to_int(field(s, S.KIND))
    albedo, windows, stain = _albedo(textures, view, s, pixel, depth)
    sheen = dot(fields(s, S.SHEEN), pixel) * depth
    if view[L.WET] > 0:
        wet = (field(s, S.IS_GROUND) > 0) & (kind >= _ROAD)
        grazing = clamp(1.0 + 2.2 * ray[2] / math.sqrt(dot(ray, ray)), 0.0, 1.0)
        sheen = where(wet, (0.06 + 0.4 * grazing * grazing * grazing) * clamp(2.3 - 3.0 * stain, 0.3, 1.3), sheen)
        albedo = scaled(albedo, where(wet, 0.75, 1.0))
    paved = (kind >= _ROAD) & (kind <= _CROSSWALK)
    if anywhere(paved):
        steps = _ground_steps(view, s, ray, depth)
        cover, yellow, on_line = paint.coverage(data, view, point, steps, paved, kind == _CROSSWALK)
        # The curve stands in for blending in linear light, without which thin lines fade too soon.
        cover = cover * (1.3 - 0.4 * cover) * clamp(0.35 + 1.3 * stain, 0.7, 1.0)
        albedo = mix(albedo, mix((222.0, 222.0, 216.0), (222.0, 180.0, 62.0), yellow), cover)
        kind = where(on_line, _MARKING, kind)
    light, openness = _light(data, shadows, view, s, pixel, depth, point)
    horizon, glow = scaled(vector(view, L.HORIZON), 255.0), field(s, S.GLOW)
    colour = either(glow > 0, albedo, mix(plus(times(albedo, light), windows, 1.0), horizon, sheen * openness))
    haze = depth * view[L.HAZE] * (1.0 - 0.6 * glow)
    return mix(horizon, colour, 1.0 / (1.0 + haze * (1.0 + haze))), kind


@shared
def shade(
    data: np.ndarray,
    textures: np.ndarray,
    shadows: np.ndarray,
    view: np.ndarray,
    s: np.ndarray,
    x: Value,
    y: Value,
    depth: Value,
) -> tuple[Vector, Value]:
    """The colour and the class at a pixel of the surface `s`, which is all zeros for the sky."""
    pixel = (x, y, 1.0)
    ray = (dot(vector(view, L.RAYS), pixel), dot(vector(view, L.RAYS + 3), pixel), dot(vector(view, L.RAYS + 6), pixel))
    kind = to_int(field(s, S.KIND))
    is_sky, colour = kind == 0, scaled(ray, 0.0)
    if anywhere(kind != 0):
        colour, kind = _surface(data, textures, shadows, view, s, pixel, ray, depth)
    if anywhere(is_sky):
        colour = either(is_sky, illumination.sky(textures, view, ray), colour)
    return colour, kind

"""The one shading path for every surface. Colours are sRGB from 0 to 255."""

from typing import NamedTuple

from dreamland.renderers.raster._kernels import illumination, paint
from dreamland.renderers.raster._kernels import surfaces as S
from dreamland.renderers.raster._kernels.elementwise import Value, anywhere, clamp, to_int, where
from dreamland.renderers.raster._kernels.pointers import Pointer, Record, ints_at
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.sampling import bilinear, reduction_for
from dreamland.renderers.raster._kernels.vectors import (
    Vector,
    add,
    add_scaled,
    at_pixel,
    either,
    mix,
    multiply,
    scaled,
    unit,
    vector,
    vector_at,
)
from dreamland.world.meshes import Texture
from dreamland.world.semantics import SemanticClass

_MOTTLE = int(Texture.MOTTLE)
_FIRST_FACADE = int(Texture.BRICK_FACADE)
_LAST_FACADE = int(Texture.SHOPS)
_SKY = int(SemanticClass.SKY)
_ROAD = int(SemanticClass.ROAD)
_MARKING = int(SemanticClass.LANE_MARKING)
_CROSSWALK = int(SemanticClass.CROSSWALK)


class _Pixel(NamedTuple):
    x: Value  # of its centre
    y: Value
    depth: Value
    ray: Vector  # per metre of depth
    point: Vector  # what it shows, in the world


@inlined
def _value(surface: Pointer, column: int, pixel: _Pixel) -> Value:
    """One of a surface's planes of a value / depth, as that value."""
    return at_pixel(vector_at(surface, column), pixel.x, pixel.y) * pixel.depth


@inlined
def _texel(surface: Pointer, column: int, pixel: _Pixel) -> tuple[Value, Value]:
    """The coordinate along U or V from the triangle's first corner, and the texture's reduction along it."""
    coordinate = _value(surface, column, pixel)
    across, down, _ = add_scaled(vector_at(surface, column), vector_at(surface, S.INVERSE_DEPTH), -coordinate)
    filtering = where(surface[S.IS_GROUND] > 0.0, 0.7, 1.2)  # the ground's faint grain can take less
    return coordinate, reduction_for((abs(across) + abs(down)) * pixel.depth * filtering)


@inlined
def _albedo(stage: Record, surface: Pointer, pixel: _Pixel) -> tuple[Vector, Vector, Value]:
    """A surface's own colour, the light of its windows, and the ground's large stains (about a half)."""
    textures = ints_at(stage.textures)
    texture = to_int(surface[S.TEXTURE])
    u, reduction_u = _texel(surface, S.U, pixel)
    v, reduction_v = _texel(surface, S.V, pixel)
    u = u + surface[S.FIRST_U]
    v = v + surface[S.FIRST_V]
    red, green, blue, alpha = bilinear(textures, texture, reduction_u, reduction_v, u, v)
    tint = mix((1.0, 1.0, 1.0), vector_at(surface, S.TINT), max(alpha * (1 / 255), surface[S.IS_CUTOUT]))
    albedo = multiply(multiply(vector_at(surface, S.COLOUR), tint), (red, green, blue))

    is_ground = surface[S.IS_GROUND] > 0.0
    stain = where(is_ground, 0.5, 0.5)
    if anywhere(is_ground):
        mottle = bilinear(textures, _MOTTLE, max(reduction_u - 2, 0), max(reduction_v - 2, 0), u * 0.137, v * 0.137)[0]
        stain = where(is_ground, mottle * (1 / 255), stain)

    is_facade = (texture >= _FIRST_FACADE) & (texture <= _LAST_FACADE)
    windows = either(is_facade, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
    if stage.light.night and anywhere(is_facade):
        red, green, blue, _ = bilinear(textures, where(is_facade, texture | 1, 0), reduction_u, reduction_v, u, v)
        windows = either(is_facade, (red, green, blue), windows)
    return mix(scaled(albedo, 0.82 + 0.36 * stain), (240.0, 243.0, 250.0), surface[S.SNOW]), windows, stain


@inlined
def _footprint(view: Record, surface: Pointer, pixel: _Pixel) -> paint.Footprint:
    across = add_scaled(vector(view.ray_across), pixel.ray, -surface[S.INVERSE_DEPTH] * pixel.depth)
    down = add_scaled(vector(view.ray_down), pixel.ray, -surface[S.INVERSE_DEPTH + 1] * pixel.depth)
    return paint.Footprint(pixel.point, scaled(across, pixel.depth), scaled(down, pixel.depth))


@inlined
def _light(view: Record, shadows: Pointer, surface: Pointer, pixel: _Pixel) -> tuple[Vector, Value]:
    """The light that falls on a point, and how open to the sky the actors leave it."""
    stage = view.stage
    is_ground = surface[S.IS_GROUND] > 0.0
    sky_taken = sun_taken = where(is_ground, 0.0, 0.0)
    if anywhere(is_ground):
        sky_taken, sun_taken = illumination.actor_shadows(view, shadows, pixel.point, is_ground)
    openness = 1.0 - sky_taken
    foot = where(is_ground, 1.0, clamp(0.8 + 0.14 * pixel.point[2], 0.8, 1.0))  # less sky reaches the foot of things
    light = scaled(vector(stage.light.ambient), _value(surface, S.SKYLIGHT, pixel) * openness * foot)

    facing = clamp(_value(surface, S.SUNLIGHT, pixel), 0.0, 1.0)
    if stage.light.sun[0] > 0.0 and anywhere(facing > 0.0):
        sunlit = illumination.sunlit(stage, pixel.point, vector_at(surface, S.NORMAL)) * (1.0 - sun_taken)
        sunlit = sunlit + (1.0 - sunlit) * 0.35 * surface[S.IS_CUTOUT]  # leaves let some light through
        light = add_scaled(light, vector(stage.light.sun), sunlit * facing * (1.7 - 0.7 * facing))
    if stage.light.night:
        light = add_scaled(light, illumination.lamplight(view, pixel.point), openness)
    return light, openness


@inlined
def _shade_surface(view: Record, shadows: Pointer, surface: Pointer, pixel: _Pixel) -> tuple[Vector, Value]:
    stage = view.stage
    kind = to_int(surface[S.KIND])
    # First, so that its read of the large shadow grid overlaps the reads of the textures.
    light, openness = _light(view, shadows, surface, pixel)
    albedo, windows, stain = _albedo(stage, surface, pixel)
    sheen = _value(surface, S.SHEEN, pixel)
    if stage.light.wet:
        is_wet = (surface[S.IS_GROUND] > 0.0) & (kind >= _ROAD)
        grazing = clamp(1.0 + 2.2 * unit(pixel.ray)[2], 0.0, 1.0)
        puddle = clamp(2.3 - 3.0 * stain, 0.3, 1.3)
        sheen = where(is_wet, (0.06 + 0.4 * grazing * grazing * grazing) * puddle, sheen)
        albedo = scaled(albedo, where(is_wet, 0.75, 1.0))

    is_paved = (kind >= _ROAD) & (kind <= _CROSSWALK)
    if anywhere(is_paved):
        cover, yellow, is_on_line = paint.coverage(
            stage, _footprint(view, surface, pixel), is_paved, kind == _CROSSWALK
        )
        # The curve stands in for blending in linear light, without which thin lines fade too soon.
        cover = cover * (1.3 - 0.4 * cover) * clamp(0.35 + 1.3 * stain, 0.7, 1.0)
        albedo = mix(albedo, mix((222.0, 222.0, 216.0), (222.0, 180.0, 62.0), yellow), cover)
        kind = where(is_on_line, _MARKING, kind)

    horizon = scaled(vector(stage.light.horizon), 255.0)
    colour = mix(add(multiply(albedo, light), windows), horizon, sheen * openness)
    colour = either(surface[S.GLOWS] > 0.0, albedo, colour)
    haze = pixel.depth * stage.light.haze * (1.0 - 0.6 * surface[S.GLOWS])
    return mix(horizon, colour, 1.0 / (1.0 + haze * (1.0 + haze))), kind


@inlined
def shade(view: Record, shadows: Pointer, surface: Pointer, x: Value, y: Value, depth: Value) -> tuple[Vector, Value]:
    """The colour and the class of a surface at the pixel whose centre is x, y. `shadows` is the batch's table."""
    ray = add_scaled(add_scaled(vector(view.ray_corner), vector(view.ray_down), y), vector(view.ray_across), x)
    kind = to_int(surface[S.KIND])
    is_sky = kind == _SKY
    colour = either(is_sky, (0.0, 0.0, 0.0), (0.0, 0.0, 0.0))
    if anywhere(kind != _SKY):
        pixel = _Pixel(x, y, depth, ray, add_scaled(vector(view.eye), ray, depth))
        colour, kind = _shade_surface(view, shadows, surface, pixel)
    if anywhere(is_sky):
        colour = either(is_sky, illumination.sky(view.stage, ray), colour)
    return colour, kind

"""What traffic and weather do to the ground: stains, repairs, tyre tracks, worn paint, slush and puddles."""

from typing import NamedTuple

import numpy as np

from dreamland.renderers.raster._kernels.elementwise import Value, clamp, triangle_wave, where
from dreamland.renderers.raster._kernels.paint import Paint
from dreamland.renderers.raster._kernels.pointers import Record, ints_at
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.sampling import Texel, bilinear
from dreamland.renderers.raster._kernels.vectors import Vector, mix, scaled
from dreamland.renderers.scenery.tables import TRACK_REACH
from dreamland.world.meshes import Texture

_MOTTLE = int(Texture.MOTTLE)
_TRACK_HALF_WIDTH = np.float32(0.55)  # m
_TRACK_MIDDLE = np.float32(TRACK_REACH) - _TRACK_HALF_WIDTH  # m from a lane's line


class Mottle(NamedTuple):
    """The ground's variation. Each is about 0 on average, and mostly within ±0.2."""

    stain: Value  # over metres
    repair: Value
    grain: Value  # over centimetres


@inlined
def mottle_at(stage: Record, texel: Texel, brightness: Value, is_ground: Value) -> Mottle:
    """Given where a pixel lies in the ground's own texture, which is about seven times as fine, and its value."""
    u = texel.u * 0.137 + stage.wear.shift[0]
    v = texel.v * 0.137 + stage.wear.shift[1]
    reduction_u = max(texel.reduction_u - 3, 0)
    reduction_v = max(texel.reduction_v - 3, 0)
    stain, _, repair, _ = bilinear(ints_at(stage.textures), _MOTTLE, reduction_u, reduction_v, u, v)
    return Mottle(
        where(is_ground, stain * (1 / 255) - 0.5, 0.0),
        where(is_ground, repair * (1 / 255) - 0.5, 0.0),
        where(is_ground, clamp(brightness * (3 / 255) - 2.4, -0.25, 0.25), 0.0),
    )


@inlined
def tyre_track(paint: Paint) -> Value:
    """How often wheels pass over a pixel, from 0 to 1."""
    offset = min(abs(paint.from_line - _TRACK_MIDDLE) * (1.0 / _TRACK_HALF_WIDTH), 1.0)
    return (1.0 - offset * offset * (3.0 - 2.0 * offset)) * clamp(1.3 - 2.0 * paint.line_blur, 0.0, 1.0)


@inlined
def road_shade(stage: Record, mottle: Mottle, paint: Paint, track: Value, ray: Vector) -> Value:
    """A factor of asphalt's albedo. Seen at a low angle it is paler, since only its polished tops show."""
    wear = stage.wear
    streaks = (triangle_wave(paint.from_line * 3.7) - 0.5) * clamp(1.0 - 12.0 * paint.line_blur, 0.0, 1.0)
    tracks = wear.tracks * track * (1.0 + 2.5 * mottle.stain + 0.6 * streaks)
    grazing = clamp(1.0 + 3.0 * ray[2], 0.0, 1.0)
    polish = 1.0 + wear.polish * grazing * grazing
    return (1.0 + wear.repairs * mottle.repair + tracks) * polish


@inlined
def painted(stage: Record, albedo: Vector, mottle: Mottle, paint: Paint) -> Vector:
    left = clamp(1.0 - stage.wear.fading * (0.5 - 3.5 * mottle.stain - 3.5 * mottle.grain), 0.4, 1.0)
    return mix(albedo, mix((0.66, 0.66, 0.62), (0.68, 0.43, 0.05), paint.yellow), paint.cover * left)


@inlined
def snowed_on(albedo: Vector, share: Value, mottle: Mottle, track: Value, is_paved: Value) -> Vector:
    """Snow lies on `share` of a surface. On roads it is grey slush, which wheels clear."""
    slush = clamp(0.6 + 4.0 * mottle.stain + 2.2 * mottle.grain - 1.1 * track, 0.0, 1.0)
    lying = clamp(share * (1.1 + 1.5 * mottle.stain), 0.0, 1.0)
    snow = scaled((0.86, 0.88, 0.92), where(is_paved, 0.36, 1.0 + 0.6 * mottle.stain + 0.3 * mottle.grain))
    return mix(scaled(albedo, where(is_paved, 0.6, 1.0)), snow, where(is_paved, slush * slush, lying))


@inlined
def wet_mirror(mottle: Mottle, track: Value, direction: Vector) -> Value:
    """The share of light that wet paving mirrors, seen along a unit direction. Water stands in dips and ruts."""
    grazing = clamp(1.0 + direction[2], 0.0, 1.0)
    grazing = grazing * grazing
    water = clamp(0.55 - 3.2 * mottle.stain - 1.3 * mottle.grain + 0.25 * track, 0.25, 1.0)
    return (0.03 + 0.6 * grazing * grazing * grazing) * water

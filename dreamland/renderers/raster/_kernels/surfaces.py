"""What the shader needs of one visible triangle, worked out once for all its pixels. For both back ends."""

import math

import numpy as np

from dreamland.core.compiling import shared
from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels import raster
from dreamland.renderers.raster._kernels.generic import Vector, clamp, dot, scaled, vector
from dreamland.renderers.raster._kernels.raster import plane
from dreamland.world import meshes as M
from dreamland.world.semantics import SemanticClass

# A surface's record. The first six entries are planes over (x, y, 1) of a value / depth.
INVERSE_DEPTH, U, V, SUNLIGHT, SKYLIGHT, SHEEN = range(0, 18, 3)
EDGES = 18  # three of `raster.distance_plane`
FACE, COLOUR, TINT = 27, 30, 33
TEXTURE, KIND, ACTOR, GLOW, SNOW, IS_GROUND, IS_CUTOUT = range(36, 43)
RECORD = 48  # a multiple of the lanes

_RED, _GREEN, _PAINT = int(M.Role.RED_SIGNAL), int(M.Role.GREEN_SIGNAL), int(M.Role.PAINT)
_LAMP, _TAIL_LAMP, _GROUND = int(M.Role.LAMP), int(M.Role.TAIL_LAMP), int(M.Role.GROUND)
_WALL = int(M.Role.WALL)
_ROAD, _CROSSWALK = int(SemanticClass.ROAD), int(SemanticClass.CROSSWALK)


@shared
def _store(out: np.ndarray, at: int, values: Vector) -> None:
    out[at], out[at + 1], out[at + 2] = values


@shared
def _turned(placed: np.ndarray, a: Vector) -> Vector:
    return placed[L.COS] * a[0] - placed[L.SIN] * a[1], placed[L.SIN] * a[0] + placed[L.COS] * a[1], a[2]


@shared
def _sheen(view: np.ndarray, point: Vector, normal: Vector) -> float:
    """How much sky a glossy corner mirrors: none where the reflection meets the ground, most at grazing angles."""
    ray = (dot(vector(view, L.RAYS), point), dot(vector(view, L.RAYS + 3), point), dot(vector(view, L.RAYS + 6), point))
    ray = scaled(ray, 1.0 / math.sqrt(dot(ray, ray) + 1e-12))
    cosine = dot(ray, normal)
    grazing = 1.0 - abs(cosine)
    return clamp(0.3 + 2.5 * (ray[2] - 2.0 * cosine * normal[2]), 0.08, 1.0) * (0.3 + 0.7 * grazing * grazing * grazing)


@shared
def _glow(role: float, signal: float, night: float) -> tuple[float, float]:
    """Whether a surface gives its own light, and a factor on its colour."""
    if _RED <= role <= _GREEN:
        return (1.0, 1.0) if role == signal else (0.0, 0.13)
    if role == _TAIL_LAMP and signal == _RED:
        return 1.0, 1.9
    if night > 0 and (role == _LAMP or role == _TAIL_LAMP):  # noqa: SIM109 (CUDA has no `in`)
        return 1.0, 1.3
    return 0.0, 1.0


@shared
def prepare(data: np.ndarray, view: np.ndarray, placed: np.ndarray, triangle: int, out: np.ndarray) -> None:
    at = raster.triangle_at(placed, triangle)
    points = raster.corners(data, at, placed)
    w = raster.weights(points)
    _store(out, INVERSE_DEPTH, plane(w, 1.0, 1.0, 1.0))
    _store(out, U, raster.texel_plane(data, at, w, 0))
    _store(out, V, raster.texel_plane(data, at, w, 1))
    for edge in range(3):
        _store(out, EDGES + 3 * edge, raster.distance_plane(w[edge]))

    a = _turned(placed, vector(data, at + M.NORMALS))
    b = _turned(placed, vector(data, at + M.NORMALS + 3))
    c = _turned(placed, vector(data, at + M.NORMALS + 6))
    sun = vector(view, L.SUN_DIRECTION)
    _store(out, FACE, a)
    _store(out, SUNLIGHT, plane(w, dot(a, sun), dot(b, sun), dot(c, sun)))
    # The sky is brightest overhead and towards the sun, which shows shapes in shade and on dull days.
    sky = (0.08 * sun[0], 0.08 * sun[1], 0.1)
    _store(out, SKYLIGHT, plane(w, 0.93 + dot(a, sky), 0.93 + dot(b, sky), 0.93 + dot(c, sky)))
    gloss, sheen = data[at + M.GLOSS], (0.0, 0.0, 0.0)
    if gloss > 0:
        sheen = plane(w, _sheen(view, points[0], a), _sheen(view, points[1], b), _sheen(view, points[2], c))
    _store(out, SHEEN, scaled(sheen, gloss))

    role = data[at + M.ROLE]
    out[GLOW], factor = _glow(role, placed[L.SIGNAL], view[L.NIGHT])
    _store(out, COLOUR, scaled(vector(data, at + M.COLOUR), factor))
    _store(out, TINT, vector(placed, L.PAINT) if role == _PAINT else (1.0, 1.0, 1.0))
    if role == _WALL:
        _store(out, TINT, vector(data, at + M.COLOUR))
        _store(out, COLOUR, (1.0, 1.0, 1.0))
    out[TEXTURE], out[ACTOR], out[IS_CUTOUT] = data[at + M.TEXTURE], placed[L.ACTOR], data[at + M.CUTOUT]
    out[KIND] = placed[L.CLASS] if placed[L.ACTOR] > 0 else data[at + M.KIND]
    out[IS_GROUND] = 1.0 if role == _GROUND else 0.0
    lying = clamp(2.0 * a[2] - 0.6, 0.0, 1.0) * (0.5 if out[IS_CUTOUT] > 0 else 0.88)
    out[SNOW] = view[L.SNOW] * (0.0 if placed[L.ACTOR] > 0 else 0.2 if _ROAD <= out[KIND] <= _CROSSWALK else lying)

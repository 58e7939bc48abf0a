"""What the shader needs of one visible triangle, worked out once for all its pixels."""

import numpy as np

from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels import triangles
from dreamland.renderers.raster._kernels.culling import turned
from dreamland.renderers.raster._kernels.elementwise import Value, anywhere, clamp, most, where
from dreamland.renderers.raster._kernels.pointers import Pointer, Record
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.triangles import Planes, Triple, interpolated
from dreamland.renderers.raster._kernels.vectors import Vector, dot, either, put_vector, scaled, unit, vector, vector_at
from dreamland.renderers.scenery.tables import TEXTURE_SIZE
from dreamland.world import meshes
from dreamland.world.meshes import Role
from dreamland.world.semantics import SemanticClass

# The columns of a surface, which is a row of floats. The sky's is all zeros.
# Planes over the frame, of a value / depth:
INVERSE_DEPTH = 0
U = 3  # texels from FIRST_U
V = 6
SUNLIGHT = 9  # the cosine of the sun's angle
SKYLIGHT = 12
SHEEN = 15  # the share of the sky that it mirrors
EDGES = 18  # three planes: the distance to an edge, along the row or the column that crosses it more squarely
# Vectors:
NORMAL = 27
COLOUR = 30
TINT = 33  # a factor where the texture's alpha is 1
# Numbers:
FIRST_U = 36
FIRST_V = 37
TEXTURE = 38
KIND = 39
ACTOR = 40
GLOWS = 41
SNOW = 42  # the share that snow covers
IS_GROUND = 43
IS_CUTOUT = 44
COLUMNS = 48

_TEXELS = np.float32(TEXTURE_SIZE)
_RED = np.float32(Role.RED_SIGNAL)
_GREEN = np.float32(Role.GREEN_SIGNAL)
_PAINT = np.float32(Role.PAINT)
_LAMP = np.float32(Role.LAMP)
_TAIL_LAMP = np.float32(Role.TAIL_LAMP)
_GROUND = np.float32(Role.GROUND)
_WALL = np.float32(Role.WALL)
_ROAD = np.float32(SemanticClass.ROAD)
_CROSSWALK = np.float32(SemanticClass.CROSSWALK)


@inlined
def _edge_distance(weight: Vector) -> Vector:
    return scaled(weight, 1.0 / most(abs(weight[0]), abs(weight[1]), 1e-30))


@inlined
def _sheen(corner: Vector, normal: Vector) -> Value:
    """How much sky a glossy corner mirrors: none where the reflection meets the ground, most at grazing angles."""
    ray = unit(corner)
    cosine = dot(ray, normal)
    grazing = 1.0 - abs(cosine)
    rise = ray[2] - 2.0 * cosine * normal[2]
    return clamp(0.3 + 2.5 * rise, 0.08, 1.0) * (0.3 + 0.7 * grazing * grazing * grazing)


@inlined
def _put_light(
    view: Record, instance: Pointer, triangle: Pointer, corners: Triple, planes: Planes, out: Pointer
) -> None:
    a = turned(instance, vector_at(triangle, meshes.NORMALS))
    b = turned(instance, vector_at(triangle, meshes.NORMALS + 3))
    c = turned(instance, vector_at(triangle, meshes.NORMALS + 6))
    put_vector(out, NORMAL, a)
    sun = vector(view.stage.light.sun_direction)
    put_vector(out, SUNLIGHT, interpolated(planes, dot(a, sun), dot(b, sun), dot(c, sun)))
    # The sky is brightest overhead and towards the sun, which shows shapes in shade and on dull days.
    sky = (0.08 * sun[0], 0.08 * sun[1], 0.1)
    put_vector(out, SKYLIGHT, interpolated(planes, 0.93 + dot(a, sky), 0.93 + dot(b, sky), 0.93 + dot(c, sky)))
    gloss = triangle[meshes.GLOSS]
    sheen = (gloss, gloss, gloss)
    if anywhere(gloss > 0.0):
        sheen = interpolated(planes, _sheen(corners[0], a), _sheen(corners[1], b), _sheen(corners[2], c))
    put_vector(out, SHEEN, scaled(sheen, gloss))


@inlined
def _put_colours(view: Record, instance: Pointer, triangle: Pointer, out: Pointer) -> None:
    role = triangle[meshes.ROLE]
    is_signal = (role >= _RED) & (role <= _GREEN)
    is_shown = is_signal & (role == instance[L.SIGNAL])
    is_braking = (role == _TAIL_LAMP) & (instance[L.SIGNAL] == _RED)
    is_lit = ((role == _LAMP) | (role == _TAIL_LAMP)) & view.stage.light.night
    out[GLOWS] = where(is_shown | is_braking | is_lit, 1.0, 0.0)
    brightness = where(is_signal, where(is_shown, 1.0, 0.13), where(is_braking, 1.9, where(is_lit, 1.3, 1.0)))
    colour = vector_at(triangle, meshes.COLOUR)
    white = (1.0, 1.0, 1.0)
    put_vector(out, COLOUR, either(role == _WALL, white, scaled(colour, brightness)))
    put_vector(out, TINT, either(role == _WALL, colour, either(role == _PAINT, vector_at(instance, L.PAINT), white)))


@inlined
def prepare(view: Record, instance: Pointer, triangle: Pointer, out: Pointer) -> None:
    """Fill the surface `out` for one of an instance's triangles."""
    corners = triangles.corners_from_eye(view, instance, triangle)
    planes = triangles.planes_of(view, corners)
    put_vector(out, INVERSE_DEPTH, planes.inverse_depth)
    put_vector(out, U, triangles.texel_plane(planes, triangle, 0))
    put_vector(out, V, triangles.texel_plane(planes, triangle, 1))
    put_vector(out, EDGES, _edge_distance(planes.weights[0]))
    put_vector(out, EDGES + 3, _edge_distance(planes.weights[1]))
    put_vector(out, EDGES + 6, _edge_distance(planes.weights[2]))
    _put_light(view, instance, triangle, corners, planes, out)
    _put_colours(view, instance, triangle, out)

    is_actor = instance[L.ACTOR] > 0.0
    kind = where(is_actor, instance[L.KIND], triangle[meshes.KIND])
    out[FIRST_U] = triangle[meshes.UVS] * _TEXELS
    out[FIRST_V] = triangle[meshes.UVS + 1] * _TEXELS
    out[TEXTURE] = triangle[meshes.TEXTURE]
    out[KIND] = kind
    out[ACTOR] = instance[L.ACTOR]
    out[IS_GROUND] = where(triangle[meshes.ROLE] == _GROUND, 1.0, 0.0)
    out[IS_CUTOUT] = triangle[meshes.CUTOUT]

    snow = clamp(2.0 * out[NORMAL + 2] - 0.6, 0.0, 1.0) * where(triangle[meshes.CUTOUT] > 0.0, 0.5, 0.88)
    snow = where(is_actor, 0.0, where((kind >= _ROAD) & (kind <= _CROSSWALK), 0.2, snow))
    out[SNOW] = where(view.stage.light.snow, snow, 0.0)

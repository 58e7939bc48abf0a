"""What the shader needs of one visible triangle, worked out once for all its pixels."""

import numpy as np

from dreamland.renderers.raster._kernels import layout as L
from dreamland.renderers.raster._kernels import triangles
from dreamland.renderers.raster._kernels.culling import turned
from dreamland.renderers.raster._kernels.elementwise import Value, clamp, floor, most, to_float, to_int, where
from dreamland.renderers.raster._kernels.pointers import Pointer, Record
from dreamland.renderers.raster._kernels.precision import inlined
from dreamland.renderers.raster._kernels.triangles import Planes, interpolated
from dreamland.renderers.raster._kernels.vectors import Vector, either, multiply, put_vector, scaled, vector, vector_at
from dreamland.renderers.scenery.tables import INDICATES_LEFT, INDICATES_RIGHT, PARKED, TEXTURE_SIZE
from dreamland.world import meshes
from dreamland.world.meshes import Role, Texture
from dreamland.world.semantics import SemanticClass

# The columns of a surface, which is a row of floats. The sky's is all zeros.
# Planes over the frame, of a value / depth:
INVERSE_DEPTH = 0
U = 3  # texels from FIRST_U
V = 6
NORMAL = 9  # three planes, of its x, y and z
EDGES = 18  # three planes: the distance to an edge, along the row or the column that crosses it more squarely
# Vectors:
COLOUR = 27  # sRGB, for each 255th of the texture
TINT = 30  # a factor where the texture's alpha is 1
# Numbers:
FIRST_U = 33
FIRST_V = 34
TEXTURE = 35
KIND = 36
ACTOR = 37
GLOSS = 38  # where the texture's alpha is 0
TINTED_GLOSS = 39  # and where it is 1
GLOW = 40  # above 0 it shines with its own colour, and this is how much it glares at night
SNOW = 41  # the share that snow covers
IS_GROUND = 42
IS_CUTOUT = 43
COLUMNS = 48

_TEXELS = np.float32(TEXTURE_SIZE)
_RED = np.float32(Role.RED_SIGNAL)
_GREEN = np.float32(Role.GREEN_SIGNAL)
_PAINT = np.float32(Role.PAINT)
_LAMP = np.float32(Role.LAMP)
_TAIL_LAMP = np.float32(Role.TAIL_LAMP)
_GROUND = np.float32(Role.GROUND)
_WALL = np.float32(Role.WALL)
_LEFT_INDICATOR = np.float32(Role.LEFT_INDICATOR)
_RIGHT_INDICATOR = np.float32(Role.RIGHT_INDICATOR)
_PLAIN = np.float32(Texture.PLAIN)
_SIDEWALK = np.float32(SemanticClass.SIDEWALK)
_ROAD = np.float32(SemanticClass.ROAD)
_CROSSWALK = np.float32(SemanticClass.CROSSWALK)
_BLINKS = np.float32(1.43)  # a second


@inlined
def _edge_distance(weight: Vector) -> Vector:
    return scaled(weight, 1.0 / most(abs(weight[0]), abs(weight[1]), 1e-30))


@inlined
def _put_normals(instance: Pointer, triangle: Pointer, planes: Planes, out: Pointer) -> None:
    a = turned(instance, vector_at(triangle, meshes.NORMALS))
    b = turned(instance, vector_at(triangle, meshes.NORMALS + 3))
    c = turned(instance, vector_at(triangle, meshes.NORMALS + 6))
    put_vector(out, NORMAL, interpolated(planes, a[0], b[0], c[0]))
    put_vector(out, NORMAL + 3, interpolated(planes, a[1], b[1], c[1]))
    put_vector(out, NORMAL + 6, interpolated(planes, a[2], b[2], c[2]))


@inlined
def _lamp(view: Record, instance: Pointer, role: Value) -> tuple[Value, Value]:
    """A factor of a triangle's colour, and its `GLOW`. They are 1 and 0 unless it is a lamp."""
    signal = to_int(instance[L.SIGNAL])
    state = to_float(signal & 3)
    is_on = (signal & PARKED == 0) & view.stage.light.night
    phase = view.time * _BLINKS + instance[L.ACTOR] * 0.375
    is_left = (role == _LEFT_INDICATOR) & (signal & INDICATES_LEFT != 0)
    is_right = (role == _RIGHT_INDICATOR) & (signal & INDICATES_RIGHT != 0)

    is_signal = (role >= _RED) & (role <= _GREEN)
    is_shown = is_signal & (role == state)
    is_head = (role == _LAMP) & is_on
    is_tail = (role == _TAIL_LAMP) & is_on
    is_bright = ((role == _TAIL_LAMP) & (state == _RED)) | ((is_left | is_right) & (phase - floor(phase) < 0.55))
    brightness = where(is_signal, where(is_shown, 1.15, 0.13), 1.0)
    brightness = where(is_bright, 2.3, where(is_head | is_tail, 1.6, brightness))
    glow = where(is_head, 1.0, where(is_shown, 0.5, where(is_bright, 0.22, where(is_tail, 0.13, 0.0))))
    return brightness, glow


@inlined
def _put_colours(view: Record, instance: Pointer, triangle: Pointer, kind: Value, out: Pointer) -> None:
    role = triangle[meshes.ROLE]
    brightness, glow = _lamp(view, instance, role)
    is_signboard = (instance[L.ACTOR] == 0.0) & (
        triangle[meshes.TEXTURE] != _PLAIN
    )  # broad, and far dimmer than a bulb
    out[GLOW] = where(is_signboard, 0.1 * glow, glow)
    white = (1.0, 1.0, 1.0)
    tone = either((kind >= _ROAD) & (kind <= _CROSSWALK), vector(view.stage.wear.road), white)
    tone = either(kind == _SIDEWALK, vector(view.stage.wear.sidewalk), tone)
    colour = multiply(vector_at(triangle, meshes.COLOUR), tone)
    put_vector(out, COLOUR, scaled(either(role == _WALL, white, colour), brightness * (1 / 255)))

    tint = either(role == _PAINT, vector_at(instance, L.PAINT), white)
    put_vector(out, TINT, either(role == _WALL, colour, tint))
    out[GLOSS] = triangle[meshes.GLOSS]
    out[TINTED_GLOSS] = where(role == _WALL, 0.0, triangle[meshes.GLOSS])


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
    _put_normals(instance, triangle, planes, out)

    is_actor = instance[L.ACTOR] > 0.0
    kind = where(is_actor, instance[L.KIND], triangle[meshes.KIND])
    _put_colours(view, instance, triangle, kind, out)
    out[FIRST_U] = triangle[meshes.UVS] * _TEXELS
    out[FIRST_V] = triangle[meshes.UVS + 1] * _TEXELS
    out[TEXTURE] = triangle[meshes.TEXTURE]
    out[KIND] = kind
    out[ACTOR] = instance[L.ACTOR]
    out[IS_GROUND] = where(triangle[meshes.ROLE] == _GROUND, 1.0, 0.0)
    out[IS_CUTOUT] = triangle[meshes.CUTOUT]

    upness = triangle[meshes.NORMALS + 2] + triangle[meshes.NORMALS + 5] + triangle[meshes.NORMALS + 8]
    snow = clamp(0.67 * upness - 0.6, 0.0, 1.0) * where(triangle[meshes.CUTOUT] > 0.0, 0.3, 0.92)
    snow = where(kind == _SIDEWALK, max(snow, 0.6), snow)  # it is banked against the kerb
    out[SNOW] = where(is_actor | (out[GLOW] > 0.0), 0.0, snow)

"""Triangle meshes with their surfaces: the one form in which roads, actors and buildings reach the renderer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from shapely import Geometry

from dreamland.world import geometry
from dreamland.world.semantics import SemanticClass

# Columns of a mesh, float32 (triangles, COLUMNS). Corners go anticlockwise, seen from the front.
CORNERS = 0  # x, y, z of each of three
CUTOUT = 9
TEXTURE = 10
KIND = 11
UVS = 12  # u, v of each corner
NORMALS = 18  # x, y, z at each corner
COLOUR = 27  # red, green, blue
GLOSS = 30
ROLE = 31
COLUMNS = 32
_SLIVER = 1e-10  # m²; a smaller triangle is rounding error, and has no normal


class Texture(IntEnum):
    """Each facade is followed by the picture of its lit windows. Cities store these numbers, so they never change."""

    PLAIN = 0
    ASPHALT = 1
    MOTTLE = 2
    PAVING = 3
    GRASS = 4
    CLOUDS = 5
    LEAVES = 6
    NEEDLES = 7
    CONCRETE = 8
    TILES = 9
    BRICKS = 10
    WHEEL = 11
    STOP = 12
    RAILING = 13
    HEDGE = 14
    NOTICES = 15
    TWIGS = 16
    SIGNS = 17
    BRICK_FACADE = 18
    PLASTER_FACADE = 20
    OFFICE_FACADE = 22
    GLASS_FACADE = 24
    FLATS_FACADE = 26
    SIDING_FACADE = 28
    SHOPS = 30
    OWN = 32  # the first of a scene's own pictures


class Role(IntEnum):
    """How a surface answers to its instance and to the time of day. The signals equal the `LightState` they show."""

    FIXED = 0
    RED_SIGNAL = 1
    YELLOW_SIGNAL = 2
    GREEN_SIGNAL = 3
    PAINT = 4  # takes the instance's colour, where the texture's alpha is 1
    LAMP = 5  # shines at night
    TAIL_LAMP = 6  # shines at night, and brighter when the instance shows red
    GROUND = 7  # gets large stains, and rain's sheen
    WALL = 8  # has its own colour only where the texture's alpha is 1, and its gloss only where that is 0
    LEFT_INDICATOR = 10  # blinks while the instance signals that way
    RIGHT_INDICATOR = 11


@dataclass(frozen=True)
class Surface:
    kind: SemanticClass
    colour: tuple[float, float, float] = (1.0, 1.0, 1.0)  # sRGB from 0 to 1; multiplies the texture
    texture: Texture = Texture.PLAIN
    tile: float = 1.0  # m that the texture covers, where the mesh gives no coordinates
    role: Role = Role.FIXED
    gloss: float = 0.0  # how much of the sky it mirrors, from 0 to 1
    cutout: bool = False  # two-sided, with holes where the texture's alpha is below a half

    def but(self, **changes: Any) -> "Surface":
        return replace(self, **changes)


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def triangles(
    corners: np.ndarray,
    surface: Surface,
    uvs: np.ndarray | None = None,
    normals: np.ndarray | None = None,
    colours: np.ndarray | None = None,
) -> np.ndarray:
    """A mesh from corners (N, 3, 3). By default it is flat-shaded, and its texture lies level and to scale."""
    spanned = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    face = unit_vectors(spanned)[:, None]
    if uvs is None:
        across = np.where(np.abs(face[..., 2:]) > 0.999, (1.0, 0.0, 0.0), unit_vectors(np.cross((0.0, 0.0, 1.0), face)))
        uvs = np.stack([(corners * axis).sum(-1) for axis in (across, np.cross(face, across))], -1) / surface.tile
    mesh = np.empty((len(corners), COLUMNS), np.float32)
    mesh[:, CORNERS : CORNERS + 9] = corners.reshape(-1, 9)
    mesh[:, UVS : UVS + 6] = uvs.reshape(-1, 6)
    mesh[:, NORMALS : NORMALS + 9] = (face.repeat(3, 1) if normals is None else unit_vectors(normals)).reshape(-1, 9)
    mesh[:, COLOUR : COLOUR + 3] = surface.colour if colours is None else colours
    mesh[:, [CUTOUT, TEXTURE, KIND, GLOSS, ROLE]] = (
        surface.cutout,
        surface.texture,
        surface.kind,
        surface.gloss,
        surface.role,
    )
    return mesh[np.linalg.norm(spanned, axis=1) > _SLIVER]


def corners_of(mesh: np.ndarray) -> np.ndarray:
    return mesh[:, CORNERS : CORNERS + 9].reshape(-1, 3, 3)


def faces(
    points: ArrayLike, surface: Surface, uvs: ArrayLike | None = None, normals: ArrayLike | None = None
) -> np.ndarray:
    """Convex polygons (..., corners, 3), each as a fan."""
    shape = np.shape(points)
    fan = [(0, index, index + 1) for index in range(1, shape[-2] - 1)]

    def fanned(values: ArrayLike, width: int) -> np.ndarray:
        return np.broadcast_to(np.asarray(values, float), (*shape[:-1], width))[..., fan, :].reshape(-1, 3, width)

    return triangles(
        fanned(points, 3),
        surface,
        None if uvs is None else fanned(uvs, 2),
        None if normals is None else fanned(normals, 3),
    )


def loft(rings: ArrayLike, surface: Surface, smooth: bool = True, caps: bool = True) -> np.ndarray:
    """A skin over rings (R, N, 3), each anticlockwise seen from the next, closed at both ends if `caps`."""
    grid = np.asarray(rings, float)

    def quads(values: np.ndarray) -> np.ndarray:
        turned = np.roll(values, -1, 1)
        return np.stack([values[:-1], turned[:-1], turned[1:], values[1:]], axis=2)

    normals = np.cross(np.roll(grid, -1, 1) - np.roll(grid, 1, 1), np.gradient(grid, axis=0))
    skin = faces(quads(grid), surface, normals=quads(normals) if smooth else None)
    return join(skin, faces([grid[0, ::-1], grid[-1]], surface)) if caps else skin


def box(low: Sequence[float] | np.ndarray, high: Sequence[float] | np.ndarray, surface: Surface) -> np.ndarray:
    plan = [(low[0], low[1]), (high[0], low[1]), (high[0], high[1]), (low[0], high[1])]
    return loft([[(x, y, z) for x, y in plan] for z in (low[2], high[2])], surface, smooth=False)


def spindle(
    start: ArrayLike, end: ArrayLike, profile: Sequence[tuple[float, float]], surface: Surface, sides: int = 6
) -> np.ndarray:
    """A solid of revolution; `profile` gives the radius at shares of the way from `start` to `end`."""
    origin = np.asarray(start, float)
    axis = np.asarray(end, float) - origin
    first = unit_vectors(np.cross(axis, (0.0, 1.0, 0.0) if abs(unit_vectors(axis)[1]) < 0.9 else (0.0, 0.0, 1.0)))
    circle = geometry.directions(np.arange(sides) * 2 * np.pi / sides) @ [first, np.cross(unit_vectors(axis), first)]
    return loft([origin + share * axis + radius * circle for share, radius in profile], surface)


def rod(start: ArrayLike, end: ArrayLike, radius: float, surface: Surface, sides: int = 5) -> np.ndarray:
    return spindle(start, end, [(0, radius), (1, radius)], surface, sides)


def disc(centre: ArrayLike, normal: ArrayLike, radius: float, surface: Surface, sides: int = 10) -> np.ndarray:
    """An upright regular polygon that faces the level direction `normal` and shows its texture once."""
    circle = geometry.directions((np.arange(sides) + 0.5) * 2 * np.pi / sides)
    axes = np.array([np.cross((0.0, 0.0, 1.0), np.asarray(normal)), (0.0, 0.0, 1.0)])
    return faces(np.asarray(centre) + radius * circle @ axes, surface, uvs=0.5 + 0.5 * circle)


def panel(x: float, y: tuple[float, float], z: tuple[float, float], surface: Surface) -> np.ndarray:
    """An upright rectangle on the front of a model if `x` is positive, else on its back."""
    left, right = sorted(y, reverse=x < 0)
    return faces([(x, left, z[0]), (x, right, z[0]), (x, right, z[1]), (x, left, z[1])], surface)


def mirrored(*meshes: np.ndarray) -> np.ndarray:
    """Meshes together with their mirror images in the plane y = 0."""
    mesh = join(*meshes)
    twin = mesh.copy()
    for start, flip in ((CORNERS, (1, -1, 1)), (NORMALS, (1, -1, 1)), (UVS, (1, 1))):
        columns = slice(start, start + 3 * len(flip))
        twin[:, columns] = (mesh[:, columns].reshape(len(mesh), 3, -1)[:, ::-1] * flip).reshape(len(mesh), -1)
    return join(mesh, twin)


def slab(area: Geometry, height: float, top: Surface, side: Surface | None = None) -> np.ndarray:
    """An area at `height`, with sides down to the ground if `side` is given."""
    mesh = triangles(np.insert(geometry.triangulated(area), 2, height, axis=-1), top)
    rings = geometry.outlines(area)
    if side is None or not rings:
        return mesh
    ends = np.concatenate([np.stack([ring[:-1], ring[1:], ring[1:], ring[:-1]], axis=1) for ring in rings])
    heights = np.broadcast_to(np.array([[-0.05], [-0.05], [height], [height]]), (len(ends), 4, 1))
    return join(mesh, faces(np.concatenate([ends, heights], axis=-1), side))


def join(*meshes: np.ndarray) -> np.ndarray:
    return np.concatenate(meshes)


@dataclass(frozen=True, eq=False)
class Model:
    """A mesh that faces +x and stands on z = 0, and plainer ones for when it is small, and a few pixels across."""

    near: np.ndarray
    far: np.ndarray | None = None
    tiny: np.ndarray | None = None

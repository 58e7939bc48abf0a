"""Trees, bushes, hedges and hills. Foliage is cut-out cards, lit as if the crown were round."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from dreamland.world import geometry
from dreamland.world.meshes import COLOUR, Model, Role, Surface, Texture, corners_of, faces, join, loft, unit_vectors
from dreamland.world.models.quads import SQUARE
from dreamland.world.semantics import SemanticClass as Kind

_BARK = Surface(Kind.VEGETATION, (0.39, 0.37, 0.33), Texture.GRASS, tile=1.5)
_LEAVES = Surface(Kind.VEGETATION, texture=Texture.LEAVES, role=Role.PAINT, cutout=True)
_TWIGS = _LEAVES.but(texture=Texture.TWIGS)
_CORNERS = 2 * SQUARE - 1
_TRUNK_RADIUS = 0.22  # m; the walkable space of stored cities was cut round trunks of this size
_GOLDEN_ANGLE = 2.4
_LOBES = 6  # of a crown
_CARDS_A_LOBE = 3


class Spray(IntEnum):
    """The quarters of `Texture.LEAVES`, each a picture of some foliage."""

    DENSE = 0
    AIRY = 1
    DROOPING = 2
    CROWN = 3  # a whole one, for far trees


class Species(NamedTuple):
    """Lengths are in metres."""

    radius: float  # of the crown
    clearance: float  # under it
    height: float
    spray: Spray
    taper: float = 0.0  # how much narrower the crown's top is than its middle, from 0 to 1


class Tree(NamedTuple):
    leafy: Model
    bare: Model  # within the leafy one's box


def _limbs(starts: np.ndarray, ends: np.ndarray, radii: tuple[float, float], sides: int) -> np.ndarray:
    """Open, tapering tubes between points (N, 3), with level rims."""
    angles = (np.arange(sides)[:, None] + SQUARE[:, 0]) * 2 * np.pi / sides
    outward = np.stack([-np.cos(angles), -np.sin(angles), np.zeros_like(angles)], axis=-1)  # (sides, 4, 3)
    is_upper = SQUARE[:, 1:] > 0
    axes = np.where(is_upper, ends[:, None, None], starts[:, None, None])
    return faces(axes + outward * np.where(is_upper, radii[1], radii[0]), _BARK, normals=outward)


def _card_corners(rng: Generator, centres: np.ndarray, halves: np.ndarray, lean: float = 0.35) -> np.ndarray:
    """Nearly upright cards (N, 4, 3) that face all ways, from their centres (N, 3) and half sides (N, 2)."""
    count = len(centres)
    angles = np.arange(count) * np.pi / 3 + rng.uniform(-0.4, 0.4, count) + np.pi * rng.integers(2, size=count)
    across = np.column_stack([geometry.directions(angles), rng.normal(0, 0.12, count)])
    slopes = geometry.directions(angles + np.pi / 2) * rng.normal(0, lean, (count, 1))
    up = unit_vectors(np.column_stack([slopes, np.ones(count)]))
    return centres[:, None] + _CORNERS @ (np.stack([across, up], axis=1) * halves[..., None])


def _foliage(rng: Generator, corners: np.ndarray, spray: Spray) -> np.ndarray:
    """Cards (N, 4, 3) as one mass of leaves, which is darker towards its underside."""
    low = corners.min(axis=(0, 1))
    high = corners.max(axis=(0, 1))
    outward = (2 * corners - low - high) / (high - low)
    uvs = (SQUARE + np.array(divmod(spray, 2))[::-1]) / 2
    mesh = faces(corners, _LEAVES, uvs, normals=outward + np.array([0, 0, 0.3]))
    shades = 0.92 + 0.36 * outward[..., 2].mean(axis=1, keepdims=True) + rng.normal(0, 0.08, (len(corners), 1))
    mesh[:, COLOUR : COLOUR + 3] = (shades * rng.normal(1, (0.04, 0.01, 0.03), (len(corners), 3))).repeat(2, axis=0)
    return mesh


def _pruned(corners: np.ndarray, reach: float) -> np.ndarray:
    """Cards (N, 4, 3), each moved back until it is within `reach` along +x."""
    excess = np.maximum(corners[..., 0].max(axis=1) - reach, 0)
    return corners - excess[:, None, None] * (1, 0, 0)


def _twig_corners(rng: Generator, fork: np.ndarray, tips: np.ndarray, length: float) -> np.ndarray:
    """Cards (N, 4, 3) that grow from the limbs between a fork and its tips (N, 3)."""
    roots = fork + 0.3 * (tips - fork)
    along = unit_vectors(unit_vectors(tips - fork) + np.array([0, 0, 0.35]))
    level = geometry.directions(np.arange(len(tips)) * np.pi / 3 + rng.uniform(0, 3))
    across = unit_vectors(np.cross(along, np.column_stack([level, np.zeros(len(tips))])))
    return roots[:, None] + length * (SQUARE - (0.5, 0)) @ np.stack([across, along], axis=1)


def broadleaf(seed: int, species: Species, reach: float = np.inf) -> Tree:
    """A tree whose limbs each carry a lobe of the crown. It is pruned to `reach` metres on the side of the road."""
    rng = np.random.default_rng(seed)
    half_height = (species.height - species.clearance) / 2
    middle = np.array([0.0, 0.0, species.clearance + half_height])
    half = 0.4 * species.radius + 0.22 * half_height  # of a card's side
    rise = np.linspace(-0.85, 1.0, _LOBES)
    spread = np.sqrt(1 - 0.85 * rise**2) * (1 - species.taper * rise) * rng.uniform(0.8, 1.3, _LOBES)
    around = geometry.directions(np.arange(_LOBES) * _GOLDEN_ANGLE + rng.uniform(0, 6)) * spread[:, None]
    tips = middle + np.column_stack([around * (species.radius - 0.75 * half), rise * (half_height - 0.8 * half)])
    tips[:, 0] = np.minimum(tips[:, 0], reach - 0.5 * half)

    centres = tips.repeat(_CARDS_A_LOBE, axis=0) + rng.normal(0, 0.27 * half, (_LOBES * _CARDS_A_LOBE, 3))
    halves = half * rng.uniform(0.85, 1.15, (len(centres), 1)) * (1.0, 0.9)
    leaves = _foliage(rng, _pruned(_card_corners(rng, centres, halves), reach), species.spray)
    low = corners_of(leaves).min(axis=(0, 1))
    high = corners_of(leaves).max(axis=(0, 1))
    outlines = _card_corners(rng, np.tile((low + high) / 2, (3, 1)), np.tile((species.radius, half_height), (3, 1)), 0)
    far_leaves = _foliage(rng, outlines.clip(low, high), Spray.CROWN)

    fork = np.array([*rng.normal(0, 0.15, 2), species.clearance + 0.3])
    trunk = _limbs(np.zeros((1, 3)), fork[None], (_TRUNK_RADIUS, 0.17), sides=5)
    limbs = _limbs(np.tile(fork - (0, 0, 0.3), (4, 1)), tips[-4:], (0.14, 0.03), sides=3)
    stem = _limbs(np.zeros((1, 3)), middle[None], (_TRUNK_RADIUS, 0.14), sides=3)
    twig_corners = _twig_corners(rng, fork, tips, length=0.62 * species.radius + 0.95 * half_height)
    twig_corners = _pruned(twig_corners, reach).clip((*low[:2], 0), high)
    twigs = faces(twig_corners, _TWIGS, SQUARE, normals=(0.0, 0.0, 1.0))
    return Tree(
        leafy=Model(join(leaves, trunk, limbs), join(far_leaves, stem)),
        bare=Model(join(trunk, limbs, twigs), join(stem, twigs[-8:])),
    )


def _crossed(count: int, half: float, low: float, high: float) -> np.ndarray:
    """The corners (count, 4, 3) of upright cards that cross at the trunk."""
    across = half * geometry.directions(np.arange(count) * np.pi / count + 0.4)
    heights = np.broadcast_to(low + (high - low) * SQUARE[:, 1:], (count, 4, 1))
    return np.concatenate([across[:, None] * _CORNERS[:, :1], heights], axis=-1)


def conifer(radius: float, clearance: float, height: float) -> Model:
    needles = _LEAVES.but(texture=Texture.NEEDLES, colour=(0.72, 0.8, 0.86))
    corners = _crossed(3, radius, clearance, height)
    boughs = faces(corners, needles, SQUARE * (0.5, 1), normals=corners * (1, 1, 0) + (0, 0, 1.2))
    return Model(join(boughs, _limbs(np.zeros((1, 3)), np.array([[0, 0, clearance + 3]]), (0.2, 0.1), sides=4)))


def palm(seed: int) -> Model:
    rng = np.random.default_rng(seed)
    top = np.array([0.0, rng.normal(0, 0.4), rng.uniform(6, 10)])
    corners = _crossed(3, 2.3, -2.0, 2.2)
    uvs = (SQUARE + np.array([1, 0])) / 2
    fronds = faces(corners + top, _LEAVES.but(texture=Texture.NEEDLES), uvs, normals=corners + np.array([0, 0, 2.5]))
    return Model(join(fronds, _limbs(np.zeros((1, 3)), top[None], (0.22, 0.15), sides=5)))


def _clumps(rng: Generator, count: int, extent: tuple[float, float], half: float, spray: Spray) -> np.ndarray:
    """Cards that stand on the ground, with their centres up to `extent` from the origin along x and y."""
    halves = half * rng.uniform(0.7, 1.2, (count, 1)) * (1.15, 1.0)
    along = rng.permutation(np.linspace(-1, 1, count))
    centres = np.column_stack([rng.uniform(-1, 1, count) * extent[0], along * extent[1], 0.62 * halves[:, 1]])
    return _foliage(rng, _card_corners(rng, centres, halves, lean=0.2), spray)


def bush(seed: int) -> Model:
    mesh = _clumps(np.random.default_rng(seed), 5, (0.35, 0.4), half=0.9, spray=Spray(seed % 2))
    return Model(mesh, mesh[:6])


def undergrowth(seed: int) -> Model:
    """Weeds and brambles, five metres along y."""
    return Model(_clumps(np.random.default_rng(seed), 7, (0.5, 2.0), half=0.6, spray=Spray(1 + seed % 2)))


def thicket(seed: int) -> Model:
    """A stand of trees to be seen from afar, thirty metres along y."""
    return Model(_clumps(np.random.default_rng(seed), 6, (3.0, 10.0), half=6.5, spray=Spray.CROWN))


def hedge(seed: int) -> Model:
    """Six metres along y, with shoots along its top. The first is clipped, and the others are ever wilder."""
    rng = np.random.default_rng(seed)
    section = np.array([(-0.45, 0), (-0.35, 1.15), (0.35, 1.15), (0.45, 0)])
    rings = [np.insert(section * rng.uniform(0.88, 1.1, (4, 2)), 1, y, axis=1) for y in (-3, 0, 3)]
    body = loft(rings, Surface(Kind.VEGETATION, (1.0, 1.0, 1.0), Texture.HEDGE, 3.0, Role.PAINT))
    corners = np.empty((6, 4, 3))
    corners[..., 0] = np.array([0.5, 0.5, 0.1, 0.1]) + rng.uniform(-0.45, 0.05, (6, 1)) + rng.normal(0, 0.08, (6, 4))
    corners[..., 1] = np.linspace(-2.4, 2.4, 6)[:, None] + 0.9 * _CORNERS[:, 0]
    corners[..., 2] = 0.3 + SQUARE[:, 1] * rng.uniform(1.05, 1.25 + 0.35 * seed, (6, 1))
    return Model(join(body, _foliage(rng, corners, Spray.DENSE)), body)


def hill(seed: int) -> Model:
    """A wooded hill, 200 m across."""
    rng = np.random.default_rng(seed)
    circle = geometry.directions(np.arange(12) * np.pi / 6) * rng.uniform(0.8, 1.0, (12, 1))
    levels = [(100, -0.1), (70, 11), (38, 22), (8, 26)]  # radius, height
    rings = [np.column_stack([circle * radius, z * rng.uniform(0.85, 1.15, 12)]) for radius, z in levels]
    return Model(loft(rings, Surface(Kind.TERRAIN, (0.85, 0.85, 0.85), Texture.HEDGE, 90.0, Role.PAINT)))

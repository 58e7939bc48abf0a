"""Houses, shops, blocks of flats and towers. Each faces +x, and its walls take its instance's colour."""

import numpy as np

from dreamland.world.meshes import Model, Role, Surface, Texture, box, faces, join, loft
from dreamland.world.semantics import SemanticClass as Kind

BAY = 3.0  # m
STOREY = 3.0
SHOP_HEIGHT = 4.0
_GRID = 4  # bays and storeys in a facade's texture, and shop fronts in theirs
_WALL = Surface(Kind.BUILDING, role=Role.PAINT)
_TRIM = Surface(Kind.BUILDING, (0.72, 0.71, 0.68), Texture.CONCRETE, tile=5.0)
_ROOF_COLOURS = [(0.48, 0.33, 0.28), (0.33, 0.34, 0.37), (0.42, 0.33, 0.28), (0.27, 0.27, 0.29)]
_AWNING_COLOURS = [(0.4, 0.14, 0.14), (0.13, 0.24, 0.2), (0.14, 0.17, 0.28), (0.66, 0.64, 0.58)]


def _plan(depth: float, width: float, z: float) -> np.ndarray:
    return np.array([(1, -1, 0), (1, 1, 0), (-1, 1, 0), (-1, -1, 0)]) * (depth / 2, width / 2, 0) + (0, 0, z)


def _walls(
    rng: np.random.Generator, depth: float, width: float, z: float, storeys: int, texture: Texture
) -> np.ndarray:
    """Four walls from height `z`, each with a whole number of bays."""
    shops = texture == Texture.SHOPS
    foot = _plan(depth, width, z)
    top = _plan(depth, width, z + (SHOP_HEIGHT if shops else storeys * STOREY))
    quads = np.stack([foot, np.roll(foot, -1, 0), np.roll(top, -1, 0), top], axis=1)
    bays = np.maximum(np.round(np.array([width, depth, width, depth]) / (1.5 * BAY if shops else BAY)), 1)
    cells = np.array([[(0, 0), (n, 0), (n, storeys), (0, storeys)] for n in bays]) + rng.integers(_GRID, size=(4, 1, 2))
    return faces(quads, _WALL.but(texture=texture, gloss=0.35 * (texture == Texture.GLASS_FACADE)), cells / _GRID)


def _pitched_roof(rng: np.random.Generator, depth: float, width: float, z: float, facade: Texture) -> np.ndarray:
    tiles = Surface(Kind.BUILDING, _ROOF_COLOURS[rng.integers(len(_ROOF_COLOURS))], Texture.TILES, tile=4.0)
    rise = depth * rng.uniform(0.22, 0.36)
    hipped = rng.random() < 0.5
    ridge = _plan(0.05, max(width - depth, 1.0) if hipped else width + 0.6, z + rise)
    eaves = _plan(depth + 0.8, width + 0.6, z)
    slopes = np.stack([eaves, np.roll(eaves, -1, 0), np.roll(ridge, -1, 0), ridge], axis=1)
    gable = _WALL.but(texture=Texture.BRICKS if facade == Texture.BRICK_FACADE else Texture.CONCRETE, tile=4.0)
    y = rng.uniform(-0.3, 0.3) * width
    return join(
        faces(slopes[::2], tiles),
        faces(slopes[1::2], tiles if hipped else gable),
        loft([eaves - (0, 0, 0.18), eaves], _TRIM, smooth=False),
        box(
            (0.5, y, z), (1.2, y + 0.9, z + rise + 0.7), Surface(Kind.BUILDING, (0.55, 0.36, 0.3), Texture.BRICKS, 3.0)
        ),
    )


def _flat_roof(rng: np.random.Generator, depth: float, width: float, z: float) -> np.ndarray:
    x, y = rng.uniform(-0.25, 0.1, 2) * (depth, width)
    return join(
        loft(
            [_plan(depth + 0.5, width + 0.3, z + lift) for lift in (0, 0.6)], _TRIM.but(role=Role.PAINT), smooth=False
        ),
        faces(_plan(depth - 0.4, width - 0.4, z + 0.65), _TRIM.but(colour=(0.42, 0.42, 0.43))),
        box((x, y, z), (x + 3, y + 2.5, z + 2.6), _TRIM.but(colour=(0.6, 0.6, 0.6))),
    )


def building(seed: int, facade: Texture, storeys: int, shops: bool, pitched: bool) -> Model:
    """A building with `storeys` above its shops, if it has any."""
    rng = np.random.default_rng(seed)
    width = BAY * (int(rng.integers(3, 6)) + min(storeys // 2, 3))
    depth = BAY * (3 + min(storeys // 3, 3))
    base = SHOP_HEIGHT if shops else 0.5
    top = base + storeys * STOREY
    shell = [
        _walls(rng, depth, width, base, storeys, facade),
        _pitched_roof(rng, depth, width, top, facade) if pitched else _flat_roof(rng, depth, width, top),
    ]
    front = depth / 2
    details = []
    if shops:
        shell.append(_walls(rng, depth, width, 0, 1, Texture.SHOPS))
        details.append(
            box((-front - 0.1, -width / 2 - 0.1, base - 0.1), (front + 0.2, width / 2 + 0.1, base + 0.2), _TRIM)
        )
        cloth = Surface(Kind.BUILDING, _AWNING_COLOURS[rng.integers(len(_AWNING_COLOURS))])
        y = rng.uniform(-width / 2, width / 2 - 4.5)
        section = [(front, 2.5), (front, 3.1), (front + 0.9, 2.65), (front + 0.9, 2.5)]
        details.append(loft([[(x, side, z) for x, z in section] for side in (y, y + 4.5)], cloth, smooth=False))
    else:
        shell.append(
            loft([_plan(depth, width, z) for z in (-0.05, base)], _TRIM.but(colour=(0.55, 0.53, 0.5)), False, False)
        )
        y = BAY * (int(rng.integers(round(width / BAY))) + 0.5) - width / 2
        details.append(
            box((front, y - 0.8, 0), (front + 0.1, y + 0.8, 3.0), Surface(Kind.BUILDING, (0.25, 0.17, 0.14)))
        )
        details.append(box((front, y - 1.2, 3.0), (front + 0.9, y + 1.2, 3.2), _TRIM))
    if facade == Texture.FLATS_FACADE:
        for z in base + STOREY * np.arange(1, storeys):
            details += [box((front, y - 2.2, z), (front + 0.9, y + 2.2, z + 1), _TRIM) for y in (-width / 4, width / 4)]
    return Model(join(*shell, *details), join(*shell))

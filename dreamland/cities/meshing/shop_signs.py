"""The names of a map's shops, each over the nearest shop front of its building."""

import zlib
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dreamland.cities.contents import Asset
from dreamland.cities.lanes import curves
from dreamland.cities.layout import Layout
from dreamland.cities.meshing.fronts import shops_in_buildings
from dreamland.cities.meshing.lettering import name_board
from dreamland.renderers.scenery.tables import TEXTURE_SIZE
from dreamland.world import meshes
from dreamland.world.meshes import Surface, Texture
from dreamland.world.semantics import SemanticClass

_ROWS = 16  # of boards in a picture
_COLUMNS = 2
_MOST_SIGNS = 64 * _ROWS * _COLUMNS  # each picture takes 1 MiB when drawn
_BAYS = 4  # across the texture of shops
_FASCIA = np.array([(4, 43.5), (60, 43.5), (60, 56.5), (4, 56.5)]) / 64  # its corners, in shares of a bay
_PROUD = 0.06  # m before the wall
_FARTHEST = 30.0  # m from a shop's point to its sign
_BOARD = Surface(SemanticClass.BUILDING, texture=Texture.OWN)


class ShopSigns(NamedTuple):
    assets: list[Asset]
    skipped: dict[str, int]  # as in `Layout`


def _fascias(building: np.ndarray) -> np.ndarray:
    """The corners (N, 4, 3) of a board for each bay of shops in a building's mesh."""
    shops = building[building[:, meshes.TEXTURE] == Texture.SHOPS]
    boards = [np.empty((0, 4, 3))]
    for triangle, (start, end, top) in zip(shops, meshes.corners_of(shops).astype(float), strict=True):
        if start[2] == end[2]:  # of a wall's two triangles, this is the one along the ground
            bays = max(round(_BAYS * float(triangle[meshes.UVS + 2] - triangle[meshes.UVS])), 1)
            along = (end - start)[:2]
            outwards = curves.to_the_right(along) / np.hypot(*along)
            shares = (np.arange(bays)[:, None] + _FASCIA[:, 0]) / bays
            plans = start[:2] + _PROUD * outwards + shares[..., None] * along
            boards.append(np.dstack([plans, np.tile(top[2] * _FASCIA[:, 1], (bays, 1))]))
    return np.concatenate(boards)


def _sheet(number: int, corners: list[np.ndarray], boards: list[np.ndarray]) -> Asset:
    """The signs that share one picture."""
    picture = np.zeros((TEXTURE_SIZE, TEXTURE_SIZE, 3), np.uint8)
    uvs = []
    for place, board in enumerate(boards):
        height, width, _ = board.shape
        row, column = divmod(place, _COLUMNS)
        picture[row * height : (row + 1) * height, column * width : (column + 1) * width] = board
        # Half a texel is left at each edge, so that no neighbour shows.
        left, right = column * width + np.array([0.5, width - 0.5])
        top, bottom = TEXTURE_SIZE - row * height - np.array([0.5, height - 0.5])
        uvs.append(np.array([(left, bottom), (right, bottom), (right, top), (left, top)]) / TEXTURE_SIZE)
    return Asset(id=f"signs/{number}", kind="signs", mesh=meshes.faces(corners, _BOARD, uvs), picture=picture)


def shop_signs(layout: Layout, buildings: Mapping[str, Asset], seed: int) -> ShopSigns:
    """`buildings` are the painted ones, by id."""
    skipped: Counter[str] = Counter()
    free: dict[str, np.ndarray] = {}  # each building's fascias
    corners: list[np.ndarray] = []
    boards: list[np.ndarray] = []
    for shop, number in shops_in_buildings(layout):
        owner = layout.buildings[number].source_id
        if "name" not in shop.tags or owner not in buildings:
            continue
        if owner not in free:
            free[owner] = _fascias(buildings[owner].mesh)
        distances = np.hypot(*(free[owner][..., :2].mean(axis=1) - shop.point.coords[0]).T)
        if not (distances < _FARTHEST).any():
            continue
        if len(boards) == _MOST_SIGNS:
            skipped[f"shop names: a city shows at most {_MOST_SIGNS:,}"] += 1
            continue
        name = shop.tags["name"]
        rng = np.random.default_rng([seed, zlib.crc32(ascii(name).encode())])  # so that a chain's signs match
        board = name_board(name, TEXTURE_SIZE // _ROWS, TEXTURE_SIZE // _COLUMNS, rng)
        if board is None:
            skipped["shop names: no font here has their letters"] += 1
            continue
        chosen = free[owner][distances.argmin()]
        corners.append(chosen)
        boards.append(board)
        # A building's parts may overlap, and their bays with them.
        apart = np.hypot(*(free[owner] - chosen)[..., :2].mean(axis=1).T)
        free[owner] = free[owner][apart > np.hypot(*(chosen[1] - chosen[0])[:2])]
    named = sum(spot.kind == "shop" and "name" in spot.tags for spot in layout.spots)
    skipped["shop names: no free shop front on a street"] = named - len(boards) - skipped.total()
    step = _ROWS * _COLUMNS
    sheets = [
        _sheet(first // step, corners[first : first + step], boards[first : first + step])
        for first in range(0, len(boards), step)
    ]
    return ShopSigns(sheets, dict(skipped))

"""From a 3D file to a city."""

import binascii
import json
import struct
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from dreamland.cities.city import City
from dreamland.cities.contents import Asset
from dreamland.cities.gltf import TO_GLTF
from dreamland.cities.importing.gltf import read_gltf
from dreamland.cities.importing.kinds import KINDS, kind_of, named_kinds
from dreamland.cities.importing.obj import read_obj
from dreamland.cities.importing.pieces import MAX_BYTES, Neighbours, Piece, check_triangle_count
from dreamland.cities.importing.plan import Thing, layout_of
from dreamland.cities.importing.shapes import LYING, area_vectors
from dreamland.cities.importing.terrain import Body, find_terrain
from dreamland.cities.layout import check_extent
from dreamland.cities.sources.tags import MAX_HEIGHT
from dreamland.core import checks
from dreamland.core.outputs import PathLike
from dreamland.world import meshes
from dreamland.world.meshes import Surface, Texture
from dreamland.world.scenery import MAX_COORDINATE

_READERS = {"glb": read_gltf, "gltf": read_gltf, "obj": read_obj}
_DAMAGE = (
    *(EOFError, struct.error, json.JSONDecodeError, UnicodeError, binascii.Error, RecursionError),
    *(LookupError, TypeError, AttributeError, OverflowError),  # an entry is missing, or of the wrong type
)
_SMALLEST = 3.0  # m across
_TALLEST_USUAL = 250.0  # m; half of the buildings of no city are taller
_UNITS = "If its units are not metres, give --scale: 0.01 for centimetres, 0.001 for millimetres, 0.0254 for inches."


def _read_pieces(path: Path) -> list[Piece]:
    read = _READERS[checks.choice("kind of 3D file", path.suffix.lower().lstrip("."), _READERS)]
    checks.integer(f"The size of {path}", path.stat().st_size, 0, MAX_BYTES)
    neighbours = Neighbours(path)
    try:
        pieces = read(path, neighbours)
    except _DAMAGE as error:
        raise ValueError(f"{path} is cut off or damaged: {error!r}") from error
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot import {path}: {error}") from error
    if not pieces:
        raise ValueError(f"Cannot import {path}: it has no triangles.")
    for piece in pieces:
        if not np.isfinite(piece.corners).all():
            raise ValueError(f"Cannot import {path}: {piece.owner} has coordinates that are not finite.")
        if piece.uvs is not None and not (np.abs(piece.uvs) <= MAX_COORDINATE).all():
            raise ValueError(f"Cannot import {path}: {piece.owner} has texture coordinates that are far too large.")
    neighbours.warn_of_missing()
    return pieces


def _bounds(pieces: Sequence[Piece]) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest corner."""
    points = np.concatenate([piece.corners for piece in pieces]).reshape(-1, 3)
    return points.min(axis=0), points.max(axis=0)


def _check_units(size: np.ndarray) -> None:
    """`size` is the model's width, depth and height in metres."""
    width, depth, height = size.tolist()
    check_extent(width, depth, advice=_UNITS)
    if height > 2 * MAX_HEIGHT:
        raise ValueError(f"The model is {height:,.0f} m high. {_UNITS} If its z axis points up, give --up z.")
    if max(width, depth) < _SMALLEST:
        raise ValueError(f"The model is only {max(width, depth):.2g} m across. Give --scale, the metres in its unit.")


def _check_heights(city: City) -> None:
    heights = [building.height for building in city.layout.buildings]
    if max(heights, default=0) > MAX_HEIGHT or (len(heights) > 2 and np.median(heights) > _TALLEST_USUAL):
        raise ValueError(f"The model's buildings are up to {max(heights):,.0f} m high. {_UNITS}")


def _mesh(piece: Piece, kind: str, chosen: np.ndarray) -> np.ndarray:
    """The mesh of those of a piece's triangles that are `chosen`, a mask."""
    cutout = piece.picture is not None and piece.picture.shape[2] == 4
    texture = Texture.PLAIN if piece.picture is None else Texture.OWN
    surface = Surface(KINDS[kind].semantic_class, KINDS[kind].plain_colour, texture, cutout=cutout)
    corner_orders = [[0, 1, 2]]
    if piece.two_sided and not cutout:  # the renderer draws both sides of a cut-out anyway
        corner_orders.append([2, 1, 0])
    colours = None if piece.colours is None else piece.colours[chosen]
    sides = []
    for order in corner_orders:
        uvs = None if piece.uvs is None else piece.uvs[chosen][:, order]
        sides.append(meshes.triangles(piece.corners[chosen][:, order], surface, uvs, colours=colours))
    return meshes.join(*sides)


def _kinds_by_triangle(piece: Piece, kind: str, may_hold_ground: bool) -> dict[str, np.ndarray]:
    """Masks by kind. Optimisers merge a whole town into one object, of which what lies low is the ground."""
    everything = np.ones(len(piece.corners), bool)
    if not may_hold_ground:
        return {kind: everything}
    is_low = piece.corners[..., 2].max(axis=1) <= LYING
    if not (area_vectors(piece.corners[is_low])[:, 2] > 0).any():  # a floor that faces down is a building's own
        return {kind: everything}
    return {kind: ~is_low, "ground": is_low}


def _assets(pieces: Sequence[Piece], kind: str, may_hold_ground: bool) -> list[Asset]:
    """One object's: an asset for each of its kinds and pictures."""
    by_look: dict[tuple[str, int], list[np.ndarray]] = defaultdict(list)
    for piece in pieces:
        for own_kind, chosen in _kinds_by_triangle(piece, kind, may_hold_ground).items():
            by_look[own_kind, id(piece.picture)].append(_mesh(piece, own_kind, chosen))
    pictures = {id(piece.picture): piece.picture for piece in pieces}
    assets = [
        Asset(pieces[0].owner, own_kind, meshes.join(*parts), pictures[picture])
        for (own_kind, picture), parts in by_look.items()
    ]
    return [asset for asset in assets if len(asset.mesh)]


def import_city(path: PathLike, scale: float = 1.0, up: str = "y") -> City:
    """Read a model as a city, centred and with the top of its ground at z = 0.

    Args:
        path: a .glb, .gltf or .obj file.
        scale: metres in each of the file's units.
        up: the file's axis that points up, "y" or "z".
    """
    axes = TO_GLTF.T if checks.choice("up axis", up, ("y", "z")) == "y" else np.eye(3)
    to_city = axes.astype(float) * checks.number("scale", scale, 1e-6)
    pieces = [replace(piece, corners=piece.corners @ to_city) for piece in _read_pieces(Path(path))]
    low, high = _bounds(pieces)
    _check_units(high - low)

    middle = (low + high) / 2 * (1, 1, 0)  # taken off in float64, for files in map coordinates
    objects: dict[str, list[Piece]] = defaultdict(list)
    for piece in pieces:
        objects[piece.owner].append(replace(piece, corners=piece.corners - middle))
    bodies = [
        Body(name, np.concatenate([piece.corners for piece in parts]), named_kinds(parts[0].names))
        for name, parts in objects.items()
    ]
    terrain = find_terrain(bodies)
    if terrain.surface is not None:
        warnings.warn(
            f"The ground of {path} rises by {terrain.relief:.0f} m, but robots and street cameras stay on one level. "
            "Export it on flat ground to move about in it.",
            stacklevel=2,
        )

    assets = []
    things = []
    for body in bodies:
        corners = body.corners - (0, 0, terrain.level)
        above_the_ground = corners - (0, 0, terrain.height_under(corners))
        kind = "ground" if body.name in terrain.names else kind_of(body.named_kinds, above_the_ground)
        things.append(Thing(body.name, kind, corners))
        levelled = [replace(piece, corners=piece.corners - (0, 0, terrain.level)) for piece in objects[body.name]]
        assets += _assets(levelled, kind, may_hold_ground=kind == "building" and "building" not in body.named_kinds)
    if not assets:
        raise ValueError(f"Cannot import {path}: none of its triangles has any area.")
    check_triangle_count(sum(len(asset.mesh) for asset in assets))
    half_width, half_depth, _ = ((high - low) / 2).tolist()
    layout = layout_of(things, (-half_width, -half_depth, half_width, half_depth), terrain)
    city = City(layout, tuple(assets), record={"imported": Path(path).name})
    _check_heights(city)
    return city

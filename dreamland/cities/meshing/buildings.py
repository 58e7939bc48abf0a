"""Buildings as closed solids with facades at the right scale."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from dreamland.cities.designing.styles import FACADES, Style, rgb, tagged_colour
from dreamland.cities.layout import Building, Layout
from dreamland.cities.meshing import roofs
from dreamland.cities.meshing.fronts import Fronts
from dreamland.cities.sources import tags as tagging
from dreamland.cities.sources.buildings import FLAT_ROOF, HEADROOM, bare_outline
from dreamland.world import geometry, meshes
from dreamland.world.meshes import Role, Surface, Texture
from dreamland.world.models.buildings import BAY, SHOP_HEIGHT, STOREY
from dreamland.world.semantics import SemanticClass

_APART = 0.03  # m between faces that would otherwise lie in one plane
_GRID = 4  # bays and storeys in a facade's texture
_PARAPET = 0.5  # m
_LOWEST_SHOP = 2.9  # m
_COMPASS = ("n", "nne", "ne", "ene", "e", "ese", "se", "sse", "s", "ssw", "sw", "wsw", "w", "wnw", "nw", "nnw")


class _Band(NamedTuple):
    """A strip along some of a building's walls."""

    walls: np.ndarray  # (N, 2, 2): the ends of each, with the building on its left
    bottom: float
    top: float
    surface: Surface


def _pieces(building: Building) -> list[Building]:
    """Its parts and its infill. What of its outline those leave bare is as high as the lowest part."""
    if not building.parts:
        return [building]
    pieces = [*building.parts, *building.infill]
    bare = bare_outline(building, pieces)
    if not bare.is_empty:
        lowest = min(part.height for part in building.parts)
        height = min(building.height, max(lowest, building.min_height + STOREY))
        pieces.append(replace(building, footprint=bare, height=height, tags={}))
    inherited = {key: value for key, value in building.tags.items() if key.endswith(("colour", "material"))}
    return [replace(piece, tags=FLAT_ROOF | inherited | piece.tags) for piece in pieces]


def _carved(piece: Building, passages: shapely.STRtree) -> list[Building]:
    """Where a road goes through, the building starts above it."""
    crossing = passages.geometries[passages.query(piece.footprint, "intersects")]
    if not len(crossing) or piece.min_height >= HEADROOM:
        return [piece]
    below = replace(piece, footprint=piece.footprint - shapely.union_all(crossing))
    if piece.height < HEADROOM + 1:
        return [below]
    return [replace(below, height=HEADROOM, tags=piece.tags | FLAT_ROOF), replace(piece, min_height=HEADROOM)]


def _overlap_ranks(pieces: Sequence[Building]) -> list[int]:
    """A small number for each piece, such that no two that overlap have the same."""
    footprints = np.array([piece.footprint for piece in pieces], object)
    pairs = shapely.STRtree(footprints).query(footprints, "intersects").reshape(2, -1)
    later, earlier = pairs[:, pairs[1] < pairs[0]]
    overlaps = shapely.area(shapely.intersection(footprints[later], footprints[earlier])) > 1e-3
    neighbours: list[list[int]] = [[] for _ in pieces]
    for first, second in zip(later[overlaps], earlier[overlaps], strict=True):
        if max(pieces[first].min_height, pieces[second].min_height) < min(pieces[first].height, pieces[second].height):
            neighbours[first].append(second)
    ranks: list[int] = []
    for others in neighbours:
        taken = {ranks[other] for other in others}
        ranks.append(min(set(range(len(others) + 1)) - taken))
    return ranks


def _polygons(area: shapely.Geometry) -> Sequence[shapely.Polygon]:
    """`geometry.polygons`, but many times quicker for a single polygon, which nearly every footprint is."""
    return [area] if isinstance(area, shapely.Polygon) and not area.is_empty else list(geometry.polygons(area))


def _shrunk(piece: Building, gap: float) -> list[Building]:
    footprint = piece.footprint.buffer(-gap, join_style="mitre") if gap else piece.footprint
    bottom = piece.min_height + gap if piece.min_height > 0 else piece.min_height
    top = piece.height - gap
    return [
        replace(piece, footprint=polygon, min_height=bottom, height=top)
        for polygon in _polygons(footprint)
        if polygon.area > 0.01 and top > bottom
    ]


def solids(layout: Layout) -> list[list[Building]]:
    """Each building as single polygons. Those that overlap are shrunk by different amounts, so no faces fight."""
    passages = shapely.STRtree(
        [road.line.buffer(road.width / 2 + 0.3, quad_segs=2) for road in layout.roads if road.level == "passage"]
    )
    pieces = []
    owners = []
    for number, building in enumerate(layout.buildings):
        for piece in _pieces(building):
            for carved in _carved(piece, passages):
                for polygon in _polygons(carved.footprint):
                    pieces.append(replace(carved, footprint=polygon.simplify(0.05)))
                    owners.append(number)
    by_building: list[list[Building]] = [[] for _ in layout.buildings]
    for owner, piece, rank in zip(owners, pieces, _overlap_ranks(pieces), strict=True):
        by_building[owner] += _shrunk(piece, _APART * rank)
    return by_building


def _walls(band: _Band, rng: np.random.Generator) -> np.ndarray:
    """Each long wall has a whole number of bays, and all have a whole number of storeys."""
    plans = band.walls[:, [0, 1, 1, 0]]
    heights = np.broadcast_to([[band.bottom], [band.bottom], [band.top], [band.top]], (len(plans), 4, 1))
    quads = np.concatenate([plans, heights], axis=-1)
    if band.surface.texture < Texture.BRICK_FACADE:
        return meshes.faces(quads, band.surface)
    is_shops = band.surface.texture == Texture.SHOPS
    bays = np.hypot(*(plans[:, 1] - plans[:, 0]).T) / (1.5 * BAY if is_shops else BAY)
    is_long = bays > 0.7
    running_bays = np.cumsum(bays) - bays  # on a curve's short walls, the texture runs on
    first_bays = np.where(is_long, rng.integers(_GRID, size=len(bays)), running_bays)
    storeys = 1 if is_shops else max(round((band.top - band.bottom) / STOREY), 1)
    u = first_bays[:, None] + np.where(is_long, bays.round(), bays)[:, None] * (0, 1, 1, 0)
    v = rng.integers(_GRID) + storeys * np.array([0, 0, 1, 1])
    return meshes.faces(quads, band.surface, np.stack(np.broadcast_arrays(u, v), axis=-1) / _GRID)


def _bearing(text: str) -> float | None:
    """A tagged direction, in radians clockwise from north."""
    degrees = 22.5 * _COMPASS.index(text.lower()) if text.lower() in _COMPASS else tagging.count(text, most=360)
    return None if degrees is None else np.radians(degrees)


def _roof_form(solid: Building, shape: str) -> roofs.Form:
    rectangle = roofs.Rectangle.around(solid.footprint, across=solid.tags.get("roof:orientation") == "across")
    tagged_rise = tagging.roof_height(solid.tags)
    highest_rise = solid.height - solid.min_height
    if not tagged_rise and shape not in ("dome", "onion"):
        highest_rise *= 0.4
    rise = 0.0 if shape == "flat" else min(tagged_rise or roofs.usual_rise(shape, rectangle), highest_rise)
    bearing = _bearing(solid.tags.get("roof:direction", ""))
    return roofs.Form(shape, rectangle, eaves=solid.height - rise, rise=rise, bearing=bearing)


def _bands(solid: Building, eaves: float, style: Style, plain: Surface, fronts: Fronts) -> list[_Band]:
    """From the bottom up: any shops, the windows, and a parapet. Some may have no height."""
    walls = np.stack(geometry.sides(solid.footprint), axis=1)
    bottom = solid.min_height
    if not (style.windows and eaves - bottom > 2.4 and solid.footprint.area > 12):
        return [_Band(walls, bottom, eaves, plain)]
    windows = plain.but(texture=FACADES[style.material], gloss=0.35 if style.material == "glass" else 0.0)
    may_have_shops = style.shops and bottom == 0 and eaves >= _LOWEST_SHOP
    has_shops = fronts.face_a_street(walls) if may_have_shops else np.zeros(len(walls), bool)
    windows_from = min(SHOP_HEIGHT, eaves) if has_shops.any() else bottom
    windows_to = eaves - _PARAPET if eaves - windows_from > 5 else eaves
    return [
        _Band(walls[has_shops], bottom, windows_from, plain.but(texture=Texture.SHOPS)),
        _Band(walls[~has_shops], bottom, windows_from, windows),
        _Band(walls, windows_from, windows_to, windows if windows_to - windows_from > 2.2 else plain),
        _Band(walls, windows_to, eaves, plain),
    ]


def _solid_mesh(
    solid: Building, style: Style, is_tallest: bool, fronts: Fronts, rng: np.random.Generator
) -> np.ndarray:
    """A part keeps its own tagged roof and colours. The design decides the rest."""
    is_part = solid.source_id != style.asset
    shape = style.roof
    if is_part or not is_tallest:
        shape = roofs.known_shape(solid.tags.get("roof:shape", style.roof)) or "flat"
    own_tags = solid.tags if is_part else {}
    wall_colour = rgb(tagged_colour(own_tags.get("building:colour")) or style.colour)
    roof_colour = rgb(tagged_colour(own_tags.get("roof:colour")) or style.roof_colour)
    wall_texture = Texture.BRICKS if style.material == "brick" else Texture.CONCRETE
    plain = Surface(SemanticClass.BUILDING, wall_colour, wall_texture, tile=4.0, role=Role.WALL)
    if shape in ("flat", "dome", "onion"):
        cover = Surface(SemanticClass.BUILDING, roof_colour, Texture.CONCRETE, tile=14.0)
    else:
        cover = Surface(SemanticClass.BUILDING, roof_colour, Texture.TILES, tile=5.0)

    form = _roof_form(solid, shape)
    faces = [roofs.roof(solid.footprint, form, cover, gable=plain)]
    for band in _bands(solid, form.eaves, style, plain, fronts):
        if band.top - band.bottom > 1e-4 and len(band.walls):
            faces.append(_walls(band, rng))
    if solid.min_height > 0:
        facing_down = geometry.triangulated(solid.footprint)[:, ::-1]
        faces.append(meshes.triangles(np.insert(facing_down, 2, solid.min_height, axis=-1), plain))
    return meshes.join(*faces)


def building_mesh(pieces: Sequence[Building], style: Style, rng: np.random.Generator, fronts: Fronts) -> np.ndarray:
    """One building's mesh, from its `solids`. Its shops are on the walls that `fronts` allows."""
    tallest = max((solid.height for solid in pieces), default=0)
    solid_meshes = [_solid_mesh(solid, style, solid.height >= tallest - 1, fronts, rng) for solid in pieces]
    return meshes.join(np.empty((0, meshes.COLUMNS), np.float32), *solid_meshes)

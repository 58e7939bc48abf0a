"""An imported city's layout, worked out from its triangles. Its buildings become the robot's obstacles."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.importing.shapes import LYING, is_upright
from dreamland.cities.importing.terrain import Terrain
from dreamland.cities.layout import Area, Bounds, Building, Layout
from dreamland.world import geometry

_GRID = 0.001  # m, to which plans are snapped
_WALL_THICKNESS = 0.2  # m, given to a wall that is only a sheet
_TOUCHING = 0.05  # m


class Thing(NamedTuple):
    """One object of a model, in the city's frame."""

    name: str
    kind: str
    corners: np.ndarray  # (N, 3, 3)


class _BareWalls(NamedTuple):
    """An object's walls that none of its own roofs or floors covers."""

    name: str
    corners: np.ndarray
    lines: Geometry  # in plan


def _seen_from_above(corners: np.ndarray) -> Geometry:
    triangles = shapely.polygons(corners[..., :2].round(3))
    return shapely.union_all(triangles[shapely.area(triangles) > 1e-4], grid_size=_GRID)


def _buildings(name: str, area: Geometry, corners: np.ndarray, terrain: Terrain) -> Iterator[Building]:
    """One for each polygon of an area, as high and as low as the triangles over it, from the ground beneath it."""
    footprints = geometry.polygons(area)
    centres = shapely.points(corners[..., :2].mean(axis=1))
    triangles, holders = shapely.STRtree(footprints).query(centres, "dwithin", _TOUCHING)
    for number, footprint in enumerate(footprints):
        own = corners[triangles[holders == number]]
        if len(own):
            heights = own[..., 2] - terrain.height_under(own)
            yield Building(
                footprint=footprint.simplify(0.02),
                height=float(heights.max()),
                source_id=f"{name}#{number + 1}" if number else name,
                min_height=max(float(heights.min()), 0.0),
            )


def _bare_walls(name: str, corners: np.ndarray, covered: Geometry) -> _BareWalls | None:
    walls = corners[is_upright(corners)]
    shapely.prepare(covered)
    walls = walls[~shapely.dwithin(covered, shapely.points(walls[..., :2].mean(axis=1)), _TOUCHING)]
    if not len(walls):
        return None
    outlines = shapely.linestrings(walls[..., :2])  # two sides of an upright triangle span all of it
    return _BareWalls(name, walls, shapely.union_all(outlines, grid_size=_GRID))


def _roofs_on_their_walls(buildings: list[Building], bare: Sequence[_BareWalls], terrain: Terrain) -> list[Building]:
    """Many models have a house's roof and its walls as separate objects. The roof's building then reaches as low as
    the walls that close it in. Walls with no roof are buildings of their own."""
    all_lines = shapely.union_all([walls.lines for walls in bare], grid_size=_GRID)
    rooms = shapely.STRtree(geometry.polygons(shapely.polygonize([all_lines])))
    corners = np.concatenate([walls.corners for walls in bare])
    wall_centres = shapely.STRtree(shapely.points(corners[..., :2].mean(axis=1)))
    is_roofed = np.zeros(len(corners), bool)
    found = []
    for building in buildings:
        footprint = building.footprint
        closed_in = shapely.area(shapely.intersection(rooms.geometries[rooms.query(footprint)], footprint)).sum()
        under = wall_centres.query(footprint, "dwithin", _TOUCHING)
        if len(under) and closed_in >= 0.5 * footprint.area:
            is_roofed[under] = True
            bottom = corners[under, :, 2].min() - terrain.height_under(corners[under])
            building = replace(building, min_height=min(building.min_height, max(float(bottom), 0.0)))
        found.append(building)
    ends = np.cumsum([len(walls.corners) for walls in bare])
    for walls, roofed in zip(bare, np.split(is_roofed, ends[:-1]), strict=True):
        unroofed = walls.corners[~roofed]
        strips = shapely.buffer(shapely.linestrings(unroofed[..., :2]), _WALL_THICKNESS / 2, quad_segs=1)
        found += _buildings(f"{walls.name} walls", shapely.union_all(strips, grid_size=_GRID), unroofed, terrain)
    return found


def layout_of(things: Sequence[Thing], bounds: Bounds, terrain: Terrain) -> Layout:
    buildings: list[Building] = []
    areas = []
    bare = []
    for thing in things:
        if thing.kind in ("roads", "sidewalks", "water", "grass"):
            areas.append(Area(_seen_from_above(thing.corners), thing.kind, thing.name))
        elif thing.kind == "building":
            # A yard or a cellar that is part of the object is no part of its footprint.
            corners = thing.corners
            if terrain.surface is None:
                corners = corners[corners[..., 2].max(axis=1) > LYING]
            area = _seen_from_above(corners)
            buildings += _buildings(thing.name, area, corners, terrain)
            if walls := _bare_walls(thing.name, corners, area):
                bare.append(walls)
    if bare:
        buildings = _roofs_on_their_walls(buildings, bare, terrain)
    return Layout(bounds, tuple(buildings), areas=tuple(areas))

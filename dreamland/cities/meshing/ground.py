"""The ground as a patchwork with no overlaps, made tile by tile so that its cost grows with the area alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import shapely
from shapely import Geometry

from dreamland.cities.designing.styles import GROUND_TEXTURES, Style, rgb
from dreamland.cities.lanes.paving import Paving
from dreamland.cities.lanes.sections import SIDEWALK
from dreamland.cities.lanes.streets import GIVEN_CORNER, is_street
from dreamland.cities.layout import Layout
from dreamland.world import geometry, meshes
from dreamland.world.meshes import Role, Surface, Texture
from dreamland.world.scene import KERB_HEIGHT
from dreamland.world.semantics import SemanticClass

_TILE = 150.0  # m
_OVERLAP = 14.0  # m around a tile within which shapes can change it
_INNER_CORNERS = {"roads": GIVEN_CORNER, "sidewalks": 1.0}  # m: the radius to which they are rounded, as at junctions
# Metres by which a pavement's two edges may move. Their corners make a third of a city's triangles.
_KERB_TOLERANCE = 0.05
_PAVEMENT_TOLERANCE = 0.2
_GRID = 1e-3  # m, to which the patchwork is snapped, which makes its operations robust
# Each covers those after it.
CLASSES = {
    "crossings": SemanticClass.CROSSWALK,
    "roads": SemanticClass.ROAD,
    "sidewalks": SemanticClass.SIDEWALK,
    "paths": SemanticClass.SIDEWALK,
    "rails": SemanticClass.TERRAIN,
    "water": SemanticClass.WATER,
    "sand": SemanticClass.TERRAIN,
    "forest": SemanticClass.TERRAIN,
    "grass": SemanticClass.TERRAIN,
    "yards": SemanticClass.SIDEWALK,
    "gardens": SemanticClass.TERRAIN,
    "ground": SemanticClass.TERRAIN,
}
_DRAWN_AS = {"fields": "grass", "scrub": "forest"}  # by the kind of `Area`


def _shapes(layout: Layout) -> dict[str, list[Geometry]]:
    """By kind. Bridges lie at street level, since the world is flat, and tunnels do not show."""
    shapes: dict[str, list[Geometry]] = defaultdict(list)
    for road in layout.roads:
        if road.level == "tunnel":
            continue
        line = road.line.simplify(0.1)
        if layout.roads_follow_lanes and is_street(road):  # this shows only where a street has no room for a lane
            shapes["paths"].append(line.buffer(road.width / 2, quad_segs=2))
            continue
        kind = "roads" if road.lanes else "rails" if road.kind == "rail" else "paths"
        shapes[kind].append(line.buffer(road.width / 2, quad_segs=2))
        if road.sidewalks:
            shapes["sidewalks"].append(line.buffer(road.width / 2 + SIDEWALK, quad_segs=2))
    for area in layout.areas:
        shapes[_DRAWN_AS.get(area.kind, area.kind)].append(area.polygon)
    return shapes


def _only_areas(shape: Geometry) -> shapely.MultiPolygon:
    return shapely.MultiPolygon(list(geometry.polygons(shape)))


def _clipped(shapes: Geometry | np.ndarray, box: Geometry) -> Geometry:
    if not np.size(shapes):
        return shapely.MultiPolygon()
    return geometry.merge(np.atleast_1d(shapely.clip_by_rect(shapes, *box.bounds)))


def _patches(tile: shapely.Polygon, trees: Mapping[str, shapely.STRtree], of_the_lanes: Paving) -> dict[str, Geometry]:
    uncovered = shapely.set_precision(tile, _GRID)
    around = uncovered.buffer(_OVERLAP, join_style="mitre")
    areas = {kind: _clipped(tree.geometries[tree.query(around)], around) for kind, tree in trees.items()}
    for kind, radius in _INNER_CORNERS.items():
        areas[kind] = geometry.close_gaps(areas[kind], radius).simplify(0.03)
    if not of_the_lanes.carriageways.is_empty:  # a street's pavement goes on across driveways and car parks
        pavements = _clipped(of_the_lanes.sidewalks, around)
        areas["roads"] = geometry.merge([areas["roads"] - pavements, _clipped(of_the_lanes.carriageways, around)])
        areas["sidewalks"] |= pavements
    areas["ground"] = tile
    patches = {}
    for kind in CLASSES:
        if areas[kind].is_empty or uncovered.is_empty:
            patches[kind] = shapely.MultiPolygon()
            continue
        if kind == "ground":
            patches[kind] = _only_areas(uncovered)
            continue
        patches[kind] = _only_areas(shapely.intersection(uncovered, areas[kind], grid_size=_GRID))
        uncovered = _only_areas(shapely.difference(uncovered, patches[kind], grid_size=_GRID))
    return patches


def patchwork(layout: Layout, paving: Paving, yards: Sequence[Geometry]) -> Iterator[dict[str, Geometry]]:
    """For each tile, the area of each of `CLASSES`, with no crossings yet.

    Args:
        paving: that of the layout's lanes.
        yards: what is paved between the buildings, beside what the layout has.
    """
    shapes = _shapes(layout)
    shapes["yards"] += yards
    trees = {kind: shapely.STRtree(shapes[kind]) for kind in CLASSES}
    of_the_lanes = Paving(shapely.Polygon(), shapely.Polygon())
    if layout.roads_follow_lanes:
        of_the_lanes = Paving(
            paving.carriageways.simplify(_KERB_TOLERANCE), paving.sidewalks.simplify(_PAVEMENT_TOLERANCE)
        )
    west, south, east, north = layout.bounds
    for x in np.arange(west, east - 0.01, _TILE):
        for y in np.arange(south, north - 0.01, _TILE):
            yield _patches(shapely.box(x, y, min(x + _TILE, east), min(y + _TILE, north)), trees, of_the_lanes)


def cut_crossings(tiles: list[dict[str, Geometry]], crossings: Geometry) -> None:
    """Give to each tile's "crossings" what these cover of its "roads"."""
    tree = shapely.STRtree(geometry.polygons(crossings))
    for tile in tiles:
        near = shapely.MultiPolygon(list(tree.geometries[tree.query(tile["roads"])]))
        tile["crossings"] = _only_areas(shapely.intersection(tile["roads"], near, grid_size=_GRID))
        tile["roads"] = _only_areas(shapely.difference(tile["roads"], near, grid_size=_GRID))


def ground_mesh(kind: str, area: Geometry, styles: Mapping[str, Style]) -> np.ndarray:
    """The mesh of a patch of one of `CLASSES`. Sidewalks are raised, with kerbs."""
    style = styles["roads" if kind == "crossings" else kind]
    texture, tile = GROUND_TEXTURES[style.material]
    gloss = 0.5 if style.material == "water" else 0.0
    top = Surface(CLASSES[kind], rgb(style.colour), texture, tile, role=Role.GROUND, gloss=gloss)
    if kind != "sidewalks":
        return meshes.slab(area, 0.0, top)
    kerb = Surface(SemanticClass.SIDEWALK, top.colour, Texture.CONCRETE, tile=2.0)
    return meshes.slab(area, KERB_HEIGHT, top, side=kerb)
